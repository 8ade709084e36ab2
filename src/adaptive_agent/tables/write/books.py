"""Write rows to a workbook: a new one, a new sheet, or the sheet that they came from."""

import os
import re
from collections.abc import Sequence
from typing import Any

from ..notes import Notes, TableError, show, show_some
from ..read.files import make_folder
from ..read.rows import Source
from ..sources import options_for, outdate
from ..workbook.book import Book
from ..workbook.calculation import recalculate
from ..workbook.package import DAMAGE
from . import report
from .revision import Cleaning, Fields
from .sheet_edit import SheetEdit
from .spelling import Speller
from .target import Target, read_again

_BAD_NAME = re.compile(r"[\\/*?:\[\]\x00-\x1f]|^'|'$|^.{32}|^$")


def write_book(
    path: str,
    names: Sequence[Any],
    rows: list[Fields],
    source: Source | None,
    notes: Notes,
    *,
    sheet: str | int | None,
    cleaning: Cleaning,
) -> None:
    """`source` is what the rows were read from, if anything."""
    book = _opened(path)
    target = _target(path, book, names, source, sheet) if book else None
    try:
        if book and target:
            revision = target.revise(names, rows, cleaning)
            if revision.is_empty:
                return target.report(revision.columns, notes, changed=False)
            tab = book.tab(target.source.sheet or "")
            assert tab
            gap = SheetEdit(book, tab, revision, Speller(target.source, names, notes), notes).apply()
            target.report(revision.columns, notes, changed=book.flush())
        else:
            book = book if book and sheet is not None else Book()
            _add_sheet(
                book,
                str(sheet or (source and source.format == "excel" and source.sheet) or "Sheet1"),
                names,
                rows,
                source,
                notes,
                cleaning,
            )
            gap = recalculate(book)
        changed = book.flush()
    except TableError:
        raise
    except DAMAGE as error:
        raise TableError(
            f"{path} cannot be edited safely ({show(str(error), 100)}). Write a new file."
        ) from None
    if gap:
        notes.add("uncalculated", f"{gap}, so such cells are empty until a spreadsheet opens the file.")
    if changed:
        data = book.package.packed(sealed=True)
        make_folder(path)
        with open(path, "wb") as file:
            file.write(data)
        outdate(os.path.abspath(path))
    return None


def _opened(path: str) -> Book | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        data = file.read()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise TableError(f"{path} is locked with a password, or is an old .xls workbook. Write a new file.")
    try:
        return Book(data) if data.startswith(b"PK") else None
    except DAMAGE as error:
        raise TableError(f"{path} is damaged ({show(str(error), 100)}). Write a new file.") from None


def _target(
    path: str, book: Book, names: Sequence[Any], source: Source | None, sheet: str | int | None
) -> Target | None:
    """The table that the rows replace. None if they go on an empty sheet, or make a new workbook."""
    if isinstance(sheet, str):
        if not (tab := book.tab(sheet)) or not any("</c>" in xml for xml in book.sheet(tab).rows.values()):
            return None
        sheet = tab.name
    if source and source.path == os.path.abspath(path) and sheet in (None, source.sheet):
        return Target.of(source)
    used = [tab.name for tab, cells in book.sheets() if any("</c>" in xml for xml in cells.rows.values())]
    if sheet is not None:
        return Target(read_again(path, sheet), as_read=False)
    # A frame does not tell which sheet it came from, but reading it left a trace.
    read = [name for name in used if options_for(os.path.abspath(path), name)]
    if read and len(book.tabs) == 1:
        return Target(read_again(path, read[0]), as_read=False)
    for sheets in (read, used):
        alike = [found for name in sheets[:20] if _shares_columns(found := read_again(path, name), names)]
        if len(alike) == 1:
            return Target(alike[0], as_read=False)
    if len(book.tabs) > 1 and used:
        listed = show_some((tab.name for tab in book.tabs), 10)
        raise TableError(
            f"{path} has {len(book.tabs)} sheets: {listed}. Pass sheet= to name one, or to add one."
        )
    return None


def _shares_columns(source: Source, names: Sequence[Any]) -> bool:
    return 2 * len(set(source.names).intersection(names)) > max(len(names), len(source.names))


def _add_sheet(
    book: Book,
    name: str,
    names: Sequence[Any],
    rows: list[Fields],
    source: Source | None,
    notes: Notes,
    cleaning: Cleaning,
) -> None:
    if _BAD_NAME.search(name):
        raise TableError(
            f"A sheet cannot be called {show(name)}: use 1 to 31 characters, and none of \\/*?:[]."
        )
    if (tab := book.tab(name)) and not tab.has_cells:
        raise TableError(f"The sheet {show(name)} is a chart. Pass another name.")
    speller = Speller(
        source if source and source.format == "excel" else None,
        names,
        notes,
        cleaning.columns,
        trim=cleaning.trim,
    )
    if source and source.format == "excel" and source.book.facts(source.sheet).calculates:
        advice = "To keep formulas, copy the file with shutil.copyfile, then read and write the copy."
        notes.add(
            "values", "The new sheet holds values only: results of formulas are as they were read.", advice
        )
    in_text = source and source.format == "csv" and set(source.names) <= set(names)
    units = {column.name: column.unit for column in source.columns} if source and in_text else {}
    values = map(speller.sheet_values, rows)
    report.fill(
        book, tab or book.add_tab(name), speller.sheet_header(), values, [units.get(n, "") for n in names]
    )
