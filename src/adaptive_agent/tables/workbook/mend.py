"""Make a workbook that some library wrote whole again: carry the edit over to its original, and calculate.

It runs as a program, so that it can be stopped at once and its memory is bounded. Its input is a JSON list of
paths: [NEW, OUT, ORIGINAL ...] for each workbook. OUT is empty if NEW needs nothing, and missing on failure.
"""

import json
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .book import Book
from .calculation import recalculate
from .carrying import carried, is_by_openpyxl
from .matching import is_rebuilt, match_tabs
from .package import DAMAGE
from .sheet import Cell

_MEMORY_BYTES = 4 << 30


def mended(new: bytes, originals: Sequence[bytes]) -> bytes:
    """`originals` are the workbooks from which `new` may have been made, the likeliest first."""
    book = Book(new)
    for original in originals if is_by_openpyxl(new) else ():
        try:
            merged = carried(original, book)
        except Exception:  # the preview then names whatever the library dropped
            continue
        if merged:
            recalculate(merged)
            return merged.package.packed(sealed=True) if merged.flush() else original
    with suppress(*DAMAGE):  # there is no original, or it is no workbook
        _mark_edits(book, Book(originals[0]))
    recalculate(book)
    return book.package.packed(sealed=True) if book.flush() else new


def _mark_edits(book: Book, old: Book) -> None:
    """A library that keeps stored results leaves them stale."""
    if is_rebuilt(old, book):
        return
    for was, now in match_tabs(old, book):
        if was and now:
            before, after = old.sheet(was), book.sheet(now)
            same_strings = old.strings == book.strings[: len(old.strings)]
            for row in before.rows.keys() | after.rows.keys():
                if not same_strings or before.rows.get(row) != after.rows.get(row):
                    a, b = before.cells(row), after.cells(row)
                    for column in a.keys() | b.keys():
                        one, other = a.get(column, Cell()), b.get(column, Cell())
                        if (old.value(one), one.formula_xml) != (book.value(other), other.formula_xml):
                            after.edited.add((row, column))


def main() -> None:
    with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    for new, out, *originals in json.load(sys.stdin):
        with suppress(*DAMAGE, OSError, MemoryError):
            data = Path(new).read_bytes()
            result = mended(data, [Path(one).read_bytes() for one in originals])
            Path(f"{out}.part").write_bytes(b"" if result == data else result)
            Path(f"{out}.part").rename(out)


if __name__ == "__main__":
    main()
