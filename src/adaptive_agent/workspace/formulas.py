"""Find the cells of a CSV or TSV file that a spreadsheet would run.

This reads the text, not the table: a spreadsheet also runs what a table reader leaves out or
refuses, such as title rows.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from .. import tables
from .text import Stretch, Text

SCANNED_CHARS = 64_000_000
MAX_DISTINCT = 100_000
_MAX_LINE = 4_000_000
_SEPARATORS = ",;\t|"


class _TooMuch(Exception):
    pass


def formula_cells(text: Text, stretch: Stretch) -> tuple[Counter[str], bool]:
    """How often each formula occurs, and whether the whole file was read."""
    found = Counter[str]()
    with text.open(stretch) as file, suppress(_TooMuch, csv.Error):
        for row in csv.reader(_lines(file), delimiter=_separator(text.sample)):
            for cell in row:
                if cell and not cell[0].isalnum() and tables.is_formula(cell):
                    found[cell] += 1
            if len(found) > MAX_DISTINCT:
                raise _TooMuch
        return found, True
    return found, False


def _lines(file: io.TextIOBase) -> Iterator[str]:
    chars = 0
    while line := file.readline(_MAX_LINE):
        chars += len(line)
        if chars > SCANNED_CHARS or len(line) == _MAX_LINE:
            raise _TooMuch
        yield line


def _separator(sample: str) -> str:
    """The one that the file names, or else that splits the most lines alike."""
    lines = sample.splitlines()[:50]
    if lines and lines[0].lower() in [f"sep={separator}" for separator in _SEPARATORS]:
        return lines[0][-1]

    def agreement(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=agreement)
