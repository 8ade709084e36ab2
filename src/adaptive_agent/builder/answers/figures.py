"""Finds the figures and dates in a text, with what each could mean. Pure."""

from __future__ import annotations

import math
import re

from msgspec import Struct

Date = tuple[int | None, int | None, int | None]
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SCALES = {
    "k": 1e3,
    "thousand": 1e3,
    "m": 1e6,
    "mn": 1e6,
    "million": 1e6,
    "b": 1e9,
    "bn": 1e9,
    "billion": 1e9,
}
_SCALES |= {"trillion": 1e12, "천": 1e3, "千": 1e3, "만": 1e4, "万": 1e4, "억": 1e8, "亿": 1e8}
_FIGURE = re.compile(
    r"(?<![A-Za-z0-9_.#])(?P<sign>(?<![\d%)])[-−+])?[$€£¥₩]?(?P<inner>-)?"
    r"(?P<digits>\d{1,3}(?:[,.\u00a0\u202f ]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)?)"
    r"(?P<power>e[-+]?\d{1,3})?"
    r"(?P<scale>(?: ?(?:thousand|million|billion|trillion|mn|bn)|[kmb])\b|[천千만万억亿])?"
    r"(?P<percent>\**\s?(?:%|per ?cent|pp\b|퍼센트))?(?![0-9_]|\.[A-Za-z]|(?:st|nd|rd|th)\b|위|번째)",
    re.IGNORECASE,
)
_MONTH = "|".join(f"{name[:3].title()}(?:{name[3:]})?" for name in MONTHS)
_DATES = (
    re.compile(r"(?<![\d-])(?P<y>\d{4})-(?P<m>[01]\d)(?:-(?P<d>[0-3]\d))?(?!\d)(?:[T ]\d\d:\d\d(?::\d\d)?)?"),
    re.compile(rf"\b(?P<d>[0-3]?\d)(?:st|nd|rd|th)? (?P<m>{_MONTH})\b(?:,? (?P<y>\d{{4}})\b)?"),
    re.compile(rf"\b(?P<m>{_MONTH}) (?:(?P<d>[0-3]?\d)(?:st|nd|rd|th)?, )?(?P<y>(?:19|20)\d\d)\b"),
    re.compile(r"(?:(?P<y>\d{4})[년年] ?)?(?P<m>[01]?\d)[월月](?: ?(?P<d>[0-3]?\d)[일日])?"),
)
# Numbers that claim nothing about the data: code, list markers, precision, an encoding's name.
_NO_CLAIM = re.compile(
    r"```(?:py|sql|sh|bash).*?```|^[ \t#>*|]*\d{1,2}(?:[.)]\s|\s*\|)"
    r"|\b\d+(?: decimals?| d\.?p\b| significant)|\b[A-Z]{2,}-\d+",
    re.DOTALL | re.MULTILINE,
)


class Figure(Struct, frozen=True):
    start: int
    end: int
    text: str
    readings: tuple[tuple[float, float], ...]  # each a number, and how far rounding may have moved it
    scale: float = 1
    percent: bool = False

    def means(self, number: float, *, scaled: bool = True) -> bool:
        scale = self.scale if scaled else 1
        return any(abs(number - value * scale) <= slack * scale for value, slack in self.readings)

    @property
    def sizes(self) -> list[tuple[float, float]]:
        """The ranges of the numbers that it could have been taken from, with whatever sign or scale."""
        factors = {by / per for by in (1, self.scale) for per in (1, 100 if self.percent else 1)}
        return [
            ((abs(value) - slack) * by, (abs(value) + slack) * by)
            for value, slack in self.readings
            for by in sorted(factors, reverse=True)
        ]


def blanked(text: str, start: int, end: int) -> str:
    return f"{text[:start]}{'_' * (end - start)}{text[end:]}"


def dates_in(text: str) -> list[tuple[int, int, Date]]:
    found: list[tuple[int, int, Date]] = []
    for pattern in _DATES:
        for match in pattern.finditer(text):
            month = match["m"]
            number = (
                int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].lower()) + 1
            )
            year, day = (int(match[part]) if match[part] else None for part in "yd")
            found.append((match.start(), match.end(), (year, number, day)))
        text = pattern.sub(lambda match: "_" * len(match[0]), text)
    return found


def figures_in(text: str) -> list[Figure]:
    text = _NO_CLAIM.sub(lambda match: "_" * len(match[0]), text)
    figures = []
    for found in _FIGURE.finditer(text):
        is_bullet = not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()
        negative = found["inner"] or (found["sign"] in ("-", "−") and not (is_bullet and " " in found[0][:2]))
        power = (-1 if negative else 1) * 10.0 ** min(int((found["power"] or "e0")[1:]), 300)
        readings = tuple((value * power, slack * abs(power)) for value, slack in _readings(found["digits"]))
        scale = _SCALES.get((found["scale"] or "").strip().lower(), 1)
        figures.append(Figure(found.start(), found.end(), found[0], readings, scale, bool(found["percent"])))
    return figures


def numbers_in(text: str) -> list[float]:
    """Every number that a reader could take from this text."""
    parts = [float(digits) for digits in re.findall(r"\d+(?:\.\d+)?", text)]
    whole = [value * figure.scale for figure in figures_in(text) for value, _ in figure.readings]
    return [number for number in (*whole, *parts) if math.isfinite(number)]


def _readings(digits: str) -> list[tuple[float, float]]:
    """1,234 is a thousand and more, and 1,23 has decimals. 1.234 is never read as a thousand."""
    digits = re.sub(r"\s", "", digits)
    english = re.fullmatch(r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?", digits)
    spelled = digits.replace(",", "") if english else digits.replace(".", "").replace(",", ".")
    if spelled.count(".") > 1:
        return []
    return [(float(spelled), 0.5000001 * 10.0 ** -len(spelled.partition(".")[2]))]
