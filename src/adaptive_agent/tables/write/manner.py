"""Spell a new number or date the way that its column spells the others. Pure."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import islice, product
from typing import Any

from ..read import numerals
from ..read.columns import Column

_SAMPLES = 500
_DIGITS = re.compile(r"[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9])?")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_TIMES = ("", " {H:02}:{M:02}", " {H}:{M:02}", " {H:02}:{M:02}:{S:02}", "T{H:02}:{M:02}:{S:02}")


def denoised(value: float) -> float:
    """3.3 for 3.3000000000000003. A third keeps all its digits."""
    if len(repr(value)) > 15:
        for digits, most in ((15, 13), (12, 9)):
            short = float(f"{value:.{digits}g}")
            if len(Decimal(repr(short)).normalize().as_tuple().digits) <= most and abs(short - value) < 1e-6:
                return short
    return value


class Manner:
    def __init__(self, column: Column, cells: Sequence[str]) -> None:
        """`cells` are some of the column's, as spelled."""
        self._mark = column.decimal
        samples = [(cell.strip(), column[cell]) for cell in islice(dict.fromkeys(cells), _SAMPLES)]
        self._around: dict[bool, tuple[str, str]] = {}  # by whether the number is negative
        self._group, places = "", []
        for cell, value in samples if column.kind == "number" else ():
            if (
                type(value) in (int, float)
                and (digits := _DIGITS.search(cell))
                and not re.search(r"\d[eE]", cell)
            ):
                whole, _, fraction = digits[0].partition(self._mark)
                places.append(len(fraction))
                self._group = self._group or re.sub("[0-9]", "", whole)[:1]
                if value:
                    self._around.setdefault(value < 0, (cell[: digits.start()], cell[digits.end() :]))
        self._places, self._most_places = min(places, default=0), max(places, default=0)
        dated = [
            (cell, moment) for cell, value in samples if column.kind == "date" and (moment := _moment(value))
        ]
        self._pattern = next(
            (p for p in _patterns() if dated and all(_dated(p, m) == c for c, m in dated)), ""
        )

    def number(self, value: int | float | Decimal) -> str:
        """Padded to the column's decimals, but never rounded to them."""
        if "e" in (exact := str(value).lower()):
            return exact.replace(".", self._mark)
        whole, _, fraction = exact.removeprefix("-").partition(".")
        fraction = fraction.rstrip("0").ljust(self._places, "0")
        if not fraction and self._group in (".", ",") and 4 <= len(whole) <= 6:
            # 2.401 reads two ways, and the cells whose decimals told which may be the ones that change.
            fraction = "0" * self._most_places
        tail = self._mark + fraction if fraction else ""
        before, after = self._around.get(False, ("", ""))
        if value < 0:
            before, after = self._around.get(True, ("-" + before.replace("+", ""), after))
        text = before + f"{int(whole):,}".replace(",", self._group) + tail + after
        read = numerals.parse(text)
        return text if read and read.value(self._mark) == float(value) else "-" * (value < 0) + whole + tail

    def date(self, text: str) -> str:
        """ISO 8601 stays, if the column's way cannot say all of it."""
        moment = _moment(text)
        if not moment or not self._pattern or moment.tzinfo or moment.microsecond:
            return text
        lost = (moment.second and "{S" not in self._pattern) or (
            any(moment.timetuple()[3:5]) and "{H" not in self._pattern
        )
        return (
            text
            if lost or ("{y" in self._pattern and not 1969 <= moment.year < 2069)
            else _dated(self._pattern, moment)
        )


def _moment(value: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(value) if re.match(r"\d{4}-\d\d-\d\d", value) else None
    except (TypeError, ValueError):
        return None


def _patterns() -> Iterator[str]:
    for (d, m), y, time in product((("{d:02}", "{m:02}"), ("{d}", "{m}")), ("{Y}", "{y:02}"), _TIMES):
        for mark, order in product("/.-", ((d, m, y), (m, d, y), (y, m, d))):
            yield mark.join(order) + time
        for name in ("{b}", "{B}"):
            yield from (f"{day}{time}" for day in (f"{d} {name} {y}", f"{d}-{name}-{y}", f"{name} {d}, {y}"))


def _dated(pattern: str, at: datetime) -> str:
    month = _MONTHS[at.month - 1]
    day = {"Y": at.year, "y": at.year % 100, "m": at.month, "d": at.day, "b": month[:3], "B": month}
    return pattern.format(**day, H=at.hour, M=at.minute, S=at.second)
