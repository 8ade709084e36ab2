"""Compare two versions of a workbook, sheet by sheet."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ..tables.workbook.book import Book, Tab
from ..tables.workbook.matching import match_tabs
from ..tables.workbook.sheet import Sheet
from .display import counted
from .following import Axis, Shift, follows
from .grids import HEAD_ROWS, Allowance, Grid
from .table_diff import Comparison


@dataclass
class SheetPair:
    old: Tab | None
    new: Tab | None
    comparison: Comparison
    equal: list[int] = field(default_factory=list)  # the rows that were passed over
    unstyled: int = 0  # how many cells lose all their formatting


class BookComparison:
    def __init__(self, old: Book | None, new: Book | None) -> None:
        self.old, self.new = old, new
        self._allowances = Allowance(), Allowance()
        tabs: list[tuple[Tab | None, Tab | None]]
        if old and new:
            tabs = match_tabs(old, new)
        else:
            tabs = (
                [(tab, None) for tab in old.tabs]
                if old
                else [(None, tab) for tab in (new.tabs if new else ())]
            )
        self.sheets = [self._compare(*pair) for pair in tabs]
        # By the old name of each sheet that stays.
        self.shifts = {pair.old.name.lower(): _shift(pair) for pair in self.sheets if pair.old and pair.new}
        for pair in self.sheets:
            if pair.old and pair.new:
                pair.comparison.follows = partial(follows, self.shifts, pair.old.name)
                pair.comparison.remarks += self._remarks(pair)

    def _compare(self, old: Tab | None, new: Tab | None) -> SheetPair:
        sides = (self.old, old), (self.new, new)
        sheets = [book.sheet(tab) if book and tab else None for book, tab in sides]
        equal = self._equal_rows(*sheets)
        grids = [
            _grid(book, tab, equal, allowance) if book and tab else None
            for (book, tab), allowance in zip(sides, self._allowances, strict=True)
        ]
        return SheetPair(old, new, Comparison(*grids), sorted(equal))

    def _equal_rows(self, old: Sheet | None, new: Sheet | None) -> set[int]:
        """Those that need not be read: the same text, which means the same in both."""
        if not (old and new and self.old and self.new) or len(old.rows) <= HEAD_ROWS:
            return set()
        a, b = self.old, self.new
        styles = range(len(a.styles.lists["cellXfs"]))
        alike = a.strings == b.strings[: len(a.strings)] and all(
            a.styles.look(s) == b.styles.look(s) for s in styles
        )
        if not alike or a.epoch != b.epoch:
            return set()
        shares = old.masters == new.masters
        head = next((n for n, xml in old.rows.items() if "</c>" in xml), 0) + HEAD_ROWS
        return {
            n
            for n, xml in old.rows.items()
            if n > head and new.rows.get(n) == xml and (shares or "shared" not in xml)
        }

    def _remarks(self, pair: SheetPair) -> Iterator[str]:
        assert self.old and self.new and pair.old and pair.new  # noqa: PT018
        if pair.old.state != pair.new.state:
            yield "no longer hidden" if pair.new.state == "visible" else "now hidden"
        restyled = retyped = 0
        old, new, comparison = self.old.sheet(pair.old), self.new.sheet(pair.new), pair.comparison
        columns = [(a + 1, b + 1) for a, b in comparison.columns if a is not None and b is not None]
        for j, i in comparison.pairs.items():
            before, after = old.cells(comparison.old.numbers[i]), new.cells(comparison.new.numbers[j])
            for was, now in ((before[a], after[b]) for a, b in columns if a in before and b in after):
                if self.old.styles.look(was.style) != self.new.styles.look(now.style) and (
                    was.style or now.style
                ):
                    restyled += 1
                    pair.unstyled += not now.style
                if (was.type == "n") != (now.type == "n") and was.body and now.body:
                    retyped += self.old.text(was) == self.new.text(now) != ""
        if restyled:
            yield f"the formatting of {counted(restyled, 'cell')} changes"
        if retyped:
            yield f"{counted(retyped, 'cell')} changed between text and number"


def _grid(book: Book, tab: Tab, skipped: set[int], allowance: Allowance) -> Grid:
    sheet, grid = book.sheet(tab), Grid(tab.name, True, allowance)
    used = [n for n, xml in sheet.rows.items() if "</c>" in xml]
    for number in range(1, max(used, default=0) + 1):
        if number in skipped:
            continue
        cells = {column: cell for column, cell in sheet.cells(number).items() if cell.body}
        texts = [""] * max(cells, default=0)
        for column, cell in cells.items():
            texts[column - 1] = book.text(cell)
            if "<f" in cell.body and (formula := sheet.formula(number, column, cell)):
                grid.formulas.setdefault(len(grid.rows), {})[column - 1] = f"={formula}"
        grid.add(number, texts)
    return grid


def _shift(pair: SheetPair) -> Shift:
    assert pair.new
    comparison = pair.comparison
    old, new = comparison.old, comparison.new
    filled = {i for i, row in enumerate(old.rows) if row or i in old.formulas}
    rows = {old.numbers[i]: new.numbers[j] for j, i in comparison.pairs.items() if i in filled}
    gone = {old.numbers[i] for i in filled}.difference(rows)
    columns = {a + 1: b + 1 for a, b in comparison.columns if a is not None and b is not None}
    dropped = {a + 1 for a, b in comparison.columns if a is not None and b is None}
    return Shift(pair.new.name, Axis(rows | {n: n for n in pair.equal}, gone), Axis(columns, dropped))
