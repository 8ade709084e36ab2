"""Many records kept by column, so that no object is made for each row. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

Record = tuple[int, list[str]]  # the line on which it starts, and its cells
Run = Sequence[Record]  # some that follow one another


class Held(Sequence[Record]):
    def __init__(self, columns: list[list[str]], lines: Iterable[int] = ()) -> None:
        self.columns, self.lines = columns, list(lines)
        self.odd: dict[int, list[str]] = {}  # by line, the rows with more cells, or with quotes to remember

    @classmethod
    def of(cls, run: Run, width: int) -> "Held":
        """Each record has at least `width` cells."""
        if isinstance(run, Held):
            return run
        rows = list(map(itemgetter(1), run))
        held = cls([list(map(itemgetter(index), rows)) for index in range(width)], map(itemgetter(0), run))
        if set(map(len, rows)) != {width} or set(map(type, rows)) != {list}:
            held.odd = {line: cells for line, cells in run if type(cells) is not list or len(cells) > width}
        return held

    def add(self, other: "Held") -> None:
        self.odd |= other.odd
        self.lines += other.lines
        for own, more in zip(self.columns, other.columns, strict=True):
            own += more

    def keep(self, start: int, stop: int) -> None:
        del self.lines[stop:], self.lines[:start]
        for cells in self.columns:
            del cells[stop:], cells[:start]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[index] for index in range(len(self))[at]]
        return self.lines[at], self.odd.get(self.lines[at]) or [column[at] for column in self.columns]

    def __iter__(self) -> Iterator[Record]:
        return zip(self.lines, map(list, zip(*self.columns, strict=True)), strict=True)


def in_runs(records: Iterable[Record]) -> Iterator[Run]:
    rest = iter(records)
    return ([first, *islice(rest, 5000 // (len(first[1]) + 1))] for first in rest)
