"""A unified diff in bounded time and memory, whatever the size of the files.

The equal beginning and end are skipped as bytes. Between them, lines are compared as a stream, and difflib
sees only a window after each difference.
"""

import difflib
import io
import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import NamedTuple

from ..tables.stopping import check_stop
from .text import Versions

MAX_LINES = 200
WHOLE_FILE_LINES = 40  # of a file that is created or deleted
MAX_WIDTH = 240
COMPARED_CHARS = 16_000_000
_CONTEXT = 3
_WINDOW = 600
_PIECE = 8192  # a longer line is compared in pieces


class Diff(NamedTuple):
    text: str
    truncated: bool
    unread_from: int | None = None  # the line at which comparing stopped, if it gave up


class _Line(NamedTuple):
    sign: str
    text: str
    old_number: int
    new_number: int
    focus: int = 0  # the column to keep in sight


class _Reader:
    def __init__(self, file: io.TextIOBase, number: int) -> None:
        self._file = file
        self._ahead: deque[str] = deque()
        self.number = number
        self.chars = 0

    def peek(self, count: int) -> list[str]:
        while len(self._ahead) < count and (line := self._file.readline(_PIECE)):
            self._ahead.append(line)
        return list(self._ahead)

    def first(self) -> str:
        return self._ahead[0] if self._ahead or self.peek(1) else ""

    def take(self) -> str:
        line = self._ahead.popleft()
        self.number += line.endswith("\n")
        self.chars += len(line) + 30  # short lines cost time too
        return line


def diff(versions: Versions) -> Diff:
    old, new, name = versions.old, versions.new, versions.path
    with _readers(versions) as (left, right):
        hunks, cut = _hunks(
            _compare(left, right, COMPARED_CHARS), MAX_LINES if old and new else WHOLE_FILE_LINES, []
        )
        gave_up = not cut and bool(left.first() or right.first())
    body = [line for hunk in hunks for line in _format(hunk)]
    clipped = any(len(line.text) > MAX_WIDTH + 1 for hunk in hunks for line in hunk if line.sign != " ")
    name = name.replace("\n", "\\n")
    header = [f"--- a/{name}" if old else "--- /dev/null", f"+++ b/{name}" if new else "+++ /dev/null"]
    text = "\n".join([*header, *body, ""]) if body else ""
    return Diff(text, cut or clipped or gave_up, left.number if gave_up else None)


def all_lines(versions: Versions) -> Iterator[str]:
    """The whole diff, with nothing cut. A long run of changes is told in several hunks."""
    with _readers(versions) as (left, right):
        lines = _compare(left, right, math.inf)
        waiting: list[_Line] = []
        while True:
            hunks, cut = _hunks(chain(waiting, lines), MAX_LINES, waiting := [])
            yield from (line for hunk in hunks for line in _format(hunk, _PIECE))
            if not cut:
                return


@contextmanager
def _readers(versions: Versions) -> Iterator[list[_Reader]]:
    stretch = versions.stretch
    with ExitStack() as files:
        yield [
            _Reader(files.enter_context(text.open(stretch)) if text else io.StringIO(), stretch.lines + 1)
            for text in (versions.old_text, versions.new_text)
        ]


def _compare(left: _Reader, right: _Reader, most: float) -> Iterator[_Line]:
    while (left.first() or right.first()) and left.chars < most:
        check_stop()
        if left.first() == right.first():
            yield from _equal(left, right, 1)
            continue
        before, after = left.peek(_WINDOW), right.peek(_WINDOW)
        blocks = difflib.SequenceMatcher(None, before, after).get_opcodes()
        # What follows the last match may yet match beyond the window.
        if _WINDOW in (len(before), len(after)) and len(blocks) > 1 and blocks[-1][0] != "equal":
            blocks.pop()
        for tag, i1, i2, j1, j2 in blocks:
            if tag == "equal":
                yield from _equal(left, right, i2 - i1)
            else:
                yield from _unequal(left, right, before[i1:i2], after[j1:j2])


def _equal(left: _Reader, right: _Reader, count: int) -> Iterator[_Line]:
    for _ in range(count):
        numbers = left.number, right.number
        right.take()
        yield _Line(" ", left.take(), *numbers)


def _unequal(left: _Reader, right: _Reader, before: list[str], after: list[str]) -> Iterator[_Line]:
    columns = [first_difference(a, b) for a, b in zip(before, after, strict=False)]
    # A rewrite is shown in turns, or the limit would leave room for the old lines only.
    turn = WHOLE_FILE_LINES // 2
    for start in range(0, max(len(before), len(after)), turn):
        for sign, reader, lines in (("-", left, before), ("+", right, after)):
            for index in range(start, min(start + turn, len(lines))):
                numbers = left.number, right.number
                yield _Line(sign, reader.take(), *numbers, columns[index] if index < len(columns) else 0)


def _hunks(lines: Iterator[_Line], limit: int, unused: list[_Line]) -> tuple[list[list[_Line]], bool]:
    """The changed lines with their context, and whether more would follow: those begin in `unused`."""
    hunks: list[list[_Line]] = []
    context: deque[_Line] = deque(maxlen=_CONTEXT)
    gap = 2 * _CONTEXT + 1
    for line in lines:
        if line.sign == " ":
            gap += 1
            (hunks[-1] if gap <= _CONTEXT else context).append(line)
            continue
        if sum(map(len, hunks)) >= limit:
            unused += [*context, line]
            return hunks, True
        if gap > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1] += [*context, line]
        context.clear()
        gap = 0
    return hunks, False


def _format(hunk: list[_Line], width: int = MAX_WIDTH) -> Iterator[str]:
    def span(start: int, other_sign: str) -> str:
        count = sum(line.sign != other_sign for line in hunk)
        return str(start) if count == 1 else f"{start - (count == 0)},{count}"

    yield f"@@ -{span(hunk[0].old_number, '+')} +{span(hunk[0].new_number, '-')} @@"
    for line in hunk:
        yield line.sign + clip(line.text.removesuffix("\n"), width, line.focus)
        if not line.text.endswith("\n") and len(line.text) < _PIECE:
            yield "\\ No newline at end of file"


def first_difference(one: str, other: str) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def clip(text: str, width: int, focus: int = 0) -> str:
    """At most `width` characters, with the one at `focus` among them."""
    if len(text) <= width:
        return text
    start = 0 if focus < width * 3 // 4 else focus - width // 4
    return ("…" if start else "") + text[start : start + width] + ("…" if start + width < len(text) else "")
