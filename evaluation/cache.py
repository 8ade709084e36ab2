"""Keeps a model's replies by request, so that tuning pays only for the steps that changed."""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from adaptive_agent.models import Completion, Connection, Message, Model, OnPiece


class Cached:
    def __init__(self, model: Model, folder: Path) -> None:
        self.name, self.context_window = model.name, model.context_window
        self._model, self._folder = model, folder
        self._connection: Connection

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        self._folder.mkdir(parents=True, exist_ok=True)
        async with self._model.connect() as self._connection:
            yield self

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        file = self._folder / hashlib.sha256(msgspec.json.encode([self.name, messages])).hexdigest()
        if not file.exists():
            file.write_bytes(msgspec.json.encode(await self._connection.complete(messages, on_piece)))
        return msgspec.json.decode(file.read_bytes(), type=Completion)
