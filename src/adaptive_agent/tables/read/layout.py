"""Where the table is among the rows of a file: its header, and what stands above and below it. Pure."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat

from ..limits import MAX_COLUMNS
from ..notes import Notes, TableError, show, show_some
from . import dates, numerals
from .columns import is_missing, tidy
from .delimited import Record, resized
from .stored import as_shown

_ASIDE = re.compile(r"#|.{1,80}:\s*$")  # a comment, or the label of an export's detail
_YEAR = re.compile(r"(?:19|20)\d\d")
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


def _could_start_table(cells: Sequence[str], following: Sequence[str]) -> bool:
    """As its title or its header, which may have an empty corner, and years or dates over other cells."""
    names = [cell.strip() for cell in cells[: _extent(cells)]]
    corner = len(names) > 2 and not names[0]
    under = chain(map(str.strip, following), repeat(""))
    return len(set(names)) == len(names) and all(
        not is_missing(name) and (not _is_data(name) or (_is_period(name) and cell and not _is_period(cell)))
        for name, cell in islice(zip(names, under, strict=False), corner, None)
    )


def _is_period(text: str) -> bool:
    return bool(_YEAR.fullmatch(text) or dates.parse(text))


def _could_be_units(first: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether `first` has words over the columns in which `rows` have only figures."""
    if not rows or any(map(_is_data, first)):
        return False
    columns = ([cell for cell in cells if cell.strip()] for cells in zip(*rows, strict=False))
    over = [
        top.strip() for top, cells in zip(first, columns, strict=False) if cells and all(map(_is_data, cells))
    ]
    words = [top for top in over if not is_missing(top)]
    return len(words) > 1 or (bool(words) and (is_missing(first[0].strip()) or words[0][0] in "(["))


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
        self.header_lines = (start[at][0],) if at >= 0 else ()
        self.below: list[list[str]] = []
        header_cells = rows[at] if at >= 0 else []
        self.width = _width(header_cells, rows[at + 1 :])
        if self.width > MAX_COLUMNS:
            raise TableError(f"{notes.name} has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.header = resized(header_cells, self.width, self.width)
        self.names = _names(self.header, notes)
        self._records = chain(start[at + 1 :], records)
        if header is None:
            self._explain(start[at][0], header_cells, start[at + 1 :])

    def _explain(self, line: int, header: list[str], below: list[Record]) -> None:
        if titles := [row for row in self.above if _filled(row)]:
            self._notes.add(
                "title",
                f"The header is line {line}; what is above it ({_line_of(titles[0])}) is left out. "
                "If that is wrong, pass header=.",
            )
        if len(header) < self.width:
            self._notes.add(
                "long", f"The header has {len(header)} names, but most rows have {self.width} cells."
            )
        data = [cell.strip() for cell in header if _is_data(cell)]
        most = max((sum(map(_is_data, row)) for _, row in below[:5]), default=0)
        years = len(data) > 1 and all(map(_YEAR.fullmatch, data))
        if data and len(data) >= most and not years:
            self._notes.add(
                "header",
                f"Line {line} is used as the header but looks like data. If it is, pass header=False.",
            )
        used = [(number, cells) for number, cells in below if _filled(cells)][:6]
        if used and _could_be_units(used[0][1], [cells for _, cells in used[1:]]):
            self._notes.add(
                "units", f"Line {used[0][0]} may hold units or more of the header, but is kept as a row."
            )

    def body(self) -> Iterator[Record]:
        width, header = self.width, self.header
        remarks: list[Record] = []
        gap = False
        after_gap: Record | None = None  # until the next row shows whether it heads another table
        for record in self._records:
            cells = record[1]
            if after_gap and _filled(cells) and _could_start_table(after_gap[1], cells):
                self._note_second_table(after_gap[0])
            after_gap = None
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
                    after_gap = record if width > 1 and "second" not in self._notes.by_cause else None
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

    def _note_second_table(self, line: int) -> None:
        self._notes.add(
            "second",
            f"Line {line:,} may start another table, but is kept as a row. "
            "Pass header=N to read from line N.",
        )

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
        return line, resized(cells, count, self.width)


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
        raise TableError(f"{name} has no header on line {header}. Leave out header= to have it found.")
    return -1


def _width(header: list[str], rows: list[list[str]]) -> int:
    extents = Counter(filter(None, map(_extent, rows)))
    usual = [extent for extent, count in extents.items() if count > max(1, extents.total() / 2)]
    return max([_extent(header), *usual, *(n for n in extents if n <= len(header) or not header)])


def _names(header: Sequence[str], notes: Notes) -> list[str]:
    wanted = [" ".join(tidy(as_shown(cell)).split()) or f"column_{n}" for n, cell in enumerate(header, 1)]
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


def without_last(records: Iterable[Record], last: deque[Record]) -> Iterator[Record]:
    """All but the last record, which is left in `last`."""
    remaining = iter(records)
    last.extend(islice(remaining, 1))
    for record in remaining:
        yield last.pop()
        last.append(record)
