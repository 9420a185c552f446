"""Files that a command writes for its user."""

import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from lm_eval_longguide.errors import StoreError


def prepare(out: Path, inputs: Iterable[Path] = (), *, overwrite: bool) -> None:
    """Fails now, before any call is paid for, if the file could not or should not be written."""
    try:
        if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
            raise StoreError(f"--out {out} is one of the input files. Name another.")
        if out.is_dir():
            raise StoreError(f"Cannot write {out}: it is a folder.")
        if out.exists() and not overwrite:
            raise StoreError(f"{out} exists. Name another --out, or add --overwrite.")
        check_folder(out.parent)
    except OSError as error:
        raise unwritable(out, error) from None


def check_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def write_whole(path: Path, text: str) -> None:
    """Write all of it or none of it."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if path.exists():  # A private file stays private.
                partial.touch(path.stat().st_mode | stat.S_IWUSR)
            partial.write_bytes(text.encode(errors="backslashreplace"))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> StoreError:
    return StoreError(f"Cannot write {path}: {error.strerror}.")
