"""How the rows that are written differ from those that the file holds. Pure."""

import math
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from datetime import date, datetime, time
from functools import cached_property
from operator import is_
from typing import Any, NamedTuple

from ..notes import Notes, TableError, show
from ..pairing import Pairs, pair, pair_columns
from ..read.rows import Origin, Source, origin_of
from ..read.stored import Stored, as_shown, spell
from .manner import denoised
from .spelling import is_dressed, plain_value

Fields = dict[Any, Any]
FIRST_ROWS = 30  # by which a renamed column is known


class Cleaning(NamedTuple):
    """What is to be written as its value, even if that has not changed."""

    trim: bool = False
    columns: Collection[str] = ()


def comparable(value: Any) -> Any:
    """The value as reading would give it, whichever library's type it has."""
    if type(value) not in (str, int, bool):
        if isinstance(value, date | time) and value == value:
            return spell(value).replace("T", " ") if isinstance(value, datetime) else str(value)
        value = plain_value(value)
    return None if value == "" else value


def same(value: Any, original: Any) -> bool:
    if value is original:
        return True
    value = comparable(value)
    if isinstance(value, str) and isinstance(original, str) and value[10:11] == " " != original[10:11]:
        return value == original.replace("T", " ", 1)
    return bool(value == original) and isinstance(value, bool) == isinstance(original, bool)


class Columns:
    """Which of the file's columns each written one is."""

    def __init__(
        self,
        source: Source,
        names: Sequence[Any],
        cleaning: Cleaning,
        first: Sequence[Fields] = (),
        *,
        as_read: bool,
    ) -> None:
        """`first` are the first rows. With `as_read`, they may hold the very objects that `source` gave."""
        self.source, self.names, self.cleaning, self._as_read = source, names, cleaning, as_read
        width = len(source.names)
        # The cells of a row that is too long are read under such names, but have no header.
        self.spilled = {
            name: int(found[1]) - 1
            for name in names
            if name not in source.names and (found := re.fullmatch(r"column_([0-9]+)_*", str(name)))
            if int(found[1]) > width
        }
        own = [name for name in names if name not in self.spilled]
        sample = source.origins[: FIRST_ROWS if first else 0]
        before = [tuple(_key(one.values[at]) for one in sample) for at in range(width)]
        after = [tuple(_key(dict.get(row, name)) for row in first) for name in own]
        paired = pair_columns(source.names, list(map(str, own)), before, after)
        self.places = {own[new]: old for old, new in paired if new is not None}
        self.in_place = list(self.places.values()) == list(range(width))
        self._same_names = list(names) == source.names and not any(cleaning)
        self.redated: set[int] = set()
        self.kept: tuple[str, Any] | None = None  # a cell that the tool seems to have meant to clean

    def renamed(self) -> Iterator[tuple[Any, int | None]]:
        """The names that the header does not have yet."""
        for name, index in self.places.items():
            if index is None or str(name) != self.source.names[index]:
                yield name, index

    def changes(self, row: Fields, origin: Origin) -> Fields:
        """The values to write, by name."""
        restated = getattr(row, "_restated", ())
        untouched = self._same_names and not restated and type(row) is not dict
        if untouched and len(row) == len(origin.values) and all(map(is_, row.values(), origin.values)):
            return {}
        found = {}
        for name, index in (*self.places.items(), *self.spilled.items()):
            value = dict.get(row, name)
            if index is None or index >= len(origin.values):
                cell = origin.cells[index] if index is not None and index < len(origin.cells) else ""
                if not same(value, as_shown(cell) or None):
                    found[name] = value
            elif self._differs(name, value, origin, index, restated=name in restated):
                found[name] = value
            elif not self.kept and (cell := origin.cells[index]) != cell.strip():
                # A row that was built anew does not tell whether its text was stripped.
                meant = name in restated or (type(row) is dict and _is_padded(cell, value))
                self.kept = (cell, value) if meant else None
        return found

    def _differs(self, name: Any, value: Any, origin: Origin, index: int, *, restated: bool) -> bool:
        cell, original = origin.cells[index], origin.values[index]
        if not same(value, original):
            return True
        if type(cell) is Stored or cell == value:
            return False
        if name in self.cleaning.columns or (restated and _is_padded(cell, value)):
            return bool(cell)
        if type(value) is str and value is not original and self._is_reformatted(value, index):
            self.redated.add(index)
            return True
        if restated and cell and (is_dressed(cell, value) or self.source.format == "excel"):
            self.kept = self.kept or (cell, value)
        return False

    def _is_reformatted(self, value: str, index: int) -> bool:
        """A date that the tool spelled itself is meant to be written that way."""
        return self._as_read and self.source.columns[index].kind == "date" and id(value) not in self._read_ids

    @cached_property
    def _read_ids(self) -> set[int]:
        dated = [index for index, column in enumerate(self.source.columns) if column.kind == "date"]
        ids = {id(value) for index in dated for value in self.source.columns[index].values()}
        return ids | {id(origin.values[index]) for origin in self.source.origins for index in dated}

    def explain_kept(self, *, changed: bool) -> str:
        """A tool that was meant to trim text, or to strip units, has to learn that it did not."""
        if not self.kept or self.cleaning.trim:
            return ""
        cell, value = self.kept
        column = next((c.name for c in self.source.columns if cell in c), self.source.names[0])
        option = "trim=True" if cell != cell.strip() else f"plain=[{show(column, 200)}]"
        told = f"read_table gave {show(cell)} as {show(value)}, and such a cell keeps its spelling."
        advice = f"Pass {option} to write_table to change it."
        if not changed:
            raise TableError(f"write_table changed nothing in {self.source.notes.name}: {told} {advice}")
        return f"{told} {advice}"


def _is_padded(cell: str, value: Any) -> bool:
    return type(value) is str and cell != value and cell.strip() == value


class Revision:
    def __init__(
        self, columns: Columns, origins: Sequence[Origin], rows: Sequence[Fields], *, by_line: bool
    ) -> None:
        """`by_line`: the lines that rows remember are those of the file as it is now."""
        self.columns, self.origins, self.rows = columns, origins, rows
        self.pair_up(self._pairs(by_line))

    def pair_up(self, pairs: Pairs) -> None:
        self.pairs = dict(sorted(pairs.items()))
        found = ((j, self.columns.changes(self.rows[j], self.origins[i])) for j, i in self.pairs.items())
        self.changes = {j: values for j, values in found if values}

    def _pairs(self, by_line: bool) -> Pairs:
        source, pairs = self.columns.source, {}
        free = {origin.line: index for index, origin in enumerate(self.origins)}
        for j, row in enumerate(self.rows) if by_line else ():
            own = origin_of(row)
            if (
                own
                and (own.source.path, own.source.sheet) == (source.path, source.sheet)
                and own.line in free
            ):
                pairs[j] = free.pop(own.line)
        left, right = list(free.values()), [j for j in range(len(self.rows)) if j not in pairs]
        if left and right:
            shared = {name: index for name, index in self.columns.places.items() if index is not None}
            old = [tuple(_key(self.origins[i].values[index]) for index in shared.values()) for i in left]
            new = [tuple(_key(dict.get(self.rows[j], name)) for name in shared) for j in right]
            pairs |= {right[b]: left[a] for b, a in pair(old, new).items()}
        return pairs or {index: index for index in range(min(len(self.rows), len(self.origins)))}

    @property
    def keeps_rows(self) -> bool:
        count = len(self.origins)
        return len(self.rows) == len(self.pairs) == count and all(j == i for j, i in self.pairs.items())

    @property
    def is_empty(self) -> bool:
        columns = self.columns
        same_header = columns.in_place and not any(columns.renamed())
        return same_header and self.keeps_rows and not self.changes and not columns.cleaning.trim

    def note_total(self, cells: Sequence[str], notes: Notes) -> None:
        """`cells` are those of the total row that were typed in. They are the user's, so they stay."""
        source = self.columns.source
        for name, index in self.columns.places.items():
            if index is None or index >= len(cells) or source.columns[index].kind != "number":
                continue
            before, total = (
                _sum(origin.values[index] for origin in self.origins),
                source.columns[index][cells[index]],
            )
            after = _sum(comparable(dict.get(row, name)) for row in self.rows)
            if type(total) in (int, float) and math.isclose(total, before, abs_tol=1e-6) and after != before:
                text = (
                    f"The total row still gives {total} for {show(name)}, but the rows now add up to {after}."
                )
                notes.add(
                    "stale_total", text, "To change it too, read with totals=True.", columns=(str(name),)
                )


def _sum(values: Iterator[Any]) -> int | float:
    total = denoised(math.fsum(value for value in values if type(value) in (int, float)))
    return int(total) if total.is_integer() else total


def _key(value: Any) -> Hashable:
    value = comparable(value)
    return "" if value is None else repr(value) if isinstance(value, dict | list) else value
