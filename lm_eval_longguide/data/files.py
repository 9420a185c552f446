"""Data files: shipped, in a folder of the user's, or downloaded once and checked by hash."""

import functools
import os
from pathlib import Path

import pooch

from lm_eval_longguide.core.errors import DataError
from lm_eval_longguide.core.evidence import Part
from lm_eval_longguide.core.log import log

DATA_DIR = "LONGGUIDE_DATA_DIR"
UPSTREAM_DIR = "LONGGUIDE_UPSTREAM_DIR"


@functools.cache  # Each task of a set reads the same files.
def _warn_if_changed(copy: Path, sha256: str, url: str) -> None:
    if pooch.file_hash(str(copy)) != sha256:
        log.warning("%s differs from %s, so its scores compare with no others", copy, url)


class DataFile(Part):
    path: str
    sha256: str | None = None
    url: str | None = None
    """Of an upstream file. One of the paper's lies at `path` under their common address."""

    def locate(self, paper_url: str | None, folder: Path, cache: Path) -> Path:
        """A file that is neither upstream's nor the paper's lies in `folder`."""
        if self.url:
            return self._upstream(self.url, cache)
        if paper_url and self.sha256:
            return self._of_the_paper(paper_url + self.path, cache)
        return folder / self.path

    def _of_the_paper(self, url: str, cache: Path) -> Path:
        copy = self._copy(DATA_DIR, url)
        if copy and pooch.file_hash(str(copy)) != self.sha256:
            raise DataError(
                f"{copy} in {DATA_DIR} fails its SHA-256 hash check. Replace it with an unchanged "
                f"copy of {url}"
            )
        return copy or self._download(url, cache, DATA_DIR)

    def _upstream(self, url: str, cache: Path) -> Path:
        copy = self._copy(UPSTREAM_DIR, url)
        # A part of a large file is a fair thing to run, and the record's hashes tell it apart.
        if copy and self.sha256:
            _warn_if_changed(copy, self.sha256, url)
        return copy or self._download(url, cache, UPSTREAM_DIR)

    def _copy(self, variable: str, url: str) -> Path | None:
        if not (folder := os.environ.get(variable)):
            return None
        path = Path(folder).expanduser() / self.path
        if not path.is_file():
            raise DataError(f"{variable} is set, but {path} does not exist. It is a copy of {url}")
        return path

    def _download(self, url: str, cache: Path, variable: str) -> Path:
        try:
            return Path(pooch.retrieve(url, known_hash=self.sha256, path=cache))
        except ValueError:
            problem = "the download fails its SHA-256 hash check"
        except OSError as error:
            problem = str(error)
        raise DataError(
            f"Cannot get {url}: {problem}. To use a copy, put it at {self.path} inside a folder "
            f"and set {variable} to that folder."
        )
