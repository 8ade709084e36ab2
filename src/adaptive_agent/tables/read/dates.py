"""Dates as people write them, turned into ISO 8601 text. Pure."""

import re
from datetime import date
from functools import cache
from typing import NamedTuple

ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?", re.ASCII)
_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september sept septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
    if spelling != "jui"
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_NAME = r"(?P<m>[^\W\d_]{3,10})\.?"
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:,? +|T)(?P<korean>오전 |오후 )?(?P<hour>[0-9]{1,2})"
    r"(?P<rest>:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)"
    r" ?(?P<half>[ap]m)?(?P<zone>Z|[-+][0-9]{2}:?[0-9]{2})?)?"
)
_FORMS = (
    r"(?P<y>[0-9]{4})(?P<s>[-/]|\. ?)(?P<m>[0-9]{1,2})(?P=s)(?P<d>[0-9]{1,2})\.?",
    r"(?P<y>[0-9]{4}) ?[년年] ?(?P<m>[0-9]{1,2}) ?[월月] ?(?P<d>[0-9]{1,2}) ?[일日]",
    # With dots, a short year needs a padded day and month: 1.2.10 is a version.
    r"(?P<d>[0-9]{1,2})(?P<open>[-/]|\.(?=.{1,3}[0-9]{4})|(?<=[0-9]{2})\.(?=[0-9]{2}))"
    rf"(?P<m>[0-9]{{1,2}})(?P=open){_YEAR}",
    rf"{_WEEKDAY}{_DAY}\.?[- /]?(?:de )?{_NAME},?[- /]?(?:de )?{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
)
_HAS_DIGITS = re.compile(r"[0-9].*[0-9]{2}")


class Moment(NamedTuple):
    """The readings of one spelling; None where that order gives no real date."""

    day_first: str | None
    month_first: str | None
    dotted: bool = False
    short_year: bool = False

    def value(self, day_first: bool | None) -> str | None:
        if self.day_first == self.month_first:
            return self.day_first
        return None if day_first is None else self.day_first if day_first else self.month_first


def parse(text: str) -> Moment | None:
    if not 6 <= len(text) <= 50 or not _HAS_DIGITS.search(text):
        return None
    if ISO.fullmatch(text):
        return Moment(text, text) if _iso(int(text[:4]), int(text[5:7]), int(text[8:10]), "") else None
    for pattern in _patterns():
        if match := pattern.fullmatch(text):
            return _moment(match.groupdict())
    return None


def resembles(text: str) -> bool:
    """Whether `text` is a month, or a date with a time zone's name, and in no order that sorts."""
    if not text[-1:].isdigit():
        return not text[:4].isdigit() and ":" in text and bool(parse(text.rpartition(" ")[0]))
    return bool(parse(f"1 {text}") or (text[-4:].isdigit() and parse(f"1/{text}")))


@cache
def _patterns() -> list[re.Pattern[str]]:
    # On first use: these take longer to compile than the rest of the package takes to import.
    return [re.compile(form + _TIME, re.IGNORECASE) for form in _FORMS]


def _moment(parts: dict[str, str]) -> Moment | None:
    time = _time(parts)
    month = int(parts["m"]) if parts["m"].isdecimal() else _MONTHS.get(parts["m"].lower())
    if time is None or month is None:
        return None
    year, day, short = int(parts["y"]), int(parts["d"]), len(parts["y"]) == 2
    if short:
        year += 2000 if year < 69 else 1900
    first = _iso(year, month, day, time)
    second = _iso(year, day, month, time) if parts.get("open") else first
    return Moment(first, second, parts.get("open") == ".", short) if first or second else None


def _time(parts: dict[str, str]) -> str | None:
    if not parts["hour"]:
        return ""
    hour, half = int(parts["hour"]), (parts["half"] or parts["korean"] or "").lower()
    if hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + 12 * (half in ("pm", "오후 "))
    return f" {hour:02}{parts['rest']}{parts['zone'] or ''}"


def _iso(year: int, month: int, day: int, time: str) -> str | None:
    try:
        return date(year, month, day).isoformat() + time
    except ValueError:
        return None
