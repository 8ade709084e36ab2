"""A unified diff in bounded time and memory, whatever the size of the files.

The equal beginning is skipped as bytes. From there, lines are compared as a stream, and difflib
sees only a window after each difference.
"""

import difflib
import io
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from .text import Text
from .tree import CHUNK

MAX_LINES = 200
WHOLE_FILE_LINES = 40  # of a file that is created or deleted
MAX_WIDTH = 240
COMPARED_CHARS = 16_000_000
SKIPPED_BYTES = 2_000_000_000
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


def diff(old: Text | None, new: Text | None, name: str) -> Diff:
    offset, skipped_lines = _equal_beginning(old, new) if old and new else (0, 0)
    with ExitStack() as files:
        left, right = (
            _Reader(files.enter_context(text.open(offset)) if text else io.StringIO(), skipped_lines + 1)
            for text in (old, new)
        )
        hunks, cut = _hunks(_compare(left, right), MAX_LINES if old and new else WHOLE_FILE_LINES)
        gave_up = not cut and bool(left.first() or right.first())
    body = [line for hunk in hunks for line in _format(hunk)]
    clipped = any(len(line.text) > MAX_WIDTH + 1 for hunk in hunks for line in hunk if line.sign != " ")
    name = name.replace("\n", "\\n")
    header = [f"--- a/{name}" if old else "--- /dev/null", f"+++ b/{name}" if new else "+++ /dev/null"]
    text = "\n".join([*header, *body, ""]) if body else ""
    return Diff(text, cut or clipped or gave_up, left.number if gave_up else None)


def _equal_beginning(old: Text, new: Text) -> tuple[int, int]:
    """A line start somewhat before the first difference: its offset, and the lines before it."""
    if old.codec != new.codec or old.is_wide:
        return 0, 0
    start = (0, 0)
    offset = lines = 0
    with old.tree.open(old.path) as left, new.tree.open(new.path) as right:
        while offset < SKIPPED_BYTES and (chunk := left.read(CHUNK)) and chunk == right.read(CHUNK):
            # The first line start of an equal chunk, so that the rest of it can give context.
            if offset and (end := chunk.find(b"\n") + 1):
                start = offset + end, lines + 1
            offset += len(chunk)
            lines += chunk.count(b"\n")
    return start


def _compare(left: _Reader, right: _Reader) -> Iterator[_Line]:
    while (left.first() or right.first()) and left.chars < COMPARED_CHARS:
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


def _hunks(lines: Iterator[_Line], limit: int) -> tuple[list[list[_Line]], bool]:
    """The changed lines with their context, and whether more would follow."""
    hunks: list[list[_Line]] = []
    context: deque[_Line] = deque(maxlen=_CONTEXT)
    gap = 2 * _CONTEXT + 1
    for line in lines:
        if line.sign == " ":
            gap += 1
            (hunks[-1] if gap <= _CONTEXT else context).append(line)
            continue
        if sum(map(len, hunks)) >= limit:
            return hunks, True
        if gap > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1] += [*context, line]
        context.clear()
        gap = 0
    return hunks, False


def _format(hunk: list[_Line]) -> Iterator[str]:
    def span(start: int, other_sign: str) -> str:
        count = sum(line.sign != other_sign for line in hunk)
        return str(start) if count == 1 else f"{start - (count == 0)},{count}"

    yield f"@@ -{span(hunk[0].old_number, '+')} +{span(hunk[0].new_number, '-')} @@"
    for line in hunk:
        yield line.sign + clip(line.text.removesuffix("\n"), MAX_WIDTH, line.focus)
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
