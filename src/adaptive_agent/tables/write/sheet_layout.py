"""Make room in a sheet for a revised table: remove, insert and reorder its rows and columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..notes import TableError
from ..workbook.book import Book, Tab
from ..workbook.moving import restructure
from ..workbook.references import Moves, Reordering, address
from ..workbook.sheet import Cell
from .revision import Revision


class SheetLayout:
    """Afterwards `rows` and `columns` tell where each written row and column is."""

    def __init__(self, book: Book, tab: Tab, revision: Revision) -> None:
        self._book, self._tab, self._revision = book, tab, revision
        self._sheet, self._source = book.sheet(tab), revision.columns.source
        self._lines = [origin.line for origin in revision.origins]
        self._left = self._source.left + 1
        self._right = self._source.left + len(self._source.names)
        self.header = max(self._source.header_lines, default=0)
        self.total = self._source.total_line
        self.rows = self._arrange_rows()
        self.columns = self._arrange_columns()

    def _arrange_rows(self) -> list[int]:
        revision, lines = self._revision, self._lines
        if revision.keeps_rows:
            return lines
        last = lines[-1] if lines else self.header
        only_appends = all(revision.pairs.get(index) == index for index in range(len(lines)))
        if not only_appends and self._is_tied():
            revision.pair_up({index: index for index in range(min(len(lines), len(revision.rows)))})
            for line in lines[len(revision.rows) :]:
                cells = self._sheet.cells(line).items()
                self._sheet.put(
                    line, {c: cell.emptied() for c, cell in cells if self._left <= c <= self._right}
                )
            if len(revision.rows) <= len(lines):
                return lines[: len(revision.rows)]
        old = [lines[revision.pairs[j]] if j in revision.pairs else None for j in range(len(revision.rows))]
        appended = next((count for count, line in enumerate(reversed(old)) if line), len(old))
        stays = appended and last in old
        free = appended if stays and self._has_room(last, appended) else 0
        plan = _Plan(lines, old[: len(old) - free], lines[0] if lines else last + 1, last, filled=free)
        self._apply(plan.moves, Moves())
        self._apply(plan.order, Moves())
        self.total = self.total and plan.moves.near(self.total)
        end = plan.moves.near(last)
        return [*plan.places, *range(end + 1, end + 1 + free)]

    def _is_tied(self) -> bool:
        """Whether whole rows cannot move: something stands beside the table, or spans its rows."""
        lines = self._lines
        if any(
            m.rows[0] < m.rows[1] and m.rows[1] >= lines[0] and m.rows[0] <= lines[-1]
            for m in self._sheet.merged()
        ):
            return True
        right = self._right + len(self._revision.columns.spilled)
        return any(
            cell.body and not self._left <= c <= right
            for n in lines
            for c, cell in self._sheet.cells(n).items()
        )

    def _has_room(self, last: int, count: int) -> bool:
        """Whether the rows below are empty, with one to spare before whatever follows."""
        below = (cell for n in range(last + 1, last + count + 2) for cell in self._sheet.cells(n).items())
        merged = any(last < m.rows[0] <= last + count for m in self._sheet.merged())
        return not merged and not any(cell.body and self._left <= c <= self._right for c, cell in below)

    def _arrange_columns(self) -> dict[Any, int]:
        columns = self._revision.columns
        old = [None if index is None else self._left + index for index in columns.places.values()]
        spilled = {name: self._left + index for name, index in columns.spilled.items()}
        appended = next((count for count, column in enumerate(reversed(old)) if column), len(old))
        beyond = range(self._right + 1, self._right + 1 + appended)
        taken = any(self._sheet.cell(n, c).body for n in self._table_rows() for c in beyond)
        free = 0 if taken or self._right not in old else appended
        plan = _Plan(range(self._left, self._right + 1), old[: len(old) - free], self._left, self._right)
        if plan.moves or plan.order:
            captions = self._lift_captions(plan.moves.removed)
            self._apply(Moves(), plan.moves)
            self._apply(Moves(), plan.order)
            for row, cell in captions.items():
                self._sheet.put(row, {self._left: cell})
        end = plan.moves.near(self._right)
        places = dict(zip(columns.places, [*plan.places, *range(end + 1, end + 1 + free)], strict=True))
        return places | {name: plan.moves.near(column) for name, column in spilled.items()}

    def _table_rows(self) -> set[int]:
        top = min(self._source.header_lines or self.rows or [1])
        return {*range(top, max([self.header, *self.rows]) + 1), self.total or top}

    def _lift_captions(self, removed: Iterable[int]) -> dict[int, Cell]:
        """Titles and remarks stay at the table's edge. Anything else in a removed column would be lost."""
        sheet, own, captions = self._sheet, self._table_rows(), {}
        for row in [row for row in sheet.rows if row not in own]:
            filled = {column: cell for column, cell in sheet.cells(row).items() if cell.body}
            if list(filled) == [self._left] and filled[self._left].type in ("s", "inlineStr"):
                captions[row] = filled[self._left]
                sheet.put(row, {self._left: Cell()}, edit=False)
            elif lost := set(removed).intersection(filled):
                raise TableError(
                    f"Removing a column would also remove {address(row, min(lost))}, which is outside the "
                    "table. Set its values to None instead, or write to another sheet with sheet=."
                )
        return captions

    def _apply(self, rows: Moves, columns: Moves) -> None:
        restructure(self._book, self._tab, rows, columns)


class _Plan:
    """For rows or columns. `wanted` has the old number of each, in the new order, or None for a new one."""

    def __init__(
        self, old: Iterable[int], wanted: Sequence[int | None], first: int, last: int, filled: int = 0
    ) -> None:
        slots = sorted(number for number in wanted if number)
        after, seen = [], 0
        for number in wanted:
            if number:
                seen += 1
            else:
                after.append(last if seen == len(slots) else slots[seen - 1] if seen else first - 1)
        self.moves = moves = Moves(set(old).difference(slots), after, (min(first, last), last), filled)
        kept, new, counts = iter(slots), iter(after), Counter[int]()
        self.places = []
        for number in wanted:
            if number:
                self.places.append(moves.near(next(kept)))
            else:
                counts[anchor := next(new)] += 1
                self.places.append(moves.near(anchor) - (moves.at(anchor) is None) + counts[anchor])
        self.order = Reordering({moves.near(n): p for n, p in zip(wanted, self.places, strict=True) if n})
