"""How to write a value: as its source spelled it if it has not changed, else plainly and safely. Pure."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from ..notes import Notes, TableError, show
from ..read.delimited import Quoted, with_quotes
from ..read.numerals import PLAIN, is_formula
from ..read.rows import Origin, Source, origin_of
from ..read.stored import Stored
from .manner import Manner, denoised

_BARE_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]*(?:[eE][-+]?[0-9]+)?")


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def plain_value(value: Any, number: Callable[[float], Any] = _finite) -> Any:
    """A value in the types that JSON has, with each float as `number` gives it."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return number(value)
    if isinstance(value, date | time):
        if value != value:  # pandas' NaT
            return None
        day = (
            isinstance(value, datetime)
            and type(value) is not datetime
            and not value.tzinfo
            and value.time() == time()
        )
        return str(value)[:10] if day else str(value)  # pandas has no type for a day
    if type(value).__name__ == "NAType":
        return None
    if isinstance(value, Mapping):
        return {str(key): plain_value(item, number) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain_value(item, number) for item in value]
    if hasattr(value, "tolist"):
        return plain_value(value.tolist(), number)
    if hasattr(value, "__float__"):
        return number(float(value))
    if callable(value) or hasattr(value, "__next__"):
        raise TableError(f"A cell holds {show(value, 60)}, not a value. Call it, or make a list of it.")
    return str(value)


def plain_text(value: Any, decimal: str = ".") -> str:
    if isinstance(value, str):
        return value
    # A Decimal keeps every digit, which a float would not.
    exact = hasattr(value, "as_tuple") and value.is_finite()
    value = value if exact else plain_value(value)
    value = denoised(value) if isinstance(value, float) else value
    if exact or isinstance(value, float):
        return str(value).replace(".", decimal)
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _same(value: Any, original: Any) -> bool:
    comparable = type(value) in (int, float, str) and type(original) is not bool
    return value is original or (comparable and value == original)


def is_dressed(cell: str, value: Any) -> bool:
    """Whether `cell` differs from its value by more than the way that its digits are written."""
    return type(value) is str or (type(value) in (int, float) and not _BARE_NUMBER.fullmatch(cell))


class Speller:
    """Finds the spelling that a value had in `source`.

    A row from read_table knows its own cells. A dict built from one does not, but still holds the very
    objects that were read, and each distinct spelling was read into an object of its own.
    """

    def __init__(
        self,
        source: Source | None,
        names: Sequence[Any],
        notes: Notes,
        plain: Collection[Any] = (),
        *,
        trim: bool = False,
    ) -> None:
        """The columns in `plain` are written as their values, and with `trim` no cell keeps its padding."""
        self._plain, self._trim = plain, trim
        self.dated_alike: set[int] = set()  # columns whose dates stay as they are, so that new ones follow
        self._manners: dict[int, Manner] = {}
        self._source, self._names, self._notes = source, names, notes
        columns = source.columns if source else []
        self._index = {column.name: index for index, column in enumerate(columns)}
        self._decimal = "," if any(column.decimal == "," for column in columns) else "."
        self._dated = [column.name for column in columns if column.kind == "date"]
        self._by_object: dict[int | None, dict[int, str]] = {}

    def header(self) -> list[str]:
        spelled: dict[Any, str] = {}
        if source := self._source:
            spelled = dict(zip(source.names, with_quotes(source.header, source.dialect), strict=False))
        kept = {name: cell for name, cell in spelled.items() if not self._trim or cell == cell.strip()}
        return [kept[name] if name in kept else self.new(name) for name in self._names]

    def cells(self, row: dict[Any, Any]) -> list[str]:
        """For delimited text."""
        cells = []
        for name, value, cell in self._spellings(row):
            if cell and cell != value and "kept" not in self._notes.by_cause and is_dressed(cell, value):
                self._note_kept(cell, value)
            cells.append(
                self.new(value, self._index.get(name), plain=True if name in self._plain else None)
                if cell is None
                else cell
            )
        return cells

    def sheet_header(self) -> list[str]:
        spelled = dict(zip(self._source.names, self._source.header, strict=False)) if self._source else {}
        cells = (spelled.get(name, plain_text(name)) for name in self._names)
        return [
            cell if type(cell) is Stored else Quoted(cell.strip() if self._trim else cell) for cell in cells
        ]

    def sheet_values(self, row: dict[Any, Any]) -> list[Any]:
        """For a sheet, where an unchanged cell is again what it was: `Stored`, or text, which is `Quoted`."""
        values = []
        copied = origin_of(row) or self._has_every_column
        for _, value, cell in self._spellings(row):
            if cell and type(cell) is not Stored and not copied and PLAIN.fullmatch(cell):
                cell = None  # in a new table, a figure that happens to be unchanged must add up with the rest
            if cell is None:
                self.note_infinite(value)
            elif cell and cell != value and value is not None and type(cell) is not Stored:
                self._note_kept(cell, value)
            values.append(value if cell is None else cell if type(cell) is Stored else Quoted(cell))
        return values

    def _spellings(self, row: dict[Any, Any]) -> Iterator[tuple[Any, Any, str | None]]:
        """Each column's name and value, and the cell that the value was read from if it is unchanged."""
        origin = origin_of(row)
        if not (origin and origin.source is self._source):
            origin = self._twin(row)
        spelled = with_quotes(origin.cells, origin.source.dialect) if origin else ()
        for name in self._names:
            value, index = dict.get(row, name), self._index.get(name)
            if name in self._plain or (
                index is not None and origin and self._is_cleaned(row, name, origin.cells[index])
            ):
                yield name, value, None
            elif origin and index is not None and self._unchanged(value, origin, index):
                yield name, value, spelled[index]
            else:
                yield name, value, None if value is None and origin else self._recall(value, index)

    def _is_cleaned(self, row: dict[Any, Any], name: Any, cell: str) -> bool:
        asked = self._trim or name in getattr(row, "_restated", ())
        return asked and cell != cell.strip() and cell.strip() == row.get(name)

    def record(self, row: dict[Any, Any]) -> dict[str, Any]:
        """For JSON, where only dates and numbers were respelled on reading."""
        record = {str(name): plain_value(value, self.json_number) for name, value in row.items()}
        origin = origin_of(row) or (self._source and self._source.latest)
        for place, name in enumerate(self._dated):
            if name not in record or name in self._plain:
                continue
            value = cell = record[name]
            own = origin and origin.source is self._source and (value is not None or origin_of(row))
            if origin and own and value is origin.values[place]:
                cell = origin.cells[place]
            elif type(value) is str:
                cell = self._recall(value, self._index[name]) or value
            if cell != value:
                record[name] = cell
                if value is not None:
                    self._note_kept(cell, value)
        return record

    def json_number(self, value: float) -> Any:
        literals = self._source and self._source.literals
        if stand_in := literals and literals.stand_in(value):
            return stand_in
        self.note_infinite(value)
        return _finite(value)

    def dumps(self, document: Any, indent: str | int | None = None) -> str:
        """The JSON text of what `record` and `json_number` gave."""
        source = self._source
        dumps = source.literals.dumps if source and source.literals else json.dumps
        return dumps(document, ensure_ascii=bool(source and source.escaped), indent=indent)

    def _unchanged(self, value: Any, origin: Origin, index: int) -> bool:
        # A date that the tool formatted itself is meant to be written that way.
        if origin.source.columns[index].kind == "date":
            return value is origin.values[index]
        return _same(value, origin.values[index])

    def _recall(self, value: Any, index: int | None) -> str | None:
        if not self._source:
            return None
        # Python shares these objects, so outside their own column they prove nothing.
        if index is None and (value is None or (isinstance(value, int) and -6 < value < 257)):
            return None
        columns = self._source.columns if index is None else [self._source.columns[index]]
        if index not in self._by_object:
            self._by_object[index] = {}
            for column in columns:
                # The shortest spelling wins where several gave one object: "" rather than "n/a".
                for cell in sorted(column, key=len, reverse=True):
                    if len(columns) == 1 or not (type(column[cell]) is str and len(column[cell]) < 2):
                        self._by_object[index][id(column[cell])] = cell
        return self._by_object[index].get(id(value))

    def _twin(self, row: dict[Any, Any]) -> Origin | None:
        """The source row from which this one was built. A wrong guess only respells an equal value."""
        if not (self._source and self._shared):
            return None
        if not self._source.origins:
            return self._source.latest
        held = tuple(id(dict.get(row, name)) for name in self._shared)
        return self._by_values.get(held) or next(filter(None, map(self._by_own_value.get, held)), None)

    @cached_property
    def _by_own_value(self) -> dict[int, Origin | None]:
        """Rows by the objects that no other row holds."""
        assert self._source
        owners: dict[int, Origin | None] = {}
        for origin in self._source.origins:
            for key in map(id, origin.values):
                owners[key] = None if key in owners else origin
        return owners

    @cached_property
    def _shared(self) -> dict[str, int]:
        return {name: self._index[name] for name in self._names if name in self._index}

    @cached_property
    def _has_every_column(self) -> bool:
        return len(self._shared) == len(self._index)

    @cached_property
    def _by_values(self) -> dict[tuple[int, ...], Origin]:
        assert self._source
        indexes = self._shared.values()
        return {tuple(id(one.values[i]) for i in indexes): one for one in reversed(self._source.origins)}

    def new(self, value: Any, index: int | None = None, *, plain: bool | None = False) -> str:
        """In the manner of the column at `index`. With `plain=None`, only in a copy of the whole table."""
        self.note_infinite(value)
        column = self._source.columns[index] if self._source and index is not None else None
        numeric = column is not None and column.kind == "number"
        text = plain_text(value, column.decimal if column is not None and numeric else self._decimal)
        if (
            column is not None
            and index is not None
            and text
            and not (plain or (plain is None and not self._has_every_column))
        ):
            number = value if isinstance(value, Decimal) else plain_value(value)
            if numeric and type(number) in (int, float, Decimal):
                text = self._manner(index).number(denoised(number) if type(number) is float else number)
                if column.unit:
                    advice = f"Pass plain=[{show(column.name, 200)}] for bare numbers."
                    said = f"New values of {show(column.name)} are written like the others: {show(text)}."
                    self._notes.add("unit", said, advice, columns=(column.name,))
            elif column.kind == "date" and (
                plain is False or index in self.dated_alike or isinstance(value, date)
            ):
                text = self._manner(index).date(text)
        if not is_formula(text):
            return text
        self._notes.add("formula", f"A spreadsheet would run {show(text)}, so such cells get a leading '.")
        return "'" + text

    def _manner(self, index: int) -> Manner:
        assert self._source
        if index not in self._manners:
            column = self._source.columns[index]
            cells = [origin.cells[index] for origin in self._source.origins[:2000]]
            self._manners[index] = Manner(column, cells or list(column))
        return self._manners[index]

    def _note_kept(self, cell: str, value: Any) -> None:
        """A tool that was meant to trim text, or to strip units, has to learn that it did not."""
        option = "trim=True" if cell.strip() == value else "plain=True"
        self._notes.add(
            "kept", f"Unchanged cells keep their spelling: {show(cell)}.", f"Pass {option} for {show(value)}."
        )

    def note_infinite(self, value: Any) -> None:
        if isinstance(value, float) and math.isinf(value):
            self._notes.add("infinite", f"The value {value} is written as an empty cell or null.")
