"""The beginning of a file, as rows or as text."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any

from .. import tables

_ROWS, _COLUMNS, _CELL_CHARS = 200, 100, 1000
_TEXT_BYTES = 1 << 16
_LARGEST_TABLE = 64 << 20


def preview(path: Path, name: str) -> dict[str, Any]:
    if tables.is_table_name(name) and path.stat().st_size <= _LARGEST_TABLE:
        try:
            if rows := list(islice(tables.raw_rows(path, name=name), _ROWS + 2)):
                return _table(rows)
        except ValueError:
            pass  # then its text shows what is wrong with it
    with path.open("rb") as file:
        data = file.read(_TEXT_BYTES + 1)
    if (found := tables.decode(data[:_TEXT_BYTES])) is None:
        return {"kind": "binary"}
    return {"kind": "text", "text": found.text, "truncated": len(data) > _TEXT_BYTES}


def _table(rows: list[list[str]]) -> dict[str, Any]:
    shown = [[cell[:_CELL_CHARS] for cell in row[:_COLUMNS]] for row in rows[: _ROWS + 1]]
    return {"kind": "table", "columns": shown[0], "rows": shown[1:], "truncated": shown != rows}
