"""A header is the row that holds the user's columns. Its shape cannot tell it from other text."""

from collections.abc import Sequence

MOST_ROWS_ABOVE_HEADER = 50
_LONGEST_NAME = 60


def same_name(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def missing_names(cells: Sequence[object], wanted: Sequence[str]) -> list[str]:
    return [name for name in wanted if not any(same_name(str(cell), name) for cell in cells)]


def header_likeness(cells: Sequence[object], wanted: Sequence[str]) -> tuple[int, int]:
    """By the names it has. Shape counts too, so that an error can list the real columns."""
    if found := len(wanted) - len(missing_names(cells, wanted)):
        return found, len(cells)
    return 0, len(cells) > 1 and all(len(str(cell)) <= _LONGEST_NAME for cell in cells)
