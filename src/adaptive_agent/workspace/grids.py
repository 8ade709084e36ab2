"""One version of a table as a preview compares it: rows of text, each with its number."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from ..core.changes import Row
from ..tables.stopping import check_stop

MAX_CELLS = 3_000_000  # in each version of a file, not counting rows that are passed over as equal
HEAD_ROWS = 30  # among which the header is looked for


class TooLarge(Exception):
    pass


class Allowance:
    def __init__(self) -> None:
        self._left = MAX_CELLS

    def spend(self, cells: int) -> None:
        check_stop()
        self._left -= cells or 1
        if self._left < 0:
            raise TooLarge


@dataclass
class Grid:
    """Rows that are the same in both versions may be left out, but for the first ones."""

    name: str | None = None
    addressed: bool = True  # or its rows are records, under a header that is row 0
    allowance: Allowance = field(default_factory=Allowance)
    rows: list[Row] = field(default_factory=list)  # with no empty cells at their ends
    numbers: list[int] = field(default_factory=list)
    formulas: dict[int, dict[int, str]] = field(default_factory=dict)  # by index of row, then of column

    def add(self, number: int, cells: Sequence[str]) -> None:
        self.allowance.spend(len(cells))
        end = len(cells)
        while end and not cells[end - 1]:
            end -= 1
        self.rows.append(tuple(cells[:end]))
        self.numbers.append(number)

    def header(self) -> int:
        """The index of the first row that is about as full as the fullest. Titles stand above it."""
        if not self.addressed:
            return 0
        first = islice(((index, row) for index, row in enumerate(self.rows) if row), HEAD_ROWS)
        filled = {index: sum(map(bool, row)) for index, row in first}
        usual = sorted(filled.values())[len(filled) * 3 // 4] if filled else 0
        return next((index for index, count in filled.items() if count > usual / 2), 0)
