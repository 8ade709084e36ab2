"""Where a table begins among the rows of a file: its header, of one row or several, and its width. Pure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, zip_longest

from ..limits import MAX_COLUMNS
from ..notes import Notes, TableError, show, show_some
from . import dates, numerals
from .columns import is_missing, tidy
from .delimited import Record, resized
from .options import letters
from .rows import Source
from .stored import as_shown

ASIDE = re.compile(r"#|.{1,80}:\s*$")  # a comment, or the label of an export's detail
YEAR = re.compile(r"(?:19|20)\d\d")
_DIGIT = re.compile(r"\d")
_LOOKED_AT = 100
_MAX_ABOVE = 30
_MAX_HEADER_ROWS = 4


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def extent(cells: Sequence[str]) -> int:
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def is_data(cell: str) -> bool:
    text = tidy(cell)
    return bool(
        _DIGIT.search(text)
        and (numerals.PLAIN.fullmatch(text) or text.isdigit() or numerals.parse(text) or dates.parse(text))
    )


def is_word(cell: str) -> bool:
    return not is_missing(tidy(cell)) and not is_data(cell)


def line_of(cells: Sequence[str]) -> str:
    return show(" ".join(filter(None, map(str.strip, cells))))


def figure_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    """Those in which most cells are numbers or dates."""
    rows = rows[: max(3, min(30, 3000 // max(map(len, rows), default=1)))]
    columns = (
        [cell for cell in cells if not is_missing(tidy(cell))] for cells in zip_longest(*rows, fillvalue="")
    )
    return {index for index, cells in enumerate(columns) if sum(map(is_data, cells)) * 2 >= len(cells) > 0}


def names_over(cells: Sequence[str], under: Sequence[Sequence[str]], figures: set[int]) -> list[str]:
    """The cells that stand over columns of figures, if all of them name rather than continue those."""

    def is_period(text: str) -> bool:
        return bool(YEAR.fullmatch(text.strip()) or dates.parse(text.strip()))

    def names(index: int) -> bool:
        below = [row[index] for row in under[:5] if index < len(row) and not is_missing(row[index].strip())]
        return is_word(cells[index]) or (
            is_period(cells[index]) and bool(below) and not any(map(is_period, below))
        )

    over = [index for index in sorted(figures) if index < len(cells) and not is_missing(tidy(cells[index]))]
    return [cells[index].strip() for index in over] if all(map(names, over)) else []


def _header_index(rows: Sequence[Sequence[str]]) -> int:
    counts = [filled(row) for row in rows]
    used = [index for index, count in enumerate(counts) if count]
    width = sorted(counts[index] for index in used)[len(used) * 3 // 4]
    first = used[0]
    if counts[first] <= 2:
        # Details such as "Account,123" can be as wide as the table; a blank row then sets it apart.
        for index in used[1:_MAX_ABOVE]:
            named = not counts[index - 1] and counts[index] >= width and not any(map(is_data, rows[index]))
            detailed = any(map(is_data, rows[first][1:2])) or ASIDE.match(rows[first][0])
            if (
                named
                and detailed
                and any(is_data(cell) for row in rows[index + 1 : index + 2] for cell in row)
            ):
                return index
    for index in used[1:_MAX_ABOVE]:
        above = [i for i in used if i < index]
        most = max(counts[i] for i in above)
        if most >= width:
            break
        if counts[index] <= most or counts[index] < width * 0.6:
            continue
        under = [rows[i] for i in used if i > index]
        if any(map(is_data, rows[index])) and not names_over(rows[index], under, figure_columns(under)):
            continue
        if counts[index] < width and ASIDE.match(rows[index][0]):
            continue
        labelled = all(counts[i] == 1 or ASIDE.match(rows[i][0]) for i in above)
        # A header may leave its first cell empty, over row labels.
        corner = not rows[first][0].strip() and most >= max(2, width - 1)
        apart = not counts[index - 1] or any(is_data(cell) for i in above for cell in rows[i][1:2])
        narrow = all(len(rows[i]) < len(rows[index]) for i in above) and most < counts[index] - 1
        if not corner and (labelled or apart or narrow or most <= counts[index] / 2):
            return index
    # A lone cell above a header that looks like data is still a title.
    titles = (
        i
        for i in used[:_MAX_ABOVE]
        if counts[i] > 1 or (width < 3 and len(rows[i]) > 1 and i + 1 in used and not rows[i][0].strip())
    )
    return next(titles, first) if width > 1 else first


class Layout:
    """Finds the header at once, and tells `source`. `records` are then the rows under it."""

    def __init__(self, records: Iterator[Record], source: Source) -> None:
        self._source, self._notes, given = source, source.notes, source.options.header
        start = _leading(records, max(given or [0]), source.notes.name)
        self._lines, self._rows = [line for line, _ in start], [cells for _, cells in start]
        if given is None:
            first = last = 0 if source.area else _header_index(self._rows)
            first, last = self._grown(first)
            heads = list(range(first, last + 1))
        else:
            heads = [self._index_of(line) for line in given]
            first, last = (heads[0], heads[-1]) if heads else (0, -1)
        named = heads if given or self._joins(heads) else heads[:1]
        header = self._rows[first] if len(named) == 1 else self._joined(named)
        self.sample = [row for row in self._rows[last + 1 :] if filled(row)]
        self.width = _width(header, self.sample)
        if self.width > MAX_COLUMNS:
            raise TableError(f"{source.notes.name} has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.figures = {index for index in figure_columns(self.sample) if index < self.width}
        self.heads = [self._rows[index] for index in heads]
        self.records = chain(start[last + 1 :], records)
        source.above, source.header_lines = self._rows[:first], tuple(self._lines[index] for index in heads)
        source.header, source.headless = resized(header, self.width, self.width), not heads
        source.names = _names(source.header, source.notes)
        if given is None:
            self._explain(header, joined=len(named) > 1)
        if not source.area:
            self._note_beside()

    def _index_of(self, line: int) -> int:
        if line in self._lines and filled(self._rows[self._lines.index(line)]):
            return self._lines.index(line)
        raise TableError(
            f"{self._notes.name} has no header on line {line}. Leave out header= to have it found."
        )

    def _spans(self, index: int) -> dict[int, int]:
        """The last column of each merged cell in a row, by its first."""
        line, left = self._lines[index], self._source.left
        return {
            a.left - left: a.right - left for a in self._source.merged if a.top == line and a.right > a.left
        }

    def _groups(self, upper: int) -> bool:
        """Whether a row names groups of the columns that the next one names."""
        top, low = self._rows[upper], [cell.strip() for cell in self._rows[upper + 1]]
        places = [index for index, cell in enumerate(top) if cell.strip()]
        if not places or not filled(low) or any(ASIDE.match(top[index]) for index in places):
            return False
        repeats = len(set(filter(None, low))) < filled(low)
        completes = any(index < extent(low) and not low[index] for index in places)
        if len(places) == 1:
            return places[0] > next(index for index, cell in enumerate(low) if cell) and (
                repeats or (bool(self._spans(upper)) and max(self._spans(upper).values()) < extent(low) - 1)
            )
        spaced = any(
            not cell.strip() and name
            for cell, name in zip_longest(top[places[0] :], low[places[0] :], fillvalue="")
        )
        grouped = spaced or len({top[index] for index in places}) < len(places)
        return (repeats and grouped) or bool(self._spans(upper)) or (completes and spaced)

    def _grown(self, at: int) -> tuple[int, int]:
        """The first and last row of the header that includes row `at`."""
        first = last = at
        while first and at - first < _MAX_HEADER_ROWS - 1 and self._groups(first - 1):
            first -= 1
        while last - first < _MAX_HEADER_ROWS - 1 and last + 2 < len(self._rows):
            row, under = self._rows[last + 1], [row for row in self._rows[last + 2 :] if filled(row) > 1]
            figures = figure_columns(under)
            words = names_over(row, under, figures)
            if (
                not words
                or filled(row) < 2 - (not row[0].strip())
                or any(is_data(c) and c.strip() not in words for c in row)
            ):
                break
            # A first record may say "pending" where the others have a figure, so words alone prove nothing.
            most = len(words) >= len(figures) * 0.6
            units = all(word[0] in "([" for word in words) or (
                most and not row[0].strip() and sum(any(map(is_data, cells)) for cells in under[:5]) > 2
            )
            echoes = any(a.strip() == b.strip() != "" for a, b in zip(row, self._rows[at], strict=False))
            if not (units or self._groups(last) or (most and len(set(words)) > 1 and (echoes or last > at))):
                break
            last += 1
        return first, last

    def _joins(self, heads: list[int]) -> bool:
        """Further rows are part of the names only if the first does not name every column by itself."""
        names = [cell.strip() for cell in self._rows[heads[0]]] if heads else []
        width = max((extent(self._rows[index]) for index in heads), default=0)
        return len(heads) != 1 and len(set(filter(None, names))) < width - (
            names[:1] == [""] and not self._groups(heads[0])
        )

    def _joined(self, heads: list[int]) -> list[str]:
        width = max((extent(self._rows[index]) for index in heads), default=0)
        parts: list[list[str]] = [[] for _ in range(width)]
        starts: set[int] = set()  # of groups, which no name in a lower row crosses
        for index in heads:
            name, until, spans = "", 0, self._spans(index)
            for column, cell in enumerate(resized(self._rows[index], width, width)):
                if cell.strip():
                    name, until = as_shown(cell).strip(), spans.get(column, column if spans else width)
                    starts.add(column)
                elif (
                    column in starts
                    or column > until
                    or index == heads[-1]
                    or not any(filled(self._rows[i][column : column + 1]) for i in heads)
                ):
                    name = ""
                if name and name not in parts[column][-1:]:
                    parts[column].append(name)
        return [" ".join(part) for part in parts]

    def _explain(self, header: list[str], *, joined: bool) -> None:
        (line, *more), add = self._source.header_lines, self._notes.add
        if titles := [row for row in self._source.above if filled(row)]:
            text = f"The header is line {line}; what is above it ({line_of(titles[0])}) is left out."
            add("title", text, "Only if that is wrong, pass header=N.", line=line)
        if more:
            text = f"Lines {line} to {more[-1]} are the header" + (
                ", joined into one name for each column." if joined else f"; the names are from line {line}."
            )
            advice = f"header={line} makes rows of the others; header={[line, *more]} joins all."
            add("headers", text, advice, line=more[0])
        if self.width > len(header):
            text = f"The header has {len(header)} names, but most rows have {self.width} cells."
            add("long", text, "Check that each name stands over its own column.", doubt=True, line=line)
        for at in range(self._lines.index([line, *more][-1]) + 1, min(len(self._rows) - 2, 12)):
            row, other = self._rows[at], self._lines[at]
            if (
                any(map(is_data, row))
                or row in self.heads
                or min(map(filled, self._rows[at - 1 : at + 1])) < 2
            ):
                continue
            if len(set(names_over(row, self._rows[at + 1 :], self.figures))) > bool(row[0].strip()):
                text = f"Line {other} has words where the rows have figures, and may be a header."
                advice = f"header={other} makes it so, skip=[{other}] drops it, and header={line} keeps it."
                add("header", text, advice, doubt=True, line=other)
        data = [cell.strip() for cell in header if is_data(cell)]
        most = max((sum(map(is_data, row)) for row in self.sample[:5]), default=0)
        if (
            data
            and len(data) >= most
            and not (len(data) > 1 and all(map(YEAR.fullmatch, data)))
            and not (len(data) > 1 and names_over(header, self.sample, self.figures))
        ):
            text = f"Line {line} is used as the header but looks like data."
            add("header", text, f"If it is, pass header=False; if not, header={line}.", doubt=True, line=line)

    def _note_beside(self) -> None:
        """An empty column may only space out one table. Two tables differ in height or repeat their names."""
        rows = [self._source.header, *self.sample]
        columns = (
            list(zip_longest(*rows, fillvalue=""))[: self.width] if "" in map(str.strip, rows[0]) else []
        )
        used = [index for index, cells in enumerate(columns) if filled(cells)]
        for end, start in pairwise(used):
            if start > end + 1 and len(self._source.header_lines) < 2:
                heights = [max(map(extent, side)) for side in (columns[:start], columns[start:])]
                first_is_label = start not in self.figures or rows[0][start] == rows[0][used[0]]
                if end > used[0] and (heights[0] != heights[1] or (first_is_label and start < used[-1])):
                    at, line = self._source.left, max(self._source.header_lines or [1])
                    one, other = (
                        f"{letters(at + a)}{line}:{letters(at + b)}"
                        for a, b in ((used[0], end), (start, used[-1]))
                    )
                    text = f"Another table may start in column {letters(at + start)}; both are read as one."
                    self._notes.add(
                        "beside", text, f"Pass range={one!r} or {other!r}.", doubt=True, line=line
                    )
                    return


def _leading(records: Iterator[Record], header: int, name: str) -> list[Record]:
    """Enough rows to find the header in, from the first that is not blank."""
    start: list[Record] = []
    size = used = 0
    for record in records:
        if start or filled(record[1]):
            start.append(record)
            size += len(record[1]) + sum(map(len, record[1])) // 20
            used += record[0] >= header
        if used >= _LOOKED_AT or (size > 200_000 and used > 1):
            break
    if not start:
        raise TableError(f"{name} is empty.")
    return start


def _width(header: list[str], rows: list[list[str]]) -> int:
    extents = Counter(map(extent, rows))
    usual = [size for size, count in extents.items() if count > max(1, extents.total() / 2)]
    return max([extent(header), *usual, *(n for n in extents if n <= len(header) or not header)])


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
