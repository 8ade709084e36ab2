"""Add rows and the formula flag to the preview of a file that is a table."""

import re
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from .. import tables
from ..core.changes import Change, TableChange
from .display import encodable
from .formulas import formula_cells
from .table_diff import MAX_COLUMNS, Table, compare
from .text import Text
from .text_diff import clip
from .tree import Tree

MAX_CELLS = 3_000_000
WHOLE_READ_BYTES = 16_000_000  # for formats that are parsed in one piece
_SHOWN_FORMULAS = 3
_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")
_LINE_END = re.compile(r"\r\n|\r|\n")


def with_rows(change: Change, name: str, old: Tree | None, new: Tree | None, texts: list[Text]) -> Change:
    """`old` and `new` hold the versions of `name` that exist, and `texts` those that are text."""
    if name.lower().endswith(_WORKBOOKS):
        return _with_sheet(change, name, old, new)
    if not tables.is_table_name(name) and not name.lower().endswith(".json"):
        return change
    if name.lower().endswith(_DELIMITED) and new:
        change = _check_formulas(change, {text.tree: text for text in texts}, old, new)
    if len(texts) < bool(old) + bool(new):
        return change  # a binary that was not surveyed could unpack to any size
    if name.lower().endswith(".json"):
        if not all(text.sample.lstrip().startswith("[") for text in texts):
            return change  # rows would leave out whatever surrounds them
        if max(change.old_size or 0, change.size or 0) > WHOLE_READ_BYTES:
            return _noted(change, "It is too large to compare row by row.")
    return _with_text_rows(change, name, old, new, texts)


def may_run_formulas(name: str) -> bool:
    return name.lower().endswith(_DELIMITED + _WORKBOOKS)


def with_formula_flag(change: Change, name: str, new: Tree, texts: list[Text]) -> Change:
    """For a file that was renamed to a spreadsheet's name, so that every formula in it is new."""
    if name.lower().endswith(_DELIMITED):
        return _check_formulas(change, {text.tree: text for text in texts}, None, new)
    from .workbook import survey

    if book := survey(new, name):
        return _with_formulas(change, book.formulas)
    return _noted(change, "It is too large, or too unusual, to check for formulas.")


def _with_text_rows(
    change: Change, name: str, old: Tree | None, new: Tree | None, texts: list[Text]
) -> Change:
    before, after = _read(old, name), _read(new, name)
    if any(table and not table.complete for table in (before, after)):
        return _noted(change, "It is too large to compare row by row.")
    if (old and not before) or (new and not after):
        return change
    table, delimited = compare(before, after), not name.lower().endswith(_JSON)
    if before and after:
        told = delimited and _frame(texts[0], before) == _frame(texts[1], after)
        table = replace(table, partial=not (told and _has_news(table) and len(after.columns) <= MAX_COLUMNS))
    elif after:
        titled = delimited and bool(_frame(texts[0], after)[0])
        table = replace(table, partial=titled or not after.columns)
    return replace(change, table=table)


def _with_sheet(change: Change, name: str, old: Tree | None, new: Tree | None) -> Change:
    from .workbook import survey

    books = [survey(tree, name) if tree else None for tree in (old, new)]
    if books[1]:
        known = books[0].formulas if books[0] else Counter[str]()
        change = _with_formulas(change, books[1].formulas - known)
        if (lost := known.total() - books[1].formulas.total()) > 0:
            change = _noted(change, f"It loses {lost:,} of its formulas.")
        for kind in books[0].parts - books[1].parts if books[0] else ():
            change = _noted(change, f"It loses {'some of ' if books[1].parts[kind] else ''}its {kind}.")
    if any(
        tree and (not book or book.area > MAX_CELLS) for tree, book in zip((old, new), books, strict=True)
    ):
        return _noted(change, "It is too large, or too unusual, to compare row by row.")
    counts = [book.sheets for book in books if book]
    if len(set(counts)) > 1:
        change = _noted(change, f"The number of sheets changes from {counts[0]} to {counts[1]}.")
    if max(counts) > 1:
        change = _noted(change, "The rows shown are those of one sheet.")
    before, after = _read(old, name), _read(new, name)
    if any(tree and not (table and table.complete) for tree, table in ((old, before), (new, after))):
        return _noted(change, "It could not be compared row by row.")
    if old and new:
        change = _noted(change, "Formatting and charts are not compared.")
    return replace(change, table=compare(before, after))


def _read(tree: Tree | None, name: str) -> Table | None:
    # A reader that fails in any way on a tool's file must cost only the rows, not the preview.
    with suppress(Exception):
        if tree:
            return Table(tables.raw_rows(tree.root / name, name=name))
    return None


def _has_news(table: TableChange) -> bool:
    return bool(table.added or table.removed or table.changed or table.reordered or table.old_columns)


def _frame(text: Text, table: Table) -> tuple[list[str], str]:
    """What surrounds the cells: the lines above the header, and the separator."""
    lines = _LINE_END.split(text.sample, maxsplit=50)[:50]
    for index, line in enumerate(lines):
        if all(name.strip() in line for name in table.columns):
            return lines[:index], max(",;\t|", key=line.count)
    return lines, ""


def _check_formulas(change: Change, texts: dict[Tree, Text], old: Tree | None, new: Tree) -> Change:
    if new not in texts:
        return _noted(change, "It is not text, so it was not checked for formulas.")
    found, complete = formula_cells(texts[new])
    if found and old and old in texts:
        found -= formula_cells(texts[old])[0]
    change = _with_formulas(change, found)
    return change if complete else _noted(change, "Only its beginning was checked for formulas.")


def _with_formulas(change: Change, formulas: Counter[str]) -> Change:
    if not formulas:
        return change
    shown = ", ".join(encodable(clip(cell, 60)) for cell in list(formulas)[:_SHOWN_FORMULAS])
    more = ", ..." if len(formulas) > _SHOWN_FORMULAS else ""
    flagged = replace(change, flags=(*change.flags, "formula"))
    return _noted(flagged, f"New formula cells ({formulas.total():,}): {shown}{more}")


def _noted(change: Change, note: str) -> Change:
    return replace(change, notes=(*change.notes, note))
