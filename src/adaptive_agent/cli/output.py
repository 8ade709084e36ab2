"""Plain lines for a stream, in colour on a terminal. Whatever passes through here is made safe to print."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import Literal, TextIO

from ..core.wire import to_json
from ..workspace.display import visible

Style = Literal["plain", "heading", "added", "removed", "context", "note", "warning", "error", "good"]
Line = tuple[Style, str]

_COLOURS: dict[Style, str] = {
    "heading": "1",
    "added": "32",
    "good": "32",
    "removed": "31",
    "error": "1;31",
    "warning": "33",
    "note": "2",
}
# JSON leaves these raw, yet they can drive a terminal, reorder a line or split it.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    """Running text with its escape codes spelled out."""
    return visible(text.replace("\r\n", "\n"), keep="\n\t")


def is_terminal(stream: TextIO | None) -> bool:
    """Whether it is a terminal that can move its cursor."""
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


class Output:
    """With `optional`, a stream that cannot be written is no reason to stop."""

    def __init__(self, stream: TextIO, *, optional: bool = False) -> None:
        self.stream = stream
        self._optional = optional
        self._colour = is_terminal(stream) and not os.environ.get("NO_COLOR")

    def say(self, text: str = "", style: Style = "plain", *, end: str = "\n") -> None:
        self.write(self.styled(text, style) + end)

    def show(self, lines: Iterable[Line]) -> None:
        if text := "".join(f"{self.styled(text, style)}\n" for style, text in lines):
            self.write(text)

    def json_lines(self, values: Iterable[object]) -> None:
        """One line each, in UTF-8 whatever the locale."""
        text = b"".join(to_json(value) + b"\n" for value in values).decode()
        self.document(_UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text), is_safe=True)

    def document(self, text: str, *, is_safe: bool = False) -> None:
        """A file's content, in UTF-8. It is exact unless a terminal would have to take it."""
        self.stream.flush()
        self.stream.buffer.write((safe(text) if self.stream.isatty() and not is_safe else text).encode())
        self.stream.buffer.flush()

    def styled(self, text: str, style: Style) -> str:
        colour = _COLOURS.get(style) if self._colour and text else None
        return f"\x1b[{colour}m{safe(text)}\x1b[0m" if colour else safe(text)

    def write(self, trusted: str) -> None:
        """For our own control codes, and text that is already safe."""
        try:
            self.stream.write(trusted)
            self.stream.flush()
        except OSError:
            if not self._optional:
                raise


def stdout() -> Output:
    return Output(sys.stdout)


def stderr() -> Output:
    return Output(sys.stderr, optional=True)
