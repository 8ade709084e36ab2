"""The records of a delimited file as spelled, cut into fields that join up to the same text. Pure."""

import io
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..notes import Notes
from ..read import delimited
from ..read.delimited import Dialect

_PARTS = re.compile(r"([ \t]*)(.*?)([ \t]*)", re.DOTALL)


class Spelled(NamedTuple):
    line: int
    text: str  # without its end
    end: str
    cells: list[str]


def spelled_records(pieces: Iterator[str], dialect: Dialect) -> Iterator[Spelled]:
    """All of the text. A line that names the separator is one with no cells."""
    lines: deque[str] = deque()

    def watched() -> Iterator[str]:
        for piece in pieces:
            lines.extend(io.StringIO(piece, newline=""))
            yield piece

    def taken(count: int) -> Spelled:
        text = lines.popleft() if count == 1 else "".join(lines.popleft() for _ in range(count))
        body = text.removesuffix("\n").removesuffix("\r")
        return Spelled(line, body, text[len(body) :], cells)

    line, cells = 1, list[str]()
    for following, its_cells in delimited.split(watched(), dialect, Notes("")):
        if following > line:
            yield taken(following - line)
        line, cells = following, its_cells
    if lines:
        yield taken(len(lines))


def fields_of(record: Spelled, dialect: Dialect) -> list[str]:
    for pattern in _patterns(dialect.separator, dialect.escape):
        if len(fields := pattern.findall(record.text + dialect.separator)) == len(record.cells):
            return fields
    return [field(cell, "", dialect) for cell in record.cells]


@cache
def _patterns(separator: str, escape: bool) -> list[re.Pattern[str]]:
    mark = re.escape(separator)
    quoted = r'"(?:\\.|""|[^"])*+"' if escape else r'"(?:""|[^"])*+"'
    pad = "[ \t]*".replace(separator, "") if separator != " " else ""
    lead = " *+" if separator == " " else ""
    forms = (f"{lead}{quoted}|{lead}[^{mark}]*", f"{pad}{quoted}{pad}|[^{mark}]*", f"[^{mark}]*")
    return [re.compile(f"({form}){mark}", re.DOTALL) for form in forms]


def padding(text: str) -> tuple[str, str, str]:
    found = _PARTS.fullmatch(text)
    assert found
    return found[1], found[2], found[3]


def is_quoted(spelled: str) -> bool:
    inner = spelled.strip(" \t")
    return len(inner) > 1 and inner[0] == inner[-1] == '"'


def field(cell: str, like: str, dialect: Dialect, *, padded: bool = False) -> str:
    """`cell` as a field, in quotes if `like` is. With `padded`, in its padding too."""
    before, inner, after = padding(like)
    if inner.startswith('="') and inner.endswith('"') and re.fullmatch(r"[\w -]*", cell):
        return f'="{cell}"'
    must = dialect.separator in cell or re.search(r'["\r\n]', cell)
    if must or is_quoted(inner):
        body = cell.replace("\\", "\\\\").replace('"', '\\"') if dialect.escape else cell.replace('"', '""')
        return f'{before}"{body}"{after}' if is_quoted(inner) else f'"{body}"'
    if padded and len(before + after) > 1:  # columns that are lined up stay so
        return cell.rjust(len(like)) if len(before) > len(after) else (before + cell).ljust(len(like))
    return before + cell + after if padded else cell


def trimmed(spelled: str) -> str:
    inner = spelled.strip()
    return f'"{inner[1:-1].strip()}"' if is_quoted(inner) else inner
