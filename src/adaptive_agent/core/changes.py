"""What a run would do, or did, to a file: plain data that any front end can show.

Names and content are as found, but for bytes that are not text, which are spelled `\\xNN`.
Whoever displays them escapes them.
"""

from typing import Literal

from msgspec import Struct

Row = tuple[str, ...]


class TableChange(Struct, frozen=True, kw_only=True):
    """Exact row counts, and the first few rows of each sort."""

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
