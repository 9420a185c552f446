"""Saving and finding guidelines: in their own files, in results files, and in folders of those."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lm_eval_longguide.errors import GuidelineError, first_problem
from lm_eval_longguide.guidelines import FORMAT_VERSION, Guideline

MOST_BYTES = 256 * 2**20


def save_guideline(guideline: Guideline, path: Path) -> None:
    """Write the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_text(guideline.model_dump_json(indent=2) + "\n", encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_guideline(path: Path, set_name: str) -> Guideline:
    """The one guideline for this set that `path` holds."""
    files = [path]
    if path.is_dir():
        named = path / f"{set_name}.json"
        files = [named] if named.is_file() else sorted(path.glob("*.json"))
    found = [guideline for file in files for guideline in _guidelines_in(file)]
    matching = {guideline.sha256: guideline for guideline in found if guideline.set == set_name}
    if len(matching) == 1:
        return next(iter(matching.values()))
    if matching:
        raise GuidelineError(
            f"{path} holds {len(matching)} different guidelines for {set_name}. Name one file."
        )
    others = ", ".join(sorted({guideline.set for guideline in found}))
    raise GuidelineError(
        f"{path} holds no guideline for {set_name}" + (f", only for {others}." if others else ".")
    )


def _guidelines_in(path: Path) -> list[Guideline]:
    content = _read_json(path)
    if isinstance(content, dict) and "format_version" in content:
        return [_parse(content, path)]
    try:
        records = [
            task.get("metadata", {}).get("longguide") for task in content["configs"].values()
        ]
        return [_parse(record["learned"], path) for record in records if record]
    except (KeyError, TypeError, AttributeError):
        raise GuidelineError(
            f"{path} is neither a guideline file (it has no format_version) nor a results file."
        ) from None


def _read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise GuidelineError(f"{path} is over the limit of {MOST_BYTES // 2**20} MB.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise GuidelineError(f"Cannot read the guideline file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise GuidelineError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise GuidelineError(f"The guideline file {path} is not valid JSON: {error}") from None


def _parse(content: dict[str, Any], path: Path) -> Guideline:
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise GuidelineError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade lm_eval_longguide."
        )
    try:
        return Guideline.model_validate(content)
    except ValidationError as error:
        raise GuidelineError(
            f"The guideline file {path} is malformed: {first_problem(error)}"
        ) from None
