"""Which rows were added, removed and changed between two tables. Pure.

Equal rows are matched first, wherever they are. What is left is paired by the first column, if that
tells rows apart, and then by likeness to a row near the same place.
"""

import marshal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core.changes import Row, TableChange
from .display import encodable
from .text_diff import clip, first_difference

SHOWN_ROWS = 5
MAX_ROWS = 200_000
MAX_BYTES = 32_000_000
MAX_CELL_WIDTH = 60
MAX_COLUMNS = 100
_LOOKAHEAD = 4


def _pack(cells: Sequence[str]) -> bytes:
    # A fifth of a tuple's memory. Version 2 gives equal rows equal bytes.
    return marshal.dumps(tuple(cells), 2)


def _unpack(packed: bytes) -> Row:
    row: Row = marshal.loads(packed)
    return row


class Table:
    """The header, and as many rows as the bounds allow."""

    def __init__(self, rows: Iterable[Sequence[str]] = ()) -> None:
        remaining = iter(rows)
        self.columns: Row = tuple(next(remaining, ()))
        self.rows: list[bytes] = []
        self.complete = True
        size = 0
        for row in remaining:
            if len(self.rows) >= MAX_ROWS or size > MAX_BYTES:
                self.complete = False
                break
            self.rows.append(_pack(row))
            size += len(self.rows[-1])


def compare(old: Table | None, new: Table | None) -> TableChange:
    header = (new or old or Table()).columns
    old_header = old.columns if old and old.columns != header else None
    old, new = old or Table(), new or Table()
    before, after, reshaped = _comparable(old, new)
    kept_before, left = _match(before, after)
    kept_after, right = _match(after, before)
    edited = _pair(before, after, left, right)
    removed = [index for index in left if index not in edited]
    added = sorted(set(right).difference(edited.values()))
    # Gaining or losing a column changes every row that stays.
    changed = sorted(
        (edited | _places(before, after, kept_before, kept_after) if reshaped else edited).items()
    )
    return TableChange(
        columns=_shown(header),
        old_columns=None if old_header is None else _shown(old_header),
        added=len(added),
        removed=len(removed),
        changed=len(changed),
        reordered=_is_reordered(before, after, kept_before, kept_after, edited),
        added_rows=tuple(_shown(_unpack(new.rows[index])) for index in added[:SHOWN_ROWS]),
        removed_rows=tuple(_shown(_unpack(old.rows[index])) for index in removed[:SHOWN_ROWS]),
        changed_rows=tuple(_shown_pair(old.rows[i], new.rows[j]) for i, j in changed[:SHOWN_ROWS]),
    )


def _comparable(old: Table, new: Table) -> tuple[list[bytes], list[bytes], bool]:
    """Both tables' rows in the columns that they share, and whether either has other columns."""
    old_names, new_names = set(old.columns), set(new.columns)
    same_width = len(old.columns) == len(new.columns)
    renamed = same_width and all(
        a == b or (a not in new_names and b not in old_names)
        for a, b in zip(old.columns, new.columns, strict=True)
    )
    ambiguous = len(old_names) < len(old.columns) or len(new_names) < len(new.columns)
    shared = [name for name in old.columns if name in new_names]
    if renamed or ambiguous or not shared:
        return old.rows, new.rows, False
    return _project(old, shared), _project(new, shared), old_names != new_names


def _project(table: Table, names: list[str]) -> list[bytes]:
    place = {name: index for index, name in enumerate(table.columns)}
    places, width = [place[name] for name in names], len(table.columns)
    return [
        _pack([*(row[i] if i < len(row) else "" for i in places), *row[width:]])
        for row in map(_unpack, table.rows)
    ]


def _match(rows: list[bytes], others: list[bytes]) -> tuple[list[int], list[int]]:
    """The places of the rows that have an equal in `others`, and of those that have none."""
    available = Counter(others)
    kept, unmatched = [], []
    for index, row in enumerate(rows):
        if available.get(row):
            available[row] -= 1
            kept.append(index)
        else:
            unmatched.append(index)
    return kept, unmatched


def _places(
    before: list[bytes], after: list[bytes], kept_before: list[int], kept_after: list[int]
) -> dict[int, int]:
    """Where each matched row went."""
    in_order = sorted(kept_before, key=before.__getitem__), sorted(kept_after, key=after.__getitem__)
    return dict(zip(*in_order, strict=True))


def _pair(before: list[bytes], after: list[bytes], left: list[int], right: list[int]) -> dict[int, int]:
    """Which unmatched old row became which unmatched new one."""
    if not left or not right:
        return {}
    pairs: dict[int, int] = {}
    old_keys, new_keys = ([_unpack(row)[:1] for row in rows] for rows in (before, after))
    keyed = len(set(old_keys)) == len(old_keys) and len(set(new_keys)) == len(new_keys)
    if keyed:
        by_key = {new_keys[j]: j for j in right}
        pairs = {i: by_key[old_keys[i]] for i in left if old_keys[i] in by_key}
    taken = set(pairs.values())
    left, right = [i for i in left if i not in pairs], [j for j in right if j not in taken]
    pairs.update(_pair_in_order(left, right, lambda i, j: _is_alike(before[i], after[j], keyed)))
    return pairs


def _pair_in_order(
    left: list[int], right: list[int], is_alike: Callable[[int, int], bool]
) -> Iterator[tuple[int, int]]:
    position = 0
    for i in left:
        for ahead, j in enumerate(right[position : position + _LOOKAHEAD]):
            if is_alike(i, j):
                yield i, j
                position += ahead + 1
                break


def _is_alike(before: bytes, after: bytes, keyed: bool) -> bool:
    """Half of the cells agree, but for padding and case; more than half if the rows have other keys."""
    old, new = _unpack(before), _unpack(after)
    agree = [a == b or a.strip().casefold() == b.strip().casefold() for a, b in zip(old, new, strict=False)]
    return 2 * sum(agree) >= max(len(old), len(new)) + (keyed and not any(agree[:1]))


def _is_reordered(
    before: list[bytes],
    after: list[bytes],
    kept_before: list[int],
    kept_after: list[int],
    edited: dict[int, int],
) -> bool:
    if edited:
        after = after.copy()
        for i, j in edited.items():
            after[j] = before[i]
    # Asked both ways, since either copy of a repeated row may be the one that came or went.
    return not (
        _is_subsequence([after[j] for j in sorted([*kept_after, *edited.values()])], before)
        or _is_subsequence([before[i] for i in sorted([*kept_before, *edited])], after)
    )


def _is_subsequence(part: list[bytes], whole: list[bytes]) -> bool:
    remaining = iter(whole)
    return all(row in remaining for row in part)


def _shown(row: Row, other: Row = ()) -> Row:
    cells = [
        encodable(clip(cell, MAX_CELL_WIDTH, _focus(cell, other[index] if index < len(other) else cell)))
        for index, cell in enumerate(row[:MAX_COLUMNS])
    ]
    return (*cells, "…") if len(row) > MAX_COLUMNS else tuple(cells)


def _focus(cell: str, other: str) -> int:
    return 0 if cell == other else first_difference(cell, other)


def _shown_pair(before: bytes, after: bytes) -> tuple[Row, Row]:
    old, new = _unpack(before), _unpack(after)
    return _shown(old, new), _shown(new, old)
