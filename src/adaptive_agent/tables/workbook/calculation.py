"""Bring the stored results of formulas up to date, with formualizer.

It is given only the formulas that an edit can reach. The rest keep what Excel stored, which is right even
where they use a function that formualizer lacks.
"""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ..notes import Notes, show_some
from .book import Book, Tab
from .dependence import Dependence, Formula
from .extract import extract
from .package import DAMAGE
from .references import address, area, shape
from .sheet import Cell, Place

_RETRIES = 8
_CONTROLS = 20  # of each shape
_VOLATILE = re.compile(r"(?:TODAY|NOW|RAND\w*)\(", re.IGNORECASE)
_UNKNOWN = Cell().with_formula("UNCALCULABLE()")
_CALL = re.compile(r"""\"[^"]*"|'[^']*'|\[[^\]]*\]|([A-Za-z_][\w.]*)\(""")
_NO_RESULT = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^<>]*/>)\s*(?!\s|<(?:\w+:)?v[^<>]*>[^<])")


class Gap(NamedTuple):
    """The formulas that were left without a result."""

    cells: list[Formula]
    reason: str

    def __str__(self) -> str:
        places = show_some(f"{one.tab.name}!{address(one.row, one.column)}" for one in self.cells)
        return f"{places} cannot be calculated here ({self.reason})"


def lacks_result(book: Book, cell: Cell) -> bool:
    """XlsxWriter stores 0 for every formula, and asks Excel to calculate."""
    value = book.value(cell)
    return value is None or (value == 0 and type(value) is float and book.calculates_on_load)


def recalculate(book: Book) -> Gap | None:
    """What cannot be calculated is left with no result, for Excel to fill in when it opens the file."""
    graph = Dependence(book)
    if not graph.formulas:
        return None
    edited = {tab: sheet.edited for tab, sheet in book.sheets()}
    seeds = [f for f in graph.formulas if (f.row, f.column) in edited[f.tab] or lacks_result(book, f.cell)]
    if not (due := graph.spread(seeds, edited)):
        return None
    results, failed, reason = _calculate(book, graph, due)
    if results and (disputed := _disputed(book, due)):
        reason = reason if failed else "formualizer does not get the results that the workbook had for them"
        failed = list({id(f): f for f in (*failed, *disputed)}.values())
    failed = graph.spread(failed, {}) if len(failed) < len(due) else failed
    unknown, wanted = set(map(id, failed)), set(map(id, due))
    _store(book, (formula for formula in due if id(formula) not in unknown), results)
    _store(book, (formula for formula in due if id(formula) in unknown), None)
    if not (failed := [formula for formula in failed if id(formula) in wanted]):
        return None
    book.calculate_on_load()
    return Gap(failed, reason)


def _calculate(book: Book, graph: Dependence, due: list[Formula]) -> tuple[Book | None, list[Formula], str]:
    """A copy with the results, the formulas that have none, and why."""
    try:
        from formualizer import recalculate_xlsx_bytes
    except ImportError:
        return None, due, "that needs formualizer, from the [data] extra"
    reason, rows = "", graph.rows_needed(due)
    instead = {(f.tab, f.row, f.column): f.cell.frozen() for f in graph.formulas if f.row in rows[f.tab]}
    for f in due:
        what_if = "r1" in f.cell.formula_options
        instead[f.tab, f.row, f.column] = (
            _UNKNOWN if what_if else f.cell.with_formula(f.text).with_result(Cell())
        )
    by_name = {f"{f.tab.name}!{address(f.row, f.column)}": f for f in due}
    for _ in range(_RETRIES):
        try:
            outcome = recalculate_xlsx_bytes(extract(book, rows, instead, "\n".join({f.text for f in due})))
        except (OSError, RuntimeError) as refusal:
            reason = _reason(str(refusal))
            # It refuses a whole workbook for one formula, so that one is set aside.
            named = re.search(r" in (.+?![A-Z]+[0-9]+)", str(refusal))
            culprits = _alike(by_name[named[1]], due, str(refusal)) if named and named[1] in by_name else []
            culprits = culprits or (graph.circular(due) if "#CIRC" in str(refusal) else [])
            if not culprits or len(culprits) == len(due):
                break
            instead |= {(f.tab, f.row, f.column): _UNKNOWN for f in culprits}
        else:
            names = _unknown_functions(book, due, recalculate_xlsx_bytes)
            results = Book(outcome["bytes"])
            failed = _failed(
                book, results, due, names, "#NAME?" in outcome["summary"].get("error_summary", {})
            )
            return (
                results,
                failed,
                f"unknown function {', '.join(names[:3])}" if names else reason or "unknown name",
            )
    return None, due, reason


def _disputed(book: Book, due: list[Formula]) -> list[Formula]:
    """Those for whose like formualizer contradicts what a spreadsheet stored before the edit."""
    # Whatever asks to be calculated on load was not calculated by a spreadsheet.
    if not book.original or book.calculates_on_load:
        return []
    calling = (f for f in due if set(_CALL.findall(f.text)) - {"", "SUM"} and not _VOLATILE.search(f.text))
    if not (left := dict.fromkeys((shape(f.text) for f in calling), _CONTROLS)):
        return []
    graph, controls = Dependence(old := Book(book.original)), []
    for formula in (f for f in graph.formulas if "(" in f.text and not lacks_result(old, f.cell)):
        if left.get(like := shape(formula.text)):
            left[like] -= 1
            controls.append(formula)
    results, failed, _ = _calculate(old, graph, controls) if controls else (None, [], "")
    wrong = set()
    for formula in (f for f in controls if results and f not in failed):
        assert results
        result = _result(old, results, formula.tab, (formula.row, formula.column))
        if (
            not _agree(old, formula.cell, result, roughly=True)
            and not formula.cell.type == result.type == "e"
        ):
            wrong.add(shape(formula.text))
    return [formula for formula in due if wrong and shape(formula.text) in wrong]


def _alike(formula: Formula, among: list[Formula], refusal: str) -> list[Formula]:
    """Its copies, and whatever else calls a function that the refusal names."""
    blamed, like = set(re.findall("[A-Z]{3,}", refusal)), shape(formula.text)
    return [f for f in among if shape(f.text) == like or blamed.intersection(_CALL.findall(f.text))]


def _reason(refusal: str) -> str:
    if "#CIRC" in refusal:
        return "a formula depends on its own result"
    return refusal.rpartition("Unsupported feature: ")[2][:120]


def _unknown_functions(book: Book, due: list[Formula], calculate: Callable[[bytes], Any]) -> list[str]:
    """Each is tried by itself, since IFERROR would pass off its error as a result."""
    called = {name for formula in due if "(" in formula.text for name in _CALL.findall(formula.text) if name}
    own = {name.name.lower() for name in book.names}
    probe = Book()
    sheet = probe.sheet(probe.add_tab("probe"))
    for row, name in enumerate(sorted(called), 1):
        if name.lower() not in own and not name.startswith("_xlpm."):
            sheet.put(row, {1: Cell().with_formula(f"{name}()")})
    probe.flush()
    with suppress(OSError, RuntimeError):
        return [one["name"] for one in calculate(probe.package.packed())["summary"]["unknown_functions"]]
    return []


def _failed(book: Book, results: Book, due: list[Formula], unknown: list[str], errors: bool) -> list[Formula]:
    calls = re.compile("|".join(rf"\b{re.escape(name)}\(" for name in unknown) or r"(?!)", re.IGNORECASE)
    return [
        f
        for f in due
        if calls.search(f.text)
        or (errors and _result(book, results, f.tab, (f.row, f.column)).stored == "#NAME?")
    ]


def _result(book: Book, results: Book, tab: Tab, place: Place) -> Cell:
    return results.sheet(results.tabs[book.tabs.index(tab)]).cell(*place)


def _places(book: Book, formula: Formula, results: Book | None) -> Iterable[Place]:
    """The cells that a formula fills. One that now spills becomes an array formula of that size."""
    own = formula.row, formula.column
    spilled = _result(book, results, formula.tab, own).formula_options.get("ref") if results else None
    if not spilled or spilled == formula.cell.formula_options.get("ref"):
        return formula.places()
    array = formula.cell.with_formula(formula.text).with_formula(formula.text, t="array", ref=spilled)
    book.sheet(formula.tab).put(formula.row, {formula.column: array}, edit=False)
    return {*formula.places(), *area(spilled).places()}


def _store(book: Book, formulas: Iterable[Formula], results: Book | None) -> None:
    rows: dict[tuple[Tab, int], list[int]] = {}
    for formula in formulas:
        for row, column in _places(book, formula, results):
            rows.setdefault((formula.tab, row), []).append(column)
    for (tab, row), columns in rows.items():
        sheet = book.sheet(tab)
        cells = (
            (c, sheet.cell(row, c), _result(book, results, tab, (row, c)) if results else Cell())
            for c in columns
        )
        sheet.put(
            row, {c: old.with_result(new) for c, old, new in cells if not _agree(book, old, new)}, edit=False
        )


def _agree(book: Book, old: Cell, new: Cell, *, roughly: bool = False) -> bool:
    a, b = book.value(old), book.value(new)
    if type(a) is float and type(b) is float:
        return math.isclose(a, b, abs_tol=1e-9) if roughly else math.isclose(a, b, rel_tol=1e-14)
    return type(a) is type(b) and a == b


def for_reading(data: bytes, notes: Notes) -> bytes:
    """The workbook with results for the formulas that have none stored."""
    try:
        book = Book(data)
        parts = (book.package.read(tab.link.target) for tab in book.tabs if tab.has_cells)
        zeros = book.calculates_on_load
        if not any(_may_lack_results(xml, zeros=zeros) for xml in parts):
            return data
        gap = recalculate(book)
    except DAMAGE:
        return data  # reading it will tell what is wrong
    if gap:
        advice = "Open the workbook in a spreadsheet and save it."
        notes.add("uncalculated", f"{gap}, so such cells are read as None.", advice, doubt=True)
    return book.package.packed(quickly=True) if book.flush() else data


def _may_lack_results(xml: bytes, *, zeros: bool) -> bool:
    if b"f>" not in xml:
        return False
    return bool((zeros and re.search(rb"v>0(?:\.0)?<", xml)) or _NO_RESULT.search(xml))
