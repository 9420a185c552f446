"""Saving and finding guidelines: in their own files, in results files, and in folders of those."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lm_eval_longguide.errors import GuidelineError, first_problem
from lm_eval_longguide.guidelines import FORMAT_VERSION, Guideline, Method
from lm_eval_longguide.log import log
from lm_eval_longguide.store.home import fresh_name, store_home
from lm_eval_longguide.store.output import prepare, unwritable, write_whole
from lm_eval_longguide.store.reading import read_json


def save_guideline(guideline: Guideline, path: Path) -> None:
    write_whole(path, guideline.model_dump_json(indent=2) + "\n")


def prepare_guideline(out: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """An earlier guideline may be replaced unasked, unless someone has edited it."""
    with suppress(GuidelineError):
        content = read_json(out, GuidelineError)
        is_guideline = isinstance(content, dict) and "format_version" in content
        overwrite = overwrite or (is_guideline and not _parse(content, out).edited)
    prepare(out, inputs, overwrite=overwrite)


def replace_guideline(guideline: Guideline, out: Path) -> None:
    """The store keeps what was there, as it may have been paid for."""
    if out.is_file():
        copy = store_home() / "replaced" / f"{fresh_name()}-{out.name}"
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(out, copy)
        except OSError as error:
            raise unwritable(copy, error) from None
        log.info("The earlier %s is kept as %s", out, copy)
    save_guideline(guideline, out)


def load_guideline(
    path: Path, set_name: str | None = None, method: Method | None = None
) -> Guideline:
    """The one guideline that `path` holds, for this set and method where they are given."""
    files = [path]
    if path.is_dir():
        named = path / f"{set_name}.json"
        # The harness puts its results one folder down.
        nested = [*path.glob("*.json"), *path.glob("*/results*.json")]
        files = [named] if named.is_file() else sorted(filter(_may_hold_guidelines, nested))
    found = [guideline for file in files for guideline in _guidelines_in(file)]
    of_set = [guideline for guideline in found if set_name in (None, guideline.set)]
    usable = [g for g in of_set if method is None or g.arm_for(method)] or of_set[:1]
    # A task takes its framing from its own command line.
    matching = {g.sha256 if method else (g.seal, g.arm_in_use()): g for g in usable}
    if len(matching) == 1:
        return next(iter(matching.values()))
    others = ", ".join(sorted({guideline.set for guideline in found}))
    if matching:
        raise GuidelineError(
            f"{path} holds {len(matching)} different guidelines for {set_name or others}. "
            "Name one guideline file."
        )
    raise GuidelineError(
        f"{path} holds no guideline"
        + f" for {set_name}" * bool(set_name)
        + (f", only for {others}." if others else ".")
    )


def _may_hold_guidelines(path: Path) -> bool:
    """Other JSON files, such as reports and data, may lie in the same folder."""
    content = read_json(path, GuidelineError)
    return isinstance(content, dict) and not content.keys().isdisjoint({"set", "configs"})


def _guidelines_in(path: Path) -> list[Guideline]:
    content = read_json(path, GuidelineError)
    if isinstance(content, dict) and "format_version" in content:
        return [_parse(content, path)]
    try:
        records = [
            task.get("metadata", {}).get("longguide") for task in content["configs"].values()
        ]
        return [_parse(record["learned"], path) for record in records if record]
    except KeyError, TypeError, AttributeError:
        raise GuidelineError(
            f"{path} is neither a guideline file (it has no format_version) nor a results file."
        ) from None


def _parse(content: dict[str, Any], path: Path) -> Guideline:
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise GuidelineError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade lm_eval_longguide."
        )
    try:
        json.dumps(content, ensure_ascii=False).encode()
        return Guideline.model_validate(content)
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise GuidelineError(f"The guideline file {path} has half a character, {half}.") from None
    except ValidationError as error:
        raise GuidelineError(
            f"The guideline file {path} is malformed: {first_problem(error)}"
        ) from None
