"""Does a figure give its value with the right scale, sign and unit? Pure, and its words are English."""

from __future__ import annotations

import re

from .figures import Figure
from .leaves import Leaf
from .wording import clause

_UP = re.compile(
    r"\b(?:rose|ris(?:e|es|en|ing)|increas\w+|gr[eo]w\w*|up(?! to| of)|gain\w*|climb\w*|higher|more|above)\b"
)
_DOWN = re.compile(
    r"\b(?:fell|fall\w*|decreas\w+|drop\w*|declin\w+|down|shr[aiu]nk\w*|los[st]\w*|lower|less|fewer|below|short\w*|under)\b"
)
_CHANGE = re.compile(r"change|diff|growth|delta|slope|coef|trend|increase|lift|effect")
_FAMILIES = (
    "second minute hour day week month year",
    "g kg tonne ton lb pound",
    "mm cm metre km mile",
    "wh kwh mwh",
    "ml litre gallon",
    "usd eur gbp jpy cent",
    "celsius fahrenheit",
)
_UNIT_NAMES = {"$": "usd", "dollar": "usd", "€": "eur", "euro": "eur", "£": "gbp", "¥": "jpy", "hr": "hour"}
_UNIT_NAMES |= {"min": "minute", "sec": "second", "°c": "celsius", "°f": "fahrenheit", "kilometre": "km"}
_UNIT_NAMES |= {"kilogram": "kg", "gram": "g", "kilometer": "km", "meter": "metre", "liter": "litre"}


def wrong_form(text: str, figure: Figure, leaf: Leaf, context: str) -> str:
    """`context` is the request and the names of the columns, which may give the unit."""
    name = " ".join(leaf.labels).lower()
    factors = (
        (1,)
        if not figure.percent or re.search(r"pct|percent|%", name)
        else (1, 100)
        if abs(leaf.item) >= 1
        else (100,)
    )
    named_scale = re.search(r"million|thousand|billion|_[kmb]n?\b", name) is not None
    as_is, negated = (
        any(figure.means(sign * leaf.item * by, scaled=not named_scale) for by in factors) for sign in (1, -1)
    )
    if not (as_is or negated):
        return f"is {leaf.labels[0]} at another scale"
    start, end = clause(text, (figure.start, figure.end))
    near = text[max(figure.start - 30, start) : min(figure.end + 25, end)]
    up, down = (words.search(near) is not None for words in (_UP, _DOWN))
    if (not as_is and (up or not down or leaf.item > 0)) or (
        _CHANGE.search(name) and up != down != (leaf.item < 0)
    ):
        return f"is {leaf.labels[0]} with the other sign"
    return "has another unit than the data" if _has_other_unit(text, figure, name, context) else ""


def _has_other_unit(text: str, figure: Figure, name: str, context: str) -> bool:
    after = re.match(r"[*\s]*(°?\w+)", text[figure.end : figure.end + 20])
    said = _units(f"{text[max(figure.start - 1, 0) : figure.end]} {after[1] if after else ''}")
    for family in (set(names.split()) for names in _FAMILIES):
        for source in (name, context) if said & family else ():
            if meant := _units(source.lower()) & family:
                # Where a name speaks of a span of time, that need not be its unit.
                return not (said & meant or (source is name and "per" in name))
    return False


def _units(text: str) -> set[str]:
    words = re.findall(r"°?[a-z]+|[$€£¥]", text)
    singular = (word.removesuffix("s") if len(word) > 2 and word != "celsius" else word for word in words)
    return {_UNIT_NAMES.get(word, word) for word in singular}
