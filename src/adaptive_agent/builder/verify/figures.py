"""Finds the figures in a text, and tells whether they come from known ones. Pure."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)%\]*|-])[-−+](?=[$€£¥₩]?\.?\d)[$€£¥₩]?)?"
    r"(?P<digits>(?<![\d])\d{1,3}(?:[ \u00a0\u202f']\d{3}(?!\d))+(?:[.,]\d+)?"
    r"|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?P<exponent>[eE][-+]?\d{1,3}(?![\w.]))?",
    re.ASCII,
)
_LIST_NUMBER = re.compile(r"^[ \t>#*_|-]*\(?(\d{1,3})(?:[.)][*_]*[ \t]|[ \t]*\|)", re.MULTILINE)
_NAME_BEFORE = re.compile(r"[A-Za-z_]-?\Z")
_NAME_AFTER = re.compile(r"(?:st|nd|rd|th)\b|위|번째|位|_|[\w-]*\.[a-z]{2,5}\b", re.ASCII)
_SCALE = re.compile(r" ?(%|percent|thousand|million|billion|trillion|bn\b|[kKMB]\b|[천만억조千万亿])")
_SCALES = {"%": 0.01, "percent": 0.01, "bn": 1e9, "trillion": 1e12, "조": 1e12}
_SCALES |= dict.fromkeys(("k", "K", "thousand", "천", "千"), 1e3) | dict.fromkeys("만万", 1e4)
_SCALES |= dict.fromkeys(("M", "million"), 1e6) | dict.fromkeys("억亿", 1e8) | {"B": 1e9, "billion": 1e9}
_MYRIADS = re.compile(
    r"(?:\d[\d,]{0,5}[천만억조千万亿]{1,2} ?){1,4}\d[\d,]{0,5}(?![\d.,]?\d)[천만억千万]{0,2}"
)
_SOURCE_CODE = re.compile(r"^```(?:python|py|sql|bash|sh)\b.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_BRACKETED = re.compile(r"[\[{(]([^\[\]{}()]*)[\]})]")


class Reading(NamedTuple):
    value: float
    slack: float  # how far a value may lie from this one and still round to it


class Figure(NamedTuple):
    """A number as it was written. "1,250" has two readings, and "12%" two more."""

    text: str
    readings: tuple[Reading, ...]
    signed: bool  # without a sign it may stand for a negative: "a refund of 200"
    parts: tuple[Figure, ...] = ()  # it may be several numbers: "1,4,2"
    end: int = 0  # where in its text


class Known:
    """A set of values to look figures up in."""

    def __init__(self, values: Iterable[float]) -> None:
        self._values = sorted({value for value in values if math.isfinite(value)})

    def holds(self, figure: Figure) -> bool:
        return bool(self.behind(figure))

    def behind(self, figure: Figure) -> list[float]:
        """The values that the figure may stand for."""
        signs = (1,) if figure.signed else (1, -1)
        near = (self._near(sign * value, slack) for value, slack in figure.readings for sign in signs)
        if whole := [value for values in near for value in values]:
            return whole
        parts = [self.behind(part) for part in figure.parts]
        return [value for values in parts for value in values] if all(parts) else []

    def _near(self, value: float, slack: float) -> list[float]:
        slack += abs(value) * 1e-15 + slack * 1e-6
        values = self._values
        return values[bisect_left(values, value - slack) : bisect_right(values, value + slack)]


def stated_figures(text: str) -> list[Figure]:
    """What an answer claims. List numbering, ordinals, quoted code and digits in names claim nothing."""
    text = _SOURCE_CODE.sub(lambda code: " " * len(code[0]), text)
    numbering, last = set(), 0
    for item in _LIST_NUMBER.finditer(text):
        if int(item[1]) in (1, last + 1):
            numbering.add(item.start(1))
            last = int(item[1])
    figures = [
        _figure(found, text)
        for found in _NUMBER.finditer(text)
        if found.start("digits") not in numbering
        and not _NAME_BEFORE.search(text[max(found.start() - 2, 0) : found.start()])
        and not _NAME_AFTER.match(text[found.end() : found.end() + 80])
    ]
    return _with_myriads(figures, text)


def values_in(text: str) -> list[float]:
    """Every value that a source could be taken to give."""
    figures = _with_myriads([_figure(found, text) for found in _NUMBER.finditer(text)], text)
    values = (reading.value for one in figures for part in (one, *one.parts) for reading in part.readings)
    return list(filter(math.isfinite, values))


def counts_in(value: Any, printed: str) -> set[int]:
    """How many things a result lists, by any fair way of counting."""
    lines = [line for line in printed.splitlines() if line.strip()]
    counts = set(_lengths(value))
    counts.update(line.count(",") + 1 for line in lines if "," in line)
    counts.update(group.count(",") + 1 if group.strip() else 0 for group in _BRACKETED.findall(printed))
    if len(lines) > 1:
        counts.update((len(lines), len(lines) - 1))  # one line may be a heading
    return counts


def _lengths(value: Any) -> Iterator[int]:
    if isinstance(value, list | dict):
        yield len(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _lengths(item)


def _with_myriads(figures: list[Figure], text: str) -> list[Figure]:
    """Korean, Chinese and Japanese write one number in several pieces: 1억 2,350만."""
    ends, joined, done = [figure.end for figure in figures], [], 0
    for found in _MYRIADS.finditer(text):
        first, last = bisect_right(ends, found.start()), bisect_right(ends, found.end())
        total = section = unit = 0.0
        for digits, units in re.findall(r"(\d[\d,]*)([^\d ]*)", found[0]):
            unit = math.prod(_SCALES[one] for one in units)
            section += int(digits.replace(",", "")) * (1e3 if units[:1] in ("천", "千") else 1)
            if units[-1:] not in ("천", "千"):
                total, section = total + section * _SCALES.get(units[-1:], 1), 0
        reading = Reading(total + section, unit / 2)
        whole = Figure(found[0], (reading,), False, tuple(figures[first:last]), found.end())
        joined += [*figures[done:first], whole]
        done = last
    return [*joined, *figures[done:]]


def _figure(found: re.Match[str], text: str) -> Figure:
    digits, negative = found["digits"], (found["sign"] or "+")[0] != "+"
    power = 10.0 ** max(min(int(found["exponent"][1:]), 300), -300) if found["exponent"] else 1.0
    scale = _SCALE.match(text, found.end())
    factors = (power, power * _SCALES[scale[1]]) if scale else (power,)
    readings = tuple(
        Reading((-value if negative else value) * factor, slack * factor)
        for value, slack in _readings(digits)
        for factor in factors
    )
    # Spaces and commas also part the items of a list, and dots those of a date.
    pieces = re.split(r"[ ,]" if digits.count(".") < 2 or "," in digits else r"\.", digits)
    parts = tuple(Figure(piece, tuple(_readings(piece)), False) for piece in pieces if len(pieces) > 1)
    return Figure(found[0], readings, bool(found["sign"]), parts, found.end())


def _readings(digits: str) -> Iterator[Reading]:
    digits = re.sub(r"[ \u00a0\u202f']", "", digits)
    for group, point in ((",", "."), (".", ",")):
        whole, _, fraction = digits.partition(point)
        grouped = re.fullmatch(rf"[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}|\d*", whole)
        if grouped and (fraction.isdecimal() or not fraction) and len(digits) < 300:
            whole = whole.replace(group, "")
            value = float(f"{whole or 0}.{fraction or 0}")
            yield Reading(value, 0.5 * 10.0 ** -len(fraction) if fraction else _whole_slack(whole, value))


def _whole_slack(whole: str, value: float) -> float:
    """Trailing zeros may be rounding (12,000 for 12,040), but never enough to hide a wrong figure."""
    zeros = len(whole) - len(whole.rstrip("0"))
    coarse = zeros >= 3 and len(whole) - zeros >= 2
    return max(0.5, min(0.5 * 10.0**zeros, value * (0.05 if coarse else 0.005)))
