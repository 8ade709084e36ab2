"""Lines that stay, and under them a few rows that are redrawn in place."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Sequence

from .output import Line, Output, Style, is_terminal, safe


class Screen:
    """Where the cursor cannot move, only the lines that stay are written."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.redraws = is_terminal(output.stream)
        self._drawn: Sequence[str] = ()

    @property
    def size(self) -> os.terminal_size:
        try:
            columns, rows = os.get_terminal_size(self.output.stream.fileno())
        except (OSError, ValueError):
            columns = rows = 0
        return os.terminal_size((columns or 80, rows or 24))

    def show(self, lines: Iterable[Line]) -> None:
        if lines := list(lines):
            self.draw(())
            self.output.show(lines)

    def row(self, text: str, style: Style = "note") -> str:
        """One line of text, made fit for `draw`."""
        return self.output.styled(fitted(safe(text).expandtabs(4), self.size.columns - 1), style)

    def draw(self, rows: Sequence[str]) -> None:
        """`rows` are safe to print. Those that would scroll out of the cursor's reach are left out."""
        rows = tuple(rows[-max(1, self.size.lines - 1) :])
        if not self.redraws or rows == self._drawn:
            return
        up = f"\x1b[{len(self._drawn) - 1}A" if len(self._drawn) > 1 else ""
        # Wrapping is off meanwhile, so a row is one row even where a terminal disagrees about a width.
        body = "\x1b[?7l" + "\n".join(f"\x1b[2K{row}" for row in rows) + "\x1b[?7h" if rows else ""
        self.output.write(f"\r{up}{body}\x1b[J")
        self._drawn = rows


def width(text: str) -> int:
    """In terminal cells: Korean takes two, and a combining mark or a trailing jamo none."""
    return sum(map(_cells, text))


def padded(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def fitted(text: str, cells: int) -> str:
    """The longest start of `text` that fits."""
    for index, char in enumerate(text):
        if (cells := cells - _cells(char)) < 0:
            return text[:index]
    return text


def _cells(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf") or "\u1160" <= char <= "\u11ff":
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1
