"""Whether a reference covers the same cells as before, judged from how rows and columns were paired. Pure."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ..tables.workbook.references import Area, Span, mentions, shape


class Axis:
    """`kept` gives the new number of each row or column that stays, and `gone` those that do not."""

    def __init__(self, kept: dict[int, int], gone: set[int]) -> None:
        self._kept, self._gone = kept, gone
        self._old, self._new = sorted(kept), sorted(kept.values())
        self.moved = any(old != new for old, new in kept.items())

    def before(self, span: Span) -> Hashable:
        """What an old span covered, in terms that compare with `after`. None if it is all gone."""
        if not self.moved:
            return span
        if span[0] != span[1]:
            return _covered(self._old, span)
        if span[0] in self._gone:
            return None
        return self._kept.get(span[0]) or _covered(self._old, span)

    def after(self, span: Span) -> Hashable:
        if not self.moved:
            return span
        covered = _covered(self._new, span)
        return span[0] if span[0] == span[1] and covered[0] < covered[1] else covered

    def leads(self, old: int, new: int) -> bool:
        """Whether an edge has moved as far as one of its neighbours."""
        at = bisect_left(self._old, old)
        shifts = {self._new[i] - self._old[i] for i in (at - 1, at) if 0 <= i < len(self._old)}
        return new == self._kept.get(old) or new - old in (shifts or {0})


def _covered(numbers: list[int], span: Span) -> Span:
    """A range is meant to cover whatever is sorted into it, so only places count."""
    return bisect_left(numbers, span[0]), bisect_right(numbers, span[1])


class Shift(NamedTuple):
    name: str  # the sheet's new one
    rows: Axis
    columns: Axis

    @property
    def moved(self) -> bool:
        return self.rows.moved or self.columns.moved

    def before(self, place: Area) -> Hashable:
        return self.rows.before(place.rows), self.columns.before(place.columns)

    def after(self, place: Area) -> Hashable:
        return self.rows.after(place.rows), self.columns.after(place.columns)

    def leads(self, old: Area, new: Area) -> bool:
        edges = [(self.rows, old.rows, new.rows), (self.columns, old.columns, new.columns)]
        near = all(
            a == b or axis.leads(a, b) for axis, was, now in edges for a, b in zip(was, now, strict=True)
        )
        return near and self.before(old) == self.after(new)


def follows(shifts: Mapping[str, Shift], home: str, old: str, new: str) -> bool:
    """Whether the formula `new` is `old`, with its references moved along with their cells."""
    if not old or not new or shape(old) != shape(new):
        return False
    for (sheet, was), (new_sheet, now) in zip(mentions(old), mentions(new), strict=True):
        shift = shifts.get((sheet or home).lower())
        if sheet and new_sheet != (shift.name if shift else sheet):
            return False
        if (
            isinstance(was, Area)
            and isinstance(now, Area)
            and not (shift.leads(was, now) if shift else was == now)
        ):
            return False
    return True
