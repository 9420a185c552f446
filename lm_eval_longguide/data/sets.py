"""A set's files and columns, as its YAML describes them."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from pydantic import BaseModel, ConfigDict

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.data.files import DataFile, fetch
from lm_eval_longguide.errors import DataError
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.text import tidy


class Source(BaseModel):
    """Two JSON lists of rows, and the Jinja templates that make an example of a row."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    train: DataFile
    test: DataFile
    input: str
    reference: str
    context: str = ""
    cue: str = ""
    group: str = ""

    def read(self, file: DataFile, url: str | None, folder: Path, cache: Path) -> list[Example]:
        """A file with a hash is fetched from `url`; one without lies in `folder`."""
        path = fetch(file, url, cache) if url and file.sha256 else folder / file.path
        try:
            examples = [self._example(row) for row in json.loads(path.read_bytes())]
        except (OSError, ValueError, TypeError, TemplateError) as error:
            raise DataError(f"Cannot read {path} as a JSON list of rows: {error}") from None
        if not examples:
            raise DataError(f"{path} has no rows.")
        return examples

    def _example(self, row: dict[str, Any]) -> Example:
        def fill(template: str) -> str:
            return tidy(_compile(template).render(**row, row=row)) if template else ""

        return Example(
            input=fill(self.input),
            references=(fill(self.reference),),
            context=fill(self.context),
            cue=fill(self.cue),
            group=fingerprint(fill(self.group))[:12] if self.group else "",
        )


@cache
def _compile(source: str) -> Template:
    template: Template = Template(source, undefined=StrictUndefined)
    return template
