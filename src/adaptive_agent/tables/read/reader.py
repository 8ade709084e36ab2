"""Put the steps of reading together: text, cells, layout, column types, rows."""

import gc
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from operator import getitem, itemgetter
from typing import Any, NamedTuple

from ..limits import MAX_COLUMNS, MAX_WHOLE_BYTES, MAX_WHOLE_CELLS, SAMPLE
from ..notes import Notes, TableError, show
from . import delimited, documents, layout, totals
from .delimited import Record
from .files import StrPath, format_of, open_text, suffix
from .inference import Hints, infer
from .literals import STREAMED, Literals
from .rows import Origin, Row, Source
from .sheets import Workbook, sheet_records
from .stored import as_shown


class Options(NamedTuple):
    sheet: str | int | None = None
    header: int | None = None  # its line; 0 for none
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    totals: bool = False
    whole: bool = True  # or learn the column types from a sample
    quick: bool = False  # nothing past the sample will be read


class Reading(NamedTuple):
    source: Source
    rows: Iterator[Row]
    sampled: int | None  # how many rows the types rest on, if not all
    estimate: int = 0  # of the number of rows, in that case


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows are not garbage, yet the collector would spend half the time of a read going over them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read(path: StrPath, notes: Notes, options: Options) -> Reading:
    source = Source(os.path.abspath(path), format_of(path, notes.name), notes)
    source.options = options
    if options.whole and source.format != "excel" and os.path.getsize(path) > MAX_WHOLE_BYTES:
        raise _too_large(notes.name, f"{MAX_WHOLE_BYTES // 10**6} MB")
    if source.format in ("json", "jsonl"):
        return _read_records(source, options)
    return _read_grid(source, options)


def grid(
    source: Source, options: Options, *, exact: bool = False
) -> tuple[Callable[[], Iterator[Record]], int]:
    """A way to go through the cells of a text file or sheet, as often as needed; and a sheet's height."""
    notes = source.notes
    if source.format == "excel":
        source.sheet, sheet = Workbook(source.path, notes).load(options.sheet)
        source.left = sheet.start[1]
        return partial(sheet_records, sheet, notes.name, exact=exact), sheet.height
    file = open_text(source.path, notes, options.encoding, quick=options.quick)
    head = next(file.pieces(), "")
    if head.lstrip()[:20].lower().startswith(("<!doctype", "<html", "<?xml", "<table")):
        raise TableError(f"{notes.name} is a web page or XML, not a table. Save it as .csv or .xlsx.")
    expected = "\t" if suffix(notes.name) in (".tsv", ".tab") else ","
    dialect = delimited.sniff(head, notes, separator=options.separator, expected=expected)
    source.dialect = dialect._replace(encoding=file.encoding, bom=file.bom)
    return lambda: delimited.split(file.pieces(), dialect, notes), 0


def _sample(items: Iterator[Any], size_of: Callable[[Any], int]) -> tuple[list[Any], int]:
    """The first items, and their size if there may be more."""
    taken, size = [], 0
    for item in items:
        taken.append(item)
        size += size_of(item)
        if size > SAMPLE:
            return taken, size
    return taken, 0


def _all(body: Iterator[Record], width: int, name: str) -> list[Record]:
    records = list(islice(body, MAX_WHOLE_CELLS // width + 1))
    if len(records) * width > MAX_WHOLE_CELLS:
        raise _too_large(name, f"{MAX_WHOLE_CELLS:,} cells")
    return records


def _too_large(name: str, limit: str) -> TableError:
    return TableError(
        f"{name} is over {limit}, too large for a list. "
        f"Loop over read_table({name!r}, stream=True), or query it with duckdb if installed."
    )


def _read_grid(source: Source, options: Options) -> Reading:
    records, height = grid(source, options, exact=True)
    table = layout.Layout(records(), source.notes, options.header)
    source.names, source.header, source.above = table.names, table.header, table.above
    source.header_lines = table.header_lines
    source.headless = options.header == 0
    body = table.body()
    encoding = source.dialect.encoding
    start, size = (
        (_all(body, table.width, source.notes.name), 0)
        if options.whole
        else _sample(body, lambda record: len((",".join(record[1]) + "\n").encode(encoding, "replace")))
    )
    # A total row must not make text of the column that holds its label.
    labelled = not size and len(start) > 1 and totals.has_label(start[-1][1])
    cells = [record[1] for record in (start[:-1] if labelled else start)]
    by_column = [list(map(itemgetter(index), cells)) for index in range(table.width)]
    hints = Hints(options.decimal, options.dayfirst, source.dialect.separator == ";")
    source.columns = infer(table.names, by_column, hints, source.notes)
    totals.note_subtotals(source, start, by_column)

    def earlier() -> Iterable[list[str]]:
        again = layout.Layout(records(), Notes(""), options.header).body() if size else start
        return (cells for _, cells in layout.without_last(again, deque()))

    def rows() -> Iterator[Row]:
        last: deque[Record] = deque()
        yield from _rows(source, chain(start[:-1], layout.without_last(chain(start[-1:], body), last)))
        source.below = table.below
        if last and (options.totals or len(start) < 2 or not totals.is_total(source, last[0], earlier)):
            yield from _rows(source, last)
        if not size:
            totals.note_unlabelled(source, start[:-1] if source.total else start)

    estimate = height or len(start) * os.path.getsize(source.path) // (size or 1)
    return Reading(source, rows(), len(start) if size else None, estimate)


def _rows(source: Source, records: Iterable[Record]) -> Iterator[Row]:
    names, columns, width = source.names, source.columns, len(source.names)
    for line, cells in records:
        values = tuple(map(getitem, columns, cells))
        row = Row(zip(names, values))  # noqa: B905 (a keyword would slow every row)
        row._origin = source.latest = tuple.__new__(Origin, (source, cells, values, line))
        if len(cells) > width:
            for number, cell in enumerate(cells[width:], width + 1):
                name = f"column_{number}"
                while name in row:
                    name += "_"
                row[name] = as_shown(cell) or None
        yield row


def json_items(source: Source, options: Options) -> tuple[Iterator[tuple[int, Any]], bool]:
    """The items of a JSON file, each after its size, and whether they are parsed on demand."""
    notes = source.notes
    file = open_text(source.path, notes, options.encoding, quick=options.quick)
    head = file.head()
    source.indent = indent[1] if (indent := re.search(r"\n([ \t]+)", head)) else "  "
    source.escaped = head.isascii() and bool(re.search(r"\\u(?!00[0-7])[0-9a-fA-F]{4}", head))
    newline = "\r\n" if "\r\n" in head else "\n"
    source.dialect = source.dialect._replace(encoding=file.encoding, bom=file.bom, newline=newline)
    if source.format == "jsonl" or documents.is_lines(file):
        source.format = "jsonl"
        return documents.line_items(file, notes, source.literals), True
    if os.path.getsize(file.path) > (4 * SAMPLE if options.quick else MAX_WHOLE_BYTES):
        return documents.list_items(file, notes, source.literals), True
    source.literals = source.literals and Literals(notes)  # all are kept, as the document is
    source.document = documents.load(file, notes, source.literals)
    source.keys = documents.find_records(source.document, notes.name, options.sheet)
    return ((0, item) for item in documents.follow(source.document, source.keys)), False


def as_record(item: Any, name: str) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    raise TableError(f"{name} is not a table: it lists {show(item)}, not an object. Use the json module.")


def key_names(records: Iterable[dict[str, Any]], name: str) -> list[str]:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if len(names) > MAX_COLUMNS:
        raise TableError(f"{name} has {len(names):,} different keys; the limit is {MAX_COLUMNS:,}.")
    return names


def _read_records(source: Source, options: Options) -> Reading:
    source.literals = Literals(source.notes, None if options.whole else STREAMED)
    items, _ = json_items(source, options)
    name = source.notes.name
    start, size = (list(items), 0) if options.whole else _sample(items, lambda item: item[0])
    records = [as_record(item, name) for _, item in start]
    source.names = source.header = key_names(records, name)
    texts: dict[str, list[str]] = {key: [] for key in source.names}
    numeric = set()
    for key, value in chain.from_iterable(map(dict.items, records)):
        if type(value) is str:
            texts[key].append(value)
        elif type(value) in (int, float):
            numeric.add(key)
    hints = Hints(options.decimal, options.dayfirst)
    source.columns = infer(source.names, texts.values(), hints, source.notes, typed=True)
    for column in source.columns:
        if column.name in numeric and texts[column.name]:
            column.note("doubt", f"holds numbers, but also text such as {show(texts[column.name][0])}.")
    rows = _record_rows(source, chain(records, (as_record(item, name) for _, item in items)))
    estimate = len(start) * os.path.getsize(source.path) // (size or 1)
    return Reading(source, rows, len(start) if size else None, estimate)


def _record_rows(source: Source, records: Iterable[dict[str, Any]]) -> Iterator[Row]:
    dated = [column for column in source.columns if column.kind == "date"]
    known = set(source.names)
    for index, record in enumerate(records):
        row = Row(record)
        if not known.issuperset(record) and len(known) < MAX_COLUMNS:
            source.names = [*source.names, *(key for key in record if key not in known)]
            known.update(record)
        cells = [record.get(column.name) for column in dated]
        for column, cell in zip(dated, cells, strict=True):
            if type(cell) is str:
                row[column.name] = column[cell]
        row._origin = source.latest = Origin(
            source, cells, [dict.get(row, column.name) for column in dated], index
        )
        yield row


def raw_rows(path: StrPath, *, name: str | None = None) -> Iterator[list[str]]:
    """The header and then every row that is not blank, as spelled in the file. `name` gives the format."""
    notes = Notes(name or os.path.basename(path))
    source = Source(os.fspath(path), format_of(path, notes.name), notes)
    if not os.path.getsize(path):
        return
    if source.format in ("csv", "excel"):
        yield from layout.Layout(grid(source, Options())[0](), notes).as_spelled()
        return
    items, lazy = json_items(source, Options())
    held = None if lazy else list(items)
    names = key_names((as_record(item, notes.name) for _, item in held or items), notes.name)
    yield names
    for _, item in json_items(source, Options())[0] if held is None else held:
        yield [documents.as_text(item.get(key)) for key in names]
