"""Which formulas can be affected by some cells. It errs towards yes."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..stopping import check_stop
from .book import Book, Tab
from .markup import attributes
from .moving import parts_with_formulas
from .references import LAST_ROW, Area, Span, area, mentions, qualified
from .sheet import Cell, Place

_COMPUTED_REFERENCES = ("INDIRECT(", "OFFSET(")
_COMPUTED_RANGE = re.compile(r":[\w.]+[(!]|\):")  # A1:INDEX(...)
_PASSES = 12
_NAME_DEPTH = 20
Use = tuple[Tab, Span, Span]  # rows, then columns


class Formula(NamedTuple):
    tab: Tab
    row: int
    column: int
    cell: Cell
    text: str

    def places(self) -> Iterable[Place]:
        """The cells that it fills."""
        options = self.cell.formula_options
        if options.get("t") in ("array", "dataTable") and "ref" in options:
            return area(options["ref"]).places()
        return ((self.row, self.column),)


class _Marks:
    def __init__(self) -> None:
        self._rows: dict[Tab, dict[int, list[int]]] = {}

    def add(self, tab: Tab, places: Iterable[Place]) -> None:
        columns = self._rows.setdefault(tab, {})
        for row, column in places:
            insort(columns.setdefault(column, []), row)

    def meet(self, use: Use) -> bool:
        tab, (top, bottom), (left, right) = use
        columns = self._rows.get(tab, {})
        for column in (left,) if left == right else [c for c in columns if left <= c <= right]:
            if (rows := columns.get(column)) and top <= rows[-1] and rows[bisect_left(rows, top)] <= bottom:
                return True
        return False


class Dependence:
    def __init__(self, book: Book) -> None:
        self._sheets = book.sheets()
        self.formulas = [
            Formula(tab, row, column, cell, sheet.formula(row, column, cell))
            for tab, sheet in self._sheets
            for row, column, cell in sheet.formulas()
        ]
        self._tabs = {tab.name.lower(): tab for tab in book.tabs}
        self._names: dict[str, list[str]] = {}
        for name in book.names:
            self._names.setdefault(name.name.lower(), []).append(name.formula)
        self._tables: dict[str, Use] = {}
        for tab, kind, part in parts_with_formulas(book) if self.formulas else ():
            if kind == "table":
                given = attributes(book.package.text(part))
                place = area(given["ref"])
                self._tables[given.get("displayName", "").lower()] = tab, place.rows, place.columns
        for index, formula in enumerate(self.formulas) if self._tables else ():
            for table, (tab, (top, bottom), (left, right)) in (
                self._tables.items() if "[" in formula.text else ()
            ):
                if tab is formula.tab and top <= formula.row <= bottom and left <= formula.column <= right:
                    self.formulas[index] = formula._replace(text=qualified(formula.text, table))
        self._named: dict[tuple[str, Tab], list[Use | None]] = {}

    def spread(self, seeds: Iterable[Formula], edited: dict[Tab, set[Place]]) -> list[Formula]:
        """`seeds`, and every formula that rests on one of them or on an edited cell."""
        marks, found = _Marks(), list(seeds)
        if not found and not any(edited.values()):
            return []
        for tab, places in edited.items():
            marks.add(tab, sorted(places))
        for formula in found:
            marks.add(formula.tab, formula.places())
        known = set(map(id, found))
        waiting = [(f, list(self._uses(f.text, f.tab, 0))) for f in self.formulas if id(f) not in known]
        for _ in range(_PASSES):
            clear = []
            for formula, uses in waiting:
                if any(use is None or marks.meet(use) for use in uses):
                    marks.add(formula.tab, formula.places())
                    found.append(formula)
                else:
                    clear.append((formula, uses))
            if len(clear) == len(waiting):
                return found
            waiting = clear[::-1]  # a chain may run either way
        return found + [formula for formula, _ in waiting]

    def rows_needed(self, formulas: list[Formula]) -> dict[Tab, set[int]]:
        """The rows of each sheet that these read or fill, and those that they may spill into."""
        every = {tab: set(sheet.rows) for tab, sheet in self._sheets}
        spans: dict[Tab, set[Span]] = {tab: set() for tab in every}
        for formula in formulas:
            uses = list(self._uses(formula.text, formula.tab, 0))
            # Only a function or a range can give more than one value.
            spills = "(" in formula.text or any(use and use[1][0] < use[1][1] for use in uses)
            spans[formula.tab].add((formula.row, LAST_ROW if spills else formula.row))
            if (
                None in uses or "SUMIF(" in formula.text or "AVERAGEIF(" in formula.text
            ):  # these stretch a range
                return every
            for tab, rows, _ in filter(None, uses):
                spans.setdefault(tab, set()).add(rows)
        for tab, rows, _ in self._tables.values():
            spans[tab].add((rows[0], rows[0]))
        return {tab: set(_within(sorted(rows), sorted(spans[tab]))) for tab, rows in every.items()}

    def circular(self, formulas: list[Formula]) -> list[Formula]:
        """Those that may rest on their own result, or on one that does."""
        waiting = [(f, [use for use in self._uses(f.text, f.tab, 0) if use]) for f in formulas]
        for _ in range(_PASSES):
            marks = _Marks()
            for formula, _uses in waiting:
                marks.add(formula.tab, formula.places())
            waiting = [(formula, uses) for formula, uses in waiting if any(map(marks.meet, uses))]
        return [formula for formula, _ in waiting]

    def _uses(self, text: str, home: Tab, depth: int) -> Iterator[Use | None]:
        """None stands for what cannot be told without calculating."""
        check_stop()
        if ":" in text and _COMPUTED_RANGE.search(text):
            yield None
        for sheet, what in mentions(text):
            if isinstance(what, Area):
                if tab := self._tabs.get(sheet.lower()) if sheet else home:
                    yield tab, what.rows, what.columns
                elif not sheet.startswith("["):  # which is another workbook
                    yield None
            elif what.upper() in (*_COMPUTED_REFERENCES, "TABLE(") or depth > _NAME_DEPTH:
                yield None
            elif (name := what.lower().removesuffix("(")) in self._tables:
                yield self._tables[name]
            elif name in self._names:
                if (name, home) not in self._named:
                    self._named[name, home] = [None]  # in case it names itself
                    uses = {use for one in self._names[name] for use in self._uses(one, home, depth + 1)}
                    self._named[name, home] = list(uses)
                yield from self._named[name, home]


def _within(rows: list[int], spans: list[Span]) -> Iterator[int]:
    """Both are sorted."""
    done = 0
    for top, bottom in spans:
        start, end = max(done, bisect_left(rows, top)), bisect_right(rows, bottom)
        yield from rows[start:end]
        done = max(done, end)
