"""Rows that sum up other rows, and would be counted twice. Pure."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ..notes import show
from . import numerals
from .columns import Column
from .delimited import Record
from .rows import Source

_WORDS = (
    "total totals grandtotal subtotal sub-total totale totaal sum summe gesamt gesamtsumme gesamtergebnis "
    "insgesamt totalgénéral totalgeneral somme suma итого всего 합계 총계 소계 총합 총합계 계 合計 総計 小計 "
    "合计 总计 小计"
)
_AVERAGE_WORDS = "average avg avg. mean durchschnitt mittelwert moyenne promedio среднее 평균 平均"
_LABELS = frozenset(_WORDS.split())
_IN_LABEL = re.compile(r"total|summe|ergebnis|[소합]계|[小合][計计]|汇总|集計", re.IGNORECASE)
_AVERAGES = frozenset(_AVERAGE_WORDS.split())
_LABEL_CELLS = 4
_FIRST_LOOK = 200
# With fewer rows or smaller figures, a row often equals the sum of the others by chance.
_LEAST_ROWS = 3
_LEAST_FIGURE = 10


def _is_label(cell: str, labels: frozenset[str] = _LABELS) -> bool:
    return "".join(cell[:60].partition("(")[0].lower().split()).strip(":*-=[]") in labels


def has_label(cells: Sequence[str], labels: frozenset[str] = _LABELS) -> bool:
    return any(_is_label(cell, labels) for cell in islice(filter(str.strip, cells), _LABEL_CELLS))


def is_total(source: Source, last: Record, earlier: Callable[[], Iterable[list[str]]]) -> bool:
    """Only a row that both says it is a total and adds up is left out."""
    line, cells = last
    labelled = has_label(cells)
    words = [cell for column, cell in zip(source.columns, cells, strict=False) if column.kind != "number"]
    suspect = not cells[0].strip() or not "".join(words or "-").strip() or _IN_LABEL.search("".join(words))
    adds_up = bool(labelled or suspect) and _adds_up(cells, earlier(), source.columns)
    if labelled and adds_up:
        source.total, source.total_line = cells, line
        source.notes.add("total", f"The total row (line {line:,}) is already left out; totals=True keeps it.")
    elif labelled or adds_up:
        _note_kept(source, "last", line, "does not add up" if labelled else "has no such label")
    elif has_label(cells, _AVERAGES) and _adds_up(cells, earlier(), source.columns, mean=True):
        source.notes.add(
            "total", f"The last row (line {line:,}) may be an average of the others, but is kept."
        )
    return labelled and adds_up


def note_unlabelled(source: Source, records: list[Record]) -> None:
    """Statistics often put the whole, under a name such as "World", before or after its parts."""
    if len(records) <= _LEAST_ROWS:
        return
    rows = [cells for _, cells in records]
    for place, (line, cells), others in (("first", records[0], rows[1:]), ("last", records[-1], rows[:-1])):
        if has_label(cells):
            continue
        # Most rows are ruled out by the first few others.
        pairs = _beside_sums(cells, others[:_FIRST_LOOK], source.columns)
        outweighs = sum(abs(stated) + 1 > abs(part) for stated, part in pairs) * 2 >= len(pairs)
        if outweighs and _adds_up(cells, others, source.columns, _LEAST_FIGURE):
            _note_kept(source, place, line, "has no such label")


def _note_kept(source: Source, place: str, line: int, doubt: str) -> None:
    text = f"The {place} row (line {line:,}) may be a total, but {doubt}, so it is kept."
    source.notes.add("total" if place == "last" else "first", text)


def note_subtotals(source: Source, records: list[Record], by_column: list[list[str]]) -> None:
    if not any(column.kind == "number" for column in source.columns):
        return
    for column, cells in zip(source.columns[:_LABEL_CELLS], by_column, strict=False):
        distinct = {} if column.plain else dict.fromkeys(cells)
        label = next(filter(_is_label, distinct), None)
        # "North total" is a label, and "Total Recall" a film: the figures tell which.
        if not label and (named := next(filter(_IN_LABEL.search, distinct), None)):
            at = cells.index(named)
            above = (row for _, row in records[:at])
            if at < len(records) - 1 and _adds_up(records[at][1], above, source.columns):
                label = named
        if label:
            column.note("subtotal", f"has {show(label)} rows, which are kept; summing may count twice.")


def _beside_sums(
    total: Sequence[str], rows: Iterable[Sequence[str]], columns: Sequence[Column], *, mean: bool = False
) -> list[tuple[float, float]]:
    """Each figure in `total` that is not zero, with the sum of its column, or its `mean`."""
    figures = {
        index: figure
        for index, (column, cell) in enumerate(zip(columns, total, strict=False))
        if (numeral := numerals.parse(cell.strip())) and (figure := numeral.value(column.decimal))
    }
    sums, counts = dict.fromkeys(figures, 0.0), dict.fromkeys(figures, 0)
    for cells in rows if sums else ():
        for index in sums:
            if type(value := columns[index][cells[index]]) in (int, float):
                sums[index] += value
                counts[index] += 1
    return [(figures[index], sums[index] / ((mean and counts[index]) or 1)) for index in figures]


def _adds_up(
    total: Sequence[str],
    rows: Iterable[Sequence[str]],
    columns: Sequence[Column],
    least: int = 0,
    *,
    mean: bool = False,
) -> bool:
    """Whether at least half of the figures in `total` are the sums of their columns, to their rounding."""
    pairs, matches = _beside_sums(total, rows, columns, mean=mean), 0
    for stated, summed in pairs:
        places = len(str(stated).partition(".")[2])
        matches += abs(stated) >= least and math.isclose(stated, summed, abs_tol=0.51 * 10**-places)
    return matches > 0 and matches * 2 >= len(pairs)
