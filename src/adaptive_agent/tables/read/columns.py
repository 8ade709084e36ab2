"""The value of each cell, given what its column holds. Pure."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from types import NoneType
from typing import Any

from ..notes import Notes, show
from . import dates, numerals
from .stored import as_shown, spell

# These mean "no value" only among numbers, dates or booleans: in text, NA is Namibia.
MISSING = re.compile(
    r"n/?a|n\.a\.|nan|nat|null|none|nil|\\N|[-–—?.:…]{0,3}|#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
    r"|[$€£¥₩] *-|- *€",  # how accounting formats show a zero
    re.IGNORECASE,
)
BOOLEANS = {"true": True, "false": False}
_ANSWERS = BOOLEANS | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_REMEMBERED = 20_000


def tidy(cell: str) -> str:
    if cell.startswith('="') and cell.endswith('"'):  # how exports keep a spreadsheet from retyping a cell
        cell = cell[2:-1]
    if cell.isascii():
        return cell.strip().strip("\0")
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def is_missing(text: str) -> bool:
    return MISSING.fullmatch(text) is not None


def folded(label: str) -> str:
    return " ".join(label.casefold().split())


def plain_numbers(texts: Sequence[str]) -> list[int | float]:
    """`numerals.PLAIN` is part of JSON, whose parser is the fastest there is for both kinds of number."""
    numbers: list[int | float] = json.loads(f"[{','.join(texts)}]")
    return numbers


class Column(dict[str, Any]):
    """Maps a cell as spelled to its value. Cells not seen before are read on demand."""

    def __init__(self, name: str, notes: Notes) -> None:
        self.name = name
        self.kind = "text"  # or number, date, bool, empty
        self.declared = False  # the caller chose the kind, so nothing about it is in doubt
        self.decimal, self.unit = ".", ""
        self.sure = True  # of the decimal mark
        self.order, self.century, self.utc = "", 1969, False
        self.spellings: dict[str, str] = {}  # the one to use for each folded label
        self.room = _REMEMBERED
        self.lines: Sequence[int] = ()  # and `cells`: those being read, so that a note can name a line
        self.cells: Sequence[str] = ()
        self.surveyed: Sequence[str] = ()  # cells that are known to be plain numbers
        self._notes = notes

    def note(
        self,
        cause: str,
        text: str,
        cell: str = "",
        advice: str = "",
        *,
        doubt: bool = False,
        line: int | None = None,
    ) -> None:
        """`{}` in `text` stands for the cell and its line."""
        if self._notes.has(cause, self.name, doubt=doubt):
            return
        places = zip(self.lines, self.cells, strict=False) if cell else ()
        line = next((line for line, other in places if other == cell or tidy(other) == cell), line)
        text = text.replace("{}", show(cell) + (f" (line {line:,})" if line else ""), 1)
        self._notes.add(
            cause, f"Column {show(self.name)} {text}", advice, doubt=doubt, columns=(self.name,), line=line
        )

    def retype(self, kind: str, effect: str) -> str:
        return f"types={{{show(self.name, 200)}: {kind!r}}} {effect}."

    def note_two_ways(self, text: str, numeral: numerals.Numeral, *, doubt: bool = True) -> None:
        other = "," if self.decimal == "." else "."
        advice = f"decimal={other!r} gives {numeral.readings[other]}."
        self.note(
            "mark", f"is ambiguous: {{}} is read as {numeral.value(self.decimal)}.", text, advice, doubt=doubt
        )

    def type_of(self, values: Iterable[Any]) -> str:
        """As Python names it; "date" is ISO 8601 text."""
        names = [
            kind.__name__ for kind, _ in Counter(map(type, values)).most_common() if kind is not NoneType
        ]
        if "float" in names and "int" in names:
            names.remove("int")
        return "date" if self.kind == "date" and names == ["str"] else " or ".join(names) or "None"

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[Any]:
        self.cells, self.lines = cells, lines
        bulk = not self.room and self.kind == "number" and self.decimal == "."
        if bulk and (cells is self.surveyed or all(map(numerals.PLAIN.fullmatch, cells))):
            return plain_numbers(cells)
        return itemgetter(*cells)(self) if len(cells) > 1 else [self[cell] for cell in cells]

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
            return self.spellings.get(folded(text), text) if text and self.spellings else text or None
        if is_missing(text):
            self.note("missing", "has {}, read as None.", text)
            return None
        value: Any
        if self.kind == "bool":
            value = (_ANSWERS if self.declared else BOOLEANS).get(text.lower())
        else:
            value = self._date(text) if self.kind == "date" else self._number(text)
        if value is None and self.declared:
            self.note("dropped", f"has cells that are no {self.kind}, such as {{}}, read as None.", text)
            return None
        if value is None and self.kind != "empty":
            advice = self.retype(self.kind, "makes such cells None")
            self.note(
                "stray",
                f"holds {self.kind}s, but also text such as {{}}, left as it is.",
                text,
                advice,
                doubt=True,
            )
        return text if value is None else value

    def _date(self, text: str) -> str | None:
        if self.declared and re.fullmatch(r"[0-9]{5}(?:\.[0-9]+)?", text):
            return spell(datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86400)))
        if self.declared and re.fullmatch(r"[0-9]{8}", text):
            text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
        moment = dates.parse(text)
        value = moment and moment.value(self.order, self.century)
        return dates.in_utc(value) if value and self.utc else value or None

    def _number(self, text: str) -> int | float | None:
        numeral = numerals.parse(re.sub(r"^\+?0*(?=[0-9])", "", text) if self.declared else text)
        if self.declared:
            return (
                numeral.value(self.decimal)
                if numeral
                else int(text)
                if text.isdecimal() and len(text) < 40
                else None
            )
        if not numeral or numeral.unit not in ("", self.unit):
            return None
        value = numeral.value(self.decimal)
        if self.kind == "empty":
            self.note("late", f"is empty at first; later, {{}} is read as {value}.", text)
        elif numeral.mark not in (None, self.decimal):
            advice = self.retype("number", "accepts that")
            self.note(
                "marks",
                f"mixes decimal points and commas; {{}} is read as {value}.",
                text,
                advice,
                doubt=True,
            )
        if numeral.ambiguous and not self.sure:
            self.note_two_ways(text, numeral)
        if numeral.bracketed:
            self.note("brackets", f"has {{}}, read as {value}.", text)
        if numeral.unit:
            self.note("unit", f"is in {numeral.unit}: {{}} is read as {value}.", text)
        return value
