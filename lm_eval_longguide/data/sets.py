"""A published set's files and columns, as its YAML describes them."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template, TemplateError

from lm_eval_longguide.core.errors import DataError
from lm_eval_longguide.core.evidence import Part
from lm_eval_longguide.core.examples import Example, Splits, merged, shuffled, unseen
from lm_eval_longguide.core.hashing import fingerprint
from lm_eval_longguide.core.log import log
from lm_eval_longguide.core.text import tidy
from lm_eval_longguide.data.files import DataFile
from lm_eval_longguide.data.tables import Row, read_table

_TURN = re.compile(r"User (\d):(.*)")
_TEMPLATES = Environment(undefined=StrictUndefined)
_TEMPLATES.filters["without"] = lambda text, pattern: re.sub(pattern, "", text)


class Split(DataFile):
    sample: int | None = None
    """So many rows, the same in every run, stand for the file."""
    renamed: tuple[tuple[str, str], ...] = ()
    """Pairs of a column of this file and the name that the templates know it by."""
    turns: str | None = None
    """A column of whole conversations. Each turn becomes a row: `Input`, `Turn` and `Output`."""
    merge: bool = False
    """Rows with one input are one example with several references."""


class Source(Part):
    """Files of rows, and the Jinja templates that make an example of a row."""

    train: Split
    test: Split
    full: Split | None = None
    """The whole upstream test split, if that is not `test` without its `sample`."""
    input: str
    reference: str
    context: str = ""
    cue: str = ""
    group: str = ""
    verbatim: bool = False
    """Keeps edge whitespace, for a set whose own tools look rows up by their input."""

    def splits(self, locate: Callable[[DataFile], Path], *, full: bool = False) -> Splits:
        def read(split: Split) -> list[Example]:
            path = locate(split)
            return list(_read(self, split, path, path.stat().st_ctime_ns if path.exists() else 0))

        train = read(self.train)
        if self.train.sample:
            train = shuffled(train)[-self.train.sample :]
        rows = read(self.full if full and self.full else self.test)
        if not (full or self.test.sample):
            return Splits(train, rows)
        test = unseen(rows, train)
        if not test:
            raise DataError(f"Every test row in {self.test.path} is also a training row.")
        if full and len(test) < len(rows):
            log.info("%d test rows are training rows too, and left out", len(rows) - len(test))
        return Splits(train, test if full else shuffled(test)[: self.test.sample])

    def example(self, row: Row) -> Example:
        def fill(template: str) -> str:
            text = _compile(template).render(row, row=row) if template else ""
            return text if self.verbatim else tidy(text)

        return Example(
            input=fill(self.input),
            references=(fill(self.reference),),
            context=fill(self.context),
            cue=fill(self.cue),
            group=fingerprint(fill(self.group))[:12] if self.group else "",
        )


# The five tasks of an ablation read the same two files.
@lru_cache(maxsize=2)
def _read(source: Source, split: Split, path: Path, _changed_at: int) -> list[Example]:
    names = dict(split.renamed)
    rows = (
        {names.get(column, column): "" if cell is None else cell for column, cell in row.items()}
        for row in read_table(path, encoding="utf-8").rows.values()
    )
    try:
        examples = [source.example(part) for row in rows for part in _parts(row, split.turns)]
    except (TemplateError, KeyError, TypeError) as error:
        raise DataError(f"The rows of {path} do not fit the set's templates: {error}") from None
    examples = [row for row in examples if row.input.strip() and row.references[0].strip()]
    if not examples:
        raise DataError(f"No row of {path} has both an input and a reference.")
    return merged(examples) if split.merge else examples


def _parts(row: Row, conversation: str | None) -> Iterator[Row]:
    if conversation is None:
        yield row
        return
    turns = [turn for line in row[conversation].splitlines() if (turn := _TURN.match(line))]
    for index, turn in enumerate(turns[1:], 1):
        before = "\n".join(earlier[0] for earlier in turns[:index])
        yield row | {"Input": before, "Turn": turn[1], "Output": turn[2]}


@cache
def _compile(source: str) -> Template:
    return _TEMPLATES.from_string(source)
