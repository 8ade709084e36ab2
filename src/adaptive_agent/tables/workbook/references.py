"""Cell addresses, the references in a formula, and where they lead once rows or columns move. Pure."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384
BROKEN = "#REF!"
Span = tuple[int, int]
_SHORT_RANGE = 50

_CELL = r"\$?[A-Za-z]{1,3}\$?[0-9]{1,7}"
_AREA = rf"{_CELL}(?::{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?[0-9]{{1,7}}:\$?[0-9]{{1,7}}"
_QUOTED = r"'(?:[^']|'')++'"
_TOKEN = re.compile(
    r'"(?:[^"]|"")*+"'
    rf"|(?:(?P<sheet>{_QUOTED}|(?:\[[0-9]+\])?[\w.]++(?::[\w.]++)?)!)?"
    rf"(?:(?P<area>{_AREA})(?![\w.(\[!])|(?P<name>[\w.\\]++\(?))"
    r"|\[(?:'.|[^\[\]]|\[(?:'.|[^\[\]])*+\])*+\]"
)
_END = re.compile(r"(\$?)([A-Za-z]*)(\$?)([0-9]*)")


@cache
def letters(column: int) -> str:
    """Columns, like rows, count from 1."""
    return letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


@cache
def column_of(name: str) -> int:
    return column_of(name[:-1]) * 26 + ord(name[-1].upper()) - 64 if name else 0


class End(NamedTuple):
    """One corner. A whole column has row 0, and a whole row column 0."""

    row: int
    column: int
    fixed_row: bool = False
    fixed_column: bool = False

    def __str__(self) -> str:
        column = "$" * self.fixed_column + letters(self.column)
        return column + ("$" * self.fixed_row + str(self.row) if self.row else "")


class Area(NamedTuple):
    first: End
    last: End
    single: bool = False  # spelled with no colon

    def __str__(self) -> str:
        return str(self.first) if self.single else f"{self.first}:{self.last}"

    @property
    def rows(self) -> Span:
        a, b = self.first.row or 1, self.last.row or LAST_ROW
        return (a, b) if a <= b else (b, a)

    @property
    def columns(self) -> Span:
        a, b = self.first.column or 1, self.last.column or LAST_COLUMN
        return (a, b) if a <= b else (b, a)

    def places(self) -> Iterator[tuple[int, int]]:
        (top, bottom), (left, right) = self.rows, self.columns
        return ((row, column) for row in range(top, bottom + 1) for column in range(left, right + 1))


@lru_cache(maxsize=4096)
def area(text: str) -> Area:
    first, colon, last = text.partition(":")
    corner = _end(first)
    return Area(corner, _end(last) if colon else corner, not colon)


def _end(text: str) -> End:
    if not (found := _END.fullmatch(text)):
        raise ValueError(f"{text[:20]!r} is no address")
    mark, name, row_mark, row = found.groups()
    return End(int(row or 0), column_of(name[:4]), bool(row_mark if name else mark), bool(name and mark))


def address(row: int, column: int) -> str:
    return f"{letters(column)}{row}"


def _unquoted(sheet: str | None) -> str:
    return sheet[1:-1].replace("''", "'") if sheet and sheet[0] == "'" else sheet or ""


def quoted(sheet: str) -> str:
    return "'" + sheet.replace("'", "''") + "'"


def mentions(formula: str) -> Iterator[tuple[str, Area | str]]:
    """Each area or name, after its sheet or "". A function's name ends in its bracket."""
    for sheet, place, name in _TOKEN.findall(formula):
        if place or name:
            yield _unquoted(sheet), area(place) if place else name


def shape(formula: str) -> str:
    """What copies of a formula have in common, wherever they point."""
    return _TOKEN.sub(lambda token: "@" if token["area"] else token["name"] or token[0], formula)


def rewritten(formula: str, change: Callable[[str, Area], Area | None]) -> str:
    """`change` is given each area after its sheet or "", and gives None for one that is gone."""

    def replaced(token: re.Match[str]) -> str:
        if not token["area"]:
            return token[0]
        old = area(token["area"])
        new = change(_unquoted(token["sheet"]), old) if old.last.column <= LAST_COLUMN else old
        return token[0] if new == old else token[0].removesuffix(token["area"]) + str(new or BROKEN)

    return _TOKEN.sub(replaced, formula)


def with_sheet_renamed(formula: str, old: str, new: str | None) -> str:
    def replaced(token: re.Match[str]) -> str:
        if _unquoted(token["sheet"]).lower() != old.lower():
            return token[0]
        return BROKEN if new is None else quoted(new) + token[0].removeprefix(token["sheet"])

    return _TOKEN.sub(replaced, formula)


def qualified(formula: str, table: str) -> str:
    """Inside a table, `[price]` may stand without the table's name."""

    def replaced(token: re.Match[str]) -> str:
        bare = (
            token[0].startswith("[")
            and token[0].endswith("]")
            and not re.match(r"\w", formula[token.start() - 1 : token.start()])
        )
        return table + token[0] if bare else token[0]

    return _TOKEN.sub(replaced, formula)


def copied(formula: str, down: int, right: int = 0) -> str:
    """The formula as it reads when it is copied to another cell."""

    def moved(end: End) -> End | None:
        row = end.row + down if end.row and not end.fixed_row else end.row
        column = end.column + right if end.column and not end.fixed_column else end.column
        inside = (row > 0 or not end.row) and (column > 0 or not end.column)
        return End(row, column, end.fixed_row, end.fixed_column) if inside else None

    def change(_: str, old: Area) -> Area | None:
        first, last = moved(old.first), moved(old.last)
        return Area(first, last, old.single) if first and last else None

    return rewritten(formula, change) if down or right else formula


class Moves:
    """Rows, or columns, that are removed and inserted. Every number is one from before the change.

    `inserted` has, for each new one, the number after which it stands. A range over all of `table` grows
    with it: by what is inserted at its edges, and by the `filled` ones after it, which were empty.
    """

    def __init__(
        self,
        removed: Iterable[int] = (),
        inserted: Iterable[int] = (),
        table: Span | None = None,
        filled: int = 0,
    ) -> None:
        self.removed, self.inserted = sorted(removed), sorted(inserted)
        self.table, self._filled = table, filled
        self._gone = set(self.removed)

    def __bool__(self) -> bool:
        return bool(self.removed or self.inserted or self._filled)

    def near(self, number: int) -> int:
        """Its new number, or that of whatever takes its place."""
        return number - bisect_left(self.removed, number) + bisect_left(self.inserted, number)

    def at(self, number: int) -> int | None:
        return None if number in self._gone else self.near(number)

    def span(self, first: int, last: int, *, grow: bool) -> Span | None:
        start, end = self.near(first), self.near(last) - (last in self._gone)
        if grow and self.table and first <= self.table[0] and last >= self.table[1]:
            top, bottom = self.table
            if first == top:
                start -= self._inserted_after(top - 1)
            if last == bottom:
                end += self._inserted_after(bottom)
            if last < bottom + self._filled:
                end += bottom + self._filled - last
        return (start, end) if start <= end else None

    def _inserted_after(self, number: int) -> int:
        return bisect_right(self.inserted, number) - bisect_left(self.inserted, number)


class Reordering(Moves):
    """Rows, or columns, that change places among themselves."""

    def __init__(self, places: dict[int, int]) -> None:
        super().__init__()
        self._places = {old: new for old, new in places.items() if old != new}

    def __bool__(self) -> bool:
        return bool(self._places)

    def near(self, number: int) -> int:
        return self._places.get(number, number)

    def span(self, first: int, last: int, *, grow: bool) -> Span:
        """A short range goes with its cells if they stay together. Any other stays, as in a sort."""
        if last - first < _SHORT_RANGE:
            places = [self.near(number) for number in range(first, last + 1)]
            if max(places) - min(places) == last - first:
                return min(places), max(places)
        return first, last


def followed(
    old: Area, rows: Moves, columns: Moves, *, grow: bool = True, widen: bool = False
) -> Area | None:
    """Where an area is after the moves, if anything is left. It may `grow` or `widen` with the table."""
    down = rows.span(*old.rows, grow=grow and not old.single) if old.first.row else (0, 0)
    if isinstance(rows, Reordering) and not grow and old.first.fixed_row and not old.last.fixed_row:
        down = old.first.row, rows.near(old.last.row)  # a running total
    across = columns.span(*old.columns, grow=widen and not old.single) if old.first.column else (0, 0)
    if not down or not across:
        return None
    bottom = LAST_ROW if old.last.row == LAST_ROW else min(down[1], LAST_ROW)
    first = End(down[0], across[0], *old.first[2:])
    return Area(first, End(bottom, min(across[1], LAST_COLUMN), *old.last[2:]), old.single)
