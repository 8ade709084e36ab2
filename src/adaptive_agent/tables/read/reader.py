"""Put the steps of reading together: file, cells, region, column types, rows."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

from ..limits import MAX_WHOLE_BYTES, MAX_WHOLE_CELLS, SAMPLE
from ..notes import Notes, TableError, show
from . import delimited
from .body import Body
from .columns import Column
from .files import StrPath, format_of, members, open_text, pick, size_of, suffix, too_large
from .held import Held, Record, Run, in_runs
from .inference import infer
from .layout import Layout
from .options import END, Options, area_of
from .rows import Block, Row, Source
from .signs import filled
from .totals import LAST_ROWS, Totals

TYPED = ("json", "jsonl", "parquet", "sqlite")
Runs = Callable[[], Iterator[Run]]


class Reading(NamedTuple):
    source: Source
    first: Block  # the rows on which the types rest
    rest: Iterator[Block]
    estimate: int | None = None  # of the number of rows, unless `first` has them all

    @property
    def rows(self) -> Iterator[Row]:
        for block in chain([self.first], self.rest):
            for self.source.last in block.rows():
                yield self.source.last


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows are not garbage, yet the collector would spend half the time of a read going over them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > 100_000:  # this makes them old, so that it does not go over them now either
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()


def source_at(path: StrPath, notes: Notes, options: Options) -> Source:
    """In an archive, `sheet` names a file, and after a '#' that file's own sheet."""
    name, sheet = notes.name, options.sheet
    if inside := members(path, name):
        member = next(iter(inside))
        if inside[member].member:
            wanted, sheet = (
                (sheet, None)
                if sheet in inside or not isinstance(sheet, str)
                else [*sheet.split("#", 1), None][:2]
            )
            member = pick(list(inside), wanted, notes, "file")
        path, name = inside[member], member
    source = Source(path, format_of(path, name), notes, options._replace(sheet=sheet))
    source.sheet = getattr(path, "member", None)
    return source


def book_of(source: Source) -> Any:
    """The workbook or document, opened once; None for other formats."""
    if not source.book and source.format == "excel":
        from .sheets import Workbook

        source.book = Workbook(source.file, source.notes)
    elif not source.book and source.format in ("pdf", "word"):
        from .papers import Paper

        source.book = Paper(source.file, source.format, source.notes.name, quick=source.options.quick)
    return source.book


def read(path: StrPath, notes: Notes, options: Options) -> Reading:
    return read_source(source_at(path, notes, options))


def read_source(source: Source) -> Reading:
    if (
        source.options.whole
        and source.format in ("csv", "json", "jsonl")
        and size_of(source.file) > MAX_WHOLE_BYTES
    ):
        raise too_large(source.notes.name, f"{MAX_WHOLE_BYTES // 10**6} MB")
    if source.format in TYPED:
        from .records import read_records

        reading = read_records(source)
    else:
        reading = _read_grid(source)
    source.block = reading.first if source.options.whole else None
    return reading


def grid(source: Source, *, exact: bool = False) -> Runs:
    """A way to go through every row of a text file or sheet, as often as needed."""
    notes, options = source.notes, source.options
    if book := book_of(source):
        records = book.grid(source, exact=exact)
        return lambda: in_runs(records())
    file = open_text(source.file, notes, options.encoding, quick=options.quick)._replace(whole=options.whole)
    head = next(file.pieces(), "")
    if head.lstrip()[:20].lower().startswith(("<!doctype", "<html", "<?xml", "<table")):
        raise TableError(f"{notes.name} is a web page or XML, not a table. Save it as .csv or .xlsx.")
    expected = "\t" if suffix(notes.name.removesuffix(".gz")) in (".tsv", ".tab") else ","
    dialect = delimited.sniff(head, notes, separator=options.separator, expected=expected)
    source.dialect = dialect._replace(encoding=file.encoding, bom=file.bom)
    return lambda: delimited.runs(file.pieces(), dialect, notes)


def _framed(source: Source) -> Runs:
    """The rows and columns that the caller, or the workbook, says the table is in."""
    runs, options = grid(source, exact=True), source.options
    source.area = (
        source.book.declared(source, chain.from_iterable(runs())) if source.format == "excel" else None
    )
    if source.area and options.header is None:
        source.options = options._replace(header=(source.area.top,))
    if options.range and not source.area and not (area_of(options.range)):
        raise TableError(
            f"range is cells such as 'A3:D20' or an Excel table's name, not {show(options.range)}."
        )
    area = source.area = source.area or area_of(options.range or "")
    if not (area or options.skip):
        return runs
    top, left, bottom, right = area or (1, 0, END, END)
    part = slice(max(0, left - source.left), max(0, right + 1 - source.left))
    source.left = max(left, source.left)

    def within() -> Iterator[Record]:
        for line, cells in takewhile(lambda record: record[0] <= bottom, chain.from_iterable(runs())):
            if line >= top and line not in options.skip:
                yield line, cells[part] if left or right < END else cells

    return lambda: in_runs(within())


def _read_grid(source: Source) -> Reading:
    runs, options = _framed(source), source.options
    body = iter(Body(Layout(runs(), source), source))
    held, size = _start(body, source)
    estimate = source.height or len(held) * size_of(source.file) // (size or 1)
    totals, seek = Totals(source, held), not options.totals and not source.total_line

    def everything() -> Iterable[Record]:
        """A stream has to read them again."""
        if not size or options.quick:
            return held
        twin = Source(source.file, source.format, Notes(""), source.options)
        twin.area, twin.left, twin.merged = source.area, source.left, source.merged
        again = chain.from_iterable(Body(Layout(runs(), twin), twin))
        return (record for record in again if record[0] >= held.lines[0])

    def rest(last: list[Record]) -> Iterator[Block]:
        """The end of a stream may be near, so its last rows wait for those that follow."""
        for run in body:
            waiting = Held.of(last, len(source.names))
            waiting.add(run)
            last = waiting[-6 * LAST_ROWS :]
            waiting.keep(0, len(waiting) - len(last))
            yield _block(source, waiting)
        yield _block(
            source, Held.of(last[: totals.end_of(last, everything) if seek else None], len(source.names))
        )

    if seek and totals.leads(held, lambda: islice(everything(), 1, None), whole=not size):
        held.keep(1, len(held))
    end = max(1, len(held) - LAST_ROWS) if size else totals.end_of(held, everything) if seek else len(held)
    later = rest(held[end:]) if size else iter(())
    held.keep(0, end)
    first = _first_block(source, held)
    if not options.totals:
        totals.note_subtotals(held, held.columns)
    if source.format == "excel" and held:
        source.book.explain(source, held.lines[0], END if size else held.lines[-1])
    return Reading(source, first, later, estimate if size else None)


def _start(body: Iterator[Held], source: Source) -> tuple[Held, int]:
    """All the records, or the first ones and their size if there may be more."""
    held, size = Held.of([], len(source.names)), 0
    for run in body:
        held.add(run)
        if len(held) * len(source.names) > MAX_WHOLE_CELLS:
            raise too_large(source.notes.name, f"{MAX_WHOLE_CELLS:,} cells")
        if not source.options.whole:
            text = "".join(map("".join, run.columns)).encode(source.dialect.encoding, "replace")
            if (size := size + len(text) + len(run) * len(run.columns)) > SAMPLE:
                return held, size
    return held, 0


def _first_block(source: Source, held: Held) -> Block:
    source.columns = [Column(name, source.notes) for name in source.names]
    for column, cells in zip(source.columns, held.columns, strict=True):
        column.cells, column.lines = cells, held.lines
    infer(
        source.columns,
        source.options,
        source.notes,
        separator=source.dialect.separator * (source.format == "csv"),
    )
    return _block(source, held)


def _block(source: Source, held: Held) -> Block:
    pairs = zip(source.columns, held.columns, strict=True)
    return Block(source, held, [column.read(cells, held.lines) for column, cells in pairs])


def ends_plainly(reading: Reading) -> bool:
    """Whether a long text file ends in ordinary records, judged from its last lines alone."""
    source = reading.source
    with open(source.path, "rb") as file:
        file.seek(max(0, os.path.getsize(source.path) - 65_536) & ~3)
        text = file.read().decode(source.dialect.encoding, "replace").partition("\n")[2].rstrip("\r\n")
    last = list(delimited.split(iter([text]), source.dialect._replace(sep_line=False), Notes("")))[-21:]
    if any(len(cells) < len(source.names) or filled(cells) < min(2, len(source.names)) for _, cells in last):
        return False
    return len(last) < 2 or not Totals(source, reading.first.records).stands_out(last[-1][1], last[:-1])
