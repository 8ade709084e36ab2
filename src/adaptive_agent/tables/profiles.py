"""What a file holds, as data; and as text, briefly for a model's prompt or in full for a person. Pure."""

from typing import Any, NamedTuple

from .notes import show, show_some, spell
from .read import shapes
from .readings import ColumnShape, Note, TableRead

_BRIEF_COLUMNS = 900  # characters; a full brief has four times the room
_BRIEF_NOTES = 500
CATEGORIES = 5


class ColumnProfile(NamedTuple):
    name: str
    type: str  # as Python names it; "date" is ISO 8601 text
    empty: int
    distinct: int
    samples: tuple[Any, ...]
    minimum: Any = None
    maximum: Any = None

    def brief(self, rows: int, samples: int, *, full: bool = False, as_frame: bool = False) -> str:
        kind = ("datetime" if as_frame else "date str") if self.type == "date" else self.type
        if full:
            counts = f", {self.empty:,} missing" * bool(self.empty) + f", {self.distinct:,} distinct" * (
                self.type == "str"
            )
            values = (
                self.examples(rows, samples)
                if self.minimum is None
                else f": {self.minimum} to {self.maximum}"
            )
            return f"{show(self.name, 200)} {kind}{counts}{values if samples else ''}"
        gaps = (" or NaN" if as_frame else " or None") * (self.empty > 0 and self.type != "None")
        return f"{show(self.name, 200)} {kind}{gaps}{self.examples(rows, samples)}"

    def examples(self, rows: int, samples: int) -> str:
        # A filter needs the exact spelling of each category.
        categories = self.type == "str" and self.distinct <= CATEGORIES and self.distinct < rows - self.empty
        shown = self.samples[
            : CATEGORIES if categories and samples > 1 else min(samples, 1 + (self.type == "str"))
        ]
        values = (shapes.shape(v, 100) if isinstance(v, dict | list) else show(v, 24) for v in shown)
        more = ", …" if self.type == "str" and len(shown) < self.distinct else ""
        return f": {', '.join(values)}{more}" if shown else ""


class Profile(NamedTuple):
    name: str
    summary: str
    remarks: tuple[Note, ...] = ()
    format: str = "text"  # csv, json, jsonl, excel, parquet, sqlite, pdf, word, text or binary
    size: int = 0
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    rows: int | None = None  # None if the file is no table
    sampled: int | None = None  # if set, `rows` is an estimate and the columns describe this many rows
    columns: tuple[ColumnProfile, ...] = ()
    duplicates: int = 0  # rows that repeat an earlier one in every column
    sheets: tuple["Profile", ...] = ()  # the file's other sheets, tables or members

    @property
    def notes(self) -> tuple[str, ...]:
        """Each remark as one line."""
        return tuple(map(spell, self.remarks))

    def as_read(self) -> TableRead | None:
        """What reading the file would report; None if it is no table."""
        if self.rows is None:
            return None
        shapes = tuple(ColumnShape(column.name, column.type) for column in self.columns)
        return TableRead(self.name, self.sheet, None if self.sampled else self.rows, shapes, self.remarks)

    def brief(self, *, full: bool = False, as_frame: bool = False) -> str:
        """For a prompt: a few hundred bytes, however wide the file is. `as_frame` gives pandas' types."""
        room = 4 if full else 1
        others = [self._brief_sheet(other, full=full) for other in self.sheets]
        return "\n".join(
            [
                self._heading(),
                *self._details(room, full=full, as_frame=as_frame),
                *_fitting(others, _BRIEF_COLUMNS * room, "sheets"),
            ]
        )

    def _heading(self) -> str:
        return f"{self.name}{f'#{show(self.sheet, 200)[1:-1]}' * bool(self.sheet)}: {self.summary}"

    def _details(self, room: int, *, full: bool, as_frame: bool = False) -> list[str]:
        for samples in (2, 1, 0):
            lines = [
                column.brief(self.sampled or self.rows or 0, samples, full=full, as_frame=as_frame)
                for column in self.columns
            ]
            if sum(map(len, lines)) <= _BRIEF_COLUMNS * room:
                break
        notes = _fitting([f"Note: {note}" for note in self.notes], _BRIEF_NOTES * room, "notes")
        return _fitting(lines, _BRIEF_COLUMNS * room, "columns; list(row) names them all") + notes

    def _brief_sheet(self, other: "Profile", *, full: bool) -> str:
        names = [column.name for column in other.columns]
        if names and names == [column.name for column in self.columns]:
            notes = [f"Note: {spell(note)}" for note in other.remarks if note.doubt and full]
            return "\n".join(
                [f"{other._heading()}; the same columns", *_fitting(notes, _BRIEF_NOTES, "notes")]
            )
        if full:
            return "\n".join([other._heading(), *other._details(1, full=True)])
        return other._heading() + f"; columns {show_some(names, 8)}" * bool(names)

    def report(self) -> str:
        separator = self.separator and f"separator {self.separator!r}"
        facts = [
            self.format,
            size_in_words(self.size),
            self.encoding,
            separator,
            self.sheet and f"sheet {self.sheet!r}",
        ]
        lines = [f"{self.name}: {self.summary}", ", ".join(filter(None, facts))]
        if self.columns:
            lines += [
                "",
                *_aligned([("column", "type", "empty", "distinct", "values"), *map(_facts, self.columns)]),
            ]
        if self.notes:
            lines += ["", *(f"{'Doubt' if note.doubt else 'Note'}: {spell(note)}" for note in self.remarks)]
        return "\n\n".join(["\n".join(lines), *(other.report() for other in self.sheets)])

    def to_dict(self) -> dict[str, Any]:
        columns = [column._asdict() | {"samples": list(column.samples)} for column in self.columns]
        return {
            "version": 1,
            **self._asdict(),
            "remarks": [note._asdict() for note in self.remarks],
            "notes": list(self.notes),
            "columns": columns,
            "sheets": [other.to_dict() for other in self.sheets],
        }


def _fitting(lines: list[str], room: int, what: str) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line)) < 0:
            return [*lines[:count], f"… and {len(lines) - count:,} more {what}"]
    return lines


def _facts(column: ColumnProfile) -> tuple[str, ...]:
    ranged = column.minimum is not None
    values = f"{column.minimum} to {column.maximum}" if ranged else show_some(column.samples[:3], width=24)
    return show(column.name, 60)[1:-1], column.type, f"{column.empty:,}", f"{column.distinct:,}", values


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    from unicodedata import east_asian_width

    sizes = [[len(cell) + sum(east_asian_width(c) in "WF" for c in cell) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    return [
        "  ".join(cell + " " * (widths[n] - size[n]) for n, cell in enumerate(row)).rstrip()
        for row, size in zip(rows, sizes, strict=True)
    ]


def size_in_words(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size:,} bytes"
