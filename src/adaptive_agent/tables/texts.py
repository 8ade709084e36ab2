"""The text of a file, for reading and searching."""

import os
from collections.abc import Iterator
from contextlib import suppress

from .decoding import decode
from .limits import MAX_TEXT
from .notes import Notes, TableError
from .read.files import StrPath, format_of, members, opened
from .read.loading import sheets_of
from .read.options import Options
from .read.papers import parts
from .read.raw import cells_of
from .read.rows import Source


def text_of(path: StrPath, name: str | None = None, *, limit: int = MAX_TEXT) -> str:
    """At most `limit` characters. A table has a line for each row. Raises TableError if none is text."""
    pieces, size = [], 0
    for piece in _pieces(path, name or os.path.basename(path), limit):
        pieces.append(piece)
        if (size := size + len(piece)) >= limit:
            break
    return "".join(pieces)[:limit]


def _pieces(path: StrPath, name: str, limit: int) -> Iterator[str]:
    for inner in (inside := members(path, name)).values():
        if not inner.member:
            yield from _unpacked(inner, inner.name, limit)
            continue
        yield f"[file {inner.name}]\n"
        with suppress(TableError):
            yield from _unpacked(inner, inner.name, limit)
        yield "\n"
    if not inside:
        yield from _unpacked(path, name, limit)


def _unpacked(path: StrPath, name: str, limit: int) -> Iterator[str]:
    form = format_of(path, name)
    if form in ("pdf", "word"):
        yield from (
            f"[page {part.page}]\n" * bool(part.page) + part.text + "\n" for part in parts(path, form, name)
        )
    elif form in ("excel", "parquet", "sqlite"):
        whole = Source(path, form, Notes(name))
        for sheet in sheets_of(whole) or [""]:
            source = Source(path, form, whole.notes, Options(sheet or None, whole=False))
            source.book = whole.book
            yield f"[{'table' if form == 'sqlite' else 'sheet'} {sheet}]\n" * bool(sheet)
            if not source.book or source.book.facts(sheet).height:
                yield from ("\t".join(cells).rstrip("\t") + "\n" for cells in cells_of(source))
    else:
        with opened(path) as file:
            found = decode(file.read(limit * 4))
        if not found:
            raise TableError(f"{name} is not a text file.")
        yield found.text
