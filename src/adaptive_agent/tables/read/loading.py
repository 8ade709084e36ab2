"""`read_table`: read, tell the runtime what was read, and remember the source for `write_table`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..notes import Notes, TableError, record_read, show
from ..readings import ColumnShape, TableRead
from ..sources import remember, remember_options
from .files import StrPath, members, suffix
from .options import Options, options_of
from .reader import Reading, book_of, collector_paused, read, source_at
from .rows import Row, Rows, Source, Stream

_NOT_TABLES = (".md", ".xml", ".html", ".yaml", ".yml")
_MAX_LABELS = 20


def read_table(
    path: StrPath,
    *,
    stream: bool = False,
    sheet: str | int | None = None,
    header: int | Sequence[int] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    totals: bool = False,
    **more: Any,
) -> Any:
    """The rows of a table, as a list of dicts. Further options: range, skip, types, dates and century.

    Numbers are numbers, empty cells None, and dates ISO 8601 text. Whatever was doubtful is told by
    `drain_notes`. With `stream`, the rows come one at a time and the file may be of any size.
    """
    given = {"sheet": sheet, "header": header, "encoding": encoding, "separator": separator, "totals": totals}
    name, options = located(path, given | {"decimal": decimal, "dayfirst": dayfirst} | more)

    def start() -> Iterator[Row]:
        reading = published(name, options._replace(whole=False))
        remember(reading.source)
        return reading.rows

    if stream:
        return Stream(start(), start)
    with collector_paused():
        reading = published(name, options)
        remember(reading.source)
        return Rows(reading.first.rows())


def located(path: StrPath, given: Mapping[str, Any]) -> tuple[str, Options]:
    """A file's name and how to read it. 'book.xlsx#Feb' names a sheet."""
    options = options_of(given)
    if not isinstance(path, str | os.PathLike):
        raise TableError(f"read_table takes a file's path, such as 'data.csv', not {show(path)}.")
    name = os.fspath(path)
    for at in () if os.path.exists(name) else (at for at, char in enumerate(name) if char == "#"):
        if os.path.isfile(name[:at]):
            return name[:at], options._replace(sheet=name[at + 1 :])
    if suffix(name) in _NOT_TABLES:
        raise TableError(f"Tables are not read from {suffix(name)} files. Read {name} as text.")
    return name, options


def published(name: str, options: Options) -> Reading:
    """A reading whose notes and shape reach the model, the verdict and a skill's memory."""
    reading = read(name, Notes(name, publish=True), options)
    report(reading, len(reading.first.records) if reading.estimate is None else None)
    return reading


def report(reading: Reading, rows: int | None) -> None:
    remember_options(reading.source)
    source, values, shapes = reading.source, reading.first.by_name(), []
    for column in source.columns:
        own = values[column.name]
        kind = column.type_of(own if reading.first.given else [*column.values(), *own[:1]])
        few = kind == "str" and rows and len(column) <= 4 * _MAX_LABELS
        labels = sorted(set(own) - {None}) if few else []
        small = 0 < len(labels) <= _MAX_LABELS and len(labels) < len(own) - own.count(None)
        shapes.append(ColumnShape(column.name, kind, tuple(labels) if small else None))
    # Only the notes are kept alive, not the rows.
    found, notes = TableRead(source.path, source.sheet, rows, tuple(shapes)), source.notes
    record_read(
        (notes.name, repr(source.options[:-2]), source.sheet),
        lambda: found._replace(path=os.path.relpath(found.path), notes=notes.all()),
    )


def sheet_names(path: StrPath, *, name: str | None = None) -> list[str]:
    """What `sheet=` can choose from: sheets, the tables of a database or document, or a zip's files."""
    name = name or os.fspath(path)
    inside = [one.member for one in members(path, name).values() if one.member]
    return inside or sheets_of(source_at(path, Notes(name), Options()))


def sheets_of(source: Source) -> list[str]:
    if source.format == "sqlite":
        from .records import table_names

        return table_names(source.file, source.notes.name)
    return book.sheets if (book := book_of(source)) else []
