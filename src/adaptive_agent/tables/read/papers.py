"""The text and the tables of a PDF or Word file."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ..limits import MAX_WHOLE_BYTES
from ..notes import TableError
from ..stopping import check_stop
from .delimited import Record
from .files import StrPath, all_bytes, guard, pick
from .rows import Source
from .signs import is_data

Grid = list[list[str]]
_QUICK_PAGES = 8


class Part(NamedTuple):
    """A page of a PDF, or a paragraph or table of a Word file."""

    text: str  # with its tables, a row on each line
    tables: list[Grid]
    page: int = 0
    pages: int = 0


def parts(path: StrPath, form: str, name: str) -> Iterator[Part]:
    with guard(name, "a PDF" if form == "pdf" else "a Word file"):
        file = io.BytesIO(all_bytes(path, name))
        for part in _pages(file) if form == "pdf" else _blocks(file, name):
            check_stop()
            yield part


class Paper:
    """Its tables are its sheets: 'table 1', 'table 2'. With `quick`, those on the first pages."""

    def __init__(self, path: StrPath, form: str, name: str, *, quick: bool = False) -> None:
        self.parts = list(islice(parts(path, form, name), _QUICK_PAGES if quick and form == "pdf" else None))
        self._tables: list[Grid] = []
        runs_on = False
        for part in self.parts:
            for grid in part.tables:
                # A table at the foot of one page goes on at the head of the next, with or without its header.
                if runs_on and grid is part.tables[0] and _continues(self._tables[-1], grid):
                    self._tables[-1] += grid[grid[0] == self._tables[-1][0] :]
                else:
                    self._tables.append(list(grid))
            runs_on = bool(part.page and part.tables)
        self.sheets = [f"table {number}" for number in range(1, len(self._tables) + 1)]

    def grid(self, source: Source, *, exact: bool) -> Callable[[], Iterator[Record]]:
        if not self.sheets:
            ruled = " with ruled lines" * (source.format == "pdf")
            raise TableError(f"{source.notes.name} has no table{ruled}. Read its text.")
        source.sheet = pick(self.sheets, source.options.sheet, source.notes, "table")
        return lambda: enumerate(self._tables[self.sheets.index(source.sheet or "")], 1)


def _continues(before: Grid, grid: Grid) -> bool:
    shape = [list(map(is_data, row)) for row in (before[-1], grid[0])]
    return grid[0] == before[0] or (shape[0] == shape[1] and any(shape[0]))


def _as_text(grid: Grid) -> str:
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in grid)


def _pages(file: io.BytesIO) -> Iterator[Part]:
    import logging

    import pdfplumber

    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it remarks on most real files
    with pdfplumber.open(file) as pdf:
        for page in pdf.pages:
            found = [table for table in page.find_tables() if len(table.cells) > 1]
            grids = [[[cell or "" for cell in row] for row in table.extract()] for table in found]
            rest = page.filter(partial(_is_outside, [table.bbox for table in found]))
            lines = [(line["top"], line["text"]) for line in rest.extract_text_lines(return_chars=False)]
            lines += [(table.bbox[1], _as_text(grid)) for table, grid in zip(found, grids, strict=True)]
            yield Part("\n".join(text for _, text in sorted(lines)), grids, page.page_number, len(pdf.pages))
            page.close()


def _is_outside(boxes: list[Any], mark: dict[str, Any]) -> bool:
    """By its middle, as the letters of a line just above a table reach into it."""
    x, y = (mark["x0"] + mark["x1"]) / 2, (mark["top"] + mark["bottom"]) / 2
    return not any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in boxes)


def _blocks(file: io.BytesIO, name: str) -> Iterator[Part]:
    import zipfile

    import docx
    from docx.table import Table

    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WHOLE_BYTES:
            raise TableError(f"{name} unpacks to over {MAX_WHOLE_BYTES // 10**6} MB, too large to read.")
    for block in docx.Document(file).iter_inner_content():
        if isinstance(block, Table):
            grid = [[cell.text for cell in row.cells] for row in block.rows]
            yield Part(_as_text(grid), [grid])
        elif block.text.strip():
            yield Part(block.text, [])
