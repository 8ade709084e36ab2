"""Many records, kept by column. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from .delimited import Record

_POOLED = 50_000


class Held(Sequence[Record]):
    """Equal cells share one object, which saves most of the memory, and so of the time, of a large read."""

    def __init__(self, width: int, records: Iterable[Record] = ()) -> None:
        self.lines: list[int] = []
        self.columns: list[list[str]] = [[] for _ in range(width)]
        self.odd: dict[
            int, list[str]
        ] = {}  # by line, the rows that their cells in `columns` do not tell in full
        self._pools: list[dict[str, str]] = [{} for _ in range(width)]
        self.add(list(records), pooled=False)

    def add(self, batch: list[Record], *, pooled: bool) -> None:
        rows = list(map(itemgetter(1), batch))
        self.lines += map(itemgetter(0), batch)
        if set(map(len, rows)) != {len(self.columns)} or set(map(type, rows)) != {list}:
            self.odd.update(
                one for one in batch if type(one[1]) is not list or len(one[1]) > len(self.columns)
            )
        for column, pool, cells in zip(self.columns, self._pools, zip(*rows, strict=False), strict=False):
            column += map(pool.setdefault, cells, cells) if pooled and len(pool) < _POOLED else cells

    def keep(self, start: int, stop: int) -> None:
        for values in (self.lines, *self.columns):
            del values[stop:], values[:start]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[index] for index in range(len(self))[at]]
        return self.lines[at], self.odd.get(self.lines[at]) or [column[at] for column in self.columns]

    def __iter__(self) -> Iterator[Record]:
        return zip(self.lines, map(list, zip(*self.columns, strict=True)), strict=True)
