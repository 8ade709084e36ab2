"""Keeps a model's replies by request, so that tuning pays only for the steps that changed."""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from adaptive_agent.models import Completion, Message, Model, OnPiece, ToolSchema, Traits


class Cached:
    def __init__(self, model: Model, folder: Path) -> None:
        self.name, self.context_window = model.name, model.context_window
        self._model, self._folder = model, folder
        self._connection: Any

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Cached"]:
        self._folder.mkdir(parents=True, exist_ok=True)
        async with self._model.connect() as self._connection:
            yield self

    async def traits(self) -> Traits:
        return await self._connection.traits()

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        file = self._folder / hashlib.sha256(msgspec.json.encode([self.name, messages, tools])).hexdigest()
        if not file.exists():
            file.write_bytes(msgspec.json.encode(await self._connection.complete(messages, on_piece, tools)))
        return msgspec.json.decode(file.read_bytes(), type=Completion)
