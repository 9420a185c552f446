"""Writing a user's rows again."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lm_eval_longguide.core.columns import cell_text
from lm_eval_longguide.core.errors import StoreError
from lm_eval_longguide.data.tables import Row

Writer = Callable[[Sequence[str], Sequence[Row]], str]

_NUMBER = re.compile(r"[-+][\d.,]+(?:[eE][-+]?\d+)?%?")


def writer_for(out: Path) -> Writer:
    if chosen := _WRITERS.get(out.suffix.lower()):
        return chosen
    raise StoreError(f"--out {out} must end in one of {', '.join(_WRITERS)}.")


def inert(text: str) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    runs = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if runs else text


def _delimited(columns: Sequence[str], rows: Sequence[Row], delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    for cells in [columns, *([row.get(column) for column in columns] for row in rows)]:
        writer.writerow(inert(c if isinstance(c, str) else cell_text(c)) for c in cells)
    # Without the mark, Excel takes the file for its own code page.
    return "\ufeff" + text.getvalue()


def _line(row: Row) -> str:
    # JSON has no NaN.
    known = {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()}
    return json.dumps(known, ensure_ascii=False, default=str)


_WRITERS: dict[str, Writer] = {
    ".jsonl": lambda _, rows: "".join(f"{_line(row)}\n" for row in rows),
    ".json": lambda _, rows: "[\n" + ",\n".join(map(_line, rows)) + "\n]\n",
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
}
