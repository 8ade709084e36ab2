"""Rewrite a delimited file so that only the fields that differ change."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from ..notes import Notes
from ..read.delimited import Dialect
from ..read.files import open_text
from ..read.rows import Origin
from .fields import Spelled, field, fields_of, is_quoted, padding, spelled_records, trimmed
from .revision import Columns, Fields, Revision
from .spelling import Speller

Line = tuple[str, str]  # its text and its end
_SAMPLE = 200


class Placed(NamedTuple):
    row: Fields
    slot: int | None = None  # the line whose place it takes; a new row follows the one before it
    line: int | None = None  # from which it came
    changes: Fields | None = None


class TextEdit:
    def __init__(self, columns: Columns, speller: Speller, dialect: Dialect, notes: Notes) -> None:
        """`dialect` is that of the text to be written."""
        self._columns, self._speller, self._new, self._notes = columns, speller, dialect, notes
        self._source, self._old = columns.source, columns.source.dialect
        self._respelled = dialect.separator != self._old.separator or columns.cleaning.trim
        self._moved: dict[int, Spelled] = {}
        self._first = 0
        self.changed = False

    def _records(self) -> Iterator[Spelled]:
        file = open_text(self._source.path, Notes(""), self._old.encoding)
        return spelled_records(file.pieces(), self._old)

    def whole(self, revision: Revision) -> Iterator[str]:
        lines = [origin.line for origin in revision.origins]
        slots = dict(zip(revision.pairs, sorted(lines[i] for i in revision.pairs.values()), strict=True))
        came = {j: lines[i] for j, i in revision.pairs.items()}
        moved = {line for j, line in came.items() if line != slots[j]}
        if moved:
            self._moved = {record.line: record for record in self._records() if record.line in moved}
        for total in (
            (r for r in self._records() if r.line == self._source.total_line)
            if self._source.total_line
            else ()
        ):
            revision.note_total(total.cells[self._source.left :], self._notes)
        placed = (
            Placed(row, slots.get(j), came.get(j), revision.changes.get(j))
            for j, row in enumerate(revision.rows)
        )
        return self._text(placed, iter(lines))

    def streamed(self, rows: Iterable[tuple[Fields, Origin | None]], lines: Iterator[int]) -> Iterator[str]:
        """`lines` are those of the file's rows."""

        def placed() -> Iterator[Placed]:
            last = 0
            for row, origin in rows:
                if origin and origin.line > last:
                    last = origin.line
                    yield Placed(row, last, last, self._columns.changes(row, origin))
                else:
                    yield Placed(row)

        yield from self._text(placed(), lines)
        if self.changed and self._source.total_line:
            self._notes.add("stale_total", "The total row is left as it was, and may no longer fit the rows.")

    def _text(self, placed: Iterator[Placed], lines: Iterator[int]) -> Iterator[str]:
        """A file that does not end in a line break still does not."""
        self._ended, owed = True, ""
        for text, end in self._lines(placed, lines):
            yield owed + text
            owed = end or self._old.newline
        yield owed if self._ended else ""

    def _lines(self, placed: Iterator[Placed], lines: Iterator[int]) -> Iterator[Line]:
        upcoming, data = next(placed, None), next(lines, 0)
        self._first = data or max(self._source.header_lines, default=0) + 1
        for record in self._records():
            self._ended = bool(record.end)
            while upcoming and upcoming.slot is None and record.line >= self._first:
                yield self._added(upcoming.row), ""
                upcoming = next(placed, None)
            if record.line != data:
                if record.cells or record.line > 1 or self._new.sep_line or not self._old.sep_line:
                    yield self._other(record), record.end
                continue
            data = next(lines, 0)
            if upcoming and upcoming.slot == record.line:
                own = record if upcoming.line == record.line else self._moved[upcoming.line or 0]
                yield self._edited(own, upcoming.changes or {}, self._spell), record.end
                upcoming = next(placed, None)
            else:
                self.changed = True
        while upcoming:
            yield self._added(upcoming.row), ""
            upcoming = next(placed, None)

    def _spell(self, name: Any, value: Any) -> str:
        index = self._columns.places.get(name)
        plain = name in self._columns.cleaning.columns or index in self._columns.redated
        return self._speller.new(value, index if str(name) in self._source.names else None, plain=plain)

    def _other(self, record: Spelled) -> str:
        """What is no row. It follows the columns if it is laid out in them."""
        source = self._source
        cells = record.cells[source.left :]
        repeated = record.line > self._first and cells[: len(source.header)] == list(source.header)
        if record.line in source.header_lines[-1:] or repeated:
            return self._edited(record, {name: name for name, _ in self._columns.renamed()}, self._title)
        in_table = record.line >= min(source.header_lines, default=self._first)
        if in_table and len(cells) >= len(source.names) and sum(map(bool, cells)) > 1:
            return self._edited(record, {}, self._spell)
        return self._joined(fields_of(record, self._old)) if self._respelled and record.cells else record.text

    def _title(self, name: Any, value: Any) -> str:
        return self._speller.new(value)

    def _edited(self, record: Spelled, changes: Fields, spell: Callable[[Any, Any], str]) -> str:
        columns, left = self._columns, self._source.left
        if not changes and columns.in_place and not self._respelled:
            return record.text
        old, right = fields_of(record, self._old), left + len(self._source.names)
        count = len(old)
        old += [""] * (max([right, *(left + index + 1 for index in columns.spilled.values())]) - count)
        new = {
            name: self._blank if index is None else old[left + index]
            for name, index in columns.places.items()
        }
        for name, value in changes.items():
            if (index := columns.spilled.get(name)) is not None:
                old[left + index] = field(spell(name, value), old[left + index], self._new)
            else:
                new[name] = self._field(spell(name, value), columns.places[name], new[name])
        fields = [*old[:left], *new.values(), *old[right:]]
        # What was added to reach a cell of a short row goes again, if it is still empty.
        while (
            len(fields) > (count if columns.in_place else max(count - right, 0) + left + len(new))
            and not fields[-1]
        ):
            fields.pop()
        text = self._joined(fields)
        self.changed |= text != record.text
        return text

    def _added(self, row: Fields) -> str:
        self.changed = True
        self._speller.dated_alike = set(range(len(self._source.names))) - self._columns.redated
        cells = dict(zip(self._columns.names, self._speller.cells(row), strict=True))
        fields = [self._field(cells[name], index, "") for name, index in self._columns.places.items()]
        spilled = [field(cells[name], "", self._new) for name in self._columns.spilled if cells[name]]
        widths = Counter(len(sample) for sample in self._samples).most_common(1)
        spare = widths[0][0] - self._source.left - len(self._source.names) - len(spilled) if widths else 0
        return self._joined([*[""] * self._source.left, *fields, *spilled, *[""] * spare])

    def _field(self, cell: str, index: int | None, old: str) -> str:
        """In the quotes and padding of the field that it replaces, or else of its column."""
        usual, padded = self._usual[index] if index is not None else (self._blank, False)
        if len(self._columns.places) == 1 and any(mark in cell for mark in ",;|\t"):
            old = '""'  # alone on its line, it would pass for several cells
        padded = padded and cell != trimmed(old).strip('"')  # or trimming is the very change
        return field(
            cell,
            old or (usual if cell or self._old.quote_all else ""),
            self._new,
            padded=padded and bool(cell),
        )

    @property
    def _blank(self) -> str:
        return '""' if self._old.quote_all else ""

    @cached_property
    def _samples(self) -> list[list[str]]:
        below = (r for r in islice(self._records(), self._first + _SAMPLE) if r.line >= self._first)
        return [
            fields_of(r, self._old)
            for r in below
            if len(r.cells) >= self._source.left + len(self._source.names)
        ]

    @cached_property
    def _usual(self) -> list[tuple[str, bool]]:
        """For each column: a field to imitate, if all are alike, and whether all are padded."""
        found = []
        for index in range(self._source.left, self._source.left + len(self._source.names)):
            fields = [
                sample[index] for sample in self._samples if index < len(sample) and sample[index].strip()
            ]
            padded = len(fields) > 1 and all(padding(one)[1] != one for one in fields)
            quoted = bool(fields) and all(map(is_quoted, fields))
            found.append((fields[-1] if padded or quoted else "", padded))
        return found

    def _joined(self, fields: list[str]) -> str:
        if self._columns.cleaning.trim:
            fields = list(map(trimmed, fields))
        if self._new.separator != self._old.separator:
            fields = [one if is_quoted(one) else field(one, "", self._new) for one in fields]
        # Alone on a line, an empty cell would be a blank row.
        return self._new.separator.join(fields) or '""'
