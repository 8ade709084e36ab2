"""Look through a zipped workbook before the native reader does, which cannot be stopped once it starts.

Three things make a small file huge in memory: the zip itself, one far cell (the whole rectangle is
allocated), and a long shared string that many cells use (each gets a copy).
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

from ..limits import MAX_LINE, MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from ..notes import Notes, TableError
from .files import StrPath

# Cells that only carry formatting close at once, and are not allocated.
_PLACE = rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)["'][^<>]*+(?<!/)>"""
_UNPLACED = rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)"
_SHARED = rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>([0-9]{1,9})<"""
# What the reader gives as an ordinary or empty cell, without a word.
_UNSEEN = {
    rb"</f>(?:<v ?/>|<v></v>)?</c>": (
        "The workbook has formulas with an empty or unsaved result, read as None."
    ),
    rb' t="e"': "The workbook has error cells such as #DIV/0!, read as None.",
    rb' hidden="(?:1|true)"': "The workbook has hidden or filtered rows or columns; they are read too.",
    rb'formatCode="00+["\\-]': "The workbook shows some numbers with leading zeros, which are not read.",
}


def inspect_archive(path: StrPath, notes: Notes) -> None:
    import zipfile

    too_large = TableError(f"{notes.name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as .csv.")
    uses, lengths = Counter[bytes](), list[int]()
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise TableError(f"{notes.name} is a zip file, but no .xlsx workbook. Save it as .xlsx or .csv.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large
        # Reading each part to its end also proves the size that it declares.
        for member in archive.infolist():
            with archive.open(member) as part:
                if member.filename.lower().endswith("sharedstrings.xml"):
                    lengths += (len(one) for text in _pieces(part, b"si>") for one in _strings(text))
                else:
                    _inspect_part(part, notes, uses)
    if (
        sum(lengths[int(n)] * count for n, count in uses.items() if int(n) < len(lengths))
        > MAX_UNPACKED_BYTES
    ):
        raise too_large


def _strings(text: bytes) -> list[bytes]:
    return re.split(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>", text)[:-1]


def _pieces(part: IO[bytes], end: bytes) -> Iterator[bytes]:
    """Cut only after an element that ends in `end`, unless there is none for a long way."""
    text = b""
    while piece := part.read(1 << 20):
        text += piece
        closing = text.rfind(b"</" + end) + 2 if b"</" + end in text else text.rfind(b":" + end) + 1
        cut = closing + len(end) if closing else len(text) if len(text) > MAX_LINE else 0
        yield text[:cut]
        text = text[cut:]
    yield text


def _inspect_part(part: IO[bytes], notes: Notes, uses: Counter[bytes]) -> None:
    height = width = rows = 0
    is_sheet = False
    for text in _pieces(part, b"row>"):
        is_sheet = is_sheet or b"sheetData" in text
        if not is_sheet and b"numFmt" not in text:
            continue
        for pattern, note in _UNSEEN.items():
            if re.search(pattern, text):
                notes.add(note, note)
        uses.update(re.findall(_SHARED, text))
        places = re.findall(_PLACE, text)
        for letters in {letters.upper() for letters, _ in places}:
            width = max(width, sum((c - 64) * 26**n for n, c in enumerate(reversed(letters[:8]))))
        if unplaced := re.search(_UNPLACED, text):
            # Such cells follow one another, in rows that may do the same.
            by_row = re.split(rb"<(?:\w+:)?row\b", text)
            width = max(width, *(len(re.findall(rb"<(?:\w+:)?c[\s/>]", row)) for row in by_row))
            rows += len(by_row) - 1
        height = max(height, rows, *(int(row[:12]) for letters, row in places if letters or unplaced))
        if height * width > MAX_SHEET_CELLS:
            raise TableError(f"{notes.name} has a sheet of over {MAX_SHEET_CELLS:,} cells. Save it as .csv.")
