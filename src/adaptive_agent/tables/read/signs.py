"""What a row or a cell looks like, before any column has a type. Pure."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from ..notes import show
from ..stopping import check_stop
from . import dates, numerals
from .columns import is_missing, tidy

YEAR = re.compile(r"(?:19|20)\d\d")
_DIGIT = re.compile(r"\d")


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def extent(cells: Sequence[str]) -> int:
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def is_data(cell: str) -> bool:
    check_stop()
    text = tidy(cell)
    return bool(
        _DIGIT.search(text)
        and (numerals.PLAIN.fullmatch(text) or text.isdigit() or numerals.parse(text) or dates.parse(text))
    )


def is_word(cell: str) -> bool:
    return not is_missing(tidy(cell)) and not is_data(cell)


def is_sentence(cells: Sequence[str]) -> bool:
    """Whether this is prose that was cut at its commas, so that each later cell starts with a space."""
    later = cells[1 : extent(cells)]
    return bool(later) and " " in cells[0].strip() and all(cell.startswith(" ") for cell in later)


def line_of(cells: Sequence[str]) -> str:
    return show(" ".join(filter(None, map(str.strip, cells))))


def figure_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    """Those in which most cells are numbers or dates."""
    rows = rows[: max(3, min(30, 3000 // max(map(len, rows), default=1)))]
    columns = (
        [cell for cell in cells if not is_missing(tidy(cell))] for cells in zip_longest(*rows, fillvalue="")
    )
    return {index for index, cells in enumerate(columns) if sum(map(is_data, cells)) * 2 >= len(cells) > 0}


def names_over(cells: Sequence[str], under: Sequence[Sequence[str]], figures: set[int]) -> list[str]:
    """The cells that stand over columns of figures, if all of them name rather than continue those."""

    def is_period(text: str) -> bool:
        return bool(YEAR.fullmatch(text.strip()) or dates.parse(text.strip()))

    def names(index: int) -> bool:
        below = [row[index] for row in under[:5] if index < len(row) and not is_missing(row[index].strip())]
        return is_word(cells[index]) or (
            is_period(cells[index]) and bool(below) and not any(map(is_period, below))
        )

    over = [index for index in sorted(figures) if index < len(cells) and not is_missing(tidy(cells[index]))]
    return [cells[index].strip() for index in over] if all(map(names, over)) else []
