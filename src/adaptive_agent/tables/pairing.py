"""Which row of one table became which row of another, in close to linear time. Pure.

Equal rows are matched first, then rows that share a key, then rows that stand in the same gap.
"""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise, zip_longest

from .stopping import check_stop

Row = tuple[Hashable, ...]  # an empty cell is ""
Pairs = dict[int, int]  # the old index by the new one
Column = tuple[int | None, int | None]  # its old and new index
_KEY_COLUMNS = 12
_LOOKAHEAD = 4


def pair(old: Sequence[Row], new: Sequence[Row]) -> Pairs:
    start, end = _common_ends(old, new)
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    middle = _pair_middle(before, after) if before and after else {}
    pairs = {index: index for index in range(start)}
    pairs.update((start + j, start + middle[j]) for j in sorted(middle))
    pairs.update((len(new) - back, len(old) - back) for back in range(end, 0, -1))
    return pairs


def pair_columns(
    old: Sequence[str], new: Sequence[str], before: Sequence[Row], after: Sequence[Row]
) -> list[Column]:
    """By name, else by some of their cells, else by place. In the new order, then the removed ones.

    `old` and `new` are the names. `before` and `after` have the first cells of each column.
    """
    old_width, width = len(before), len(after)
    places: dict[str, list[int]] = {}
    for index, name in reversed(list(enumerate(old))):
        places.setdefault(name, []).append(index)
    named = {b: places[name].pop() for b, name in enumerate(new) if name and places.get(name)}
    taken, previous = set(named.values()), -1
    left = {a: cells for a, cells in enumerate(before) if a not in taken and any(cells)}
    right = {b: cells for b, cells in enumerate(after) if b not in named}
    named |= _by_shared_cells(left, right) | _unique_matches(left, right)
    taken.update(named.values())
    columns: list[Column] = []
    for b in range(width):
        a = named.get(b)
        if a is None and previous + 1 not in taken and previous + 1 < old_width:
            a = previous + 1
            taken.add(a)
        columns.append((a, b))
        previous = previous if a is None else a
    return columns + [(a, None) for a in range(old_width) if a not in taken]


def _by_shared_cells(old: Mapping[int, Row], new: Mapping[int, Row]) -> Pairs:
    """A renamed column may have lost or changed rows too. Most of its cells still come from one column."""
    homes: dict[Hashable, int | None] = {}
    for index, cells in old.items():
        check_stop()
        homes.update({cell: None if cell in homes else index for cell in set(cells) - {""}})
    found: dict[int, Hashable] = {}
    for index, cells in new.items():
        check_stop()
        own = set(cells) - {""}
        for home, count in Counter(map(homes.get, own)).most_common(1):
            if home is not None and count * 2 > len(own):
                found[index] = home
    equal = _unique_matches(old, new)
    return _unique_matches({index: index for index in old.keys() - equal.values()}, found)


def _common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and how many others at the end."""
    most = min(len(old), len(new))
    start = next((i for i in range(most) if old[i] != new[i]), most)
    return start, next((i for i in range(most - start) if old[-1 - i] != new[-1 - i]), most - start)


def in_order(pairs: Pairs) -> list[tuple[int, int]]:
    """The most pairs, as (new, old), that keep their order. The others have moved."""
    items = sorted(pairs.items())
    ends: list[int] = []
    holders: list[int] = []
    previous = []
    if all(a[1] < b[1] for a, b in pairwise(items)):
        return items
    for index, (_, old) in enumerate(items):
        check_stop()
        at = bisect_left(ends, old)
        ends[at : at + 1], holders[at : at + 1] = [old], [index]
        previous.append(holders[at - 1] if at else -1)
    kept, index = [], holders[-1] if holders else -1
    while index >= 0:
        kept.append(items[index])
        index = previous[index]
    return kept[::-1]


def _pair_middle(old: Sequence[Row], new: Sequence[Row]) -> Pairs:
    pairs = _unique_matches(dict(enumerate(old)), dict(enumerate(new)))
    for left, right in list(_gaps(pairs, len(old), len(new))):
        pairs.update(_equal_in_order(old, new, left, right))
    pairs.update(_equal_anywhere(old, new, pairs))
    if len(pairs) == min(len(old), len(new)):
        return pairs
    pairs.update(_by_key(old, new, pairs))
    for left, right in list(_gaps(pairs, len(old), len(new))):
        pairs.update(_alike_in_order(old, new, left, right))
    # Tripling 1, 2, 3 leaves a row of 3 on both sides, by chance.
    straight = {index: index for index in range(len(old))}
    if len(old) == len(new) and pairs != straight and _cost(old, new, straight) <= _cost(old, new, pairs):
        return straight
    return pairs


def _unique_matches(old: Mapping[int, Hashable], new: Mapping[int, Hashable]) -> Pairs:
    check_stop()
    in_old, in_new = Counter(old.values()), Counter(new.values())
    places = {value: index for index, value in old.items() if in_old[value] == 1 and value != ""}
    check_stop()
    return {index: places[value] for index, value in new.items() if value in places and in_new[value] == 1}


def _gaps(pairs: Pairs, old_count: int, new_count: int) -> Iterator[tuple[list[int], list[int]]]:
    """The unpaired rows of both sides between each two pairs that keep their order."""
    if len(pairs) == min(old_count, new_count):
        return
    taken = set(pairs.values())
    for (j1, i1), (j2, i2) in pairwise([(-1, -1), *in_order(pairs), (new_count, old_count)]):
        if i2 - i1 > 1 and j2 - j1 > 1:
            check_stop()
            left = [i for i in range(i1 + 1, i2) if i not in taken]
            yield left, [j for j in range(j1 + 1, j2) if j not in pairs]


def _equal_in_order(old: Sequence[Row], new: Sequence[Row], left: list[int], right: list[int]) -> Pairs:
    """Repeated rows. Of two that differ, one that the other side has to spare is passed over."""
    spare = Counter(old[i] for i in left)
    spare.subtract(new[j] for j in right)
    pairs, a, b = {}, 0, 0
    while a < len(left) and b < len(right):
        check_stop()
        before, after = old[left[a]], new[right[b]]
        if before == after:
            pairs[right[b]] = left[a]
            a, b = a + 1, b + 1
        elif spare[before] > 0 or spare[after] >= 0:
            spare[before] -= 1
            a += 1
        else:
            spare[after] += 1
            b += 1
    return pairs


def _equal_anywhere(old: Sequence[Row], new: Sequence[Row], pairs: Pairs) -> Pairs:
    taken = set(pairs.values())
    free: dict[Row, deque[int]] = {}
    for index, row in enumerate(old):
        if index not in taken:
            check_stop()
            free.setdefault(row, deque()).append(index)
    return {j: free[row].popleft() for j, row in enumerate(new) if j not in pairs and free.get(row)}


def _by_key(old: Sequence[Row], new: Sequence[Row], pairs: Pairs) -> Pairs:
    """By the column that tells the most of the remaining rows apart."""
    taken = set(pairs.values())
    left, right = (
        [i for i in range(len(old)) if i not in taken],
        [j for j in range(len(new)) if j not in pairs],
    )
    best: Pairs = {}
    for column in range(_KEY_COLUMNS):
        if len(best) == min(len(left), len(right)):
            break
        before = {i: old[i][column] for i in left if column < len(old[i])}
        found = _unique_matches(before, {j: new[j][column] for j in right if column < len(new[j])})
        if column:  # only the first column is taken for a key on trust
            found = {j: i for j, i in found.items() if _is_alike(old[i], new[j])}
        best = max(best, found, key=len)
    return best


def _alike_in_order(old: Sequence[Row], new: Sequence[Row], left: list[int], right: list[int]) -> Pairs:
    pairs, position = {}, 0
    for count, i in enumerate(left):
        surplus = max(0, len(right) - position - (len(left) - count))
        for ahead, j in enumerate(right[position : position + 1 + min(surplus, _LOOKAHEAD)]):
            if _is_alike(old[i], new[j]):
                pairs[j] = i
                position += ahead + 1
                break
    return pairs


def _is_alike(old: Row, new: Row) -> bool:
    """Half of the cells agree, but for padding and case."""
    check_stop()
    filled = [(a, b) for a, b in zip_longest(old, new, fillvalue="") if a != "" or b != ""]
    agree = sum(a == b or str(a).strip().casefold() == str(b).strip().casefold() for a, b in filled)
    return 2 * agree >= len(filled)


def _cost(old: Sequence[Row], new: Sequence[Row], pairs: Pairs) -> float:
    """Roughly how many cells a reader has to look at."""
    taken = set(pairs.values())
    moved = pairs.items() - in_order(pairs)
    check_stop()
    cost = float(sum(1 if old[i] == new[j] else 3 for j, i in moved))
    # Half, so that a row which has nothing in common with its successor is removed, not changed.
    lone = [
        *(row for i, row in enumerate(old) if i not in taken),
        *(r for j, r in enumerate(new) if j not in pairs),
    ]
    cost += sum(max(len(row) / 2 - 0.25, 1) for row in lone)
    for j, i in pairs.items():
        if old[i] != new[j]:
            check_stop()
            cost += sum(a != b for a, b in zip_longest(old[i], new[j], fillvalue=""))
    return cost
