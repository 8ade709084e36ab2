"""Add cells, losses and the formula flag to the preview of a file that holds tables."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from .. import tables
from ..core.changes import Change, TableChange
from ..tables.read.reader import collector_paused
from ..tables.stopping import check_stop
from ..tables.workbook import features
from ..tables.workbook.book import Book
from ..tables.workbook.package import DAMAGE
from ..tables.workbook.references import address, shape
from .database_tables import SIGNATURE, compare_databases
from .display import encodable, listed
from .formulas import formula_cells
from .grids import TooLarge
from .losses import losses
from .sheets import BookComparison
from .suffixes import DELIMITED, JSON, WORKBOOKS
from .table_diff import Comparison
from .text import Stretch, Text, Versions
from .text_diff import clip
from .text_tables import compare_delimited, compare_records
from .tree import Tree

WHOLE_READ_BYTES = 16_000_000  # for JSON, which is parsed in one piece
MAX_WORKBOOK_BYTES = 200_000_000
_SHOWN_FORMULAS = 3
_RUN_BY_SPREADSHEETS = (".csv", ".tsv")
_TOO_LARGE = "It is too large to compare row by row."


class Compared(NamedTuple):
    """What differs in the tables of one file."""

    tables: Iterable[Comparison] = ()
    partial: bool = False  # cells do not tell all
    notes: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    formulas: Counter[str] | None = None  # the new ones


def with_rows(change: Change, versions: Versions) -> Change:
    with collector_paused():
        found = compare(versions)
        shown = [replace(comparison.table(), partial=found.partial) for comparison in found.tables]
    sheets = tuple(filter(_has_news, shown))
    change = replace(
        change,
        table=sheets[0] if sheets else None,
        sheets=sheets,
        truncated=change.truncated or _TOO_LARGE in found.notes,
        notes=(*change.notes, *map(encodable, found.notes)),
        losses=(*change.losses, *map(encodable, found.losses)),
    )
    return _with_formulas(change, found.formulas or Counter())


def _has_news(table: TableChange) -> bool:
    return bool(
        table.name is None or table.total or table.summary or table.old_name or table.kind != "changed"
    )


def compare(versions: Versions) -> Compared:
    name = versions.path.lower()
    if name.endswith(WORKBOOKS):
        return _workbooks(versions)
    try:
        if not versions.is_text:
            unchecked = name.endswith(_RUN_BY_SPREADSHEETS) and versions.new and not versions.new_text
            found = _databases(versions)
            return (
                found._replace(notes=("It is not text, so it was not checked for formulas.",))
                if unchecked
                else found
            )
        if name.endswith(DELIMITED):
            return _delimited(versions)
        return _records(versions) if name.endswith(JSON) else Compared()
    except TooLarge:
        return Compared(notes=(_TOO_LARGE,))
    except (tables.TableError, RecursionError):
        return Compared()  # then its lines are shown


def _databases(versions: Versions) -> Compared:
    for tree in filter(None, (versions.old, versions.new)):
        with tree.open(versions.path) as file:
            if file.read(len(SIGNATURE)) not in (SIGNATURE, b""):
                return Compared()
    try:
        return Compared(compare_databases(versions.old, versions.new, versions.path))
    except sqlite3.Error as error:
        check_stop()
        return Compared(notes=(f"Its tables cannot be compared: {error}.",))


def _delimited(versions: Versions) -> Compared:
    old, new, stretch = versions.old_text, versions.new_text, versions.stretch
    found = (
        _new_formulas(old, new, stretch)
        if versions.path.lower().endswith(_RUN_BY_SPREADSHEETS)
        else Compared()
    )
    try:
        comparison, respelled = compare_delimited(old, new, stretch)
    except TooLarge:
        return found._replace(notes=(*found.notes, _TOO_LARGE))
    except tables.TableError:
        return found
    return found._replace(tables=[comparison], partial=respelled or not comparison.entries)


def _new_formulas(old: Text | None, new: Text | None, stretch: Stretch) -> Compared:
    stretch = stretch if stretch.between_records else Stretch()
    found, complete = formula_cells(new, stretch) if new else (Counter[str](), True)
    if found and old:
        found -= formula_cells(old, stretch)[0]
    return Compared(
        formulas=found, notes=() if complete else ("Only its beginning was checked for formulas.",)
    )


def _records(versions: Versions) -> Compared:
    texts = [text for text in (versions.old_text, versions.new_text) if text]
    if versions.path.lower().endswith(".json") and not all(t.sample.lstrip().startswith("[") for t in texts):
        return Compared()  # rows would leave out whatever surrounds them
    if any((info := text.tree.stat(text.path)) and info.st_size > WHOLE_READ_BYTES for text in texts):
        raise TooLarge
    return Compared([compare_records(versions.old, versions.new, versions.path)], partial=len(texts) > 1)


def _workbooks(versions: Versions) -> Compared:
    try:
        old = _book(versions.old, versions.path)
    except DAMAGE:
        old = None
    try:
        compared = BookComparison(old, _book(versions.new, versions.path))
        return Compared(
            [pair.comparison for pair in compared.sheets],
            notes=(
                *["The old version cannot be read."] * bool(versions.old and not old),
                *_book_notes(compared),
            ),
            losses=tuple(losses(compared)),
            formulas=_formulas_added(compared),
        )
    except TooLarge:
        unchecked = ("It is too large to check that nothing is lost.",)
        return Compared(notes=(_TOO_LARGE,), losses=unchecked if versions.old and versions.new else ())
    except DAMAGE as error:
        said = f"It cannot be read as a workbook ({clip(str(error), 80)})."
        return Compared(losses=(said,)) if old and versions.new else Compared(notes=(said,))


def _book(tree: Tree | None, path: str) -> Book | None:
    if tree is None:
        return None
    with tree.open(path) as file:
        if len(data := file.read(MAX_WORKBOOK_BYTES + 1)) > MAX_WORKBOOK_BYTES or not data:
            raise ValueError(f"it is over {MAX_WORKBOOK_BYTES // 10**6} MB" if data else "it is empty")
    return Book(data)


def _book_notes(compared: BookComparison) -> Iterator[str]:
    old, new = compared.old, compared.new
    blank: list[str] = []
    for pair in compared.sheets if new else ():
        grid = pair.comparison.new
        for j, formulas in grid.formulas.items():
            cells = new.sheet(pair.new).cells(grid.numbers[j]) if new and pair.new else {}
            gaps = (column + 1 for column in formulas if new and new.value(cells[column + 1]) is None)
            blank += (f"{grid.name}!{address(grid.numbers[j], column)}" for column in gaps)
        if old and new and pair.old and pair.new:
            before, after = features.settings(old, pair.old), features.settings(new, pair.new)
            if differing := [what for what in before | after if before.get(what) != after.get(what)]:
                yield f"On {pair.new.name}, these change too: {', '.join(differing)}."
    if blank:
        yield f"These formulas have no result until a spreadsheet opens it: {listed(blank, 3)}."
    if old and new:
        if [p.old for p in compared.sheets if p.old and p.new] != [
            tab for tab in old.tabs if tab.name.lower() in compared.shifts
        ]:
            yield "The order of the sheets changes."
        names = [{(name.name, name.formula) for name in book.names} for book in (old, new)]
        if renamed := sorted({name for name, _ in names[0] ^ names[1]}):
            yield f"These defined names change: {listed(renamed, 5)}."
        if new.package.targets(new.part, "pivotCacheDefinition"):
            yield "Its pivot tables keep their old figures until they are refreshed."


def _formulas_added(compared: BookComparison) -> Counter[str]:
    """Not those that were moved, or filled down."""

    def every(side: str) -> Iterator[str]:
        for pair in compared.sheets:
            for row in getattr(pair.comparison, side).formulas.values():
                check_stop()
                yield from row.values()

    def outline(formula: str) -> str:
        return re.sub(r"(?<=\w)\[.*\]", "[]", shape(formula))  # a table's column may be renamed

    known = set(map(outline, every("old")))
    return Counter(formula for formula in every("new") if outline(formula) not in known)


def may_run_formulas(name: str) -> bool:
    return name.lower().endswith(_RUN_BY_SPREADSHEETS + WORKBOOKS)


def with_formula_flag(change: Change, versions: Versions) -> Change:
    """For a file that was renamed to a spreadsheet's name, so that every formula in it is new."""
    found = compare(versions)
    return _with_formulas(replace(change, notes=(*change.notes, *found.notes)), found.formulas or Counter())


def _with_formulas(change: Change, formulas: Counter[str]) -> Change:
    if not formulas:
        return change
    shown = ", ".join(encodable(clip(cell, 60)) for cell in list(formulas)[:_SHOWN_FORMULAS])
    more = ", ..." if len(formulas) > _SHOWN_FORMULAS else ""
    note = f"New formula cells ({formulas.total():,}): {shown}{more}"
    return replace(change, flags=(*change.flags, "formula"), notes=(*change.notes, note))
