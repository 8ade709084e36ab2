"""`read_table`: check the options, read, and remember the source for `write_table`."""

import os
from collections.abc import Iterator
from typing import Any

from ..notes import Notes, TableError, record_read, show
from ..readings import ColumnShape, TableRead
from ..sources import remember
from .files import StrPath, format_of, known_separator, suffix
from .reader import Options, collector_paused, read
from .rows import Row, Rows, Source, Stream
from .sheets import Workbook

_OPTIONS = "stream, sheet, header, encoding, separator, decimal, dayfirst and totals"
_NOT_TABLES = (".md", ".parquet", ".pdf", ".docx", ".xml", ".html", ".yaml", ".yml", ".db", ".sqlite", ".gz")


def read_table(
    path: StrPath,
    *,
    stream: bool = False,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    totals: bool = False,
    **unknown: Any,
) -> Any:
    """The rows of a CSV, TSV, JSON, JSON Lines or Excel file, as a list of dicts.

    Numbers are numbers, empty cells None, and dates ISO 8601 text. Whatever was doubtful is told by
    `drain_notes`. With `stream`, the rows come one at a time and the file may be of any size.
    """
    _check(path, decimal, unknown)
    separator = separator and known_separator(separator)
    # header=0 and header=True are other libraries' ways to say that there is one.
    line = 0 if header is False else None if header is True else header or None
    options = Options(sheet, line, encoding, separator, decimal, dayfirst, totals, whole=not stream)

    def start() -> Iterator[Row]:
        reading = read(path, notes := Notes(os.fspath(path), publish=True), options)
        remember(reading.source)
        record_read((notes.name, options), lambda: _report(reading.source))
        return reading.rows

    if stream:
        return Stream(start(), start)
    with collector_paused():
        rows = Rows(start())
    if rows:
        rows[0]._origin.source.origins = [row._origin for row in rows]
    return rows


def sheet_names(path: StrPath) -> list[str]:
    """What `sheet=` can choose from."""
    name = os.fspath(path)
    return Workbook(path, Notes(name)).sheets if format_of(path, name) == "excel" else []


def _report(source: Source) -> TableRead:
    kinds = {"number": "float", "text": "str", "empty": "None"}
    shapes = tuple(ColumnShape(c.name, kinds.get(c.kind, c.kind)) for c in source.columns)
    rows = len(source.origins) or None
    return TableRead(os.path.relpath(source.path), source.sheet, rows, shapes, source.notes.all())


def _check(path: StrPath, decimal: str | None, unknown: dict[str, Any]) -> None:
    if unknown:
        raise TypeError(
            f"read_table has no option {show(next(iter(unknown)))}. It is not pandas: read_table(path) "
            f"finds the format and types itself, and gives a list of dicts. Its options are {_OPTIONS}."
        )
    if not isinstance(path, str | os.PathLike):
        raise TableError(f"read_table takes a file's path, such as 'data.csv', not {show(path)}.")
    if suffix(path) in _NOT_TABLES:
        raise TableError(f"read_table reads CSV, TSV, JSON, JSON Lines and Excel, not {suffix(path)} files.")
    if decimal not in (None, ".", ","):
        raise TableError(f"decimal is '.' or ',', not {show(decimal)}.")
