"""Picks the answer and the code out of a reply while it is still being written.

This only feeds the display. What runs is decided by `parsing`, from the whole reply.
"""

from __future__ import annotations

import re
from typing import Literal

from ....core.wire import well_formed
from ...tools.table import canonical
from .loose_json import ESCAPES
from .parsing import PYTHON_FENCES

Channel = Literal["text", "code"]
_TOOL_OF = {"createtool": "create_tool", "updatetool": "update_tool", "runpython": "runPython"}
_TEXT_KEYS = ("text", "summary", "message", "output")
_ACTION_START = re.compile(r"""```|\{\s*["']""")
_MAY_START = re.compile(r"(?:`{1,2}|\{\s*)\Z")


class Splitter:
    """Passes prose on as it is, and has an action picked apart.

    With `prose` off, a reply is taken for an action. With `late_actions`, one may follow some prose.
    """

    def __init__(self, *, prose: bool = False, late_actions: bool = False) -> None:
        self._peek = None if prose else Peek()
        self._late_actions = late_actions
        self._begun = False
        self._held = ""

    @property
    def tool(self) -> str | None:
        return self._peek.tool if self._peek else None

    def feed(self, piece: str) -> list[tuple[Channel, str]]:
        if self._peek:
            return self._peek.feed(piece)
        text, self._held = well_formed(self._held + piece), ""
        if self._begun and not self._late_actions:
            return [("text", text)]
        start = text if self._begun else text.lstrip()
        found = (_ACTION_START.search if self._late_actions else _ACTION_START.match)(start)
        if found or (not self._begun and start.startswith("<")):
            self._peek = Peek()
            return self._peek.feed(start[found.start() if found else 0 :])
        cut = open_end.start() if (open_end := _MAY_START.search(start)) else len(start)
        cut = len(start) if cut and not self._late_actions else cut
        self._begun, self._held = self._begun or cut > 0, start[cut:]
        return [("text", start[:cut])] if cut else []


class Peek:
    """A state machine: `_step` is the method that takes the next character."""

    def __init__(self) -> None:
        self._step = self._outside
        self._out: dict[Channel, list[str]] = {"text": [], "code": []}
        self._spent: set[Channel] = set()
        self._channel: Channel | None = None
        self._held = ""  # the string, line or escape being read
        self._escape = ""
        self._nesting: list[str] = []
        self._key: str | None = None  # set between a colon and the end of its value
        self._last_string = ""
        self._fields: dict[str, str] = {}

    @property
    def tool(self) -> str | None:
        """The tool that any code in this reply is for."""
        action = canonical(self._fields.get("action", "runPython"))
        return _TOOL_OF.get(canonical(self._fields.get("name", "")) if action == "calltool" else action)

    def feed(self, piece: str) -> list[tuple[Channel, str]]:
        for character in piece:
            self._step(character)
        found = [(channel, well_formed("".join(parts))) for channel, parts in self._out.items() if parts]
        self._out = {"text": [], "code": []}
        return found

    def _claim(self, channel: Channel | None) -> None:
        self._channel = None if channel in self._spent else channel
        if channel:
            self._spent.add(channel)

    def _outside(self, character: str) -> None:
        if character == "{" and "action" not in self._fields and "code" not in self._spent:
            self._nesting, self._key, self._held, self._step = ["{"], None, "", self._structure
        elif character != "\n":
            self._held = self._held[-20:] + character
        else:
            _, ticks, language = self._held.strip().lower().rpartition("```")
            self._held = ""
            if ticks and language in PYTHON_FENCES:
                self._claim("code" if self.tool else None)
                self._step = self._fenced

    def _fenced(self, character: str) -> None:
        if character == "`":
            self._held += character
            if self._held == "```":
                self._held, self._step = "", self._outside
            return
        if self._channel:
            self._out[self._channel].append(self._held + character)
        self._held = ""

    def _structure(self, character: str) -> None:
        if character == '"':
            self._claim(self._channel_for(self._key))
            self._held, self._step = "", self._string
        elif character == ":":
            self._key = self._last_string
        elif character in "{[,]}":
            self._key = None
            if character in "{[":
                self._nesting.append(character)
            elif character != ",":
                self._nesting.pop()
            if not self._nesting:
                self._held, self._step = "", self._outside

    def _channel_for(self, key: str | None) -> Channel | None:
        action = canonical(self._fields.get("action", ""))
        if key in _TEXT_KEYS and action in ("respond", "finish") and len(self._nesting) == 1:
            return "text"
        return "code" if key in ("code", "new_code") and action and self.tool else None

    def _string(self, character: str) -> None:
        if character == "\\":
            self._escape += character
            self._step = self._escaped
        elif character == '"':
            if self._key in ("action", "name") and len(self._nesting) == 1:
                self._fields[self._key] = self._held
            self._last_string, self._escape, self._step = self._held, "", self._structure
        else:
            self._put(character)

    def _escaped(self, character: str) -> None:
        self._escape += character
        high, _, body = self._escape.rpartition("\\") if character != "\\" else ("", "", "\\")
        if body[0] != "u":
            self._put(ESCAPES.get(body, "\\" + body))
        elif len(body) < 5:
            return
        else:
            decoded = chr(int(body[1:], 16)) if set(body[1:].lower()) <= set("0123456789abcdef") else ""
            if "\ud800" <= decoded < "\udc00":
                self._escape = decoded  # half of a pair: wait for the other half
            else:
                self._put(high + decoded)
        self._step = self._string

    def _put(self, text: str) -> None:
        self._escape = ""
        if self._channel:
            self._out[self._channel].append(text)
        elif len(self._held) < 100:
            self._held += text
