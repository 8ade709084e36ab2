"""Compares what two programs give for one thing: a number, text, list, mapping or table. Pure.

The tolerance: numbers agree to nine significant digits, or where one is the other rounded and still near it.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from ...core.result import Difference
from ...tables.stopping import check_stop
from .values import is_number, is_spelled_in, is_table

Row = dict[str, Any]
_BLANKS = ("", "null", "none", "nan", "nat", "<na>")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", re.ASCII)
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[T ]00:00(?::00)?$")


class Comparison(Struct, frozen=True):
    """With neither field set, the two agree. A `doubt` says why they could not be fully compared."""

    differences: tuple[Difference, ...] = ()
    doubt: str = ""


class Codes(Struct, frozen=True):
    """The two programs. They tell a label that an author chose from one that the data holds."""

    first: str
    second: str

    def made_up(self, first: object, second: object) -> bool:
        return is_spelled_in(first, self.first) or is_spelled_in(second, self.second)


def joined(parts: Iterable[Comparison]) -> Comparison:
    parts = list(parts)
    differences = tuple(one for part in parts for one in part.differences)
    return Comparison(differences, next((part.doubt for part in parts if part.doubt), ""))


def key_of(label: object) -> str:
    """One spelling for a name or a label, whatever its case and punctuation."""
    text = _MIDNIGHT.sub("", str(exact(label))).strip().casefold()
    return "" if text in _BLANKS else re.sub(r"[\s_/|,:()']+", " ", text).strip()


def exact(cell: Any) -> Hashable:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else float(f"{cell:.12g}")
    if isinstance(cell, str):
        return _MIDNIGHT.sub("", cell) or None
    return repr(cell) if isinstance(cell, list | dict) else cell


def as_mapping(value: Any) -> dict[str, Any] | None:
    """A table of two columns, with no label twice, says what a mapping says."""
    if is_table(value) and len(value[0]) == 2:
        mapping = {str(label): item for label, item in (row.values() for row in value if len(row) == 2)}
        return mapping if len(mapping) == len(value) else None
    return value if isinstance(value, dict) else None


def compare(first: Any, second: Any, codes: Codes, where: str = "") -> Comparison:
    first, second = _unwrapped(first, second), _unwrapped(second, first)
    first, second = _truth(first, second), _truth(second, first)
    first, second = _figure(first, second), _figure(second, first)
    if first == second:
        return Comparison()
    if is_table(first) and is_table(second):
        return compare_rows(first, second, codes, where)[0]
    if (ours := as_mapping(first)) is not None and (theirs := as_mapping(second)) is not None:
        return _mappings(ours, theirs, codes, where)
    if isinstance(first, list) or isinstance(second, list):
        if not any(isinstance(side, dict) for side in (first, second)):
            return _lists(first, second, codes, where)
    elif is_number(first) and is_number(second):
        return _numbers(first, second, where)
    elif key_of(first) == key_of(second):
        return Comparison()
    elif None in (first, second) or len({(type(one), _is_date(one)) for one in (first, second)}) == 1:
        return Comparison((Difference(where, first, second),))
    return Comparison(doubt="The second program gave another kind of value.")


def _is_date(value: Any) -> bool:
    return re.match(r"\d{4}-\d\d\b", str(value)) is not None


def _unwrapped(value: Any, other: Any) -> Any:
    """One row is its mapping, and one column is its list, where the other side is such."""
    if is_table(value) and len(value[0]) == 1 and not is_table(other):
        return [cell for row in value for cell in row.values()]
    is_record = is_table(value) and len(value) == 1 and isinstance(other, dict) and value[0].keys() & other
    return value[0] if is_record else value


def _truth(value: Any, other: Any) -> Any:
    """Beside a boolean, SQL's 1 and a printed "yes" are booleans too."""
    spellings = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}
    return spellings.get(key_of(value), value) if isinstance(other, bool) else value


def _figure(value: Any, other: Any) -> Any:
    """Beside a number, one that was formatted as text is a number too."""
    if is_number(other) and isinstance(value, str) and _DECIMAL.fullmatch(value):
        return float(value) if "." in value else int(value)
    return value


def _numbers(first: float, second: float, where: str) -> Comparison:
    if isinstance(first, int) and isinstance(second, int):
        return Comparison(() if first == second else (Difference(where, first, second),))
    if math.isclose(first, second, rel_tol=1e-9, abs_tol=0 if first and second else 1e-12):
        return Comparison()
    fine = _rounds_to(second, first, range(2, 10)) or _rounds_to(first, second, range(2, 10))
    coarse = _rounds_to(second, first, range(2))
    if (fine or coarse) and math.isclose(first, second, rel_tol=0.05 if fine else 0.01):
        return Comparison()
    if fine or coarse or _rounds_to(first, second, range(2)) or abs(first - second) < 1e-12:
        return Comparison(doubt="The two programs agree only roughly, as one of them rounds.")
    small, large = sorted((first, second), key=abs)
    if abs(small) <= 1 and math.isclose(small * 100, large, rel_tol=0.005):
        return Comparison(doubt="One program gives a fraction and the other a percentage.")
    return Comparison((Difference(where, first, second),))


def _rounds_to(fine: float, coarse: float, places: range) -> bool:
    """A half may go either way."""
    return any(round(coarse, n) == coarse and abs(fine - coarse) <= 0.5000001 * 10**-n for n in places)


def _lists(first: Any, second: Any, codes: Codes, where: str) -> Comparison:
    ours, theirs = (side if isinstance(side, list) else [side] for side in (first, second))
    if any(isinstance(item, list) for item in ours) and all(isinstance(item, list | dict) for item in theirs):
        ours, theirs = (list(map(_as_row, side)) for side in (ours, theirs))
        return compare(ours, theirs, codes, where)
    if len(ours) == len(theirs):
        in_order = joined(compare(a, b, codes, where) for a, b in zip(ours, theirs, strict=True))
        if not in_order.differences:
            return in_order
        ranked = [sorted(side, key=_natural) for side in (ours, theirs)]
        if not any(compare(a, b, codes).differences for a, b in zip(*ranked, strict=True)):
            unranked = ours == ranked[0] or theirs == ranked[1]
            return Comparison(doubt="" if unranked else "The two programs list them in another order.")
    return Comparison((Difference(where, first, second),))


def _as_row(item: Any) -> Row:
    cells = item.values() if isinstance(item, dict) else item if isinstance(item, list) else [item]
    return {f"item {place}": cell for place, cell in enumerate(cells, 1)}


def _natural(item: Any) -> tuple[bool, Any]:
    return (False, item) if is_number(item) else (True, key_of(item))


def _mappings(first: Row, second: Row, codes: Codes, where: str) -> Comparison:
    ours, theirs = list(first), list(second)
    pairs = _take_pairs(ours, theirs, str) + _take_pairs(ours, theirs, key_of)
    parts = [compare(first[a], second[b], codes, _below(where, a)) for a, b in pairs]
    gists = {other: _gist(second[other]) for other in theirs[:100]}
    for name in ours[:100]:  # the same figure under a label that an author chose
        gist = _gist(first[name])
        alike = (other for other in theirs[:100] if gists.get(other) == gist)
        twins = [other for other in alike if compare(first[name], second[other], codes) == Comparison()]
        if len(twins) == 1 and (codes.made_up(name, twins[0]) or (not pairs and len(first) > 2)):
            if key_of(name) and key_of(twins[0]) and not is_spelled_in(twins[0], codes.second):
                parts.append(Comparison(doubt="The two programs spell the labels in other ways."))
            ours.remove(name)
            theirs.remove(twins[0])
    if first and all(
        is_spelled_in(name, codes.first) for name in first
    ):  # a record, whose fields are a choice
        theirs = [name for name in theirs if not is_spelled_in(name, codes.second)]
        if ours and not theirs:
            return joined([*parts, Comparison(doubt=f"The second program did not give {ours[0]}.")])
    missing = [
        Difference(_below(where, a), first[a], None) for a in ours if not _is_sum(a, first, codes.first)
    ]
    extra = [
        Difference(_below(where, b), None, second[b]) for b in theirs if not _is_sum(b, second, codes.second)
    ]
    return joined([*parts, Comparison((*missing, *extra))])


def _gist(value: Any) -> list[float]:
    """The figures inside a list or a mapping, so that only likely twins are compared in full."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sorted(n for item in items for n in ([round(item, 2)] if is_number(item) else _gist(item)))


def _is_sum(name: str, mapping: Row, code: str) -> bool:
    others = [value for key, value in mapping.items() if key != name]
    if len(others) < 2 or not all(map(is_number, mapping.values())) or not is_spelled_in(name, code):
        return False
    return math.isclose(mapping[name], math.fsum(others), rel_tol=1e-9, abs_tol=0.005 * len(others))


def _below(where: str, label: object) -> str:
    return ", ".join(filter(None, [where, str(label) if key_of(label) else "(empty)"]))


def _take_pairs(
    ours: list[Any], theirs: list[Any], key: Callable[[Any], Hashable], their_key: Any = None
) -> Any:
    """Pairs off the items that have equal keys, and leaves the others in the two lists."""
    check_stop()
    waiting: dict[Hashable, deque[Any]] = defaultdict(deque)
    for item in theirs:
        waiting[(their_key or key)(item)].append(item)
    pairs = [(item, queue.popleft()) for item in ours if (queue := waiting.get(key(item)))]
    for items, taken in zip((ours, theirs), zip(*pairs, strict=True), strict=False):
        gone = set(taken)
        items[:] = [item for item in items if item not in gone]
    return pairs


def compare_rows(
    first: Sequence[Row],
    second: Sequence[Row],
    codes: Codes,
    where: str = "",
    *,
    strict: bool = False,
    edited: bool = False,
) -> tuple[Comparison, dict[str, str]]:
    """In any order and under any headings. Also gives the second's name for each of the first's columns.

    `strict` is for files, where the case of a cell may be the very thing that was asked for. In one that is
    `edited`, so may its words.
    """
    columns = _paired_columns(first, second)
    if first and second and not columns:
        return Comparison(doubt="The two tables have no column in common."), columns
    ours, theirs = list(range(len(first))), list(range(len(second)))
    labels = [name for name in columns if any(isinstance(row.get(name), str) for row in first[:50])]
    figures = [name for name in columns if name not in labels]

    def pair_by(names: Sequence[str], spell: Callable[[Any], Hashable]) -> list[tuple[int, int]]:
        return _take_pairs(  # type: ignore[no-any-return]
            ours,
            theirs,
            lambda at: tuple(spell(first[at].get(name)) for name in names),
            lambda at: tuple(spell(second[at].get(columns[name])) for name in names),
        )

    equal, near = pair_by(list(columns), exact), []
    for names in ([*list(columns)[:1], *labels], labels, list(columns)[:1], figures):
        near += pair_by(names, key_of) if names and ours and theirs else []
    parts = []
    for name, other in columns.items() if near else ():
        cells = [(first[a].get(name), second[b].get(other)) for a, b in (*near, *equal)]
        if (relabelled := _relabelled(cells, name, codes, strict, edited)) is not None:
            parts.append(relabelled)
            continue
        for (a, _), (one, two) in zip(near, cells, strict=False):
            if _is_remark(one, two) and one != two and name != next(iter(columns)) and not edited:
                parts.append(Comparison(doubt=f"The two programs word {name} in other ways."))
            elif exact(one) != exact(two):
                found = compare(one, two, codes, place := _below(_row_name(where, first, a), name))
                unlike = found.doubt and not (is_number(one) and is_number(two))
                parts.append(Comparison((Difference(place, one, two),)) if unlike else found)
    missing = [
        Difference(_row_name(where, first, a), first[a], None) for a in _but_total(first, ours, codes.first)
    ]
    extra = [
        Difference(_row_name(where, second, b), None, second[b])
        for b in _but_total(second, theirs, codes.second)
    ]
    if unseen := [name for name in (first[0] if first and second else ()) if name not in columns]:
        parts.append(Comparison(doubt=f"The second program has no column like {unseen[0]}."))
    return joined([*parts, Comparison((*missing, *extra))]), columns


def _is_remark(*cells: Any) -> bool:
    """Free text, which two authors never write alike."""
    return all(isinstance(cell, str) for cell in cells) and any(len(cell.split()) > 3 for cell in cells)


def _paired_columns(first: Sequence[Row], second: Sequence[Row]) -> dict[str, str]:
    """By heading, then by content, and what is left by position if as many are left on each side."""
    order, theirs = (list(rows[0]) if rows else [] for rows in (first, second))
    ours = list(order)
    pairs = dict(_take_pairs(ours, theirs, key_of))
    contents = {name: Counter(_rough(row.get(name)) for row in second) for name in theirs}
    for name in list(ours):
        cells = Counter(_rough(row.get(name)) for row in first)
        best = max(theirs, key=lambda other: (cells & contents[other]).total(), default=None)
        if best is not None and 2 * (cells & contents[best]).total() > min(len(first), len(second)):
            pairs[name] = best
            ours.remove(name)
            theirs.remove(best)
    if len(ours) == len(theirs):
        alike = zip(ours, theirs, strict=True)
        pairs |= {a: b for a, b in alike if is_number(first[0][a]) == is_number(second[0][b])}
    return {name: pairs[name] for name in order if name in pairs}


def _rough(cell: Any) -> Hashable:
    return round(cell, 2) if is_number(cell) else key_of(cell)


def _relabelled(
    cells: list[tuple[Any, Any]], name: str, codes: Codes, strict: bool, edited: bool
) -> Comparison | None:
    """None unless the column sorts the rows into the same classes, under words of each author's choice."""
    if not all(isinstance(cell, str | None) for pair in cells for cell in pair):
        return None
    pairs = {(exact(one), exact(two)) for one, two in cells}
    changed = [(one, two) for one, two in pairs if one != two]
    if all(key_of(one) == key_of(two) for one, two in changed):
        cased = [pair for pair in changed if edited or (strict and not codes.made_up(*pair))]
        return Comparison(doubt=f"The two programs spell {name} in other ways." if cased else "")
    ours, theirs = ({pair[side] for pair in pairs} for side in (0, 1))
    if not len(pairs) == len(ours) == len(theirs) <= 20:
        return None
    if any(one in theirs or not codes.made_up(one, two) for one, two in changed):
        return None
    # Each author may name the group that has no label, but an edit may have been asked to fill it in.
    blank = not edited and all(two is None or (one is None and not strict) for one, two in changed)
    return Comparison(doubt="" if blank else f"The two programs put other words in {name}.")


def _but_total(rows: Sequence[Row], lone: list[int], code: str) -> list[int]:
    """The rows that only one side has, less a row of totals that its author added."""

    def is_total(at: int) -> bool:
        label = next((cell for cell in rows[at].values() if isinstance(cell, str) and cell), "")
        for name in rows[at]:
            column = {label if n == at else str(n): row.get(name) or 0 for n, row in enumerate(rows)}
            if column[label] and _is_sum(label, column, code):
                return True
        return False

    return [at for at in lone if at != len(rows) - 1 or not is_total(at)]


def _row_name(where: str, rows: Sequence[Row], at: int) -> str:
    label = next(iter(rows[at].values()), None)
    return _below(where, f"row {at + 1}" + (f" ({str(label)[:40]})" if key_of(label) else ""))
