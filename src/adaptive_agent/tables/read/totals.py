"""Rows that sum up other rows, and would be counted twice. Pure.

Three signs speak for a total: it adds up, it is labelled, and it breaks the pattern of the rows. Any two
leave it out. Only the label depends on the language.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from ..notes import Notes, show
from ..stopping import check_stop
from . import numerals
from .columns import Column, is_missing, tidy
from .delimited import Record
from .inference import infer
from .options import Options
from .rows import Source
from .signs import figure_columns, is_data, is_word

_WORDS = (
    r"(?:grand|sub-?|sous-|zwischen|gesamt)?(?:totals?|summe)|total(?:e|es|t|général|general)|totaal|sum|somme|suma"
    r"|summa|gesamt(?:ergebnis)?|insgesamt|razem|celkem|toplam|итого|всего|(?:총?합|총|소)?계|[合総总總小][計计]"
)
_LABEL = re.compile(rf"{_WORDS}|\D{{1,30}}(?:totals?|[合小][计計]|[합소]계)")
_IN_LABEL = re.compile(
    r"total(?!l)|totaal|summe\b|ergebnis|итого|[소합]계|[小合][計计]|汇总|集計", re.IGNORECASE
)
_MAY_BE_LABEL = re.compile("tota|toplam|s[ou]m|gesamt|ergebnis|razem|celkem|итого|всего|[계計计总]")
_AVERAGE = re.compile(r"average|avg\.?|mean|durchschnitt|mittelwert|moyenne|promedio|среднее|평균|平均")
_LABEL_CELLS = 4
_NEIGHBOURS = 20
_SHORT = 1000  # rows, which take no time to add up
LAST_ROWS = 4  # a total may have a few more summary rows under it: tax, or an average
Rows = Callable[[], Iterable[Record]]


def _is_label(cell: str, label: re.Pattern[str] = _LABEL) -> bool:
    return bool(label.fullmatch("".join(cell[:60].partition("(")[0].lower().split()).strip(":*-=[]")))


def has_label(cells: Sequence[str], label: re.Pattern[str] = _LABEL) -> bool:
    return any(_is_label(cell, label) for cell in islice(filter(str.strip, cells), _LABEL_CELLS))


def _mentions(cells: Sequence[str]) -> bool:
    """'Total north' is a label, and 'Total Recall' a film: the other signs tell which."""
    return has_label(cells) or any(
        len(c) < 60 and _IN_LABEL.search(c) for c in islice(filter(str.strip, cells), 2)
    )


class Totals:
    """Judges the rows at both ends of a table by `sample`, which are its first records."""

    def __init__(self, source: Source, sample: Sequence[Record]) -> None:
        self._source, self._width = source, len(source.names)
        self._sample = [cells for _, cells in sample[: max(5, min(200, 10_000 // self._width))]]

    @cached_property
    def _columns(self) -> list[Column]:
        rows = [cells for cells in self._sample if not _mentions(cells)] or self._sample
        columns = [Column(name, Notes("")) for name in self._source.names]
        for column, cells in zip(columns, zip(*rows, strict=False), strict=False):
            column.cells = cells
        options = Options(decimal=self._source.options.decimal)
        infer(columns, options, Notes(""), separator=self._source.dialect.separator)
        return columns

    def _figures(self, cells: Sequence[str]) -> dict[int, float]:
        """Those that could be sums, so neither zero nor a percentage."""
        found = ((index, numerals.parse(tidy(cell))) for index, cell in enumerate(cells[: self._width]))
        values = {i: one.value(self._columns[i].decimal) for i, one in found if one and one.unit != "%"}
        return {index: value for index, value in values.items() if value}

    def _breaks(self, cells: list[str], *, at_all: bool = False) -> bool:
        """Whether a row has words where the others have figures, or lacks much of what they all have."""
        others = [row for row in self._sample if row != cells and not _mentions(row)][:30]
        figures = figure_columns(others)
        share = 2 if has_label(cells) else 4  # one in so many others may lack a cell that "all" have
        pure = (i for i in figures if i < self._width and not any(is_word(row[i]) for row in others))
        full = [
            i
            for i in range(self._width)
            if sum(is_missing(row[i].strip()) for row in others) * share <= len(others)
        ]
        lacking = [index for index in full if others and is_missing(cells[index].strip())]
        nameless = set(full) - figures and set(full) - figures <= set(lacking)
        gaps = lacking and (at_all or lacking[0] == full[0] or len(lacking) * 2 >= len(full) or nameless)
        return bool(gaps) or any(is_word(cells[index]) for index in pure)

    def stands_out(self, cells: list[str], neighbours: Sequence[Record]) -> bool:
        """A quick test that spares most long tables the adding up."""
        figures = self._figures(cells)
        sizes = [self._figures(row) for _, row in neighbours[:_NEIGHBOURS]]
        larger = sum(
            abs(value) > sum(abs(one.get(i, 0)) for one in sizes) > 0 for i, value in figures.items()
        )
        return self._is_summary(cells) or larger * 2 >= len(figures) > 0

    def _sums(self, indexes: Iterable[int], rows: Iterable[list[str]]) -> dict[int, tuple[float, int]]:
        """Of each column, with how many figures other than zero went into it."""
        sums, rows = dict.fromkeys(indexes, (0.0, 0)), iter(rows)
        while sums and (batch := list(islice(rows, 4096))):
            check_stop()
            for index, (summed, count) in sums.items():
                values = self._columns[index].read([cells[index] for cells in batch], ())
                numbers = [value for value in values if value and type(value) in (int, float)]
                sums[index] = summed + sum(numbers), count + len(numbers)
        return sums

    def _adds_up(self, cells: list[str], rows: Iterable[Record], *, times: int = 1) -> int:
        """0 if it does not; 1 if it does, as small figures may by chance; 2 or 3 as chance grows unlikely.

        With `times`, the rows hold each amount that often. With 0, the row is held against their mean.
        """
        figures, labelled = self._figures(cells), has_label(cells)
        sums = self._sums(figures, (row for _, row in rows if not has_label(row)))
        matches = digits = 0
        for index, stated in figures.items():
            summed, count = sums[index]
            places = len(f"{stated:.6f}".rstrip("0").partition(".")[2])
            rounded = labelled and (places or abs(stated) > 99)  # each part may have been
            if count and abs(
                stated * times - summed if times else stated - summed / count
            ) <= 0.51 * 10**-places * (count**0.5 if rounded else 1):
                matches += 1
                digits += len(f"{abs(stated):.{places}f}".replace(".", "").strip("0")) * (count > 2)
        # The third row of a list is numbered with the sum of the first two.
        if digits < 3 and (matches * 2 < len(figures) or (is_data(cells[0]) and not labelled)):
            return 0
        return (matches > 0) + (digits > 2 and matches * 3 >= len(figures)) + (digits > 4 and matches > 1)

    def _judge(self, record: Record, parts: Rows, place: str) -> bool:
        """Whether to leave the row out. Notes the verdict, if the row is suspect at all."""
        (line, cells), notes = record, self._source.notes
        adds = self._adds_up(cells, parts())
        dated = any(c.kind == "date" and is_data(cell) for c, cell in zip(self._columns, cells, strict=False))
        named = _mentions(cells) or bool(adds and not dated and line in self._source.summing)
        if adds == 1 and not named and cells[0].strip() and not self._is_large(cells, parts()):
            return False  # a record with a name of its own, which adds up by chance
        broken = self._breaks(cells) and bool(has_label(cells) or self._figures(cells))
        if not adds and place == "last" and (half := self._adds_up(cells, parts(), times=2)) > 1 - named:
            text = f"The total on line {line:,} is half the sum of the rows, so they seem to hold subtotals."
            notes.add("subtotal", text, "skip=[lines] leaves those out.", doubt=True, line=line)
            adds = half
        lacks = "has no such label" if adds else "does not add up"
        if named + broken + bool(adds) >= 2 or (adds > 1 and place == "last" and not dated):
            sure = bool(adds) and ((named and (has_label(cells) or broken or not dated)) or adds + broken > 2)
            text = f"The total row (line {line:,}) is already left out{f', though it {lacks}' * (not sure)}."
            advice = f"totals=True keeps it{f', and skip=[{line}] accepts this' * (not sure)}."
            notes.add(f"total:{place}", text, advice, doubt=not sure, line=line)
            return True
        if has_label(cells) or adds > 1 or (adds and self._is_large(cells, parts())):
            self._doubt(line, f"The {place} row (line {line:,}) may be a total, but {lacks}")
        elif has_label(cells, _AVERAGE) and self._adds_up(cells, parts(), times=0):
            self._doubt(line, f"The {place} row (line {line:,}) may be an average of the others")
        return False

    def _is_large(self, cells: list[str], parts: Iterable[Record]) -> bool:
        """With fewer rows or smaller figures, a row often equals the sum of the others by chance."""
        return len(list(islice(parts, 3))) == 3 and max(map(abs, self._figures(cells).values())) >= 10

    def _doubt(self, line: int, text: str) -> None:
        advice = f"skip=[{line}] leaves it out; totals=True accepts it."
        self._source.notes.add(f"total:{line}", f"{text}, so it is kept.", advice, doubt=True, line=line)

    def leads(self, records: Sequence[Record], rest: Rows, *, whole: bool) -> bool:
        """Whether the first record is a total, and so left out."""
        short = whole and len(records) < _SHORT
        suspect = len(records) > 2 and (short or self.stands_out(records[0][1], records[1:50]))
        return suspect and self._judge(records[0], rest, "first")

    def end_of(self, records: Sequence[Record], everything: Rows) -> int:
        """How many of the `records` that end a table are no total. `everything` goes through all of it."""
        first = len(records) - 1
        while first > max(1, len(records) - LAST_ROWS) and (
            self._is_summary(records[first][1])
            or (first < len(records) - 1 and self._breaks(records[first][1], at_all=True))
        ):
            first -= 1
        for at in range(max(1, first), len(records)):
            line, cells = records[at]

            def parts(line: int = line) -> Iterator[Record]:
                return (record for record in everything() if record[0] < line)

            # Above other summary rows, only a sure total counts: a subtotal there belongs to its group.
            last = at == len(records) - 1
            if (
                (line < _SHORT or self.stands_out(cells, records[max(0, at - _NEIGHBOURS) : at]))
                and (last or (self._is_summary(cells) and self._adds_up(cells, parts())))
                and self._judge(records[at], parts, "last")
            ):
                self._source.total_line = line
                if not last:
                    text = f"The summary rows under the total, to line {records[-1][0]:,}, are left out too."
                    self._source.notes.add("total:under", text, line=records[at + 1][0])
                return at
        return len(records)

    def _is_summary(self, cells: list[str]) -> bool:
        return _mentions(cells) or has_label(cells, _AVERAGE) or self._breaks(cells)

    def note_subtotals(self, records: Sequence[Record], by_column: Sequence[Sequence[str]]) -> None:
        if not any(column.kind == "number" for column in self._source.columns):
            return
        if self._source.summing and (lines := [line for line, _ in records if line in self._source.summing]):
            self._doubt_subtotals("rows whose formulas sum up their own column", lines)
        for column, cells in zip(self._source.columns[:_LABEL_CELLS], by_column, strict=False):
            if column.kind != "text" and not self._source.notes.has("stray", column.name):
                continue
            if not _MAY_BE_LABEL.search("\n".join(column).lower()):
                continue
            check_stop()
            labels = {cell for cell in column if _mentions([cell])}
            found = [at for at, cell in enumerate(cells[1:-1], 1) if cell in labels] if labels else []
            if found and (
                _is_label(cells[found[0]]) or self._adds_up(records[found[0]][1], islice(records, found[0]))
            ):
                self._doubt_subtotals(f"{show(tidy(cells[found[0]]))} rows", [records[at][0] for at in found])

    def _doubt_subtotals(self, which: str, lines: list[int]) -> None:
        advice = f"skip={lines} leaves them out" if len(lines) < 9 else "Filter them out"
        text = f"There are {which} (line {lines[0]:,}), which are kept; summing may count twice."
        self._source.notes.add(
            "subtotal", text, f"{advice}; totals=True accepts them.", doubt=True, line=lines[0]
        )
