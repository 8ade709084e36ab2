"""Split lines of text into cells, and find the separator that does it. Pure."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, repeat
from typing import NamedTuple

from ..limits import MAX_LINE
from ..notes import Notes, TableError
from . import numerals
from .held import Held, Run
from .held import Record as Record

NO_SEPARATOR = "\x1f"  # for one column, whose commas are part of its cells
_SEPARATORS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_MAX_CELL_LINES = 100_000
_MAX_REREAD_LINES = 1_000_000


class Dialect(NamedTuple):
    separator: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    bom: bool = False
    quote_all: bool = False
    spaced: bool = False  # a space may stand before an opening quote
    sep_line: bool = False
    escape: bool = False  # a quote inside quotes is written \", not doubled


class Quoted(str):
    """A cell that stood in quotes. To many programs, "007" is text and "" is not a missing value."""

    __slots__ = ()


class Unquoted(str):
    """A cell that stood in none, though a new one would: 5" pipe, or any cell where most are quoted."""

    __slots__ = ()


class _QuotingRow(list[str]):
    """Cells, some of which stood in quotes. Which ones is worked out only if they are written again."""

    __slots__ = ("text",)
    text: str


def _row(cells: list[str], text: str) -> list[str]:
    row = _QuotingRow(cells)
    row.text = text
    return row


def resized(cells: list[str], kept: int, width: int) -> list[str]:
    """The first `kept` cells, and empty ones up to `width`."""
    fitted = cells[:kept] + [""] * (width - min(kept, len(cells)))
    return _row(fitted, cells.text) if isinstance(cells, _QuotingRow) else fitted


def with_quotes(cells: Sequence[str], dialect: Dialect) -> Sequence[str]:
    """The same cells, as `Quoted` or `Unquoted` where that would not be the usual way to write them."""
    if not isinstance(cells, _QuotingRow):
        return list(map(Unquoted, cells)) if dialect.quote_all else cells
    marked: list[str] = []
    text, at = cells.text, 0
    for cell in cells:
        while dialect.spaced and text.startswith(" ", at):
            at += 1
        if text.startswith('"', at):
            marked.append(cell if dialect.quote_all else Quoted(cell))
            at += 2 + cell.count('"')
        else:
            marked.append(Unquoted(cell) if dialect.quote_all or '"' in cell else cell)
        at += len(cell) + 1
    return marked


def split(pieces: Iterator[str], dialect: Dialect, notes: Notes) -> Iterator[Record]:
    """`pieces` end at line ends. An unpaired quote is taken as text, so that it cannot swallow later rows."""
    return chain.from_iterable(runs(pieces, dialect, notes))


def _unescaped(text: str) -> str:
    return "\\".join(part.replace('\\"', '""') for part in text.split("\\\\"))


def runs(pieces: Iterator[str], dialect: Dialect, notes: Notes) -> Iterator[Run]:
    """The same records, a piece at a time."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    pieces = map(_unescaped, pieces) if dialect.escape else pieces
    if dialect.sep_line:
        pieces = chain([_SEP_LINE.sub("", next(pieces, ""), 1)], pieces)
    number, reread = 1 + dialect.sep_line, 0
    for piece in pieces:
        if run := _unquoted(piece, number, dialect) or _line_by_line(piece, number, dialect):
            number += len(run)
            yield run
            continue
        waiting, records = deque(_lines(piece)), list[Record]()
        while waiting:
            held: list[str] = []
            cells = _next_record(_feed(waiting, pieces, held), held, number, dialect, notes)
            if cells is None:
                if (reread := reread + len(held) - 1) > _MAX_REREAD_LINES:
                    raise TableError(f"{notes.name}: from line {number:,}, too many quotes never close.")
                waiting.extendleft(reversed(held[1:]))
                cells, held = _split_loosely(held[0], dialect.separator), held[:1]
                if any(cell.startswith('"') and cell in held[0] for cell in cells):
                    text = f"Line {number:,} has a stray or unclosed quote, kept as text."
                    notes.add("quote", text, doubt=True, line=number)
            records.append((number, cells))
            number += len(held)
            if len(records) == 100 or not waiting:
                yield records
                records = []


def _unquoted(piece: str, number: int, dialect: Dialect) -> Run | None:
    """The commonest case of all: no quotes, and lines of one width. Such text is split in one call."""
    text, mark = piece.replace("\r\n", "\n"), dialect.separator
    width = text.count(mark, 0, text.find("\n")) + 1
    if '"' in text or "\r" in text or dialect.spaced or width < 2 or not text.endswith("\n"):
        return None
    cells, count = text.replace("\n", f"{mark}\n{mark}").split(mark), text.count("\n")
    if cells[width :: width + 1] != ["\n"] * count:
        return None
    return Held([cells[index : -1 : width + 1] for index in range(width)], range(number, number + count))


def _line_by_line(piece: str, number: int, dialect: Dialect) -> Run | None:
    """All the rows at once, if each is one well-formed line."""
    lines = list(_lines(piece))
    try:
        rows = list(_reader(lines, dialect))
    except csv.Error:
        return None
    if '"' in piece:
        rows = list(map(_QuotingRow, rows))
        deque(map(setattr, rows, repeat("text"), lines), maxlen=0)
    return list(enumerate(rows, number)) if len(rows) == len(lines) else None


def _next_record(
    lines: Iterator[str], held: list[str], number: int, dialect: Dialect, notes: Notes
) -> list[str] | None:
    """None if its quotes are amiss. `held` gains each of the `lines` that is taken."""
    try:
        cells = next(_reader(lines, dialect))
    except csv.Error:
        return None
    if len(held) > 1 and _swallows(held, len(cells), number, dialect.separator, notes):
        return None
    return _row(cells, "".join(held)) if '"' in held[0] else cells


def _swallows(lines: list[str], width: int, number: int, separator: str, notes: Notes) -> bool:
    """Whether the lines of one quoted record are rows: each as wide, with figures in the same places."""
    if width < 2 or any(len(_split_loosely(line, separator)) != width for line in lines):
        return False
    shapes = {tuple(bool(numerals.parse(cell)) for cell in _split_loosely(one, separator)) for one in lines}
    if len(shapes) == 1 and any(*shapes):
        return True
    if len(shapes) == 1 or len(lines) > 2:
        text = f"A quoted cell on line {number:,} holds what look like {len(lines) - 1:,} more rows."
        notes.add("swallowed", text, "If they are, remove the stray quotes.", doubt=True, line=number)
    return False


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline="")


def _reader(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.spaced, strict=True)


def _refill(waiting: deque[str], pieces: Iterator[str]) -> bool:
    waiting.extend(_lines(next(pieces, "")))
    return bool(waiting)


def _feed(waiting: deque[str], pieces: Iterator[str], held: list[str]) -> Iterator[str]:
    while waiting or _refill(waiting, pieces):
        held.append(waiting.popleft())
        if len(held) > _MAX_CELL_LINES:
            raise csv.Error
        yield held[-1]


def _split_loosely(line: str, separator: str) -> list[str]:
    """For a line that csv refuses: it may have padding around quotes, or a stray one."""
    mark, pad = re.escape(separator), "[ \t]".replace(separator, "")
    cell = re.compile(rf'(?:{pad}*+"((?:[^"]++|"")*+)"{pad}*|([^{mark}]*+)){mark}')
    found = cell.finditer(line.rstrip("\r\n") + separator)
    return [match[2] if match[1] is None else match[1].replace('""', '"') for match in found]


def sniff(head: str, notes: Notes, *, separator: str | None = None, expected: str = ",") -> Dialect:
    """`head` is the start of the text; `expected` is the separator that the file's name suggests."""
    declared = _SEP_LINE.match(head)
    lines = list(islice(_lines(head[declared.end() if declared else 0 :]), 200))
    escape = '\\"' in head and _misquoted(_unescaped(head)) < _misquoted(head)
    lines = list(map(_unescaped, lines)) if escape else lines
    separator = separator or (declared[1] if declared else _separator(lines, expected, notes))
    rows = _rows(lines, separator)
    spaced = separator == " " or any(re.match(' +"', cell) for row in rows for cell in row)
    newline = _newline(lines)
    quoted = (
        separator.join('"' + cell.replace('"', '""') + '"' for cell in rows[-1 if len(rows) < 3 else 1])
        if rows
        else ""
    )
    quote_all = len(rows) > 1 and lines[0].startswith('"') and quoted in head
    return Dialect(separator, newline, "utf-8", False, quote_all, spaced, bool(declared), escape)


def _misquoted(text: str) -> int:
    """How many quotes are left once the well-formed quoted cells are taken away."""
    return re.sub(r'(?<![^,;|\t\r\n])"(?:[^"]++|"")*+"(?![^,;|\t\r\n])', "", text[:100_000]).count('"')


def _newline(lines: list[str]) -> str:
    """A spreadsheet breaks a line inside a cell with LF, whatever its rows end with."""
    quotes = accumulate(line.count('"') for line in lines)
    outside = [line for line, count in zip(lines, quotes, strict=True) if count % 2 == 0]
    return next(filter(None, (line[len(line.rstrip("\r\n")) :] for line in outside + lines)), "\n")


def _rows(lines: Iterable[str], separator: str, *, spaced: bool = False) -> list[list[str]]:
    records = split(iter(["".join(lines)]), Dialect(separator, spaced=spaced), Notes(""))
    return [cells for _, cells in records if len(cells) > 1 or "".join(cells).strip()]


def _separator(lines: list[str], expected: str, notes: Notes) -> str:
    text = "".join(lines)
    tables = {mark: _rows(lines, mark, spaced=True) for mark in _SEPARATORS if mark in text}
    fits = {mark: _fit(rows) for mark, rows in tables.items()}
    ranked = sorted(fits, key=lambda mark: (fits[mark], mark == expected != ","), reverse=True)
    if ranked and fits[ranked[0]][0] >= 0.5:
        best = ranked[0]
        if len(ranked) > 1 and fits[ranked[1]][0] == fits[best][0]:
            text = f"Split at {best!r}, though {ranked[1]!r} also fits."
            notes.add("separator", text, "If so, pass separator=.", doubt=fits[ranked[1]] == fits[best])
        return best
    for mark in ranked:
        if tables[mark] and (len(tables[mark][0]) > 1 or fits[mark][1] > 2):
            return mark
    words = [line.split() for line in lines if line.strip()]
    if len(words) > 1 and len({len(row) for row in words}) == 1 and any(map(numerals.parse, words[1][1:])):
        notes.add(
            "separator",
            "Read as one column, though spaces may separate several.",
            "If so, pass separator=' '.",
            doubt=True,
        )
    return NO_SEPARATOR if tables else expected


def _fit(rows: list[list[str]]) -> tuple[float, int]:
    """The share of rows that have the commonest width above one, and that width."""
    split_rows = [row for row in rows if len(row) > 1]
    if not split_rows:
        return 0, 0
    if len(rows[0]) == 1 and _cuts_numbers(split_rows[0]):
        return 0, 0
    width, count = Counter(map(len, split_rows)).most_common(1)[0]
    # A cell that still holds quotes at both ends of a separator was cut in the wrong place.
    torn = sum(
        any(cell.count('"') % 2 or '","' in cell or '";"' in cell for cell in row) for row in split_rows
    )
    return (count - torn / 4) / len(rows), width


def _cuts_numbers(row: list[str]) -> bool:
    return row[-1].strip()[:1].isdigit() and numerals.parse(",".join(row).strip()) is not None
