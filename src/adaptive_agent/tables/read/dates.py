"""Dates as people write them, turned into ISO 8601 text. Pure."""

import re
from datetime import UTC, date, datetime
from functools import cache
from typing import NamedTuple

from ..stopping import check_stop

ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?", re.ASCII)
ZONE = re.compile(r"(?<=:[0-9]{2})(?:\.[0-9]+)?(Z|[-+][0-9]{2}:?[0-9]{2})$", re.MULTILINE)
_MONTH_NAMES = (
    "january januar janvier janv enero gennaio janeiro januari",
    "february februar février févr febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet juil julio luglio julho",
    "august août agosto augustus",
    "september sept septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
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
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|[-+][0-9]{2}:?[0-9]{2})?)?"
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


Day = tuple[int, int, int]  # year, month, day


class Moment(NamedTuple):
    """The real dates that one spelling can mean, by order: dmy, mdy, ymd, or "" if it shows its own."""

    days: dict[str, Day]
    time: str = ""
    dotted: bool = False

    def day(self, order: str) -> Day | None:
        if order or "" in self.days:
            return self.days.get("") or self.days.get(order)
        return self.days.get("dmy") if self.days.get("dmy") == self.days.get("mdy") else None

    def value(self, order: str, century: int) -> str | None:
        """A two-digit year falls in the hundred years from `century`."""
        if not (day := self.day(order)):
            return None
        year = day[0] if day[0] > 99 else century + (day[0] - century) % 100
        return f"{year:04}-{day[1]:02}-{day[2]:02}{self.time}"


def parse(text: str) -> Moment | None:
    check_stop()
    if not 6 <= len(text) <= 50 or not _HAS_DIGITS.search(text):
        return None
    if ISO.fullmatch(text):
        day = int(text[:4]), int(text[5:7]), int(text[8:10])
        return Moment({"": day}, text[10:]) if day[0] > 99 and all_iso([text]) else None
    for pattern in _patterns():
        if match := pattern.fullmatch(text):
            return _moment(match.groupdict())
    return None


def all_iso(texts: list[str]) -> bool:
    try:
        return all(map(ISO.fullmatch, texts)) and all(map(datetime.fromisoformat, texts))
    except ValueError:
        return False


def in_utc(text: str) -> str:
    return datetime.fromisoformat(text).astimezone(UTC).isoformat(text[10]) if ZONE.search(text) else text


def century_of(years: set[int]) -> int:
    """The hundred years that keep two-digit `years` closest together, and not far in the future."""
    ordered = sorted(years)
    gap, first = max(((year - ordered[n - 1] - 1) % 100, year) for n, year in enumerate(ordered))
    middle = first + (99 - gap) // 2
    latest = date.today().year + 20
    return latest - (latest - middle) % 100 - 49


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
    year, day = int(parts["y"]), int(parts["d"])
    days = (
        {"dmy": (year, month, day), "mdy": (year, day, month)}
        if parts.get("open")
        else {"": (year, month, day)}
    )
    if parts.get("open") and len(parts["y"]) == len(parts["d"]) == 2:
        days["ymd"] = day, month, year
    real = {order: day for order, day in days.items() if _exists(*day)}
    return (
        Moment(real, time, parts.get("open") == ".") if real and (year > 99 or len(parts["y"]) == 2) else None
    )


def _time(parts: dict[str, str]) -> str | None:
    if not parts["hour"]:
        return ""
    hour, half = int(parts["hour"]), (parts["half"] or parts["korean"] or "").lower()
    if hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + 12 * (half in ("pm", "오후 "))
    return f" {hour:02}{parts['rest']}{parts['zone'] or ''}"


def _exists(year: int, month: int, day: int) -> bool:
    try:
        return bool(date(year or 2000, month, day))
    except ValueError:
        return False
