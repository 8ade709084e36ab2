"""Turn the bytes of a response into payloads: server-sent events or JSON lines."""

import json
import re

from .failures import Failure

MAX_LINE_BYTES = 4 * 1024 * 1024

# Bytes are split before decoding: a read can end inside a character, and U+2028 is legal in a JSON string.
_LINE_END = re.compile(rb"\r\n|\r|\n")


class Lines:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False

    def feed(self, data: bytes) -> list[str]:
        if not data:
            return []
        starts_inside_crlf = self._after_cr and data.startswith(b"\n")
        self._after_cr = data.endswith(b"\r")
        *ended, rest = _LINE_END.split(data[1:] if starts_inside_crlf else data)
        lines = []
        for part in ended:
            self._append(part)
            lines.append(self._take())
        self._append(rest)
        return lines

    def close(self) -> list[str]:
        return [self._take()] if self._partial else []

    def _append(self, part: bytes) -> None:
        self._partial += part
        _check_size(len(self._partial))

    def _take(self) -> str:
        line = self._partial.decode("utf-8-sig", "replace")
        self._partial.clear()
        return line


class Events:
    """Yields the data of each event. That of an `error` event is wrapped as `{"error": data}`."""

    def __init__(self) -> None:
        self._lines = Lines()
        self._data: list[str] = []
        self._size = 0
        self._is_error = False

    def feed(self, data: bytes) -> list[str]:
        return self._read(self._lines.feed(data))

    def close(self) -> list[str]:
        return self._read([*self._lines.close(), ""])

    def _read(self, lines: list[str]) -> list[str]:
        events = []
        for line in lines:
            field, _, value = line.lstrip().partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
                self._size += len(value) + 1
                _check_size(self._size)
            elif field == "event":
                self._is_error = value.strip() == "error"
            elif not line:
                if payload := "\n".join(self._data).strip():
                    events.append(json.dumps({"error": payload}) if self._is_error else payload)
                self._data, self._size, self._is_error = [], 0, False
        return events


def _check_size(size: int) -> None:
    if size > MAX_LINE_BYTES:
        raise Failure("provider", f"sent a single line or event of more than {MAX_LINE_BYTES >> 20} MiB")
