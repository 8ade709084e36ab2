"""What a new version of a workbook loses, in sentences, whatever wrote it."""

from collections import Counter
from collections.abc import Iterator

from ..tables.stopping import check_stop
from ..tables.workbook import features
from ..tables.workbook.book import Book, Tab
from ..tables.workbook.matching import is_rebuilt
from ..tables.workbook.references import BROKEN, Area, address, area, mentions
from .display import counted, listed
from .sheets import BookComparison, SheetPair

_NAMED = 3


def losses(compared: BookComparison) -> Iterator[str]:
    if not (old := compared.old) or not (new := compared.new):
        return
    rebuilt = is_rebuilt(old, new)
    if rebuilt and (
        gone := [p.old.name for p in compared.sheets if p.old and not p.new and p.comparison.old.rows]
    ):
        yield f"It loses {'the sheets' if len(gone) > 1 else 'the sheet'} {listed(gone)}."
    if flattened := [place for pair in compared.sheets for place in _flattened(pair, rebuilt=rebuilt)]:
        yield f"It loses {counted(len(flattened), 'formula')}: {listed(flattened, _NAMED)}."
    if rebuilt and (unstyled := sum(pair.unstyled for pair in compared.sheets)):
        yield f"It loses the formatting of {counted(unstyled, 'cell')}."
    yield from features.lost(old, new, everything=rebuilt)
    if broken := _broken(compared, old, new):
        yield f"Some references lead to cells or sheets that are gone: {listed(broken, _NAMED)}."
    if any(shift.moved for shift in compared.shifts.values()) and (stale := list(_stale(compared, old, new))):
        yield f"Some references no longer follow their rows or columns: {listed(stale, _NAMED)}."


def _flattened(pair: SheetPair, *, rebuilt: bool) -> Iterator[str]:
    """A formula that goes with its row or column is not lost, unless the workbook was written anew."""
    comparison = pair.comparison
    old, new = comparison.old, comparison.new
    rows, columns = {i: j for j, i in comparison.pairs.items()}, dict(comparison.columns)
    fewer = rebuilt and not new.formulas
    for i, formulas in old.formulas.items() if pair.new else ():
        for a in formulas:
            stays = i in rows and columns.get(a) is not None
            if fewer or (stays and columns[a] not in new.formulas.get(rows[i], {})):
                yield f"{old.name}!{address(old.numbers[i], a + 1)}"


def _broken(compared: BookComparison, old: Book, new: Book) -> list[str]:
    missing = {tab.name.lower() for tab in old.tabs}.difference(tab.name.lower() for tab in new.tabs)

    def is_broken(formula: str) -> bool:
        return BROKEN in formula or any(sheet.lower() in missing for sheet, _ in mentions(formula) if missing)

    having = "!" if missing else BROKEN
    found = [what for what, formula in features.formulas(new, having) if is_broken(formula)]
    known = sum(BROKEN in formula for _, formula in features.formulas(old, BROKEN)) if found else 0
    return found if len(found) > known else []


def _stale(compared: BookComparison, old: Book, new: Book) -> Iterator[str]:
    """Whatever points at the same address as before, though other cells are there now."""

    def is_stale(formula: str, home: str) -> bool:
        check_stop()
        for sheet, place in mentions(formula):
            shift = compared.shifts.get((sheet or home).lower())
            if shift and isinstance(place, Area) and shift.before(place) != shift.after(place):
                tabs = old.tab(sheet or home), new.tab(shift.name)
                if not (place.single and _holds_the_same(old, new, tabs, place)):
                    return True
        return False

    for pair in compared.sheets:
        if pair.old and pair.new:
            for row, column, formula in _unchanged_formulas(pair, new):
                if is_stale(formula, pair.old.name):
                    yield f"{pair.new.name}!{address(row, column)}"
            yield from _stale_places(compared, old, new, pair.old, pair.new)
    before, after = Counter(features.other_formulas(old)), Counter(features.other_formulas(new))
    yield from dict.fromkeys(what for what, home, formula in before & after if is_stale(formula, home))


def _holds_the_same(old: Book, new: Book, tabs: tuple[Tab | None, Tab | None], place: Area) -> bool:
    """A figure beside a table may stay where it is while the table's rows move."""
    if not tabs[0] or not tabs[1]:
        return False
    was, now = old.sheet(tabs[0]).cell(*place.first[:2]), new.sheet(tabs[1]).cell(*place.first[:2])
    return not was.has_formula and old.value(was) == new.value(now)


def _unchanged_formulas(pair: SheetPair, book: Book) -> Iterator[tuple[int, int, str]]:
    assert pair.new
    comparison, sheet = pair.comparison, book.sheet(pair.new)
    columns = {b: a for a, b in comparison.columns if a is not None}
    for j, formulas in comparison.new.formulas.items():
        was = comparison.old.formulas.get(comparison.pairs.get(j, -1), {})
        for b, formula in formulas.items():
            if was.get(columns.get(b, -1)) == formula:
                yield comparison.new.numbers[j], b + 1, formula
    for row in (row for row in pair.equal if "<f" in sheet.rows[row]):
        yield from ((row, c, sheet.formula(row, c, cell)) for c, cell in sheet.cells(row).items())


def _stale_places(compared: BookComparison, old: Book, new: Book, was: Tab, now: Tab) -> Iterator[str]:
    shift = compared.shifts[was.name.lower()]
    if not shift.moved:
        return
    before, after = set(features.places(old, was)), set(features.places(new, now))
    # Each of a column of like ones may have taken the place of the next, and then all is well.
    expected = {(what, content, shift.before(area(place))) for what, content, place in before}
    for what, content, place in sorted(before & after):
        if (what, content, shift.after(area(place))) not in expected:
            yield f"{what} at {now.name}!{place}"
