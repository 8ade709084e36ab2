"""Do two programs give the same result, although each labels and rounds it in its own way? Pure.

When in doubt the finding is "unclear", which confirms nothing and disputes nothing.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal

from .facts import Fact, facts_in, labelled, mentions, numbers_in, stated, structured
from .figures import Known, stated_figures

Finding = Literal["same", "different", "unclear"]
Row = tuple[Fact, ...]
_WORST_FIRST: tuple[Finding, ...] = ("different", "unclear", "same")
_PLAIN_NUMBER = re.compile(r"[-+]?(?!0\d\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_MAX_FACTS = 2000
_TRUTHS = frozenset({"true", "false"})


def worst(findings: Iterable[Finding]) -> Finding:
    return min(findings, key=_WORST_FIRST.index)


def compare_results(first: Any, second: Any, answer: str, given: Collection[float] = ()) -> Finding:
    """Each result is a returned value or printed text. Only what the answer states can be confirmed.

    `given` are the numbers that need no program: those of the request, and the sizes of the tables.
    """
    first, second = structured(first), structured(second)
    ours, theirs = facts_in(first), facts_in(second)
    if _TRUTHS.intersection(ours) and not _TRUTHS.intersection(theirs):
        theirs = facts_in(second := _with_truths(second, ours))
    if not ours or not theirs or max(len(ours), len(theirs)) > _MAX_FACTS:
        return "unclear"
    said, shares = stated(ours, answer), _shares([*ours, *theirs], answer)
    only_ours, only_theirs = _missing(ours, theirs, second, shares), _missing(theirs, ours, first, shares)
    if clashes := set(_clashes(first, second, shares)):
        # One number that the second gives too, under another label, may be "total" in two senses.
        relabelled = len(clashes) == 1 and all(isinstance(c, float) and c not in only_ours for c in clashes)
        matters = not said or clashes & {*said, *_TRUTHS}
        return "different" if matters and not relabelled else "unclear"
    unmatched = [fact for fact in said if fact in only_ours]
    if len(unmatched) < len(said):
        # They share a result, so a heading or a row count on one side disputes nothing.
        open_ = [fact for fact in unmatched if fact not in given]
        if _conflict([fact for fact in open_ if isinstance(fact, float)], only_theirs):
            return "different"
        words = [fact for fact in only_ours if isinstance(fact, str)]
        # A program that prints the whole table would agree with anything.
        floods = len(only_theirs) > 2 * len(ours) + 3
        doubt = open_ or floods or _reordered(first, said, theirs)
        doubt = doubt or _conflict([*unmatched, *words], only_theirs)
        return "unclear" if doubt or _too_coarse(ours, theirs, answer, given) else "same"
    if _conflict(unmatched or only_ours, only_theirs):
        return "different"
    # The first listed many things, and the answer picked another than the second did.
    rivals = [one for one in theirs if any(type(one) is type(fact) for fact in unmatched)]
    return "different" if rivals and not only_theirs and not stated(theirs, answer) else "unclear"


def compare_tables(first: Sequence[Sequence[str]], second: Sequence[Sequence[str]]) -> Finding:
    """Rows as spelled, header first."""
    if not first or not second:
        return "same" if first == second else "different"
    if len(first) != len(second):
        return "different"
    columns = _paired_columns(first[0], second[0])
    ours = [tuple(_cell(row, mine) for mine, _ in columns) for row in first[1:]]
    theirs = [tuple(_cell(row, other) for _, other in columns) for row in second[1:]]
    whole: Finding = "same" if len(first[0]) == len(second[0]) else "unclear"
    if (in_order := _compare_rows(ours, theirs)) != "different":
        return worst([in_order, whole])
    if (as_sets := _compare_rows(sorted(ours, key=_keys), sorted(theirs, key=_keys))) == "different":
        return as_sets
    # The same rows in another order: fine if both are sorted by one column and only ties differ.
    pairs = zip(zip(*ours, strict=True), zip(*theirs, strict=True), strict=True)
    ties = [a == b for a, b in pairs if _is_sorted(b)]
    if not ties:
        return "unclear"  # the second program saw no need to sort
    return worst([as_sets, whole]) if any(ties) else "different"


def compare_documents(first: str, second: str) -> Finding:
    """Wording is free, and so is the choice of figures, so only what both give can differ."""
    ours, theirs = structured(first), structured(second)
    if ours == theirs:
        return "same"
    mine, other = numbers_in(ours), numbers_in(theirs)
    if max(len(facts_in(ours)), len(facts_in(theirs))) > _MAX_FACTS:
        return "unclear"
    extra = _missing(mine, other, "")
    is_json = first.lstrip().startswith(("{", "["))
    if any(is_json or isinstance(fact, float) for fact in _clashes(ours, theirs, {})):
        return "different"
    if len(extra) == len(mine) and _conflict(extra, other):
        return "different"
    return "same" if mine and len(mine) == len(other) and all(map(_equal, mine, other)) else "unclear"


def _with_truths(value: Any, numbers: Collection[Fact]) -> Any:
    """SQL has only 1 and 0 for yes and no. `numbers` are to stay what they are."""
    if isinstance(value, dict):
        return {key: _with_truths(item, numbers) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_truths(item, numbers) for item in value]
    return bool(value) if value in (0, 1) and value not in numbers else value


def _shares(facts: Sequence[Fact], answer: str) -> dict[Fact, Fact]:
    """The fractions that the answer gives as percentages, each with its percentage."""
    scaled = {fact * 100: fact for fact in facts if isinstance(fact, float)}
    known = Known(scaled)
    percentages = (one for one in stated_figures(answer) if re.match(r" ?%", answer[one.end : one.end + 2]))
    found = (known.behind(one._replace(readings=one.readings[:1])) for one in percentages)
    return {scaled[value]: value for values in found for value in values}


def _missing(
    facts: Sequence[Fact], others: Sequence[Fact], other_result: Any, shares: dict[Fact, Fact] | None = None
) -> list[Fact]:
    shares = shares or {}
    text, exact = str(other_result).casefold(), {*others, *(shares.get(one, one) for one in others)}
    numbers = sorted(one for one in exact if isinstance(one, float))

    def is_there(fact: Fact) -> bool:
        if isinstance(fact, str):
            return fact in exact or mentions(text, fact)
        at = bisect_left(numbers, fact)
        return any(_equal(fact, one) for one in numbers[max(at - 3, 0) : at + 3])

    return [fact for fact in facts if not (is_there(fact) or is_there(shares.get(fact, fact)))]


def _too_coarse(ours: Sequence[Fact], theirs: Sequence[Fact], answer: str, given: Collection[float]) -> bool:
    """35.2 may be 35.24 rounded, or it may be 35.20, so it cannot confirm the last digit."""
    mine = Known(fact for fact in ours if isinstance(fact, float))
    other = Known([*(fact for fact in theirs if isinstance(fact, float)), *given])
    for figure in filter(mine.holds, stated_figures(answer)):
        readings = tuple(one._replace(slack=max(one.slack, 0.005)) for one in figure.readings)
        if not other.holds(figure._replace(readings=readings)):
            return True
    return False


def _reordered(first: Any, said: Sequence[Fact], theirs: Sequence[Fact]) -> bool:
    """Names in two orders, neither alphabetical, may be two rankings."""
    shared = {fact for fact in said if isinstance(fact, str)} & set(theirs)
    mine, other = ([str(fact) for fact in side if fact in shared] for side in (said, theirs))
    # One order of a pair is always alphabetical, and unless it is a list it may be "best" and "worst".
    is_pair = len(mine) == 2 and frozenset(mine) not in _name_lists(first)
    return mine != other and (is_pair or sorted(mine) not in (mine, other))


def _conflict(ours: Sequence[Fact], theirs: Sequence[Fact]) -> bool:
    """Whether one of ours has rivals of its own kind, none of which could be it, roughly rounded."""
    for fact in ours:
        rivals = [one for one in theirs if isinstance(one, str) == isinstance(fact, str)]
        if rivals and not any(_near(fact, one) for one in rivals):
            return True
    return False


def _equal(a: Fact, b: Fact) -> bool:
    """Numbers are equal if one is the other, rounded to some decimal place."""
    if a == b or isinstance(a, str) or isinstance(b, str) or (a.is_integer() and b.is_integer()):
        return a == b
    if not (a and b):
        return abs(a - b) < 1e-9  # what is left of a sum of floats
    places = min(-int(Decimal(f"{one:.12g}").as_tuple().exponent) for one in (a, b))
    return math.isclose(a, b, rel_tol=1e-13) or abs(a - b) <= 0.500001 * 10.0 ** -max(places, 1)


def _near(a: Fact, b: Fact) -> bool:
    """62 may be 61.75 rounded, or it may be another quantity."""
    if isinstance(a, str) or isinstance(b, str):
        return False
    return a.is_integer() != b.is_integer() and abs(a - b) <= max(min(0.5, abs(a) / 100), 0.005)


def _clashes(first: Any, second: Any, shares: dict[Fact, Fact]) -> Iterator[Fact]:
    """Our side of one label with two values, or of one list with other members."""
    ours, theirs = labelled(first), labelled(second)
    for label in ours.keys() & theirs.keys():
        a, b = ours[label], theirs[label]
        if _conflict(mine := _missing(a, b, b, shares), _missing(b, a, a, shares)):
            yield from mine
    mine_lists, other_lists = _name_lists(first), _name_lists(second)
    for names in mine_lists - other_lists:
        if any(names & other for other in other_lists - mine_lists):
            yield from names


def _name_lists(value: Any) -> set[frozenset[str]]:
    parts = value[:50] if isinstance(value, list) else [value]
    found = [value, *parts, *(item for part in parts if isinstance(part, dict) for item in part.values())]
    return {
        frozenset(item.casefold() for item in one)
        for one in found[:100]
        if isinstance(one, list | set) and all(isinstance(item, str) and _is_name(item) for item in one)
    }


def _is_name(text: str) -> bool:
    return " " not in text[20:] and not numbers_in(text)


def _paired_columns(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """By name. If there are as many on both sides, the others pair up in order."""
    spare = dict(enumerate(name.strip().casefold() for name in second))
    pairs: dict[int, int] = {}
    for mine, name in enumerate(name.strip().casefold() for name in first):
        if (other := next((at for at in spare if spare[at] == name), None)) is not None:
            pairs[mine] = other
            del spare[other]
    if len(first) == len(second):
        pairs.update(zip([at for at in range(len(first)) if at not in pairs], spare, strict=True))
    return sorted(pairs.items())


def _compare_rows(ours: Sequence[Row], theirs: Sequence[Row]) -> Finding:
    finding: Finding = "same"
    for mine, other in zip(ours, theirs, strict=True):
        for a, b in zip(mine, other, strict=True) if mine != other else ():
            if not _equal(a, b):
                if not _near(a, b):
                    return "different"
                finding = "unclear"
    return finding


def _cell(row: Sequence[str], index: int) -> Fact:
    """Long ids and codes with leading zeros stay text."""
    text = row[index].strip() if index < len(row) else ""
    if _PLAIN_NUMBER.fullmatch(text) and len(text.partition(".")[0]) < 16:
        return float(text)
    return text.lower() if text.lower() in ("true", "false") else text


def _keys(cells: Sequence[Fact]) -> list[tuple[bool, Any]]:
    return [(isinstance(cell, str), cell) for cell in cells]


def _is_sorted(column: Sequence[Fact]) -> bool:
    keys = _keys([cell.casefold() if isinstance(cell, str) else cell for cell in column if cell != ""])
    rising, falling = all(a <= b for a, b in pairwise(keys)), all(a >= b for a, b in pairwise(keys))
    return rising != falling  # a constant column sorts nothing
