"""Does a figure give its value with the right scale, sign and unit? Pure, and its words are English."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .figures import Figure
from .leaves import Leaf
from .wording import clause, folded, sentence

_UP = re.compile(
    r"\b(?:rose|ris(?:e|es|en|ing)|increas\w+|gr[eo]w\w*|up(?! to| of)|gain\w*|climb\w*|higher|more|above)\b"
)
_DOWN = re.compile(
    r"\b(?:fell|fall\w*|decreas\w+|drop\w*|declin\w+|down|shr[aiu]nk\w*|los[st]\w*|lower|less|fewer|below|short\w*|under)\b"
)
_CHANGE = re.compile(r"change|diff|gap|growth|delta|slope|coef|trend|increase|lift|effect")
_FAMILIES = (
    "second minute hour day week month year",
    "g kg tonne ton lb pound",
    "mm cm metre km mile",
    "wh kwh mwh gwh",
    "hectare acre",
    "ml litre gallon",
    "usd eur gbp jpy cent",
    "celsius fahrenheit",
)
_UNIT_NAMES = {"$": "usd", "dollar": "usd", "€": "eur", "euro": "eur", "£": "gbp", "¥": "jpy", "hr": "hour"}
_UNIT_NAMES |= {"min": "minute", "sec": "second", "°c": "celsius", "°f": "fahrenheit", "kilometre": "km"}
_UNIT_NAMES |= {
    "kilogram": "kg",
    "gram": "g",
    "kilometer": "km",
    "meter": "metre",
    "liter": "litre",
    "ha": "hectare",
}


def wrong_form(text: str, figure: Figure, leaf: Leaf, context: str) -> str:
    """`context` is the request and the names of the columns, which may give the unit."""
    name = " ".join(leaf.labels).lower()
    factors = (
        [1]
        if not figure.percent or re.search(r"pct|percent|%", name)
        else [100, *[1] * (abs(leaf.item) >= 1)]
    )
    named_scale = re.search(r"million|thousand|billion|_[kmb]n?\b", name) is not None
    as_is, negated = (
        any(figure.means(sign * leaf.item * by, scaled=not named_scale) for by in factors) for sign in (1, -1)
    )
    if not (as_is or negated):
        return f"is {leaf.labels[0]} at another scale"
    said = _direction_at(text, figure)
    if not as_is:  # only a word can stand for the sign that was left out
        is_wrong = (
            leaf.item > 0
            or (said or _direction(text[slice(*sentence(text, (figure.start, figure.end)))])) >= 0
        )
    else:
        meant = _direction(folded(leaf.labels[0])) or bool(_CHANGE.search(name))
        is_wrong = said * meant * leaf.item < 0
    if is_wrong:
        return f"is {leaf.labels[0]} with the other sign"
    return "has another unit than the data" if _has_other_unit(text, figure, name, context) else ""


def called_a_rise(text: str, figure: Figure, meant: Sequence[Leaf], numbers: Sequence[Leaf]) -> Leaf | None:
    """A negative change, if the figure is its size under another name and is said to be a rise."""
    is_size = any(leaf.item > 0 and not _direction(folded(leaf.labels[0])) for leaf in meant)
    falls = (leaf for leaf in numbers if leaf.item < 0 and _CHANGE.search(leaf.labels[0]))
    alike = (leaf for leaf in falls if figure.means(-leaf.item) and not leaf.labels[1:])
    return next(alike, None) if is_size and _direction_at(text, figure) > 0 else None


def _direction_at(text: str, figure: Figure) -> int:
    start, end = clause(text, (figure.start, figure.end))
    return _direction(text[max(figure.start - 30, start) : min(figure.end + 25, end)])


def _direction(text: str) -> int:
    return bool(_UP.search(text)) - bool(_DOWN.search(text))


def _has_other_unit(text: str, figure: Figure, name: str, context: str) -> bool:
    """A word of time counts only right after the figure, as such words stand in any sentence."""
    after = re.match(
        r"[*\s]*(°?\w+)(?:(?:[*\s]+\w+)?[*\s]*(?:per |a |an |each |/)(\w+))?", text[figure.end :][:40]
    )
    beside = " ".join([text[max(figure.start - 1, 0) : figure.end], *(after.groups("") if after else ())])
    around = text[slice(*sentence(text, (figure.start, figure.end)))]
    named, known = _units(name), _units(context.lower())
    for family in (set(names.split()) for names in _FAMILIES):
        said, meant = _units(beside) & family, named & family or known & family
        if said and meant and not said & meant and not ("day" in family and said & known and "per" in name):
            return True
        if meant and "day" not in family and _units(around) & family - named - known:
            return True
    return False


def _units(text: str) -> set[str]:
    words = re.findall(r"°?[a-z]+|[$€£¥]", text)
    singular = (word.removesuffix("s") if len(word) > 2 and word != "celsius" else word for word in words)
    return {_UNIT_NAMES.get(word, word) for word in singular}
