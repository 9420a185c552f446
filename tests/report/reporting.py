"""Running the command as a user does, and looking things up in what it wrote."""

import json
from pathlib import Path

from lm_eval_longguide.cli.main import main


def render(folder: Path, suffix: str, *options: str) -> str:
    out = folder / f"report.{suffix}"
    assert main(["report", str(folder), "--out", str(out), *options]) == 0
    return out.read_text(encoding="utf-8")


class Reported:
    def __init__(self, folder: Path, *options: str) -> None:
        content = json.loads(render(folder, "json", *options))
        self._tables = content["tables"]
        self.notes = "\n".join(content["notes"])

    def tables(self, kind: str) -> list[dict]:
        return [table for table in self._tables if table["kind"] == kind]

    def rows(self, kind: str) -> list[dict]:
        rows = [{"Model": t["model"], **row} for t in self.tables(kind) for row in t["rows"]]
        return [row for row in rows if row["Model"] != "(no model)"]

    def row(self, kind: str, **wanted: str) -> dict:
        [found] = [row for row in self.rows(kind) if wanted.items() <= row.items()]
        return found
