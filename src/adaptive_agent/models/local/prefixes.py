"""Spare the engine from reading the same words twice.

The engine holds one conversation. Others that take turns with it are parked in its memory. The messages that
open every conversation are kept on disk too, for later runs. Nothing that follows them is written there.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..failures import Failure
from ..outgoing import digest
from ..protocol import Message

_SHORTEST_CHARACTERS = 200
_MOST_FILES = 6  # each takes up to 200 MB for a thousand tokens

Post = Callable[[str, dict[str, Any]], Awaitable[Any]]
Read = Callable[[Sequence[Message]], Awaitable[Any]]


class Prefixes:
    """`folder` is where the engine saves its state, and `engine` names the model file and the build."""

    def __init__(self, post: Post, folder: Path | None, engine: str) -> None:
        self._post = post
        self._folder = folder
        self._engine = engine
        self._seen: set[str] = set()
        self._current: str | None = None

    async def switch_to(self, messages: Sequence[Message], read: Read) -> None:
        """Get the engine ready for `messages`. A fault here only costs time, so it is not raised."""
        prefix = list(takewhile(lambda message: message.role == "system" or message.constant, messages))
        conversation = _name(messages[: len(prefix) + 1])
        if conversation == self._current:
            return
        with suppress(Failure, OSError):
            if self._current is not None:
                # The engine parks a conversation only for a prompt that shares next to nothing with it.
                await self._post("/completion", {"prompt": ".", "n_predict": 0})
            is_long = sum(len(message.content) for message in prefix) >= _SHORTEST_CHARACTERS
            if self._folder and is_long and conversation not in self._seen:
                await self._load(self._folder / f"{digest(self._engine + _name(prefix))}.bin", prefix, read)
        self._current = conversation
        self._seen.add(conversation)

    async def _load(self, file: Path, prefix: Sequence[Message], read: Read) -> None:
        with suppress(Failure, FileNotFoundError):
            os.utime(file)
            await self._post("/slots/0?action=restore", {"filename": file.name})
            return
        await read([*prefix, Message("user", "")])
        draft = file.with_suffix(f".{os.getpid()}.part")
        try:
            await self._post("/slots/0?action=save", {"filename": draft.name})
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()


def _name(messages: Sequence[Message]) -> str:
    return digest(repr([(message.role, message.content) for message in messages]))
