"""What one read of a table found, as plain data. Verdicts, sources and drift all rest on it."""

from typing import NamedTuple


class Note(NamedTuple):
    """A remark on how a file was read. A `doubt` is one that could make a result wrong."""

    cause: str  # a snake_case word for programs
    text: str  # for anyone: it names no Python
    advice: str = ""  # for code: how to overrule the reading
    doubt: bool = False
    columns: tuple[str, ...] = ()  # those that it bears on; none means the whole table
    line: int | None = None


class ColumnShape(NamedTuple):
    name: str
    type: str  # as `ColumnProfile.type`
    labels: tuple[str, ...] | None = None  # every spelling, if the column is a small category


class TableRead(NamedTuple):
    path: str  # relative to the workspace
    sheet: str | None
    rows: int | None  # None if it was not read to its end
    columns: tuple[ColumnShape, ...]
    notes: tuple[Note, ...] = ()
    plain: bool = False  # the code read it with another library, and this is what our reader makes of it
    used: tuple[str, ...] | None = None  # the columns that the code names; None if it may use any

    def may_use(self, columns: tuple[str, ...]) -> bool:
        """Any of these. No columns stand for the whole table, as in a note."""
        return self.used is None or not columns or not set(columns).isdisjoint(self.used)
