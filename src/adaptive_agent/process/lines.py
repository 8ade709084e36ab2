"""Bytes to lines, and lines to JSON objects. Pure."""

import json
from typing import Any

import msgspec

MAX_LINE_BYTES = 64 << 20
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
    """None unless the line is a JSON object. Broken characters in it become U+FFFD."""
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        pass
    try:
        # JavaScript programs cut strings inside a surrogate pair, which a strict parser refuses.
        text = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return _decode(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    except (ValueError, RecursionError):
        return None
