"""Where the table is among the rows of a file: its header, and what stands above and below it. Pure."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from . import dates, numerals
from .columns import Column, tidy
from .delimited import Record
from .limits import MAX_COLUMNS
from .notes import Notes, TableError, show, show_some

_TOTAL_WORDS = (
    "total totals grandtotal subtotal sub-total totale totaal sum summe gesamt gesamtsumme somme suma "
    "итого всего 합계 총계 소계 총합 총합계 계 合計 総計 小計 合计 总计 小计"
)
_TOTALS = frozenset(_TOTAL_WORDS.split())
_ASIDE = re.compile(r"#|.{1,80}:\s*$")  # a comment, or the label of an export's detail
_END_OF_FILE = "\x1a"  # as DOS programs mark it
_LOOKED_AT = 100
_MAX_ABOVE = 30
_MAX_BELOW = 10


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _extent(cells: Sequence[str]) -> int:
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def _is_data(cell: str) -> bool:
    text = cell.strip()
    return bool(text.isdigit() or numerals.parse(text) or dates.parse(text))


def _line_of(cells: Sequence[str]) -> str:
    return show(" ".join(filter(None, map(str.strip, cells))))


def _header_index(rows: Sequence[Sequence[str]]) -> int:
    counts = [_filled(row) for row in rows]
    used = [index for index, count in enumerate(counts) if count]
    width = sorted(counts[index] for index in used)[len(used) * 3 // 4]
    first = used[0]
    if any(map(_is_data, rows[first][1:2])) and counts[first] == 2:
        # Details such as "Account,123" can be as wide as the table; a blank row then sets it apart.
        for index in used[1:_MAX_ABOVE]:
            named = not counts[index - 1] and counts[index] >= width and not any(map(_is_data, rows[index]))
            if named and any(_is_data(cell) for row in rows[index + 1 : index + 2] for cell in row):
                return index
    for index in used[1:_MAX_ABOVE]:
        above = [i for i in used if i < index]
        most = max(counts[i] for i in above)
        if most >= width:
            break
        if counts[index] <= most or counts[index] < width * 0.6 or any(map(_is_data, rows[index])):
            continue
        if counts[index] < width and _ASIDE.match(rows[index][0]):
            continue
        labelled = all(counts[i] == 1 or _ASIDE.match(rows[i][0]) for i in above)
        # A header may leave its first cell empty, over row labels.
        corner = not rows[first][0].strip() and most >= width - 1
        apart = not counts[index - 1] or any(_is_data(cell) for i in above for cell in rows[i][1:2])
        narrow = all(len(rows[i]) < len(rows[index]) for i in above) and most < counts[index] - 1
        if not corner and (labelled or apart or narrow or most <= counts[index] / 2):
            return index
    # A header of years or dates looks like data, but a lone cell above it is still a title.
    titles = (i for i in used[:_MAX_ABOVE] if counts[i] > 1 or (width < 3 and len(rows[i]) > 1))
    return next(titles, first) if width > 1 else first


class Layout:
    """Reads the header at once; `body()` then gives the data rows, each at least as wide as the header."""

    def __init__(self, records: Iterator[Record], notes: Notes, header: int | None = None) -> None:
        self._notes = notes
        start = _leading(records, header, notes.name)
        rows = [cells for _, cells in start]
        at = _header_index(rows) if header is None else _index_of(start, header, notes.name)
        self.above = rows[: max(at, 0)]
        self.below: list[list[str]] = []
        header_cells = rows[at] if at >= 0 else []
        self.width = _width(header_cells, rows[at + 1 :])
        if self.width > MAX_COLUMNS:
            raise TableError(f"{notes.name} has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.header = (header_cells + [""] * self.width)[: self.width]
        self.names = _names(self.header, notes)
        self._records = chain(start[at + 1 :], records)
        if header is None:
            self._explain(start[at][0], header_cells, rows[at + 1 :])

    def _explain(self, line: int, header: list[str], rows: list[list[str]]) -> None:
        if titles := [row for row in self.above if _filled(row)]:
            self._notes.add(
                "title",
                f"The header is line {line}; what is above it ({_line_of(titles[0])}) is left out. "
                "Pass header=N to name another line.",
            )
        if len(header) < self.width:
            self._notes.add(
                "long", f"The header has {len(header)} names, but most rows have {self.width} cells."
            )
        data = [cell.strip() for cell in header if _is_data(cell)]
        below = max((sum(map(_is_data, row)) for row in rows[:5]), default=0)
        years = len(data) > 1 and all(re.fullmatch(r"(?:19|20)\d\d", cell) for cell in data)
        if data and len(data) >= below and not years:
            self._notes.add(
                "header",
                f"Line {line} is used as the header but looks like data. If it is, pass header=False.",
            )

    def body(self) -> Iterator[Record]:
        width, header = self.width, self.header
        remarks: list[Record] = []
        gap = False
        for record in self._records:
            cells = record[1]
            if not gap and len(cells) == width > 1 and cells[0].strip() and cells != header:
                yield record
            elif not "".join(cells).strip().strip(_END_OF_FILE) and (width > 1 or cells != [""]):
                gap = True
            elif cells == header and width > 1:
                self._notes.add("repeat", f"Line {record[0]:,} repeats the header; such lines are left out.")
            elif len(remarks) < _MAX_BELOW and self._is_remark(cells, gap):
                remarks.append(record)
                gap = True
            else:
                if gap:
                    self._note_gap(record[0])
                yield from map(self._fitted, (*remarks, record))
                remarks, gap = [], False
        self.below = [cells for _, cells in remarks]
        if remarks:
            self._notes.add("footer", f"The text below the table ({_line_of(self.below[0])}) is left out.")

    def as_spelled(self) -> Iterator[list[str]]:
        """The header and everything under it that is not blank, with nothing else left out."""
        yield self.header
        for _, cells in self._records:
            if "".join(cells).strip() or (self.width == 1 and cells):
                yield cells if len(cells) <= self.width else cells[: max(self.width, _extent(cells))]

    def _is_remark(self, cells: list[str], gap: bool) -> bool:
        if cells[0].startswith("```"):
            return True
        alone = _extent(cells) == 1 and (self.width > 2 or len(cells) < self.width)
        worded = len(cells) < self.width or re.search(r"\S[ :]", cells[0].strip())
        return alone and bool(worded) and (gap or cells[0].startswith("# ")) and not _is_data(cells[0])

    def _note_gap(self, line: int) -> None:
        if self.width == 1:
            self._notes.add("gap", f"Blank lines, as before line {line:,}, are not counted as rows.")

    def _fitted(self, record: Record) -> Record:
        line, cells = record
        count = max(_extent(cells), min(len(cells), self.width))
        if count > MAX_COLUMNS:
            raise TableError(f"{self._notes.name}: line {line:,} has over {MAX_COLUMNS:,} cells.")
        if count != self.width:
            cause, effect = (
                ("short", "Missing cells are None.")
                if count < self.width
                else ("long", f"Its cells may be shifted; extra ones are under 'column_{self.width + 1}' on.")
            )
            self._notes.add(cause, f"Line {line:,} is ragged: {count} cells, not {self.width}. {effect}")
        return line, cells[:count] + [""] * (self.width - count)


def _leading(records: Iterator[Record], header: int | None, name: str) -> list[Record]:
    """Enough rows to find the header in, from the first that is not blank."""
    start: list[Record] = []
    size = used = 0
    for record in records:
        if start or _filled(record[1]):
            start.append(record)
            size += len(record[1])
            used += record[0] >= (header or 0)
        if used >= _LOOKED_AT or (size > 200_000 and used > 1):
            break
    if not start:
        raise TableError(f"{name} is empty.")
    return start


def _index_of(start: list[Record], header: int, name: str) -> int:
    for index, (line, cells) in enumerate(start):
        if line == header and _filled(cells):
            return index
    if header:
        raise TableError(f"{name} has no header on line {header}. Lines count from 1.")
    return -1


def _width(header: list[str], rows: list[list[str]]) -> int:
    extents = Counter(filter(None, map(_extent, rows)))
    usual = [extent for extent, count in extents.items() if count > max(1, extents.total() / 2)]
    return max([_extent(header), *usual, *(n for n in extents if n <= len(header) or not header)])


def _names(header: Sequence[str], notes: Notes) -> list[str]:
    wanted = [" ".join(tidy(cell).split()) or f"column_{n}" for n, cell in enumerate(header, 1)]
    taken, seen, names, renamed = set(wanted), Counter[str](), [], []
    for name in wanted:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
            renamed.append(name)
        names.append(name)
    if renamed:
        notes.add("duplicate", f"Duplicate column names: the later ones are called {show_some(renamed)}.")
    return names


def is_total_label(cell: str) -> bool:
    return "".join(cell[:60].partition("(")[0].lower().split()).strip(":*-=[]") in _TOTALS


def has_total_label(cells: Sequence[str]) -> bool:
    return any(map(is_total_label, cells[:4]))


def adds_up(total: Sequence[str], rows: Iterable[Sequence[str]], columns: Sequence[Column]) -> bool:
    """Whether at least half of the figures in `total` are the sums of their columns, to their rounding."""
    figures = {
        i: numeral
        for i, cell in enumerate(total[: len(columns)])
        if (numeral := numerals.parse(cell.strip()))
    }
    sums = dict.fromkeys(figures, 0.0)
    for cells in rows:
        for index in sums:
            if type(value := columns[index][cells[index]]) in (int, float):
                sums[index] += value
    matches = 0
    for index, numeral in figures.items():
        stated = numeral.value(columns[index].decimal)
        places = len(str(stated).partition(".")[2])
        matches += bool(stated) and math.isclose(stated, sums[index], abs_tol=0.51 * 10**-places)
    return matches > 0 and matches * 2 >= sum(1 for n in figures.values() if n.value("."))


def without_last(records: Iterable[Record], last: deque[Record]) -> Iterator[Record]:
    """All but the last record, which is left in `last`."""
    remaining = iter(records)
    last.extend(islice(remaining, 1))
    for record in remaining:
        yield last.pop()
        last.append(record)
