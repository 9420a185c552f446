"""Files of rows, as people and programs save them."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import python_calamine

from lm_eval_longguide.core.errors import DataError
from lm_eval_longguide.core.log import log

MOST_BYTES = 500 * 2**20
"""Of a file, and of what a compressed one unpacks to."""
MOST_ROWS = 1_000_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_ROWS_ABOVE_HEADER = 50
# Given more code pages to choose from, the library takes Western text for Czech or Japanese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MOST_HEADER_CHARACTERS = 100_000
_LONGEST_NAME = 60
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

Row = dict[str, Any]
Numbered = Iterable[tuple[int, Any]]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: dict[int, Row]
    """By the number that a spreadsheet or an editor shows. Empty rows are left out."""

    def find(self, name: str) -> list[str]:
        """The columns that a user may mean by this name."""
        return [name] if name in self.columns else [c for c in self.columns if _same(c, name)]

    def column(self, name: str) -> str:
        found = self.find(name)
        if len(found) > 1:
            raise DataError(f"{name!r} could be {_listed(found)} in {self.path}. Name one exactly.")
        if not found:
            raise _no_column(self.path, name, self.columns)
        return found[0]


@dataclass(frozen=True)
class _Reading:
    path: Path
    wanted: Sequence[str]
    encoding: str | None
    sheet: str | None


def read_table(
    path: Path, wanted: Sequence[str] = (), *, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """The `wanted` columns tell the header from a title above it."""
    try:
        _limit_size(path, path.stat().st_size)
        if path.suffix.lower() not in _READERS:
            raise DataError(f"{path} must end in one of {', '.join(_READERS)}.")
        table = _READERS[path.suffix.lower()](_Reading(path, wanted, encoding, sheet))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError, zipfile.BadZipFile, python_calamine.CalamineError) as error:
        raise DataError(f"Cannot read {path} as {path.suffix}: {error}") from None
    if not table.rows:
        raise DataError(f"{path} has no rows.")
    return table


def _text(reading: _Reading) -> str:
    data = reading.path.read_bytes()
    if reading.encoding:
        try:
            return data.decode(reading.encoding).removeprefix("\ufeff")
        except LookupError:
            raise DataError(f"There is no encoding named {reading.encoding!r}.") from None
    text = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise DataError(
            f"{reading.path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8, or name "
            "its encoding with --encoding."
        )
    if text.encoding == "cp1252":
        log.warning(
            "%s is not UTF-8. Reading it as Windows-1252; --encoding names another", reading.path
        )
    return str(text).removeprefix("\ufeff")


def _delimited(reading: _Reading) -> Table:
    """The separator is the one under which the user's columns appear."""
    text, first_error = _text(reading), None
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    separators = "\t,;|" if reading.path.suffix.lower() == ".tsv" else ",;\t|"
    top = [
        line[:_MOST_HEADER_CHARACTERS] for line in islice(_lines(text), 2 * MOST_ROWS_ABOVE_HEADER)
    ]
    fits = {
        separator: max(
            (
                _likeness(cells, reading.wanted)
                for line in top
                for cells in _cells([line], separator)
            ),
            default=(0, 0),
        )
        for separator in (separators if reading.wanted else separators[0])
    }
    # Only the header of a single column fits several.
    for separator in (separator for separator in fits if fits[separator] == max(fits.values())):
        try:
            return _separated_by(separator, text, reading)
        except DataError as error:
            first_error = first_error or error
    raise first_error or AssertionError


def _separated_by(separator: str, text: str, reading: _Reading) -> Table:
    # Strict, or a quote that is never closed would swallow the rows after it.
    rows = _cells(_lines(text), separator, strict=True)
    if separator == "\t" and '"' in text and _is_plain_tsv(text):
        rows = _cells(_lines(text), separator, quoting=csv.QUOTE_NONE)
    try:
        return _from_grid(reading, enumerate(rows, 1))
    except csv.Error as error:
        raise DataError(
            f"Cannot read {reading.path} up to line {rows.line_num}: {error}. A cell that holds a "
            "quote must be quoted, with its own quotes doubled."
        ) from None


def _is_plain_tsv(text: str) -> bool:
    """Whether each line is a row, whose quotes are then the text's own, as in a translation."""
    lines = [line for line in _lines(text) if line.strip()]
    if len({line.count("\t") for line in lines}) > 1 or "\t" not in lines[0]:
        return False
    try:
        return sum(1 for _ in _cells(lines, "\t", strict=True)) < len(lines)
    except csv.Error:
        return True


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _cells(lines: Iterable[str], separator: str, **options: Any) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def _workbook(reading: _Reading) -> Table:
    with zipfile.ZipFile(reading.path) as archive:
        _limit_size(reading.path, sum(member.file_size for member in archive.infolist()))
    book = python_calamine.CalamineWorkbook.from_path(reading.path)
    names = [name for name in book.sheet_names if _same(name, reading.sheet or name)]
    if not names:
        raise DataError(f"{reading.path} has only the sheets {_listed(book.sheet_names)}.")
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    grids = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    fitting = [
        name
        for name, grid in grids.items()
        if any(_is_header(cells, reading.wanted) for cells in grid[:MOST_ROWS_ABOVE_HEADER])
    ]
    if len(fitting) > 1:
        raise DataError(f"The sheets {_listed(fitting)} all have these columns. Pick with --sheet.")
    # A workbook keeps every number as a float.
    rows = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
        for cells in grids[(fitting or names)[0]]
    )
    return _from_grid(reading, enumerate(rows, 1))


def _parquet(reading: _Reading) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(reading.path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _limit_size(reading.path, sum(group.total_byte_size for group in groups))
        records = (record for batch in file.iter_batches() for record in batch.to_pylist())
        return _from_records(reading.path, enumerate(records, 1))


def _json(reading: _Reading) -> Table:
    content = json.loads(_text(reading))
    if isinstance(content, dict):  # As in {"data": [...]}.
        lists = [value for value in content.values() if isinstance(value, list)]
        content = lists[0] if len(lists) == 1 else None
    if not isinstance(content, list):
        raise DataError(f"{reading.path} must hold one list of objects.")
    return _from_records(reading.path, enumerate(content, 1))


def _json_lines(reading: _Reading) -> Table:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(_lines(_text(reading)), 1):
            try:
                yield number, json.loads(line) if line.strip() else None
            except json.JSONDecodeError as error:
                raise DataError(
                    f"{reading.path}, line {number}, is not JSON: {error.msg}"
                ) from None

    return _from_records(reading.path, records())


_READERS: dict[str, Callable[[_Reading], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}


def _from_grid(reading: _Reading, grid: Numbered) -> Table:
    path = reading.path
    filled = ((n, cells) for n, cells in _limited(path, grid) if not all(map(is_blank, cells)))
    top = list(islice(filled, MOST_ROWS_ABOVE_HEADER))
    if not top:
        raise DataError(f"{path} has no rows.")
    start = next((i for i, (_, row) in enumerate(top) if _is_header(row, reading.wanted)), None)
    if start is None:
        likeliest = max((cells for _, cells in top), key=lambda c: _likeness(c, reading.wanted))
        names = [str(cell).strip() for cell in likeliest if not is_blank(cell)]
        missing = next(name for name in reading.wanted if not _is_header(names, [name]))
        raise _no_column(path, missing, names)
    header = top[start][1]
    columns = _column_names(reading, header)
    rows = {}
    for number, cells in chain(top[start + 1 :], filled):
        if len(cells) > len(columns) and not all(map(is_blank, cells[len(columns) :])):
            raise DataError(
                f"{path}, row {number}, has {len(cells)} cells and its header {len(columns)}. "
                "Quote the cells that hold a separator."
            )
        if cells != header:  # Files that were joined repeat it.
            rows[number] = dict(zip(columns, chain(cells, [""] * len(columns)), strict=False))
    return Table(path, columns, rows)


def _column_names(reading: _Reading, header: Sequence[Any]) -> list[str]:
    """Unnamed and repeated columns get names too, so that none is lost from an output file."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = str(cell).strip() or f"column_{place}"
        if name in names and any(_same(name, wanted) for wanted in reading.wanted):
            raise DataError(f"{reading.path} has two columns named {name!r}. Rename one.")
        while name in names:
            name += f"_{place}"
        names[name] = None
    return list(names)


def _from_records(path: Path, records: Numbered) -> Table:
    rows = {}
    for number, record in _limited(path, records):
        if record is not None and not isinstance(record, dict):
            raise DataError(f"{path}, row {number}, is not an object with named fields.")
        if record:
            rows[number] = record
    return Table(path, list(dict.fromkeys(chain.from_iterable(rows.values()))), rows)


def is_blank(cell: object) -> bool:
    # NaN, which pandas writes for a missing value, differs from itself.
    return not cell.strip() if isinstance(cell, str) else cell is None or cell != cell


def _is_header(cells: Sequence[Any], wanted: Sequence[str]) -> bool:
    return all(any(_same(str(cell), name) for cell in cells) for name in wanted)


def _likeness(cells: Sequence[Any], wanted: Sequence[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the names it has, then by its shape."""
    short = all(len(str(cell)) <= _LONGEST_NAME for cell in cells)
    found = sum(_is_header(cells, [name]) for name in wanted)
    return found, len(cells) if found else short and len(cells) > 1


def _same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def _limited(path: Path, rows: Numbered) -> Iterator[tuple[int, Any]]:
    for number, row in rows:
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
