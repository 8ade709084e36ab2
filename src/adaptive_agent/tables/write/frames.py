"""Let the rows of a DataFrame keep the spelling of the file that they were read from.

A frame holds copies of the values. They are swapped for those that reading gives, which know their cells.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..notes import Notes, TableError
from ..read.reader import collector_paused, read
from ..read.rows import Source
from ..sources import likeliest_reading
from .revision import Fields, comparable

_WHOLE_BYTES = 8_000_000  # of a larger file, a sample is enough to learn its manner


def with_labels(rows: Any) -> Any:
    """pandas keeps the keys of a `groupby` in the index, where they would be left out of the file."""
    if type(rows).__name__ not in ("DataFrame", "Series") or not hasattr(rows, "reset_index"):
        return rows
    if rows.ndim == 1:
        if len(rows) and isinstance(rows.iloc[0], dict | list | tuple):
            return rows  # each item is a row already
        rows = rows.to_frame("value" if rows.name is None else rows.name)
    levels = [
        level
        for level, name in enumerate(rows.index.names)
        if name not in rows.columns
        and (name is not None or rows.index.get_level_values(level).dtype.kind not in "iu")  # no row numbers
    ]
    return rows.reset_index(levels) if levels and len(rows) else rows


def source_of_frame(rows: list[Fields], names: Sequence[Any]) -> Source | None:
    """Changes `rows`. Text is left alone, since it may have been trimmed or formatted on purpose."""
    source = _read_again(names)
    copied = source and set(source.names) <= set(names)
    for column in source.columns if source else ():
        if column.name not in names or column.kind not in ("number", "date"):
            continue
        assert source
        at = source.names.index(column.name)
        known = {
            value: value
            for value in (*column.values(), *(one.values[at] for one in reversed(source.origins)))
        }
        typed = [row for row in rows if not isinstance(row[column.name], str | bool | list | dict)]
        values = [comparable(row[column.name]) for row in typed]
        # In a summary, a figure that happens to occur in the file is no copy of it.
        if copied or all(value is None or value in known for value in values):
            for row, value in zip(typed, values, strict=True):
                row[column.name] = known.get(value, row[column.name] if value is not None else None)
    return source


def _read_again(names: Sequence[Any]) -> Source | None:
    if found := likeliest_reading(names):
        path, options = found
        with suppress(TableError, OSError), collector_paused():
            whole = os.path.getsize(path) <= _WHOLE_BYTES
            return read(path, Notes(path), options._replace(whole=whole, quick=not whole)).source
    return None
