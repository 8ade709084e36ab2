"""Sees, while a reply is being written, that no ending can make it of use. Pure."""

from __future__ import annotations

import re

from msgspec import Struct

from ....sandbox import Packages
from ...tools.registry import syntax_error
from .aids import unavailable_import
from .parsing import PYTHON_FENCES

_OPENING_LINES = 30
_LONGEST_LOOP = 12  # lines
_LOOPING_LINES = 24
_LOOPING_ROUNDS = 8
_LOOPING_CHARS = 900
_RUN_OF_ONE_CHARACTER = re.compile(r"(.)\1{3,}")


class Futile(Struct, frozen=True):
    """`text` is the part worth keeping in the history, where a model would copy the rest."""

    text: str
    is_looping: bool


class Watch:
    def __init__(self, packages: Packages) -> None:
        self._packages = packages
        self._lines: list[str] = []
        self._shapes: list[str] = []  # the lines that are not blank, with ever longer padding cut short
        self._ends: list[int] = []  # how many lines there were after each of those
        self._open: list[str] = []
        self.found: Futile | None = None

    def feed(self, piece: str) -> None:
        *ends, rest = piece.split("\n")
        for end in ends:
            if self.found is None:
                self._take("".join([*self._open, end]))
            self._open = []
        self._open.append(rest)
        if self.found is None and rest.strip():
            self.found = self._afterword("".join(self._open).lstrip())

    def _afterword(self, opening: str) -> Futile | None:
        """Prose after a script is not read. An action there may be about the code."""
        if not (opening[0].isalpha() and self._shapes and self._shapes[-1].strip() == "```"):
            return None
        text = "\n".join(self._lines).strip()
        before, fence, code = text.removesuffix("```").partition("```python\n")
        is_script = fence and "{" not in before and not re.search(r"^def run\(", code, re.MULTILINE)
        return Futile(text, is_looping=False) if is_script and not syntax_error(code) else None

    def _take(self, line: str) -> None:
        self._lines.append(line)
        if line.strip():
            self._shapes.append(_RUN_OF_ONE_CHARACTER.sub(r"\1\1\1", line))
            self._ends.append(len(self._lines))
            self.found = self._bad_import() or self._loop()

    def _bad_import(self) -> Futile | None:
        if len(self._lines) > _OPENING_LINES:
            return None
        text = "\n".join(self._lines).strip()
        fence, _, code = text.partition("\n")
        is_script = fence.startswith("```") and fence.strip("` \r").lower() in PYTHON_FENCES
        if is_script and unavailable_import(code, self._packages):
            return Futile(f"{text}\n```", is_looping=False)
        return None

    def _loop(self) -> Futile | None:
        shapes = self._shapes
        for size in range(1, _LONGEST_LOOP + 1):
            count = max(_LOOPING_LINES, size * _LOOPING_ROUNDS)
            if len(shapes) < count:
                break
            repeats = all(shapes[-back] == shapes[-back - size] for back in range(1, count - size + 1))
            if repeats and sum(map(len, shapes[-count:])) >= _LOOPING_CHARS:
                return Futile("\n".join(self._lines[: self._ends[size - count - 1]]), is_looping=True)
        return None
