"""Rows are plain dicts in a plain list, but for errors that say what to do instead."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, repeat
from typing import Any, NamedTuple, NoReturn

from ..notes import Notes, show, show_some
from .columns import Column
from .delimited import Dialect
from .files import Packed, StrPath
from .held import Held
from .literals import Literals
from .options import Area, Options
from .stored import as_shown


class Source:
    """What is known of the file that some rows came from: enough to write them back the same way."""

    def __init__(self, path: StrPath, format: str, notes: Notes, options: Options | None = None) -> None:
        self.file, self.path, self.format, self.notes = path, os.path.abspath(path), format, notes
        self.packed = isinstance(path, Packed)
        self.options = options or Options()
        self.dialect = Dialect()
        self.book: Any = None  # the open workbook or document
        self.sheet: str | None = None
        self.merged: list[Area] = []
        self.summing: set[int] = set()  # the lines of a sheet with a formula that sums up its own column
        self.area: Area | None = None  # where the table is said to be
        self.left = 0  # the sheet's column, or the field, in which the table starts; from 0
        self.height = 0  # how many rows there are at most, if the format tells
        self.names: list[str] = []
        self.header: list[str] = []  # the names as spelled
        self.header_lines: tuple[int, ...] = ()
        self.columns: list[Column] = []
        self.total_line: int | None = None
        self.document: Any = None  # the JSON around the records
        self.keys: tuple[str, ...] = ()  # the way to them
        self.indent = "  "
        self.escaped = False  # the JSON spells what is not ASCII with \u
        self.literals: Literals | None = None
        self.block: Block | None = None  # of all the rows, unless they are streamed
        self.last: Row | None = None  # that a stream gave

    @property
    def latest(self) -> "Origin | None":
        return origin_of(self.last)

    @cached_property
    def origins(self) -> list["Origin"]:
        return [self.block.origin(at) for at in range(len(self.block.records))] if self.block else []


class Origin(NamedTuple):
    """A row as it was read. For JSON, only its date columns."""

    source: Source
    cells: Sequence[Any]
    values: Sequence[Any]
    line: int = 0  # the sheet's row or the text's line, from 1; in JSON, the record's index


class Block(NamedTuple):
    """Some rows, held by column. Dicts are made of them only for those who ask."""

    source: Source
    records: Sequence[tuple[int, list[Any]]]
    values: Sequence[Sequence[Any]]
    given: list[dict[str, Any]] | None = None  # the rows of a typed format, which need not share their keys

    def origin(self, at: int) -> Origin:
        line, cells = self.records[at]
        return Origin(self.source, cells, [column[at] for column in self.values], line)

    def rows(self) -> list["Row"]:
        names = self.source.names
        pairs: Any = map(zip, repeat(names), zip(*self.values, strict=True))
        rows = list(map(Row, pairs if self.given is None else self.given))
        deque(map(setattr, rows, repeat("_place"), zip(repeat(self), count())), maxlen=0)
        for row, (_, cells) in zip(rows, self.records[:], strict=True) if self.ragged() else ():
            for number, cell in enumerate(cells[len(names) :], len(names) + 1):
                name = f"column_{number}"
                while name in row:
                    name += "_"
                dict.__setitem__(row, name, as_shown(cell) or None)
        return rows

    def ragged(self) -> bool:
        odd = self.records.odd.values() if isinstance(self.records, Held) else ()
        return max(map(len, odd), default=0) > len(self.source.names)

    def by_name(self) -> dict[str, Sequence[Any]]:
        """Each column's values. Where rows differ in their keys, only those that are there."""
        if self.given is None:
            return dict(zip(self.source.names, self.values, strict=True))
        columns: dict[str, Any] = {name: [] for name in self.source.names}
        for name, value in chain.from_iterable(map(dict.items, self.given)):
            columns[name].append(value)
        return columns


def no_column(key: object, names: Iterable[object]) -> str:
    from difflib import get_close_matches

    by_lower = {str(name).lower(): name for name in names}
    if not isinstance(key, str):
        return f"a row is a dict, so use a column name, not {show(key)}: {show_some(by_lower.values(), 12)}"
    near = get_close_matches(key.lower(), by_lower) or [n for n in by_lower if key.lower() in n][:3]
    if near:
        return f"no column {show(key)}. Nearest: {show_some((by_lower[name] for name in near), width=200)}"
    return f"no column {show(key)}. The columns are {show_some(by_lower.values(), 20, 200)}"


class ColumnError(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Row(dict[str, Any]):
    __slots__ = ("_place", "_restated")
    _place: tuple[Block, int]
    _restated: set[str]

    def __setitem__(self, key: str, value: Any) -> None:
        # Values are read clean, so a clean-up assigns them again. `write_table` has to know.
        if (
            type(value) in (str, int, float)
            and type(old := dict.get(self, key)) in (str, int, float)
            and old == value
        ):
            self._restated = {*getattr(self, "_restated", ()), key}
        dict.__setitem__(self, key, value)

    def __missing__(self, key: str) -> None:
        source = origin.source if (origin := origin_of(self)) else None
        # A JSON record may leave out a key that others have.
        if not (source and source.format in ("json", "jsonl") and key in source.names):
            raise ColumnError(no_column(key, self))

    def get(self, key: str, default: Any = None, /) -> Any:
        if key in self:
            return self[key]
        # With a default, a misspelt name would give a wrong answer and no error.
        origin = origin_of(self)
        if origin and key not in origin.source.names and f"get:{key}" not in origin.source.notes.by_cause:
            origin.source.notes.add(f"get:{key}", f"row.get() found {no_column(key, self)}.")
        return default

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(
            f"a row is a dict: write row[{(name if name in self else 'column')!r}], not .{name}"
        )

    def __hash__(self) -> int:  # type: ignore[override]
        raise TypeError(
            "a row is a dict, which is unhashable. To drop repeated rows, write "
            "rows = list({tuple(r.values()): r for r in rows}.values())"
        )

    def copy(self) -> "Row":
        twin = Row(self)
        if hasattr(self, "_place"):
            twin._place = self._place
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "Row":
        from copy import deepcopy

        twin = self.copy()
        twin.update(deepcopy(dict(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def origin_of(row: object) -> Origin | None:
    place = getattr(row, "_place", None) if type(row) is Row else None
    return place[0].origin(place[1]) if place else None


def _not_a_frame(attempt: str, column: object) -> str:
    return (
        f"read_table gives a list of dicts, not a DataFrame, so {attempt} does not work. "
        f"Use plain Python, as in [row[{column!r}] for row in rows]"
    )


class Cells(tuple[Any, ...]):
    """One column. An operator meant cell by cell would join, repeat or compare it whole, so is refused."""

    __slots__ = ()

    def _refuse(self, other: object) -> NoReturn:
        raise TypeError(
            "a whole column cannot be used with an operator. Go row by row, as in "
            "[row[a] - row[b] for row in rows] or [row for row in rows if row[a] > 0]"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __pow__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __eq__(self, other: object) -> bool:
        return tuple(self) == tuple(other) if isinstance(other, list | tuple) else self._refuse(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a column is a plain sequence with no .{name}. Use functions such as sum(column), max(column), "
            "statistics.mean(column) and statistics.stdev(column)"
        )


class Rows(list[Row]):
    """Models reach for `rows["name"]`, which can only mean that column, so it works."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, bool):  # a filter in the manner of pandas, which would give row 0 or 1
            raise TypeError("rows is a list of dicts. Filter it with [row for row in rows if ...]")
        if hasattr(index, "__index__") or isinstance(index, slice):
            return super().__getitem__(index)
        if isinstance(index, str):
            return Cells(row[index] for row in self)
        raise TypeError(_not_a_frame(f"rows[{show(index)}]", self._example()))

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, str):
            super().__setitem__(index, value)
        elif isinstance(value, list | tuple) and len(value) == len(self):
            for row, cell in zip(self, value, strict=True):
                row[index] = cell
        else:
            raise TypeError(
                f"rows[{show(index)}] takes a list with one value for each of the {len(self)} rows"
            )

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_not_a_frame(f".{name}", self._example()))

    def _example(self) -> object:
        return next(iter(self[0]), "column") if self and isinstance(self[0], dict) else "column"


class Stream:
    """Rows that can be looped over more than once: an iterator would be silently empty the second time."""

    def __init__(self, first: Iterator[Row], again: Callable[[], Iterator[Row]]) -> None:
        self._rows, self._again, self._used = first, again, False

    def __iter__(self) -> Iterator[Row]:
        if self._used:
            self._rows = self._again()
        self._used = True
        return self._rows

    def __next__(self) -> Row:
        return next(self._rows)

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError("with stream=True the rows come one dict at a time: use `for row in rows`")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"with stream=True there is no .{name}: use `for row in rows`, each a dict")
