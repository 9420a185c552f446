"""The ways to lay a report out. Each keeps models' and users' text from being read as markup."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lm_eval_longguide.report.build import Report
from lm_eval_longguide.report.errors import ReportError
from lm_eval_longguide.report.formats.data import as_csv, as_json
from lm_eval_longguide.report.formats.latex import as_latex
from lm_eval_longguide.report.formats.page import as_html
from lm_eval_longguide.report.formats.plain import as_markdown, as_text


class Format(NamedTuple):
    render: Callable[[Report], str]
    opening: bytes
    """A pattern for the start of every report in this format."""

    def wrote(self, path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:
            return bool(re.match(self.opening, file.read(1000), re.DOTALL))
        return False


FORMATS = {
    ".html": Format(as_html, rb"<!DOCTYPE html>.*<title>LongGuide report</title>"),
    ".md": Format(as_markdown, rb"# LongGuide report\s+## Leaderboard"),
    ".csv": Format(as_csv, b"table,board,metric,model,set,method,"),
    ".tex": Format(as_latex, rb"% Needs .*\\caption\{Leaderboard"),
    ".json": Format(as_json, rb'\{\s*"format_version".*"kind": "leaderboard"'),
    ".txt": Format(as_text, rb"Leaderboard \("),
}
_ALIASES = {".htm": ".html", ".markdown": ".md", ".latex": ".tex"}


def format_for(out: Path | None) -> Format:
    if out is None:
        return FORMATS[".txt"]
    suffix = out.suffix.lower()
    if chosen := FORMATS.get(_ALIASES.get(suffix, suffix)):
        return chosen
    raise ReportError(f"--out {out} must end in one of {', '.join(FORMATS)}.")
