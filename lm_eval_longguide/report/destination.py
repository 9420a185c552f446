"""The file that a report is written to."""

from collections.abc import Iterable
from pathlib import Path

from lm_eval_longguide.report.errors import ReportError


def prepare(out: Path, inputs: Iterable[Path]) -> None:
    """Fails now, before a judge is paid, if the report could not be written."""
    try:
        if out.exists() and any(out.samefile(path) for path in inputs):
            raise ReportError(f"--out {out} is one of the files to report on. Name another.")
        out.parent.mkdir(parents=True, exist_ok=True)
        is_new = not out.exists()
        out.open("a").close()
        if is_new:
            out.unlink()
    except OSError as error:
        raise _unwritable(out, error) from None


def write(out: Path, text: str) -> None:
    try:
        out.write_bytes(text.encode())
    except OSError as error:
        raise _unwritable(out, error) from None


def _unwritable(out: Path, error: OSError) -> ReportError:
    return ReportError(f"Cannot write {out}: {error.strerror}.")
