"""Where a table begins among the rows of a file: its header, of one row or several, and its width. Pure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, takewhile, zip_longest

from ..limits import MAX_COLUMNS
from ..notes import Notes, TableError, show_some
from .columns import is_missing, tidy
from .delimited import resized
from .held import Record, Run
from .options import letters
from .rows import Source
from .signs import YEAR, extent, figure_columns, filled, is_data, is_sentence, line_of, names_over
from .stored import as_shown

_ASIDE = re.compile(r"#|.{1,80}:\s*$")  # a comment, or the label of an export's detail
_LOOKED_AT = 100
_MAX_ABOVE = 30
_MAX_HEADER_ROWS = 4


def _header_index(rows: Sequence[Sequence[str]]) -> int:
    counts = [filled(row) for row in rows]
    used = [index for index, count in enumerate(counts) if count]
    width = sorted(counts[index] for index in used)[len(used) * 3 // 4]
    first = used[0]
    prose = list(takewhile(lambda i: counts[i] == 1 or is_sentence(rows[i]), used[:-1]))
    if any(counts[i] > 1 for i in prose):
        names, *under = (rows[i] for i in used[len(prose) :])
        if not any(map(is_data, names)) and names_over(names, under, figure_columns(under)):
            return used[len(prose)]
    if counts[first] <= 2:
        # Details such as "Account,123" can be as wide as the table; a blank row then sets it apart.
        for index in used[1:_MAX_ABOVE]:
            named = not counts[index - 1] and counts[index] >= width and not any(map(is_data, rows[index]))
            detailed = any(map(is_data, rows[first][1:2])) or _ASIDE.match(rows[first][0])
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
        if counts[index] < width and _ASIDE.match(rows[index][0]):
            continue
        labelled = all(counts[i] == 1 or _ASIDE.match(rows[i][0]) for i in above)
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


def _is_rule(rows: Sequence[Sequence[str]]) -> bool:
    """Whether there is a row that only underlines the header, as a database's client prints one."""
    return any(re.fullmatch(r"[-=+ ]*[-=]{4}[-=+ ]*", " ".join(row)[:2000]) for row in rows)


class Layout:
    """Finds the header at once, and tells `source`. `runs` are then the rows under it."""

    def __init__(self, runs: Iterator[Run], source: Source) -> None:
        self._source, self._notes, given = source, source.notes, source.options.header
        start, rest = _leading(runs, max(given or [0]), source.notes.name)
        self._lines, self._rows = [line for line, _ in start], [cells for _, cells in start]
        if given is None:
            first = last = 0 if source.area else _header_index(self._rows)
            first, last = self._grown(first)
            last -= first == last and self._is_record(first)
            heads = list(range(first, last + 1))
        else:
            heads = [self._index_of(line) for line in given]
            first, last = (heads[0], heads[-1]) if heads else (0, -1)
        named = heads if given or self._joins(heads) else heads[:1]
        header = self._rows[first] if len(named) == 1 else self._joined(named)
        last += _is_rule(self._rows[last + 1 : last + 2])
        self.sample = [row for row in self._rows[last + 1 :] if filled(row)]
        self.width = _width(header, self.sample)
        if self.width > MAX_COLUMNS:
            raise TableError(f"{source.notes.name} has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.figures = {index for index in figure_columns(self.sample) if index < self.width}
        self.heads = [self._rows[index] for index in heads]
        self.runs = filter(None, chain([start[last + 1 :] + rest], runs))
        source.header_lines = tuple(self._lines[index] for index in heads)
        source.header = resized(header, self.width, self.width)
        source.names = _names(source.header, source.notes)
        if given is None and heads:
            self._explain(header, joined=len(named) > 1)
            self._doubt_header(header)
        elif given is None:
            line = self._lines[first]
            text = f"Line {line} looks like data, so the table is taken to have no header."
            advice = f"header=False accepts that; if it is one, pass header={line}."
            self._notes.add("header", text, advice, doubt=True, line=line)
        if not source.area:
            self._note_beside()

    def _index_of(self, line: int) -> int:
        if line in self._lines and filled(self._rows[self._lines.index(line)]):
            return self._lines.index(line)
        raise TableError(
            f"{self._notes.name} has no header on line {line}. Leave out header= to have it found."
        )

    def _is_record(self, at: int) -> bool:
        """Whether the row has figures just where those under it do, and they are no numbers of columns."""
        row, under = self._rows[at], [row for row in self._rows[at + 1 :] if filled(row)]
        own, figures = figure_columns([row]), figure_columns(under or [row])
        data = [tidy(row[index]) for index in sorted(own)]
        if not own or own != {i for i in figures if i < len(row) and not is_missing(tidy(row[i]))}:
            return False
        periods = names_over(row, under, figures) or all(map(YEAR.fullmatch, data))
        return not periods and (0 in own or not all(map(str.isdigit, data)))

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
        if not places or not filled(low) or any(_ASIDE.match(top[index]) for index in places):
            return False
        repeats = len(set(filter(None, low))) < filled(low)
        end = extent(low)
        completes = any(index < end and not low[index] for index in places)
        if len(places) == 1:
            # Merged over every column, it is a title.
            partial = any(right < end - 1 for right in self._spans(upper).values())
            return any(low[: places[0]]) and (repeats or partial)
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
            units = (
                all(word[0] in "([" for word in words)
                or (
                    most
                    and not row[0].strip()
                    and (0 not in figures or filled(row) == len(words))  # else a record that lacks its number
                    and sum(any(map(is_data, cells)) for cells in under[:5]) > 2
                )
            )
            echoes = any(a.strip() == b.strip() != "" for a, b in zip(row, self._rows[at], strict=False))
            if not (units or self._groups(last) or (most and len(set(words)) > 1 and (echoes or last > at))):
                break
            last += 1
        return first, last

    def _joins(self, heads: list[int]) -> bool:
        """Further rows are part of the names only if the first does not name every column by itself."""
        if len(heads) < 2:
            return False
        names = [cell.strip() for cell in self._rows[heads[0]]]
        corner = not names[0] and not self._groups(heads[0])
        return len(set(filter(None, names))) + corner < max(extent(self._rows[index]) for index in heads)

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
        if titles := [row for row in self._rows[: self._lines.index(line)] if filled(row)]:
            text = f"The header is line {line}; what is above it ({line_of(titles[0])}) is left out."
            add("title", text, "Only if that is wrong, pass header=N.", line=line)
        if more:
            text = f"Lines {line} to {more[-1]} are the header" + (
                ", joined into one name for each column." if joined else f"; the names are from line {line}."
            )
            advice = f"header={line} makes rows of the others; header={[line, *more]} joins all."
            add("headers", text, advice, line=more[0])
        if not self.sample:
            add(
                "no_rows",
                f"Line {line} is taken as the header, and no rows follow.",
                "If it is data, pass header=False.",
            )
        if self.width > len(header):
            text = f"The header has {len(header)} names, but most rows have {self.width} cells."
            add("long", text, "Check that each name stands over its own column.", doubt=True, line=line)

    def _doubt_header(self, header: list[str]) -> None:
        (line, *more), add = self._source.header_lines, self._notes.add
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
        periods = all(map(YEAR.fullmatch, data)) or names_over(header, self.sample, self.figures)
        if data and len(data) >= most and not (len(data) > 1 and periods):
            text = f"Line {line} is used as the header but looks like data."
            add("header", text, f"If it is, pass header=False; if not, header={line}.", doubt=True, line=line)

    def _note_beside(self) -> None:
        """An empty column may only space out one table. Two tables differ in height or repeat their names."""
        header, left = self._source.header, self._source.left
        if all(map(str.strip, header)) or len(self._source.header_lines) > 1:
            return
        heights = list(map(extent, zip_longest(header, *self.sample, fillvalue="")))[: self.width]
        used = [index for index, height in enumerate(heights) if height]
        gaps = ((end, start) for end, start in pairwise(used) if start > end + 1 and end > used[0])
        for end, start in islice(gaps, 20):
            labelled = start < used[-1] and (start not in self.figures or header[start] == header[used[0]])
            if labelled or max(heights[:start]) != max(heights[start:]):
                line = max(self._source.header_lines or [1])
                a, b, c, d = (letters(left + index) for index in (used[0], end, start, used[-1]))
                text = f"Another table may start in column {c}; both are read as one."
                advice = f"Pass range='{a}{line}:{b}' or '{c}{line}:{d}'; '{a}{line}:{d}' accepts it."
                self._notes.add("beside", text, advice, doubt=True, line=line)
                return


def _leading(runs: Iterator[Run], header: int, name: str) -> tuple[list[Record], list[Record]]:
    """Enough rows to find the header in, from the first that is not blank; and the rest of their run."""
    start: list[Record] = []
    size = used = 0
    for records in map(iter, runs):
        for record in records:
            if start or filled(record[1]):
                start.append(record)
                size += len(record[1]) + sum(map(len, record[1])) // 20
                used += record[0] >= header
            if used >= _LOOKED_AT or (size > 200_000 and used > 1):
                return start, list(records)
    if not start:
        raise TableError(f"{name} is empty.")
    return start, []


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
