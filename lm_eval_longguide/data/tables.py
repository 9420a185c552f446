"""Files of rows, as people and programs save them."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import jsonlines
import python_calamine

from lm_eval_longguide.core.errors import DataError
from lm_eval_longguide.data import text_files
from lm_eval_longguide.data.headers import (
    MOST_ROWS_ABOVE_HEADER,
    header_likeness,
    missing_names,
    same_name,
)

MOST_BYTES = 500 * 2**20
"""Of a file, and of what a compressed one unpacks to."""
MOST_ROWS = 1_000_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    path: Path
    columns: list[str]
    rows: dict[int, Row]
    """By the number that a spreadsheet or an editor shows. Empty rows are left out."""

    def __post_init__(self) -> None:
        if not self.rows:
            raise DataError(f"{self.path} has no rows.")

    def find(self, name: str) -> list[str]:
        """The columns that a user may mean by this name."""
        return [name] if name in self.columns else [c for c in self.columns if same_name(c, name)]

    def column(self, name: str) -> str:
        found = self.find(name)
        if len(found) > 1:
            raise DataError(f"{name!r} could be {_listed(found)} in {self.path}. Name one exactly.")
        if not found:
            raise _no_column(self.path, name, self.columns)
        return found[0]


def read_table(
    path: Path,
    wanted: Sequence[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
) -> Rows:
    """The `wanted` columns tell the header from a title above it, and show the delimiter."""
    try:
        _limit_size(path, path.stat().st_size)
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                grid = text_files.read_cells(path, wanted, encoding, delimiter)
                return _from_grid(path, grid, wanted)
            case ".xlsx":
                return _from_grid(path, _workbook(path, wanted, sheet), wanted)
            case ".json":
                return _from_records(path, _json(path, encoding))
            case ".jsonl" | ".ndjson":
                return _from_records(path, _json_lines(path, encoding))
            case ".parquet":
                return _from_records(path, _parquet(path))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    except jsonlines.InvalidLineError as error:
        reason = getattr(error.__cause__, "msg", error)
        raise DataError(f"{path}, line {error.lineno}, is not JSON: {reason}") from None
    except (ValueError, RecursionError, zipfile.BadZipFile, python_calamine.CalamineError) as error:
        raise DataError(f"Cannot read {path} as {path.suffix}: {error}") from None
    raise DataError(
        f"{path} must end in one of .csv, .tsv, .txt, .json, .jsonl, .ndjson, .parquet, .xlsx."
    )


def _workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Iterator[list[Any]]:
    with zipfile.ZipFile(path) as archive:
        _limit_size(path, sum(member.file_size for member in archive.infolist()))
    book = python_calamine.CalamineWorkbook.from_path(path)
    names = [name for name in book.sheet_names if same_name(name, sheet or name)]
    if not names:
        raise DataError(f"{path} has only the sheets {_listed(book.sheet_names)}.")
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    grids = {name: sheets[name].to_python(skip_empty_area=False) for name in names}
    fitting = [
        name
        for name, grid in grids.items()
        if any(not missing_names(cells, wanted) for cells in grid[:MOST_ROWS_ABOVE_HEADER])
    ]
    if len(fitting) > 1:
        raise DataError(f"The sheets {_listed(fitting)} all have these columns. Pick with --sheet.")
    for cells in grids[(fitting or names)[0]]:
        # A workbook keeps every number as a float.
        yield [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells]


def _parquet(path: Path) -> Iterator[Row]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _limit_size(path, sum(group.total_byte_size for group in groups))
        for batch in file.iter_batches():
            yield from batch.to_pylist()


def _json(path: Path, encoding: str | None) -> list[object]:
    content = json.loads(text_files.read_text(path, encoding))
    if isinstance(content, dict):  # As in {"data": [...]}.
        lists = [value for value in content.values() if isinstance(value, list)]
        content = lists[0] if len(lists) == 1 else None
    if not isinstance(content, list):
        raise DataError(f"{path} must hold one list of objects.")
    return content


def _json_lines(path: Path, encoding: str | None) -> Iterator[object]:
    lines = text_files.lines_of(text_files.read_text(path, encoding))
    # To skip an empty line would shift the numbers of the rows after it.
    filled = (line if line.strip() else "null" for line in lines)
    # Left to choose, the library takes orjson if it is installed, which refuses NaN.
    return jsonlines.Reader(filled, loads=json.loads).iter(allow_none=True)


def _from_grid(path: Path, grid: Iterable[list[Any]], wanted: Sequence[str]) -> Rows:
    filled = ((n, cells) for n, cells in _numbered(path, grid) if not all(map(_is_blank, cells)))
    header = _read_header(path, (cells for _, cells in filled), wanted)
    columns = _column_names(path, header, wanted)
    rows = {}
    for number, cells in filled:
        if not all(map(_is_blank, cells[len(columns) :])):
            raise DataError(
                f"{path}, row {number}, has {len(cells)} cells and its header {len(columns)}. "
                "Quote the cells that hold a separator."
            )
        if cells != header:  # Files that were joined repeat it.
            rows[number] = dict(zip_longest(columns, cells[: len(columns)], fillvalue=""))
    return Rows(path, columns, rows)


def _read_header(path: Path, grid: Iterator[list[Any]], wanted: Sequence[str]) -> list[Any]:
    """Leaves `grid` at the row after the header."""
    above = []
    for cells in islice(grid, MOST_ROWS_ABOVE_HEADER):
        if not missing_names(cells, wanted):
            return cells
        above.append(cells)
    if not above:
        raise DataError(f"{path} has no rows.")
    likeliest = max(above, key=lambda cells: header_likeness(cells, wanted))
    names = [str(cell).strip() for cell in likeliest if not _is_blank(cell)]
    raise _no_column(path, missing_names(names, wanted)[0], names)


def _column_names(path: Path, header: Sequence[object], wanted: Sequence[str]) -> list[str]:
    """Unnamed and repeated columns get names too, so that none is lost from an output file."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = str(cell).strip() or f"column_{place}"
        if name in names and any(same_name(name, other) for other in wanted):
            raise DataError(f"{path} has two columns named {name!r}. Rename one.")
        while name in names:
            name += f"_{place}"
        names[name] = None
    return list(names)


def _from_records(path: Path, records: Iterable[object]) -> Rows:
    rows = {}
    for number, record in _numbered(path, records):
        if record is not None and not isinstance(record, dict):
            raise DataError(f"{path}, row {number}, is not an object with named fields.")
        if record:
            rows[number] = record
    return Rows(path, list(dict.fromkeys(chain.from_iterable(rows.values()))), rows)


def _is_blank(cell: object) -> bool:
    return not str(cell).strip()


def _numbered[T](path: Path, rows: Iterable[T]) -> Iterator[tuple[int, T]]:
    for number, row in enumerate(rows, 1):
        if number > MOST_ROWS + MOST_ROWS_ABOVE_HEADER:
            raise DataError(f"{path} is over the limit of {MOST_ROWS:,} rows. Split it.")
        yield number, row


def _limit_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise DataError(f"{path} is over the limit of {MOST_BYTES // 2**20} MB. Split it.")


def _no_column(path: Path, name: str, columns: Sequence[str]) -> DataError:
    return DataError(f"{path} has no column {name!r}. Its columns are {_listed(columns)}.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:40]) + ", ..." * (len(names) > 40)
