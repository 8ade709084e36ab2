"""Bytes to lines, and lines to JSON objects. Pure."""

import json
from typing import Any

import msgspec

from ..core.wire import nested_beyond, well_formed

MAX_LINE_BYTES = 64 << 20
_MAX_NESTING = 200  # whatever walks a message later must not run out of stack
Message = dict[str, Any]

_decode = msgspec.json.Decoder(dict).decode


class LineTooLong(ValueError):
    pass


class LineSplitter:
    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if len(self._partial) + len(lines[0] if lines else rest) > self._limit:
            self._partial.clear()
            raise LineTooLong
        if lines and self._partial:
            lines[0] = self.flush() + lines[0]
        self._partial += rest
        return lines

    def flush(self) -> bytes:
        """What has come since the last line end."""
        line, self._partial = bytes(self._partial), bytearray()
        return line


def parse(line: bytes) -> Message | None:
    """None unless the line is a JSON object of bounded depth. Broken characters in it become U+FFFD."""
    message = _object_in(line)
    return None if len(line) > 2 * _MAX_NESTING and nested_beyond(_MAX_NESTING, message) else message


def _object_in(line: bytes) -> Message | None:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        pass
    try:
        # JavaScript programs cut strings inside a surrogate pair, which a strict parser refuses.
        text = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return _decode(well_formed(text))
    except (ValueError, RecursionError):
        return None
