"""Where the user's lines come from. Every wait for one can be cancelled."""

from __future__ import annotations

import asyncio
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from .exits import UsageError
from .output import Output


class Interrupted(Exception):
    """Ctrl-C was pressed at a prompt."""


class Keyboard(Protocol):
    """Both readers give None when the input has ended."""

    async def request(self, prompt: str) -> str | None:
        """The next thing to do. Never blank."""

    async def reply(self, prompt: str) -> str | None:
        """The answer to a question. Nothing that was typed before it was asked counts."""

    def muted(self) -> AbstractContextManager[object]:
        """Meanwhile, keys that are pressed do not disturb the screen."""


class PipedInput:
    """Plain lines, from a pipe, a file or a terminal that cannot edit them."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._typed = sys.stdin is not None and sys.stdin.isatty()
        self._unread = bytearray()
        self._ended = sys.stdin is None

    async def request(self, prompt: str) -> str | None:
        while (line := await self._ask(prompt)) == "" and self._typed:
            pass
        return line or None

    async def reply(self, prompt: str) -> str | None:
        if self._typed:
            discard_typeahead()
            self._unread.clear()
        return await self._ask(prompt)

    def muted(self) -> AbstractContextManager[object]:
        return nullcontext()

    async def _ask(self, prompt: str) -> str | None:
        self._output.say(prompt, "heading", end="")
        line = None
        try:
            line = await self._line()
        finally:
            if line is None or not (self._typed and self._output.stream.isatty()):
                self._output.say(line or "")
        return line

    async def _line(self) -> str | None:
        while b"\n" not in self._unread and not self._ended:
            await _readable(sys.stdin.fileno())
            data = os.read(sys.stdin.fileno(), 1 << 16)
            self._unread += data
            self._ended = not data
        if not self._unread:
            return None
        line, _, self._unread = self._unread.partition(b"\n")
        try:
            return line.decode("utf-8-sig").strip()
        except UnicodeDecodeError as error:
            raise UsageError("The input is not UTF-8 text. Save or convert it as UTF-8.") from error


def approves(reply: str) -> bool:
    return reply.strip().lower() in ("y", "yes")


def discard_typeahead() -> None:
    """Keys pressed before a question was shown must not answer it."""
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    try:
        loop.add_reader(descriptor, ready.set)
    except PermissionError:  # a regular file, which is always ready
        return
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
