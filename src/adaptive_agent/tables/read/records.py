"""Tables whose cells have types of their own: JSON, Parquet and SQLite. Only dates are respelled."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from typing import Any

from ..limits import MAX_COLUMNS, MAX_WHOLE_BYTES, MAX_WHOLE_CELLS, SAMPLE
from ..notes import Notes, TableError, show
from ..stopping import check_stop, should_stop
from . import documents
from .columns import Column
from .files import Packed, StrPath, all_bytes, first_bytes, guard, open_text, pick, size_of, too_large
from .inference import infer
from .literals import STREAMED, Literals
from .options import EVERY
from .reader import Reading
from .rows import Block, Source

Items = Iterator[tuple[int, Any]]  # each after its size


def items_of(source: Source) -> Items:
    if source.format in ("json", "jsonl"):
        return _json_items(source)
    batches = _parquet_rows(source) if source.format == "parquet" else _sqlite_rows(source)
    return ((10 * len(row), {key: _plain(value) for key, value in row.items()}) for row in batches)


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return value.hex()
    return (float(value) if value == value else None) if hasattr(value, "as_integer_ratio") else str(value)


def _json_items(source: Source) -> Items:
    notes, options = source.notes, source.options
    file = open_text(source.file, notes, options.encoding, quick=options.quick)._replace(whole=options.whole)
    head = file.head()
    source.indent = indent[1] if (indent := re.search(r"\n([ \t]+)", head)) else "  "
    source.escaped = head.isascii() and bool(re.search(r"\\u(?!00[0-7])[0-9a-fA-F]{4}", head))
    newline = "\r\n" if "\r\n" in head else "\n"
    source.dialect = source.dialect._replace(encoding=file.encoding, bom=file.bom, newline=newline)
    if source.format == "jsonl" or documents.is_lines(file):
        source.format = "jsonl"
        return documents.line_items(file, notes, source.literals)
    if size_of(file.path) > (4 * SAMPLE if options.quick else MAX_WHOLE_BYTES):
        return documents.list_items(file, notes, source.literals)
    source.literals = source.literals and Literals(notes)  # all are kept, as the document is
    source.document = documents.load(file, notes, source.literals)
    source.keys = documents.find_records(source.document, notes.name, options.sheet)
    return ((0, item) for item in documents.follow(source.document, source.keys))


def _parquet_rows(source: Source) -> Iterator[dict[str, Any]]:
    name = source.notes.name
    with guard(name, "Parquet"):
        from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped,unused-ignore]

        with ParquetFile(io.BytesIO(all_bytes(source.file, name)) if source.packed else source.path) as file:
            source.height, source.names = file.metadata.num_rows, file.schema_arrow.names
            for batch in file.iter_batches(1 + 20_000 // (len(source.names) or 1)):
                check_stop()
                yield from batch.to_pylist()


@contextmanager
def _database(path: StrPath, name: str) -> Iterator[Any]:
    """Leaves the file and its companions as they are, which even a read-only connection may not."""
    import sqlite3
    from tempfile import TemporaryDirectory
    from urllib.parse import quote

    with guard(name, "a SQLite database"), ExitStack() as stack:
        # Byte 18 marks a database with a write-ahead log. With no log beside it, the file is complete.
        place, mode = (
            os.path.abspath(path),
            "immutable=1" if first_bytes(path, 19)[18:] == b"\2" else "mode=ro",
        )
        if isinstance(path, Packed) or any(os.path.exists(place + end) for end in ("-wal", "-journal")):
            place, mode = _copied(path, name, stack.enter_context(TemporaryDirectory())), "mode=rw"
        database = stack.enter_context(closing(sqlite3.connect(f"file:{quote(place)}?{mode}", uri=True)))
        steps = iter(range(200_000))  # a view can go on for ever
        database.set_progress_handler(
            lambda: next(steps, None) is None or bool((should_stop.get() or bool)()), 10_000
        )
        yield database


def _copied(path: StrPath, name: str, folder: str) -> str:
    from shutil import copyfile

    def state() -> dict[str, tuple[int, int]]:
        ends = (end for end in ("", "-wal", "-journal") if os.path.exists(f"{path}{end}"))
        return {end: ((found := os.stat(f"{path}{end}")).st_mtime_ns, found.st_size) for end in ends}

    if isinstance(path, Packed):
        with open(f"{folder}/copy", "wb") as file:
            file.write(all_bytes(path, name))
        return file.name
    for attempt in range(5):
        for end in (before := state()):
            check_stop()
            copyfile(f"{path}{end}", f"{folder}/{attempt}{end}")
        if state() == before:
            return f"{folder}/{attempt}"
    raise TableError(f"{name} keeps changing while it is read. Try again when the other program is idle.")


def table_names(path: StrPath, name: str) -> list[str]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    with _database(path, name) as database:
        return [table for (table,) in database.execute(f"{listing} ORDER BY type, rowid")]


def _sqlite_rows(source: Source) -> Iterator[dict[str, Any]]:
    source.sheet = pick(
        table_names(source.file, source.notes.name), source.options.sheet, source.notes, "table"
    )
    table = source.sheet.replace('"', '""')
    with _database(source.file, source.notes.name) as database:
        (source.height,) = database.execute(f'SELECT count(*) FROM "{table}"').fetchone()
        cursor = database.execute(f'SELECT * FROM "{table}"')
        source.names = names = [column for column, *_ in cursor.description]
        yield from (dict(zip(names, row, strict=True)) for row in cursor)


def as_record(item: Any, name: str) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    raise TableError(f"{name} is not a table: it lists {show(item)}, not an object. Use the json module.")


def key_names(records: Iterable[dict[str, Any]], name: str) -> list[str]:
    names: dict[str, Any] = {}
    for record in records:
        names.update(record)
        if len(names) > MAX_COLUMNS:
            raise TableError(f"{name} has over {MAX_COLUMNS:,} different keys, which is the limit.")
    return list(names)


def refuse_sparse(notes: Notes, records: int, keys: int, cells: int) -> None:
    """Before records that share few keys are filled out to a rectangle."""
    if records * keys > max(MAX_WHOLE_CELLS // 20, cells * 20):
        raise TableError(
            f"{notes.name} has {records:,} records that share few of their {keys:,} keys. "
            f"As a table it would be over {MAX_WHOLE_CELLS // 20:,} cells, nearly all empty. Use read_table."
        )


def read_records(source: Source) -> Reading:
    name, options = source.notes.name, source.options
    if options.range or options.skip or options.header is not None:
        raise TableError(f"{name} has records, not lines, so header, range and skip do not apply.")
    source.literals = Literals(source.notes, None if options.whole else STREAMED)
    items = items_of(source)
    head = list(islice(items, 1))  # which also opens the file
    records, size = _start(chain(head, items), source)
    source.names = source.header = source.names or key_names(records, name)
    source.columns = [Column(key, source.notes) for key in source.names]
    for column, values in zip(source.columns, Block(source, (), (), records).by_name().values(), strict=True):
        declared = column.name in options.types or EVERY in options.types
        column.cells = [documents.as_text(v) for v in values if type(v) is str or declared]
        if not declared and column.cells and any(type(value) in (int, float) for value in values):
            advice = column.retype("number", "converts it")
            column.note(
                "stray", "holds numbers, but also text such as {}.", column.cells[0], advice, doubt=True
            )
    infer(source.columns, options, source.notes, typed=True)

    def rest() -> Iterator[Block]:
        count, known = len(records), set(source.names)
        while batch := [as_record(item, name) for _, item in islice(items, min(len(records), 4096))]:
            if (new := [key for key in key_names(batch, name) if key not in known]) and len(
                known
            ) < MAX_COLUMNS:
                source.names = [*source.names, *new]
                known.update(new)
            yield _block(source, batch, count)
            count += len(batch)

    estimate = source.height or len(records) * size_of(source.file) // (size or 1)
    return Reading(source, _block(source, records, 0), rest(), estimate if size else None)


def _start(items: Items, source: Source) -> tuple[list[dict[str, Any]], int]:
    """All the records, or the first ones and their size if there may be more."""
    records, size, cells = [], 0, 0
    for own, item in items:
        records.append(as_record(item, source.notes.name))
        if (cells := cells + len(item)) > MAX_WHOLE_CELLS:
            raise too_large(source.notes.name, f"{MAX_WHOLE_CELLS:,} cells")
        if not source.options.whole and (size := size + own) > SAMPLE:
            return records, size
    return records, 0


def _block(source: Source, records: list[dict[str, Any]], start: int) -> Block:
    dated = [column for column in source.columns if column.kind == "date"]
    respelled = [column for column in source.columns if column.kind == "date" or column.declared]
    refuse_sparse(source.notes, len(records), len(respelled), sum(map(len, records)))
    cells = [(at, [record.get(column.name) for column in dated]) for at, record in enumerate(records, start)]
    rows = [dict(record) for record in records] if respelled else records
    for column in respelled:
        for row in rows:
            if type(cell := row.get(column.name)) is str or (column.declared and cell is not None):
                row[column.name] = column[documents.as_text(cell)]
    return Block(source, cells, [[row.get(column.name) for row in rows] for column in dated], rows)
