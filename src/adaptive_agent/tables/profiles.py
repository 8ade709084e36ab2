"""Describe a file: briefly for a model's prompt, in full for a person."""

import os
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

from .limits import MAX_WHOLE_BYTES, SAMPLE
from .notes import Notes, TableError, show, show_some, spell
from .read import documents, shapes, totals
from .read.delimited import NO_SEPARATOR
from .read.files import StrPath, format_of, named_format, open_text
from .read.numerals import PLAIN
from .read.reader import Options, Reading, collector_paused, read
from .read.rows import Source
from .readings import ColumnShape, Note, TableRead

BESIDE = " (beside "  # in a summary: the JSON holds more than the table
_BRIEF_COLUMNS = 900  # characters
_BRIEF_NOTES = 500
_EXCERPT = 300
_CATEGORIES = 5
_TYPE_NAMES = {str: "str", int: "int", float: "float", bool: "bool", list: "list", dict: "dict"}


class ColumnProfile(NamedTuple):
    name: str
    type: str  # as Python names it; "date" is ISO 8601 text
    empty: int
    distinct: int
    samples: tuple[Any, ...]
    minimum: Any = None
    maximum: Any = None

    def brief(self, rows: int, samples: int) -> str:
        kind = "date str" if self.type == "date" else self.type
        gaps = " or None" * (self.empty > 0 and self.type != "None")
        return f"{show(self.name, 200)} {kind}{gaps}{self.examples(rows, samples)}"

    def examples(self, rows: int, samples: int) -> str:
        # A filter needs the exact spelling of each category.
        categories = self.type == "str" and self.distinct <= _CATEGORIES and self.distinct < rows - self.empty
        shown = self.samples[
            : _CATEGORIES if categories and samples > 1 else min(samples, 1 + (self.type == "str"))
        ]
        values = (shapes.shape(v, 100) if isinstance(v, dict | list) else show(v, 24) for v in shown)
        more = ", …" if self.type == "str" and len(shown) < self.distinct else ""
        return f": {', '.join(values)}{more}" if shown else ""


class Profile(NamedTuple):
    name: str
    summary: str
    remarks: tuple[Note, ...] = ()
    format: str = "text"  # csv, json, jsonl, excel, text or binary
    size: int = 0
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    rows: int | None = None  # None if the file is no table
    sampled: int | None = None  # if set, `rows` is an estimate and the columns describe this many rows
    columns: tuple[ColumnProfile, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """Each remark as one line."""
        return tuple(map(spell, self.remarks))

    def as_read(self) -> TableRead | None:
        """What reading the file would report; None if it is no table."""
        if self.rows is None:
            return None
        shapes = tuple(ColumnShape(column.name, column.type) for column in self.columns)
        return TableRead(self.name, self.sheet, None if self.sampled else self.rows, shapes, self.remarks)

    def brief(self, *, full: bool = False) -> str:
        """For a prompt: a few hundred bytes, and bounded however wide the file is."""
        notes = _fitting([f"Note: {note}" for note in self.notes], _BRIEF_NOTES, "notes")
        return "\n".join([f"{self.name}: {self.summary}", *self._brief_columns(), *notes])

    def _brief_columns(self) -> list[str]:
        for samples in (2, 1, 0):
            lines = [column.brief(self.sampled or self.rows or 0, samples) for column in self.columns]
            if sum(map(len, lines)) <= _BRIEF_COLUMNS:
                break
        return _fitting(lines, _BRIEF_COLUMNS, "columns; list(row) names them all")

    def report(self) -> str:
        separator = self.separator and f"separator {self.separator!r}"
        facts = [
            self.format,
            _size(self.size),
            self.encoding,
            separator,
            self.sheet and f"sheet {self.sheet!r}",
        ]
        lines = [f"{self.name}: {self.summary}", ", ".join(filter(None, facts))]
        if self.columns:
            lines += [
                "",
                *_aligned([("column", "type", "empty", "distinct", "values"), *map(_facts, self.columns)]),
            ]
        if self.notes:
            lines += ["", *(f"Note: {note}" for note in self.notes)]
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        columns = [column._asdict() | {"samples": list(column.samples)} for column in self.columns]
        return {
            "version": 1,
            **self._asdict(),
            "remarks": [note._asdict() for note in self.remarks],
            "notes": list(self.notes),
            "columns": columns,
        }


def _fitting(lines: list[str], room: int, what: str) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line)) < 0:
            return [*lines[:count], f"… and {len(lines) - count:,} more {what}"]
    return lines


def _facts(column: ColumnProfile) -> tuple[str, ...]:
    ranged = column.minimum is not None
    values = f"{column.minimum} to {column.maximum}" if ranged else show_some(column.samples[:3], width=24)
    return show(column.name, 60)[1:-1], column.type, f"{column.empty:,}", f"{column.distinct:,}", values


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    from unicodedata import east_asian_width

    sizes = [[len(cell) + sum(east_asian_width(c) in "WF" for c in cell) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    return [
        "  ".join(cell + " " * (widths[n] - size[n]) for n, cell in enumerate(row)).rstrip()
        for row, size in zip(rows, sizes, strict=True)
    ]


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size:,} bytes"


def profile(path: StrPath, *, name: str | None = None) -> Profile:
    """Describe any file from a bounded part of it. `name` is what to call it, and gives its format.

    Raises TableError if a table or JSON file cannot be read.
    """
    notes = Notes(name or os.path.basename(path))
    form = named_format(notes.name)
    size = os.path.getsize(path)
    try:
        with collector_paused():
            found = _table(path, notes) if form else _other(path, notes)
    except TableError:
        if form != "json" or not (document := _document(path, notes)):
            raise
        found = document
    return found._replace(size=size, remarks=notes.all())


def _table(path: StrPath, notes: Notes) -> Profile:
    reading = read(path, notes, Options(whole=False, quick=True))
    source = reading.source
    rows = list(islice(reading.rows, reading.sampled and max(1, reading.sampled - 1)))
    values: dict[str, list[Any]] = {name: [] for name in source.names}
    for row in rows:
        for key, value in row.items():
            if key in values:
                values[key].append(value)
    columns = tuple(_column(c.name, c.kind == "date", values[c.name], len(rows)) for c in source.columns)
    if reading.sampled and source.format == "csv":
        _note_last_line(source)
    separator = source.dialect.separator
    return Profile(
        notes.name,
        _summary(reading, len(rows)),
        format=source.format,
        encoding=None if source.format == "excel" else source.dialect.encoding,
        separator=separator if source.format == "csv" and separator != NO_SEPARATOR else None,
        sheet=source.sheet,
        rows=reading.estimate if reading.sampled else len(rows),
        sampled=len(rows) if reading.sampled else None,
        columns=columns,
    )


def _summary(reading: Reading, count: int) -> str:
    source = reading.source
    call = f"read_table({source.notes.name!r})"
    if reading.sampled:
        rounded = round(reading.estimate, 2 - len(str(reading.estimate)))
        text = f"about {rounded:,} rows, of which the first {count:,} were looked at"
        if source.format != "excel" and os.path.getsize(source.path) > MAX_WHOLE_BYTES // 4:
            return f"{text}. Large: {_fast_way(source) or f'loop over {call[:-1]}, stream=True)'}"
        return text
    text = f"{count:,} row{'s' * (count != 1)}"
    if source.keys:
        others = {key: value for key, value in source.document.items() if key != source.keys[0]}
        beside = f"{BESIDE}{shapes.shape(others, 150)})" if others else ""
        return f"{text} under {show('.'.join(source.keys))}{beside}; {call} gives them"
    return text


def _fast_way(source: Source) -> str | None:
    """DuckDB reads the file by its own rules, so it is offered only where those cannot differ from ours."""
    from importlib.util import find_spec

    dialect = source.dialect
    clean = source.format == "csv" and dialect.encoding == "utf-8" and not source.notes.by_cause
    plain = all(
        column.kind in ("text", "bool") or cell == str(value) or PLAIN.fullmatch(cell) or not cell
        for column in source.columns
        for cell, value in column.items()
    )
    if not (clean and plain and "'" not in source.notes.name and find_spec("duckdb")):
        return None
    return f"""use duckdb.sql("select … from '{source.notes.name}'").fetchall(), not read_table"""


def _note_last_line(source: Source) -> None:
    with open(source.path, "rb") as file:
        file.seek(max(0, os.path.getsize(source.path) - 4096) & ~3)
        line = file.read().decode(source.dialect.encoding, "replace").strip().rpartition("\n")[2]
    if totals.has_label(line.split(source.dialect.separator)):
        source.notes.add("total", "The last row may be a total; read_table leaves it out if it adds up.")


def _column(name: str, dated: bool, values: list[Any], rows: int) -> ColumnProfile:
    filled = [value for value in values if value is not None]
    types = [_TYPE_NAMES[kind] for kind, _ in Counter(map(type, filled)).most_common()]
    if "float" in types and "int" in types:
        types.remove("int")
    nested = "list" in types or "dict" in types
    distinct = list({repr(v): v for v in filled}.values() if nested else dict.fromkeys(filled))
    kind = "date" if dated and types == ["str"] else " or ".join(types) or "None"
    ranged = kind in ("int", "float") or (kind == "date" and all(v[:4].isdigit() for v in distinct))
    samples = (v[:200] if isinstance(v, str) else v for v in distinct[:_CATEGORIES])
    extremes = (min(distinct), max(distinct)) if ranged else ()
    return ColumnProfile(name, kind, rows - len(filled), len(distinct), tuple(samples), *extremes)


def _document(path: StrPath, notes: Notes) -> Profile | None:
    """For JSON that is no table. None if it is not JSON either."""
    try:
        file = open_text(path, notes, quick=True)
        if os.path.getsize(path) > 4 * SAMPLE:
            return Profile(notes.name, f"large JSON that starts {show(file.head(), _EXCERPT)}", format="json")
        document = documents.load(file, notes)
    except TableError:
        return None
    encoding = "utf-8-sig" if file.bom and file.encoding == "utf-8" else file.encoding
    encoding = encoding.removesuffix("-le").removesuffix("-be") if file.bom else encoding
    argument = "" if encoding == "utf-8" else f", encoding={encoding!r}"
    summary = f"JSON, not a table. json.load(open({notes.name!r}{argument})) gives {shapes.shape(document)}"
    return Profile(notes.name, summary, format="json", encoding=file.encoding)


def _other(path: StrPath, notes: Notes) -> Profile:
    format_of(path, notes.name)  # refuses what is not a file
    try:
        file = open_text(path, notes, quick=True)
        head = file.head()
    except TableError:
        notes.by_cause.clear()
        return Profile(notes.name, f"not text, {_size(os.path.getsize(path))}", format="binary")
    # Spreadsheets save tab-separated tables as .txt.
    tabs = {line.count("\t") for line in head.splitlines()[:20] if line}
    if notes.name.lower().endswith(".txt") and len(tabs) == 1 and tabs != {0} and head.count("\n") > 1:
        return _table(path, notes)
    size = _size(os.path.getsize(path))
    told = "text" if len(head) <= _EXCERPT else f"text of {size}, which starts"
    return Profile(notes.name, f"{told} {show(head, _EXCERPT)}" if head else "empty", encoding=file.encoding)
