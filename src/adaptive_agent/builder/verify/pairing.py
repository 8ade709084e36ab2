"""Sets the first program's values against the second's, and gives each its status. Pure.

Values meet by name. A printout or a query may have no names to speak of, and then they meet by kind.
"""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from ...core.result import Difference, Value
from .compare import Codes, Comparison, as_mapping, compare, key_of
from .values import UNNAMED, Findings, is_number, is_table, printed_numbers

_MOST_DIFFERENCES = 200
_MOST_CANDIDATES = 20
_MOST_PRINTED = 100  # among more figures, one may be equal by chance
_ABSENT = Comparison(doubt="The second program gave no such value.")
_RANDOM = re.compile(
    r"\brandom(?:\b|_state|_seed)|\bseed\b|shuffle|\.sample\(|train_test_split|KMeans|bootstrap|permutation"
)
_ITERATIVE = re.compile(r"\.fit\(|_fit\(|optimize")


def set_against(first: Findings, second: Findings, leading: str | None, *, wrote: bool) -> list[Value]:
    """`leading` is the group that the answer ranks first. Beside a file, a printout is only a remark."""
    codes = Codes(first.code, second.code)
    theirs = {key_of(name): value for name, value in second.values.items()}
    rated = _groups(first, second, codes, leading)
    for name, value in first.values.items():
        if name not in (*rated, UNNAMED) and key_of(name) in theirs:
            other = theirs[key_of(name)]
            if (first.named and second.named) or _kind(value) == _kind(other):
                rated[name] = rate(name, value, theirs.pop(key_of(name)), codes)
    if second.named and not first.named:
        rated |= _echoed(first, second, {*map(key_of, rated)})
    left = {
        name: value
        for name, value in first.values.items()
        if name not in rated and _is_labelled_alike(name, first, second)
    }
    if not (first.named and second.named) or len(left) == len(theirs) == 1:
        is_nameless = second.is_query or [UNNAMED] in (list(first.values), list(theirs))
        may_dispute = is_nameless and not (rated or wrote)
        rated |= _by_kind(left, [*theirs.values(), *second.tables], codes, may_dispute=may_dispute)
    names = dict.fromkeys([*first.values, *rated])
    return [rated.get(name) or valued(name, first.values[name], None, _ABSENT) for name in names]


def rate(name: str, first: Any, second: Any, codes: Codes) -> Value:
    found = compare(first, second, codes)
    if found.differences and _is_noise(found.differences, f"{codes.first}\n{codes.second}"):
        found = Comparison(doubt="Not comparable: the method is random or iterative, so two programs differ.")
    if _has_void(first) and not found.differences:
        found = Comparison(doubt="A value is not there in either program, as happens when cells are missing.")
    return valued(name, first, second, found)


def _has_void(value: Any) -> bool:
    """NaN arrives as None, or as text. A blank cell in a table's row is no such thing."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return any(item is None or item in ("nan", "NaN", "nan%") for item in items)


def valued(name: str, first: Any, second: Any, found: Comparison) -> Value:
    if found.differences:
        return Value(name, first, "disputed", second, found.differences[:_MOST_DIFFERENCES])
    return Value(name, first, "checked" if found.doubt else "confirmed", note=found.doubt)


def _is_noise(differences: tuple[Difference, ...], code: str) -> bool:
    def is_slight(one: Difference) -> bool:
        numbers = is_number(one.first) and is_number(one.second)
        return numbers and abs(one.first - one.second) <= 0.02 * abs(one.first)

    return bool(_RANDOM.search(code) or (_ITERATIVE.search(code) and all(map(is_slight, differences))))


def _echoed(first: Findings, second: Findings, taken: set[str]) -> dict[str, Value]:
    """A printout takes the second program's name for whatever both gave, and the answer is read by that."""
    printed, text = printed_numbers(first.printed)[-_MOST_PRINTED:], first.printed.casefold()

    def is_printed(item: Any) -> bool:
        if isinstance(item, dict | list):
            return all(map(is_printed, [*item, *item.values()] if isinstance(item, dict) else item))
        if not is_number(item):
            return isinstance(item, str) and item.casefold() in text
        return any(compare(value, float(item), Codes("", "")) == Comparison() for value in printed)

    names = (
        name for name, value in second.values.items() if key_of(name) not in taken and value not in ([], {})
    )
    return {
        name: Value(name, second.values[name], "confirmed")
        for name in names
        if is_printed(second.values[name])
    }


def _is_labelled_alike(name: str, first: Findings, second: Findings) -> bool:
    """An equal figure does not confirm the part of its label that came from the data."""
    from_data = (word for word in re.findall(r"\w+", name.casefold()) if word not in first.code.casefold())
    return name == UNNAMED or all(word in f"{second.values} {second.tables}".casefold() for word in from_data)


def _kind(value: Any) -> str:
    if isinstance(value, dict) or is_table(value):
        return "table"
    item = value[0] if isinstance(value, list) and value else value
    return "text" if isinstance(item, str) else "number"


def _by_kind(ours: dict[str, Any], theirs: list[Any], codes: Codes, *, may_dispute: bool) -> dict[str, Value]:
    """Equal values confirm, in the same order. An unequal one disputes if nothing else is on offer."""
    rated: dict[str, Value] = {}
    for kind in ("table", "text", "number"):
        names = [name for name, value in ours.items() if _kind(value) == kind]
        others = [value for value in theirs if _kind(value) == kind][:_MOST_CANDIDATES]
        sole = may_dispute and len(names) == len(others) == 1
        matched: dict[int, Value] = {}
        for name in names:
            found = (
                (at, rate(name, ours[name], other, codes))
                for at, other in enumerate(others)
                if at not in matched
            )
            matched |= list(islice(((at, one) for at, one in found if one.status == "confirmed" or sole), 1))
        if list(matched) == sorted(matched):
            rated |= {value.name: value for value in matched.values()}
    return rated


def _groups(first: Findings, second: Findings, codes: Codes, leading: str | None) -> dict[str, Value]:
    """Names that came from the data are one mapping, so a group that only one side has is a difference."""
    ours = first.groups
    mappings = [second.groups, *map(as_mapping, [*second.values.values(), *second.tables])]
    keys = set(map(key_of, ours))
    theirs = max(filter(None, mappings), key=lambda one: len(keys & set(map(key_of, one))), default=None)
    if not ours or theirs is None:
        return {}
    shared = {name: other for name in ours for other in theirs if key_of(name) == key_of(other)}
    if len(ours) != len(theirs) and not shared:
        return {}
    if len(theirs) == 1 < len(ours):  # the first listed them all, and the second picked one
        ((name, other),) = shared.items()
        if leading not in (None, name):
            return {"winner": rate("winner", leading, other, codes)}
        return {name: rate(name, ours[name], theirs[other], codes)}
    if len(ours) == 1 < len(theirs) and list(theirs.values()).count(*ours.values()) == 1:
        return {name: valued(name, ours[name], None, _ABSENT) for name in ours}  # a pick from a listing
    found = compare(ours, theirs, codes)
    rated = {name: valued(name, value, None, Comparison(doubt=found.doubt)) for name, value in ours.items()}
    for one in found.differences[:_MOST_DIFFERENCES]:
        name = next((name for name in ours if f"{one.where}, ".startswith(f"{name}, ")), one.where)
        rated[name] = valued(name, ours.get(name), one.second, Comparison((one,)))
    return rated
