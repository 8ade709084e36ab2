"""Every row and cell that differs between two versions of a table. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..core.changes import CellChange, ColumnChange, Row, RowChange, TableChange
from ..tables.pairing import Column, in_order, pair, pair_columns
from ..tables.stopping import check_stop
from ..tables.workbook.references import letters, shape
from .display import counted, encodable
from .grids import HEAD_ROWS, Grid
from .text_diff import clip, first_difference

SHOWN_ROWS = 20
WHOLE_ROWS = 5  # of each sort
MAX_CELL_WIDTH = 120
MAX_COLUMNS = 100
_NAMED_COLUMNS = 12


class Entry(NamedTuple):
    kind: Literal["added", "removed", "changed", "moved"]
    old: int | None
    new: int | None


class Comparison:
    """`follows` tells whether a formula was respelled only to keep pointing at the same cells."""

    def __init__(self, old: Grid | None, new: Grid | None) -> None:
        self.kind: Literal["created", "changed", "deleted"] = (
            "changed" if old and new else "created" if new else "deleted"
        )
        other = new or old or Grid()
        self.old = old or Grid(other.name, other.addressed)
        self.new = new or Grid(other.name, other.addressed)
        self._tops = self._headers()
        self._old_names, self._names = (
            grid.rows[top] if grid.rows and top >= 0 else ()
            for grid, top in zip((self.old, self.new), self._tops, strict=True)
        )
        self.columns = pair_columns(self._old_names, self._names, _samples(self.old), _samples(self.new))
        self._straight = all(a == b for a, b in self.columns)
        self.pairs = self._pair()
        self.follows: Callable[[str, str], bool] = lambda old, new: False
        self.remarks: list[str] = []
        self._entries: list[Entry] | None = None
        self._cells = Counter[Column]()
        self._reordered = False

    def _pair(self) -> dict[int, int]:
        shared = [(a, b) for a, b in self.columns if a is not None and b is not None]
        before = _keys(self.old, None if self._straight else [a for a, _ in shared])
        after = _keys(self.new, None if self._straight else [b for _, b in shared])
        i, j = self._tops
        if not before or not after or i < 0:
            return pair(before, after)
        below = pair(before[i + 1 :], after[j + 1 :])
        return pair(before[:i], after[:j]) | {j: i} | {b + j + 1: a + i + 1 for b, a in below.items()}

    def _headers(self) -> tuple[int, int]:
        """-1 if the first row is data, which may have been removed like any other."""
        tops = self.old.header(), self.new.header()
        if not self.old.rows or not self.new.rows or not self.new.addressed:
            return tops
        old, new = self.old.rows[tops[0]], self.new.rows[tops[1]]
        if set(old) <= set(new) or set(new) <= set(old):
            return tops
        figures = 2 * sum(cell[:1].isdigit() for cell in (*old, *new)) > len(old) + len(new)
        return (-1, -1) if figures or new in self.old.rows or old in self.new.rows else tops

    @property
    def entries(self) -> list[Entry]:
        if self._entries is None:
            self._entries = list(self._walk())
            if self.kind != "changed":  # all of it is new or gone, and its gaps are no news
                grid = self.new if self.kind == "created" else self.old
                self._entries = [
                    e for at, e in enumerate(self._entries) if grid.rows[at] or at in grid.formulas
                ]
        return self._entries

    def _walk(self) -> Iterator[Entry]:
        steady, taken = in_order(self.pairs), set(self.pairs.values())
        self._reordered = len(steady) < len(self.pairs)
        for (j1, i1), (j2, i2) in pairwise([(-1, -1), *steady, (len(self.new.rows), len(self.old.rows))]):
            check_stop()
            yield from (Entry("removed", i, None) for i in range(i1 + 1, i2) if i not in taken)
            for j in range(j1 + 1, min(j2 + 1, len(self.new.rows))):
                if (i := self.pairs.get(j)) is None:
                    yield Entry("added", None, j)
                elif differing := self.differing(i, j):
                    self._cells.update(differing if j > self._tops[1] else [])
                    yield Entry("changed", i, j)
                elif j != j2 and self.new.rows[j]:
                    yield Entry("moved", i, j)

    def differing(self, i: int, j: int) -> list[Column]:
        check_stop()
        before, after = self.old.rows[i], self.new.rows[j]
        was, now = self.old.formulas.get(i, {}), self.new.formulas.get(j, {})
        if self._straight and before == after and was == now:
            return []
        found, width = [], max(len(before), len(after), max([*was, *now], default=-1) + 1)
        for a, b in self.columns[:width] if self._straight else self.columns:
            one, other = was.get(-1 if a is None else a, ""), now.get(-1 if b is None else b, "")
            if _at(before, a) != _at(after, b) or (one != other and not self.follows(one, other)):
                found.append((a, b))
        return found

    def row(self, entry: Entry) -> RowChange:
        kind, i, j = entry
        before, after = () if i is None else self.old.rows[i], () if j is None else self.new.rows[j]
        was, now = (
            self.old.formulas.get(-1 if i is None else i, {}),
            self.new.formulas.get(-1 if j is None else j, {}),
        )
        numbers = None if i is None else self.old.numbers[i], None if j is None else self.new.numbers[j]
        columns: list[Column]
        if i is not None and j is not None:
            columns = self.differing(i, j)
        else:
            width = max(len(before), len(after), max([*was, *now], default=-1) + 1)
            columns = [(None, c) if i is None else (c, None) for c in range(width)]
        cells = []
        for a, b in columns:
            index, number = (a or 0, numbers[0]) if b is None else (b, numbers[1])
            titled = (i or 0) < self._tops[0] if j is None else j < self._tops[1]
            cells.append(
                CellChange(
                    column=letters(index + 1) if titled else self._name((a, b)),
                    address=f"{letters(index + 1)}{number}" if self.new.addressed else "",
                    old=encodable(_at(before, a)),
                    new=encodable(_at(after, b)),
                    old_formula=encodable(was.get(-1 if a is None else a, "")),
                    new_formula=encodable(now.get(-1 if b is None else b, "")),
                )
            )
        label = encodable(clip(next(filter(None, after or before), ""), 40))
        return RowChange(kind=kind, number=numbers[1], old_number=numbers[0], label=label, cells=tuple(cells))

    def _name(self, column: Column) -> str:
        a, b = column
        name = _at(self._old_names, a) if b is None else _at(self._names, b)
        return encodable(clip(name, MAX_CELL_WIDTH)) or letters(((a or 0) if b is None else b) + 1)

    def table(self) -> TableChange:
        data: dict[str, list[Entry]] = {"added": [], "removed": [], "changed": [], "moved": []}
        others = Counter[str]()
        for entry in self.entries:
            grid, index, top = (
                (self.old, entry.old or 0, self._tops[0])
                if entry.new is None
                else (self.new, entry.new, self._tops[1])
            )
            if entry.kind in ("added", "removed") and not grid.rows[index] and index not in grid.formulas:
                others[f"blank row|{entry.kind}"] += self.kind == "changed"
            elif index > top:
                data[entry.kind].append(entry)
            elif self.kind == "changed" and (index < top or entry.kind != "changed"):
                others[f"row|{entry.kind} above the data"] += 1
        by_column = tuple(self._by_column())
        whole = {kind: [self._whole(entry) for entry in data[kind][:WHOLE_ROWS]] for kind in data}
        reheaded = self.kind == "changed" and self._old_names != self._names
        return TableChange(
            columns=_shown(self._old_names if self.kind == "deleted" else self._names),
            old_columns=_shown(self._old_names) if reheaded else None,
            added=len(data["added"]),
            removed=len(data["removed"]),
            changed=len(data["changed"]),
            reordered=self._reordered,
            added_rows=tuple(after for _, after in whole["added"]),
            removed_rows=tuple(before for before, _ in whole["removed"]),
            changed_rows=tuple(whole["changed"]),
            name=self.new.name and encodable(self.new.name),
            old_name=self.old.name and encodable(self.old.name) if self.old.name != self.new.name else None,
            kind=self.kind,
            summary="; ".join(self._summary(by_column, data, +others)),
            by_column=by_column,
            rows=tuple(_clipped(self.row(entry)) for entry in self.entries[:SHOWN_ROWS]),
            total=len(self.entries),
        )

    def _whole(self, entry: Entry) -> tuple[Row, Row]:
        before, after = (
            () if index is None else grid.rows[index] + ("",) * (len(names) - len(grid.rows[index]))
            for grid, index, names in (
                (self.old, entry.old, self._old_names),
                (self.new, entry.new, self._names),
            )
        )
        return _shown(before, after), _shown(after, before)

    def _by_column(self) -> Iterator[ColumnChange]:
        for a, b in self.columns if self.kind == "changed" else ():
            name, cells = self._name((a, b)), self._cells[a, b]
            if a is None or b is None:
                if cells or _at(self._names, b) or _at(self._old_names, a):
                    yield ColumnChange(name=name, kind="added" if a is None else "removed", cells=cells)
            elif _at(self._old_names, a) != _at(self._names, b) and self._tops[1] in self.pairs:
                yield ColumnChange(name=name, kind="renamed", old_name=self._name((a, None)), cells=cells)
            elif cells:
                yield ColumnChange(name=name, cells=cells)

    def _summary(
        self, by_column: tuple[ColumnChange, ...], data: dict[str, list[Entry]], others: Counter[str]
    ) -> Iterator[str]:
        for column in by_column[:_NAMED_COLUMNS]:
            said = [f"renamed from {column.old_name}"] if column.old_name else []
            if column.kind in ("added", "removed"):
                said.append(f"column {column.kind}")
            elif column.cells:
                said.append(f"{counted(column.cells, 'cell')} changed")
            yield f"{column.name}: {', '.join(said)}"
        if len(by_column) > _NAMED_COLUMNS:
            yield f"{counted(len(by_column) - _NAMED_COLUMNS, 'more column')} changed"
        yield from (
            f"{counted(len(data[kind]), 'row')} {kind}" for kind in ("added", "removed") if data[kind]
        )
        for what, count in others.items():
            noun, _, verb = what.partition("|")
            yield f"{counted(count, noun)} {verb}"
        if self._reordered:
            yield "rows reordered"
        if (order := [a for a, b in self.columns if a is not None and b is not None]) != sorted(order):
            yield "columns reordered"
        yield from self.remarks


def _at(row: Row, index: int | None) -> str:
    return row[index] if index is not None and index < len(row) else ""


def _samples(grid: Grid) -> list[Row]:
    width = max([0, *map(len, grid.rows), *(max(row) + 1 for row in grid.formulas.values())])
    rows = grid.rows[grid.header() + 1 :][:HEAD_ROWS]
    return [tuple(_at(row, index) for row in rows) for index in range(width)]


def _keys(grid: Grid, columns: list[int] | None) -> list[Row]:
    """What a row is known by. A formula's result and references change with its surroundings."""
    if columns is None and not grid.formulas:
        return grid.rows
    keys = []
    for index, row in enumerate(grid.rows):
        check_stop()
        formulas = grid.formulas.get(index, {})
        wanted = range(max(len(row), max(formulas, default=-1) + 1)) if columns is None else columns
        keys.append(tuple(shape(formulas[c]) if c in formulas else _at(row, c) for c in wanted))
    return keys


def _cut(cell: str, other: str) -> str:
    return clip(cell, MAX_CELL_WIDTH, first_difference(cell, other) if other and other != cell else 0)


def _shown(row: Row, other: Row = ()) -> Row:
    cells = [encodable(_cut(cell, _at(other, index))) for index, cell in enumerate(row[:MAX_COLUMNS])]
    return (*cells, "…") if len(row) > MAX_COLUMNS else tuple(cells)


def _clipped(row: RowChange) -> RowChange:
    cells = [
        replace(
            cell,
            old=_cut(cell.old, cell.new),
            new=_cut(cell.new, cell.old),
            old_formula=_cut(cell.old_formula, cell.new_formula),
            new_formula=_cut(cell.new_formula, cell.old_formula),
        )
        for cell in row.cells[:MAX_COLUMNS]
    ]
    more = [CellChange(column="…", old="…", new="…")] * (len(row.cells) > MAX_COLUMNS)
    return replace(row, cells=(*cells, *more))
