"""A table's cells as they are spelled, for those who show or compare files rather than compute with them."""

import os
from collections.abc import Iterator
from itertools import chain, islice

from ..notes import Notes
from .delimited import resized
from .files import StrPath, size_of
from .layout import Layout
from .options import Options
from .reader import TYPED, grid, source_at
from .rows import Source
from .signs import extent


def raw_rows(
    path: StrPath, *, name: str | None = None, sheet: str | int | None = None
) -> Iterator[list[str]]:
    """The header and then every row that is not blank. `name` gives the format."""
    source = _source(path, name, sheet)
    if not size_of(source.file):
        return
    if source.format in TYPED:
        yield from _filled_out(source)
        return
    table = Layout(grid(source)(), source)
    yield from (
        [source.header]
        if len(table.heads) == 1
        else (resized(head, table.width, table.width) for head in table.heads)
    )
    for _, cells in chain.from_iterable(table.runs):
        if "".join(cells).strip() or (table.width == 1 and cells):
            yield cells if len(cells) <= table.width else cells[: max(table.width, extent(cells))]


def raw_cells(
    path: StrPath, *, name: str | None = None, sheet: str | int | None = None
) -> Iterator[list[str]]:
    """Every row, with titles, blanks and totals. A sheet's start at A1."""
    return cells_of(_source(path, name, sheet))


def cells_of(source: Source) -> Iterator[list[str]]:
    if source.format in TYPED:
        return _filled_out(source)
    runs = grid(source)
    return ([""] * source.left + cells for _, cells in chain.from_iterable(runs()))


def _source(path: StrPath, name: str | None, sheet: str | int | None) -> Source:
    return source_at(path, Notes(name or os.path.basename(path)), Options(sheet, whole=False))


def _filled_out(source: Source) -> Iterator[list[str]]:
    from .documents import as_text
    from .records import as_record, items_of, key_names, refuse_sparse

    sizes = [0, 0]  # records and cells

    def counted() -> Iterator[dict[str, object]]:
        for _, item in items_of(source):
            sizes[:] = sizes[0] + 1, sizes[1] + len(record := as_record(item, source.notes.name))
            yield record

    # Only JSON has to be gone through for its keys.
    names = (
        key_names(islice(counted(), None if "json" in source.format else 1), source.notes.name)
        or source.names
    )
    refuse_sparse(source.notes, sizes[0], len(names), sizes[1])
    yield names
    for _, item in items_of(source):
        yield [as_text(item.get(key)) for key in names]
