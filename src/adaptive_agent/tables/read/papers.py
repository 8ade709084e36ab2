"""The text and the tables of a PDF or Word file."""

import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ..limits import MAX_WHOLE_BYTES
from ..notes import TableError
from ..stopping import check_stop

Grid = list[list[str]]


class Part(NamedTuple):
    """A page of a PDF, or a paragraph or table of a Word file."""

    text: str  # with its tables, a row on each line
    tables: list[Grid]
    page: int | None = None


def parts(file: IO[bytes], form: str, name: str) -> Iterator[Part]:
    from .sheets import Guard

    with Guard(name, "a PDF" if form == "pdf" else "a Word file"):
        data = file.read(MAX_WHOLE_BYTES + 1)
        if len(data) > MAX_WHOLE_BYTES:
            raise TableError(f"{name} is over {MAX_WHOLE_BYTES // 10**6} MB, too large to read.")
        for part in _pages(io.BytesIO(data)) if form == "pdf" else _blocks(io.BytesIO(data), name):
            check_stop()
            yield part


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
            rest: Any = page
            for table in found:
                rest = rest.outside_bbox(table.bbox, strict=False)
            lines = [(line["top"], line["text"]) for line in rest.extract_text_lines(return_chars=False)]
            lines += [(table.bbox[1], _as_text(grid)) for table, grid in zip(found, grids, strict=True)]
            yield Part("\n".join(text for _, text in sorted(lines)), grids, page.page_number)
            page.close()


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
