"""The ways to lay a report out. Each keeps models' and users' text from being read as markup."""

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
    mark: bytes
    """Stands near the top of every report in this format."""

    def wrote(self, path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:
            return self.mark in file.read(1000)
        return False


FORMATS = {
    ".html": Format(as_html, b"<title>LongGuide report</title>"),
    ".md": Format(as_markdown, b"# LongGuide report\n\n## Leaderboard ("),
    ".csv": Format(as_csv, b"table,board,metric,model,set,method,"),
    ".tex": Format(as_latex, b"\\caption{Leaderboard ("),
    ".json": Format(as_json, b'"kind": "leaderboard"'),
    ".txt": Format(as_text, b"Leaderboard ("),
}
_ALIASES = {".htm": ".html", ".markdown": ".md", ".latex": ".tex"}


def format_for(out: Path | None) -> Format:
    if out is None:
        return FORMATS[".txt"]
    suffix = out.suffix.lower()
    if chosen := FORMATS.get(_ALIASES.get(suffix, suffix)):
        return chosen
    raise ReportError(f"--out {out} must end in one of {', '.join(FORMATS)}.")
