"""The ways to lay a report out. Each keeps models' and users' text from being read as markup."""

from collections.abc import Callable
from pathlib import Path

from lm_eval_longguide.report.build import Report
from lm_eval_longguide.report.errors import ReportError
from lm_eval_longguide.report.formats.data import as_csv, as_json
from lm_eval_longguide.report.formats.latex import as_latex
from lm_eval_longguide.report.formats.page import as_html
from lm_eval_longguide.report.formats.plain import as_markdown, as_text

Format = Callable[[Report], str]

FORMATS: dict[str, Format] = {
    ".html": as_html,
    ".md": as_markdown,
    ".csv": as_csv,
    ".tex": as_latex,
    ".json": as_json,
    ".txt": as_text,
}
_ALIASES = {".htm": ".html", ".markdown": ".md", ".latex": ".tex"}


def format_for(out: Path | None) -> Format:
    if out is None:
        return as_text
    suffix = out.suffix.lower()
    if chosen := FORMATS.get(_ALIASES.get(suffix, suffix)):
        return chosen
    raise ReportError(f"--out {out} must end in one of {', '.join(FORMATS)}.")
