"""Keep the spelling of the JSON numbers that a float does not give back, such as 19.90 and 1e400."""

import json
import math
import os
import re
from collections import deque
from typing import Any

from ..notes import Notes

STREAMED = 100_000  # spellings that a stream keeps: far more than lie between its reader and a writer


class Literals:
    """Each such spelling is read into a float of its own, and is found again by that very object."""

    def __init__(self, notes: Notes, most: int | None = None) -> None:
        self._notes = notes
        self._values: dict[str, float] = {}
        self._texts: dict[int, str] = {}
        self._order: deque[str] = deque(maxlen=most)
        self._tag = os.urandom(8).hex()

    def read(self, text: str) -> float:
        if text in self._values:
            return self._values[text]
        value = float(text)
        if repr(value) != text:
            if math.isinf(value) or (not value and text.lower().partition("e")[0].strip("-0.")):
                beyond = f"The number {text[:40]} is beyond a float, and is read as {value}."
                self._notes.add("range", beyond, doubt=True)
            if len(self._order) == self._order.maxlen:
                del self._texts[id(self._values.pop(self._order[0]))]
            self._order.append(text)
            self._values[text], self._texts[id(value)] = value, text
        return value

    def whole(self, text: str) -> int | float:
        return self.read(text) if text == "-0" else int(text)

    def stand_in(self, value: float) -> str | None:
        """What `dumps` turns into the spelling that `value` had, since json cannot be handed one."""
        text = self._texts.get(id(value))
        return text and self._tag + text

    def dumps(self, document: Any, **options: Any) -> str:
        text = json.dumps(document, **options)
        return re.sub(f'"{self._tag}([^"]+)"', r"\1", text) if self._tag in text else text
