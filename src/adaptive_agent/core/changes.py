"""What a run would do, or did, to a file: plain data that any front end can show.

Names and content are as found, but for bytes that are not text, which are spelled `\\xNN`.
Whoever displays them escapes them.
"""

from typing import Literal

from msgspec import Struct

Row = tuple[str, ...]
NOT_COVERED = "not_covered"  # the flag of a hosted agent's change that undo cannot take back


class CellChange(Struct, frozen=True, kw_only=True):
    """An empty or absent cell is "". A formula's result is in `old` and `new`."""

    column: str  # its name, or its letter outside a table
    address: str = ""  # such as "B5", in a sheet or in delimited text; the old one if the cell is gone
    old: str = ""
    new: str = ""
    old_formula: str = ""
    new_formula: str = ""


class RowChange(Struct, frozen=True, kw_only=True):
    """The cells that differ. Numbers are a sheet's rows, a text's lines, or else count records from 1."""

    kind: Literal["added", "removed", "changed", "moved"]
    number: int | None = None
    old_number: int | None = None
    label: str = ""  # the row's first cell, by which a reader knows it
    cells: tuple[CellChange, ...] = ()


class ColumnChange(Struct, frozen=True, kw_only=True):
    name: str
    kind: Literal["added", "removed", "renamed", "changed"] = "changed"
    old_name: str | None = None
    cells: int = 0  # how many differ, in the rows that stay


class TableChange(Struct, frozen=True, kw_only=True):
    """Exact counts, and the first few rows: whole and by sort, and again cell by cell in `rows`."""

    columns: Row
    old_columns: Row | None = None  # set when the header changed
    added: int = 0
    removed: int = 0
    changed: int = 0
    reordered: bool = False
    partial: bool = False  # the rows may not tell the whole change, so show the diff as well
    added_rows: tuple[Row, ...] = ()
    removed_rows: tuple[Row, ...] = ()
    changed_rows: tuple[tuple[Row, Row], ...] = ()  # (before, after)
    name: str | None = None  # of the sheet, or of the database's table
    old_name: str | None = None  # set when it was renamed
    kind: Literal["created", "changed", "deleted"] = "changed"
    summary: str = ""  # such as "price: 212 cells changed; 3 rows removed"
    by_column: tuple[ColumnChange, ...] = ()
    rows: tuple[RowChange, ...] = ()  # the first of `total`, in the file's order, titles and header included
    total: int = 0


class Change(Struct, frozen=True, kw_only=True):
    """One path, relative to the workspace and written with forward slashes."""

    path: str
    kind: Literal["created", "changed", "renamed", "deleted"]
    entry: Literal["file", "folder", "symlink"] = "file"
    old_path: str | None = None
    old_size: int | None = None
    size: int | None = None
    diff: str | None = None  # unified; None for binaries
    truncated: bool = False  # the preview leaves part of the change out
    table: TableChange | None = None
    flags: tuple[str, ...] = ()  # "symlink", "executable", "vcs_hook", "formula"
    notes: tuple[str, ...] = ()  # sentences for the reader, such as where a symlink points
    sheets: tuple[TableChange, ...] = ()  # each sheet or database table that differs; `table` is the first
    losses: tuple[str, ...] = ()  # sentences on what would be lost unasked; only a person can approve these


class ChangePage(Struct, frozen=True, kw_only=True):
    """A stretch of all that differs in one file, with nothing cut: rows of a table, or lines of a diff."""

    rows: tuple[RowChange, ...] = ()
    lines: tuple[str, ...] = ()
    offset: int = 0
    next: int | None = None  # the offset of the page after this one
