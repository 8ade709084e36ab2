"""What `read_frame` and `sql` share: finding the large plain files that a native reader may scan."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from .limits import MAX_WHOLE_BYTES
from .notes import Notes
from .read import dates
from .read.columns import Column
from .read.files import size_of
from .read.loading import published, report
from .read.options import Options
from .read.reader import Reading, ends_plainly, read_source, source_at
from .read.rows import Block

SCANNED_BYTES = 8_000_000
NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?"


def sample_to_scan(name: str, options: Options) -> Reading | None:
    """The start of a file that needs no more than splitting and casting, if the rest is like it."""
    source = source_at(name, Notes(name), options._replace(whole=False, quick=True))
    large = source.format == "csv" and size_of(source.file) > SCANNED_BYTES
    if source.packed or options.types or not (large or source.format == "parquet"):
        return None
    reading = read_source(source)
    dialect = source.dialect
    if large:
        if dialect.encoding != "utf-8" or dialect.escape or dialect.spaced or source.area or options.skip:
            return None
        left_out = any(note.cause in ("total", "heading", "repeat") for note in source.notes.all())
        if source.header_lines != (1,) or left_out or len(source.names) < 2 or reading.first.ragged():
            return None
    plain = all(_is_plain(column, zoned=not large) for column in source.columns)
    return reading if plain and (not large or (reading.estimate and ends_plainly(reading))) else None


def _is_plain(column: Column, *, zoned: bool) -> bool:
    if column.kind not in ("number", "date"):
        return True
    cells = [cell for cell, value in column.items() if value is not None]
    if column.kind == "number":
        return column.decimal == "." and bool(re.fullmatch(f"(?:{NUMBER}\n)*+", "\n".join([*cells, ""])))
    return dates.all_iso(cells) and (zoned or not dates.ZONE.search("\n".join(cells)))


def announce(reading: Reading, rows: int | None) -> None:
    reading.source.notes.publish()
    report(reading, rows)


def in_full(name: str, options: Options) -> Reading:
    """As `read_table` reads it, or as a stream if it is too large for that."""
    source = source_at(name, Notes(name), options)
    whole = source.format not in ("parquet", "sqlite") and size_of(source.file) <= MAX_WHOLE_BYTES // 2
    return published(name, options._replace(whole=whole or source.format == "excel", quick=False))


def columns_of(block: Block) -> dict[str, Sequence[Any]]:
    """With a value for each row in each column."""
    if block.given is None and not block.ragged():
        return block.by_name()
    from .read.records import refuse_sparse

    rows = block.given or block.rows()
    names = dict.fromkeys(chain(block.source.names, *rows))
    refuse_sparse(block.source.notes, len(rows), len(names), sum(map(len, rows)))
    return {name: [dict.get(row, name) for row in rows] for name in names}
