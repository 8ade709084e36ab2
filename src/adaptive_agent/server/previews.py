"""A file a page at a time, as rows or as text.

No table format lets a reader jump to a row, so rows are spooled to a temporary file as they are first
read. After that any page costs the same.
"""

from __future__ import annotations

import asyncio
import tempfile
import threading
import weakref
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec
from starlette.requests import Request

from .. import tables
from ..tables.read.files import named_format
from .bodies import whole_number

_ROWS, _MOST_ROWS, _COLUMNS, _CELL_CHARS = 200, 1000, 100, 1000
_TEXT_BYTES = 1 << 16
_BLOCK = 500
_READ_SECONDS = 1.0  # for one request, so that a reader who leaves costs no more
_OPEN_TABLES = 8
_DATABASE_ROWS = 100_000


async def preview(request: Request, path: Path, name: str) -> dict[str, Any]:
    """`name` gives the format. With `offset`, a table is shown as its lines, titles and all."""
    offset, limit = whole_number(request, "offset"), whole_number(request, "limit")
    sheet, column = request.query_params.get("sheet"), whole_number(request, "column") or 0

    def read() -> dict[str, Any]:
        form = named_format(name)
        try:
            if form in ("pdf", "word"):
                return _document(path, name)
            if offset is None:
                return _beginning(path, name) if tables.is_table_name(name) else _text(path)
            if form == "sqlite" or tables.is_table_name(name):
                table = _opened(path, name, sheet, _version(path))
                return table.page(offset, min(_ROWS if limit is None else limit, _MOST_ROWS), column)
        except ValueError as error:
            return _text(path) | {"fault": str(error)}  # its text may show what is wrong with it
        return _text(path)

    return await asyncio.to_thread(read)


def _beginning(path: Path, name: str) -> dict[str, Any]:
    if not (rows := list(islice(tables.raw_rows(path, name=name), _ROWS + 2))):
        return _text(path)
    shown = [[cell[:_CELL_CHARS] for cell in row[:_COLUMNS]] for row in rows[: _ROWS + 1]]
    return {"kind": "table", "columns": shown[0], "rows": shown[1:], "truncated": shown != rows}


def _text(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(_TEXT_BYTES + 1)
    if (found := tables.decode(data[:_TEXT_BYTES])) is None:
        return {"kind": "binary"}
    return {"kind": "text", "text": found.text, "truncated": len(data) > _TEXT_BYTES}


def _document(path: Path, name: str) -> dict[str, Any]:
    text = tables.text_of(path, name, limit=_TEXT_BYTES + 1)
    return {"kind": "document", "text": text[:_TEXT_BYTES], "truncated": len(text) > _TEXT_BYTES}


def _version(path: Path) -> object:
    """A database's newest rows may be in its log alone."""
    found = (one.stat() for one in (path, Path(f"{path}-wal")) if one.exists())
    return tuple((info.st_ino, info.st_size, info.st_ctime_ns) for info in found)


@lru_cache(_OPEN_TABLES)
def _opened(path: Path, name: str, sheet: str | None, version: object) -> _Table:
    return _Table(path, name, sheet)


class _Table:
    def __init__(self, path: Path, name: str, sheet: str | None) -> None:
        self._sheets = tables.sheet_names(path, name=name)
        is_database = named_format(name) == "sqlite"
        if is_database and sheet is None:
            sheet = next(iter(self._sheets), None)
        try:
            found = tables.profile(path, name=name, sheet=sheet)
            self._sheet, notes = found.sheet, found.remarks
        except ValueError:  # such as a cover sheet, which holds cells and no table
            self._sheet, notes = sheet, ()
        self._notes = [
            {"text": note.text, "doubt": note.doubt, "line": note.line}
            for note in notes
            if note.cause != "sheets"
        ]
        self._source: Iterator[list[str]] | None = tables.raw_cells(path, name=name, sheet=self._sheet)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._ends, self._count, self._width = [0], 0, 0
        self._fault: str | None = None
        self._lock = threading.Lock()
        if is_database:
            self._read_and_let_go()

    def _read_and_let_go(self) -> None:
        """An open query would lock the database against its own program."""
        while self._source and self._count <= _DATABASE_ROWS:
            self._read_on()
        if self._source:
            self._source, self._fault = None, f"Only the first {self._count:,} rows are shown."

    def page(self, offset: int, limit: int, column: int) -> dict[str, Any]:
        """If the rows lie further on than one request may read, there are none: ask again."""
        deadline = monotonic() + _READ_SECONDS
        while self._source and self._count <= offset + limit and monotonic() < deadline:
            with self._lock:
                self._read_on()
        with self._lock:
            if self._fault and not self._count:
                raise ValueError(self._fault)
            blocks = range(offset // _BLOCK, min((offset + limit) // _BLOCK + 1, len(self._ends) - 1))
            rows = [row for block in blocks for row in self._block(block)][offset % _BLOCK :][:limit]
            return {
                "kind": "lines",
                "sheets": self._sheets,
                "sheet": self._sheet,
                "notes": self._notes,
                "fault": self._fault,
                "rows": [[_clipped(cell) for cell in row[column : column + _COLUMNS]] for row in rows],
                "count": self._count,
                "width": self._width,
                "complete": self._source is None,
            }

    def _read_on(self) -> None:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(self._source or (), _BLOCK))
        except ValueError as error:
            self._fault = str(error)
        if rows:
            self._spool.seek(self._ends[-1])
            self._ends.append(self._ends[-1] + self._spool.write(msgspec.msgpack.encode(rows)))
            self._count += len(rows)
            self._width = max(self._width, *map(len, rows))
        if len(rows) < _BLOCK:
            self._source = None

    def _block(self, number: int) -> list[list[str]]:
        self._spool.seek(self._ends[number])
        rows: list[list[str]] = msgspec.msgpack.decode(
            self._spool.read(self._ends[number + 1] - self._ends[number])
        )
        return rows


def _clipped(cell: str) -> str:
    return cell if len(cell) <= _CELL_CHARS else f"{cell[:_CELL_CHARS]}…"
