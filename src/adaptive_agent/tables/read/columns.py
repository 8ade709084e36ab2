"""The value of each cell, given what its column holds. Pure."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal

from ..notes import Notes, show
from . import dates, numerals
from .stored import as_shown

Kind = Literal["number", "date", "bool", "text", "empty"]
# These mean "no value" only among numbers, dates or booleans: in text, NA is Namibia.
_MISSING = re.compile(
    r"n/?a|n\.a\.|nan|nat|null|none|nil|\\N|[-–—?.]|--|#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
    r"|[$€£¥₩] *-|- *€",  # how accounting formats show a zero
    re.IGNORECASE,
)
BOOLEANS = {"true": True, "false": False}
_REMEMBERED = 20_000


def tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip().strip("\0")
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def is_missing(text: str) -> bool:
    return not text or _MISSING.fullmatch(text) is not None


class Column(dict[str, Any]):
    """Maps a cell as spelled to its value. Cells not seen before are read on demand."""

    def __init__(self, name: str, notes: Notes) -> None:
        self.name = name
        self.kind: Kind = "text"
        self.decimal = "."
        self.day_first: bool | None = None
        self.unit = ""
        self.sure = True  # of the decimal mark
        self.plain = False  # every cell that was surveyed is a bare number or stands for none
        self.room = _REMEMBERED
        self._notes = notes

    def note(self, cause: str, text: str) -> None:
        doubt = cause in ("mark", "marks", "doubt", "stray", "subtotal", "version")
        self._notes.add(cause, f"Column {show(self.name)} {text}", doubt=doubt, columns=(self.name,))

    def note_two_ways(self, text: str, numeral: numerals.Numeral) -> None:
        other = "," if self.decimal == "." else "."
        ours, theirs = numeral.readings[self.decimal], numeral.readings[other]
        self.note("mark", f"is ambiguous: {show(text)} is read as {ours}; decimal={other!r} gives {theirs}.")

    def learn_plain(self, cells: Iterable[str]) -> None:
        """Read many cells of a `plain` column at once, which is faster than on demand."""
        new = [cell for cell in cells if cell[-1:].isdigit()]
        self.update(zip(new, [float(cell) if "." in cell else int(cell) for cell in new], strict=True))
        self.room -= len(new)

    def __missing__(self, cell: str) -> Any:
        value: Any
        if self.kind == "number" and self.decimal == "." and numerals.PLAIN.fullmatch(cell):
            value = float(cell) if "." in cell else int(cell)
        else:
            value = self._read(tidy(cell if self.kind == "number" else as_shown(cell)))
        if self.room:
            self.room -= 1
            self[cell] = value
        return value

    def _read(self, text: str) -> Any:
        if not text or self.kind == "text":
            return text or None
        if _MISSING.fullmatch(text):
            self.note("missing", f"has {show(text)}, read as None.")
            return None
        value: Any
        if self.kind == "date":
            moment = dates.parse(text)
            value = moment and moment.value(self.day_first)
        else:
            value = BOOLEANS.get(text.lower()) if self.kind == "bool" else self._number(text)
        if value is None and self.kind != "empty":
            self.note("stray", f"holds {self.kind}s, but also text such as {show(text)}, left as it is.")
        return text if value is None else value

    def _number(self, text: str) -> int | float | None:
        numeral = numerals.parse(text)
        if not numeral or numeral.unit not in ("", self.unit):
            return None
        value = numeral.value(self.decimal)
        if self.kind == "empty":
            self.note("late", f"is empty at first; later, {show(text)} is read as {value}.")
        elif numeral.mark not in (None, self.decimal):
            self.note("marks", f"mixes decimal points and commas; {show(text)} is read as {value}.")
        if numeral.ambiguous and not self.sure:
            self.note_two_ways(text, numeral)
        if numeral.bracketed:
            self.note("brackets", f"has {show(text)}, read as {value}.")
        if numeral.unit:
            self.note("unit", f"is in {numeral.unit}: {show(text)} is read as {value}.")
        return value
