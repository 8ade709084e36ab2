"""What one column holds, judged from all its distinct cells. Pure.

A column gets a type only if no cell loses information by it. Otherwise it is text, and a note says why.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import filterfalse

from ..notes import show_some
from ..stopping import check_stop
from . import dates, numerals
from .columns import BOOLEANS, MISSING, Column, tidy

_PLAIN_LINES = re.compile(f"(?:{numerals.PLAIN.pattern}\n)*+")


class Survey:
    """The evidence in one column, before the other columns have had their say."""

    def __init__(self, column: Column, declared: str | None, *, typed: bool) -> None:
        check_stop()
        self.column, self.typed = column, typed
        self.distinct = list(dict.fromkeys(column.cells))
        column.room += len(self.distinct)
        self.joined = "\n".join(self.distinct)
        simple = self.joined.isascii() and '="' not in self.joined and "\0" not in self.joined
        tidied = list(map(str.strip if simple else tidy, self.distinct))
        self.tidy = tidied == self.distinct
        every = (
            self.tidy and _PLAIN_LINES.fullmatch(self.joined + "\n") and self.joined.count("\n") < len(tidied)
        )
        self.plain = tidied if every else list(filter(numerals.PLAIN.fullmatch, tidied))
        rest = [] if len(self.plain) == len(tidied) else filterfalse(numerals.PLAIN.fullmatch, tidied)
        self.others = list(dict.fromkeys(filterfalse(MISSING.fullmatch, rest)))
        self.texts = self.others + self.plain
        self.numerals: dict[str, numerals.Numeral] = {}
        self.moments: dict[str, dates.Moment] = {}
        column.declared = bool(declared)
        if declared in ("number", "date"):
            self.numerals = self._numerals() if declared == "number" else {}
            self.moments = moments_of(self.others) if declared == "date" else {}
        column.kind = ("text" if declared == "label" else declared) or self._kind()

    def _kind(self) -> str:
        if not self.texts:
            return "text" if self.typed else "empty"
        probe = self.texts[:: len(self.texts) // 40 + 1]
        if self.others and len(moments_of(probe)) * 3 >= len(probe):
            return self._as_dates()
        kind = "text"
        if all(text.lower() in BOOLEANS for text in self.texts):
            kind = "bool"
        elif any(map(numerals.parse, probe)) and not any(map(numerals.IDENTIFIER.fullmatch, self.others)):
            kind = self._as_numbers()
        elif all(re.match(r"[-+]?[0-9][0-9.,]* ?[^\W\d]{1,8}$", text) for text in probe):
            self.column.note("text", "is text, such as {}; it does not sort or add as numbers.", probe[0])
        elif all(map(dates.resembles, probe)):
            self.column.note("text", "is text, such as {}; it does not sort as dates.", probe[0])
        if self.typed and kind != "text":
            return self.as_text("text", f"holds {kind}s as text, such as {{}}.", probe[0], kind, doubt=False)
        return kind

    def as_text(self, cause: str, why: str, cell: str, kind: str, *, doubt: bool = True) -> str:
        advice = self.column.retype(kind, "converts it, and 'text' accepts it")
        self.column.note(cause, why, cell, advice, doubt=doubt)
        return "text"

    def _mostly(self, strays: Collection[str]) -> bool:
        """Whether what does not fit is a few slips, rather than a sign that this is text."""
        return not strays or (len(strays) <= max(2, len(self.texts) // 10) and self._share(strays) < 0.5)

    def _share(self, texts: Collection[str]) -> float:
        counts = Counter(map(str.strip, self.column.cells))
        return sum(counts[text] for text in texts) / max(1, sum(counts[text] for text in self.texts))

    def _as_dates(self) -> str:
        if dates.all_iso(self.texts):
            return "date"
        self.moments = moments_of(self.others)
        strays = [text for text in self.texts if text not in self.moments]
        if self._mostly(strays):
            return "date"
        return self.as_text("mixed", "mixes dates with cells such as {}, so it is text.", strays[0], "date")

    def _numerals(self) -> dict[str, numerals.Numeral]:
        # Two cells carry all the evidence that plain numbers can give.
        pointed = [text for text in self.plain if "." in text] if "." in self.joined else []
        texts = [next(filterfalse(numerals.TWO_WAYS.fullmatch, pointed), ""), *pointed[:1], *self.others]
        return {text: numeral for text in texts if (numeral := numerals.parse(text))}

    def _as_numbers(self) -> str:
        found = self._numerals()
        strays = [text for text in self.others if text not in found]
        units = sorted({numeral.unit for numeral in found.values()} - {""})
        if len(units) > 1:
            other = next(text for text, numeral in found.items() if numeral.unit == units[1])
            return self.as_text(
                "units", f"is text, as in {{}}: it mixes the units {show_some(units)}.", other, "number"
            )
        if all(map(numerals.GROUPED_CODE.fullmatch, self.texts)):
            why = "may hold telephone numbers or addresses, such as {}, so it is text."
            return self.as_text("code", why, self.texts[0], "number", doubt=False)
        if not self._mostly(strays):
            why = "is text: some cells are numbers, others like {}."
            return (
                self.as_text("mixed", why, strays[0], "number", doubt=False)
                if self._share(strays) < 0.7
                else "text"
            )
        if ".10" in self.joined and (version := _version(self.plain)):
            why = "may hold months or versions, so it is text: as a number, {} would lose its zero."
            return self.as_text("version", why, version, "number")
        self.numerals = found
        return "number"

    def marks(self) -> set[str]:
        return {numeral.mark for numeral in self.numerals.values() if numeral.mark}

    def orders(self) -> set[str]:
        """Those in which every cell is a real date."""
        return {"dmy", "mdy", "ymd"}.intersection(
            *(m.days for m in self.moments.values() if "" not in m.days)
        )


def moments_of(texts: Iterable[str]) -> dict[str, dates.Moment]:
    return {text: moment for text in texts if (moment := dates.parse(text))}


def _version(texts: list[str]) -> str | None:
    """A cell whose '.10' counts on from '.9', or is a month, where an amount's would be a tenth."""
    tens = [text for text in texts if text.endswith(".10")]
    if tens and all(re.fullmatch(r"(?:19|20)[0-9]{2}\.(?:0[1-9]|1[0-2])", text) for text in texts):
        return tens[0]
    if any(re.search(r"^-|\.0[0-9]|\.[4-9]0$", text) for text in texts):
        return None
    known, minors = set(texts), [text.partition(".")[2] for text in texts]
    # Amounts have as many places each, or else cents of any size.
    if len(set(map(len, minors))) > 1 and all(m.isdigit() and int(m) < 20 for m in minors):
        return next(iter(tens), None)
    return next((text for text in tens if {text[:-1], text[:-2] + "9"} & known), None)
