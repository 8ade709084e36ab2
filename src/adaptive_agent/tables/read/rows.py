"""Rows are plain dicts in a plain list, but for errors that say what to do instead."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from ..notes import Notes, show, show_some
from .columns import Column
from .delimited import Dialect
from .literals import Literals


class Source:
    """What is known of the file that some rows came from: enough to write them back the same way."""

    def __init__(self, path: str, format: str, notes: Notes) -> None:
        self.path, self.format, self.notes = path, format, notes
        self.dialect = Dialect()
        self.sheet: str | None = None
        self.names: list[str] = []
        self.header: list[str] = []  # the names as spelled
        self.columns: list[Column] = []
        self.above: list[list[str]] = []
        self.below: list[list[str]] = []
        self.total: list[str] | None = None
        self.headless = False
        self.header_lines: tuple[int, ...] = ()
        self.total_line: int | None = None
        self.options: Any = None  # with which it was read
        self.left = 0  # the sheet's column, or the field, in which the table starts; from 0
        self.packed = False  # it lies in a .gz or .zip file
        self.document: Any = None  # the JSON around the records
        self.keys: tuple[str, ...] = ()  # the way to them
        self.indent = "  "
        self.escaped = False  # the JSON spells what is not ASCII with \u
        self.literals: Literals | None = None
        self.latest: Origin | None = None  # of the row that a stream gave last
        self.origins: list[Origin] = []  # of every row, unless they were streamed


class Origin(NamedTuple):
    """A row as it was read. For JSON, only its date columns."""

    source: Source
    cells: Sequence[Any]
    values: Sequence[Any]
    line: int = 0  # the sheet's row or the text's line, from 1; in JSON, the record's index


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
    __slots__ = ("_origin",)
    _origin: Origin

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
        if origin := origin_of(self):
            twin._origin = origin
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
    return getattr(row, "_origin", None) if type(row) is Row else None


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
