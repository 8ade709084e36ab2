"""Do two programs give the same result, although each labels and rounds it in its own way? Pure.

When in doubt the finding is "unclear", which confirms nothing and disputes nothing.
"""

from __future__ import annotations

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

from .figures import Known, stated_figures

Finding = Literal["same", "different", "unclear"]
Fact = float | str
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_FACTS = 2000


def compare_results(first: Any, second: Any, answer: str) -> Finding:
    """Each result is a returned value or printed text. Only what the answer states can be confirmed."""
    first, second = structured(first), structured(second)
    ours, theirs = _facts(first), _facts(second)
    if not ours or not theirs or max(len(ours), len(theirs)) > _MAX_FACTS:
        return "unclear"
    if _clash(first, second):
        return "different"
    only_ours, only_theirs = _missing(ours, theirs, second), _missing(theirs, ours, first)
    stated = _stated(ours, answer)
    unmatched = [fact for fact in stated if fact in only_ours]
    if stated and not unmatched:
        # A program that prints the whole table would agree with anything.
        return "same" if len(only_theirs) <= 2 * len(ours) + 3 else "unclear"
    if only_ours and only_theirs and any(_alike(a, b) for a in unmatched or only_ours for b in only_theirs):
        return "different"
    # The first listed many things, and the answer picked another than the second did.
    return "different" if unmatched and not only_theirs and not _stated(theirs, answer) else "unclear"


def compare_tables(first: Sequence[Sequence[str]], second: Sequence[Sequence[str]]) -> Finding:
    """Rows as spelled, header first."""
    if not first or not second:
        return "same" if first == second else "different"
    if len(first) != len(second):
        return "different"
    if len(first[0]) != len(second[0]):
        return "unclear"
    order = list(range(len(first[0])))
    if sorted(first[0]) == sorted(second[0]):
        order = [second[0].index(name) for name in first[0]] if first[0] != second[0] else order
    ours = [tuple(map(_cell, row)) for row in first[1:]]
    theirs = [tuple(_cell(row[index]) for index in order if index < len(row)) for row in second[1:]]
    if all(len(a) == len(b) and all(map(_equal, a, b)) for a, b in zip(ours, theirs, strict=True)):
        return "same"
    if Counter(ours) != Counter(theirs):
        return "different"
    # The same rows in another order: fine if both are sorted by one column and only ties differ.
    columns = zip(zip(*ours, strict=False), zip(*theirs, strict=False), strict=False)
    return "same" if any(a == b and _is_sorted(a) for a, b in columns) else "different"


def compare_documents(first: str, second: str) -> Finding:
    """Wording is free, so only the data in two written files can differ."""
    ours, theirs = structured(first), structured(second)
    if ours == theirs:
        return "same"
    numbers = [[fact for fact in _facts(one) if isinstance(fact, float)] for one in (ours, theirs)]
    if max(map(len, numbers)) > _MAX_FACTS:
        return "unclear"
    extra = [_missing(numbers[0], numbers[1], ""), _missing(numbers[1], numbers[0], "")]
    if _clash(ours, theirs) or all(extra):
        return "different"
    return "same" if numbers[0] and not any(extra) and all(map(_equal, *numbers)) else "unclear"


def structured(result: Any) -> Any:
    """Printed text as data if it is JSON or a Python literal, else as lines, by label where they have one."""
    if not isinstance(result, str):
        return result
    if (whole := _literal(result.strip())) is not None:
        return whole
    lines = [line.strip() for line in result.splitlines() if line.strip()]
    return [_line(line) for line in lines] if len(lines) != 1 else _line(lines[0])


def _line(line: str) -> Any:
    if (literal := _literal(line)) is not None:
        return literal
    label, colon, rest = line.partition(": ")
    if not colon or ": " in rest:
        return line
    return {label: literal if (literal := _literal(rest)) is not None else rest}


def _literal(text: str) -> Any:
    if len(text) > 100_000 or not re.match(r"[\[{(\d-]", text) or re.fullmatch(r"[\d,.-]*[,-]\d+", text[1:]):
        return None
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _facts(value: Any) -> list[Fact]:
    return list(dict.fromkeys(_leaves(value)))


def _leaves(value: Any) -> Iterator[Fact]:
    if isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, bool):
        yield str(value).lower()
    elif isinstance(value, int | float):
        yield float(value) if abs(value) < 1e300 else str(value)
    elif isinstance(value, str):
        dates, rest = _DATE.findall(value), _DATE.sub(" ", value)
        numbers = [figure.readings[0].value for figure in stated_figures(rest) if figure.readings]
        yield from [*dates, *numbers] or filter(None, (part.strip().casefold() for part in value.split(", ")))


def _missing(facts: Sequence[Fact], others: Sequence[Fact], other_result: Any) -> list[Fact]:
    text = str(other_result).casefold()
    exact = set(others)
    return [
        fact
        for fact in facts
        if fact not in exact
        and not (_mentions(text, fact) if isinstance(fact, str) else any(_equal(fact, one) for one in others))
    ]


def _stated(facts: Sequence[Fact], answer: str) -> list[Fact]:
    figures, text = stated_figures(answer), answer.casefold()
    return [
        fact
        for fact in facts
        if (_mentions(text, fact) if isinstance(fact, str) else any(map(Known([fact]).holds, figures)))
    ]


def _mentions(text: str, words: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", text) is not None


def _alike(a: Fact, b: Fact) -> bool:
    return isinstance(a, str) == isinstance(b, str)


def _equal(a: Fact, b: Fact) -> bool:
    """Numbers are equal if one is the other, rounded to some decimal place."""
    if isinstance(a, str) or isinstance(b, str) or math.isclose(a, b, rel_tol=1e-13):
        return a == b or not (isinstance(a, str) or isinstance(b, str))
    places = min(len(f"{one:.9f}".rstrip("0").partition(".")[2]) for one in (a, b))
    return abs(a - b) <= 0.500001 * 10.0 ** -max(places, 1)


def _clash(first: Any, second: Any) -> bool:
    """One label with two values, or one list with other members. Matching facts alone would miss both."""
    ours, theirs = _labelled(first), _labelled(second)
    for label in ours.keys() & theirs.keys():
        a, b = ours[label], theirs[label]
        if isinstance(a, dict) or isinstance(b, dict):
            if _clash(a, b):
                return True
            continue
        mine, other = _facts(a), _facts(b)
        comparable = mine and other and _alike(mine[0], other[0])
        if comparable and _missing(mine, other, b) and _missing(other, mine, a):
            return True
    return any(
        a & b and a != b and a not in _name_lists(second) and b not in _name_lists(first)
        for a in _name_lists(first)
        for b in _name_lists(second)
    )


def _labelled(value: Any) -> dict[str, Any]:
    parts = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
    pairs = [(re.sub(r"[\W_]", "", str(key)).casefold(), item) for one in parts for key, item in one.items()]
    repeats = Counter(label for label, _ in pairs)
    return {label: item for label, item in pairs if repeats[label] == 1}


def _name_lists(value: Any) -> list[frozenset[str]]:
    found = [value, *_labelled(value).values(), *(value if isinstance(value, list) else ())][:50]
    return [
        frozenset(item.casefold() for item in one)
        for one in found
        if isinstance(one, list | set) and all(isinstance(item, str) and " " not in item[20:] for item in one)
    ]


def _cell(text: str) -> Fact:
    text = text.strip()
    return float(text) if _PLAIN_NUMBER.fullmatch(text) and len(text.partition(".")[0]) < 16 else text


def _is_sorted(column: Sequence[Fact]) -> bool:
    keys = [(isinstance(cell, str), cell) for cell in column]
    rising, falling = all(a <= b for a, b in pairwise(keys)), all(a >= b for a, b in pairwise(keys))
    return rising != falling  # a constant column sorts nothing
