"""Data files: shipped, in LONGGUIDE_DATA_DIR, or downloaded once and checked by hash."""

import os
from pathlib import Path

import pooch
from pydantic import BaseModel, ConfigDict

from lm_eval_longguide.errors import DataError

DATA_DIR = "LONGGUIDE_DATA_DIR"


class DataFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    path: str
    sha256: str | None = None


def fetch(file: DataFile, base_url: str, cache: Path) -> Path:
    """The verified local copy of a published file."""
    url = base_url + file.path
    if folder := os.environ.get(DATA_DIR):
        path = Path(folder).expanduser() / file.path
        if not path.is_file():
            raise DataError(f"{DATA_DIR} is set, but {path} does not exist. It is a copy of {url}")
        if file.sha256 and pooch.file_hash(str(path)) != file.sha256:
            raise DataError(
                f"{path} in {DATA_DIR} fails its SHA-256 hash check. Replace it with an unchanged "
                f"copy of {url}"
            )
        return path
    try:
        return Path(pooch.retrieve(url, known_hash=file.sha256, path=cache))
    except ValueError:
        problem = "the download fails its SHA-256 hash check"
    except OSError as error:
        problem = str(error)
    raise DataError(
        f"Cannot get {url}: {problem}. To use a copy, put it at {file.path} inside a folder and "
        f"set {DATA_DIR} to that folder."
    )
