"""A model that plays a script, in this process."""

import asyncio
import inspect
import json
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from ..core.result import Usage
from ..models.protocol import (
    CallPiece,
    Completion,
    Connection,
    Message,
    ModelError,
    OnPiece,
    Piece,
    ReasoningPiece,
    TextPiece,
    ToolSchema,
    Traits,
)

FixedReply = str | dict[str, Any] | Completion | BaseException
Reply = FixedReply | Callable[[list[Message]], FixedReply | Awaitable[FixedReply]]


class ScriptedModel:
    """Answers each request with the next of `replies`, streamed `chunk` characters at a time.

    A reply is text, a dict to send as JSON, a `Completion`, an exception to raise, or a function (plain
    or async) that takes the messages and returns one of those. `requests` holds each request's messages.

    With `traits`, its connection is a `ToolConnection`, and `offered` holds each request's tools. Like a real
    server, it then refuses a call with no result, and tools or images that its traits rule out.
    """

    def __init__(
        self,
        replies: Iterable[Reply],
        *,
        chunk: int = 16,
        name: str = "scripted",
        context_window: int | None = None,
        traits: Traits | None = None,
    ) -> None:
        if chunk < 1:
            raise ValueError("chunk must be at least 1")
        self.name = name
        self.context_window = context_window
        self.replies = deque(replies)
        self.requests: list[list[Message]] = []
        self.offered: list[list[ToolSchema]] = []
        self._chunk = chunk
        self._traits = traits

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        yield self if self._traits is None else _ScriptedToolConnection(self, self._traits)

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        self.requests.append(list(messages))
        if not self.replies:
            raise ModelError("provider", describe_exhaustion(len(self.requests), messages))
        scripted = self.replies.popleft()
        produced = scripted(list(messages)) if callable(scripted) else scripted
        reply = await produced if inspect.isawaitable(produced) else produced
        if isinstance(reply, BaseException):
            raise reply
        completion = to_completion(reply, messages)
        for piece in self._pieces(completion):
            await on_piece(piece)
            await asyncio.sleep(0)  # a real model lets other tasks run between tokens
        return completion

    def _pieces(self, completion: Completion) -> Iterator[Piece]:
        yield from map(ReasoningPiece, split_text(completion.reasoning, self._chunk))
        yield from map(TextPiece, split_text(completion.text, self._chunk))
        for index, call in enumerate(completion.tool_calls if self._traits else ()):
            for part in split_text(json.dumps(call.arguments, ensure_ascii=False), self._chunk):
                yield CallPiece(index, call.name, part)


class _ScriptedToolConnection:
    def __init__(self, model: ScriptedModel, traits: Traits) -> None:
        self._model = model
        self._traits = traits

    async def traits(self) -> Traits:
        return self._traits

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        if tools and not self._traits.tools:
            raise ModelError("no_tools", f"{self._model.name} does not take tools.")
        if not self._traits.images and any(message.images for message in messages):
            raise ModelError("provider", f"{self._model.name} does not take images.")
        if fault := find_unpaired(messages):
            raise ModelError("provider", fault)
        self._model.offered.append(list(tools))
        return await self._model.complete(messages, on_piece)


def find_unpaired(messages: Sequence[Message]) -> str | None:
    """Say which call lacks its result, or which result its call."""
    waiting: list[str] = []
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                return f"The result for {message.call_id!r} follows no such call."
            waiting.remove(message.call_id)
        elif waiting:
            break
        else:
            waiting = [call.id for call in message.tool_calls]
    return f"The call {waiting[0]!r} is not followed by its result." if waiting else None


def to_completion(reply: str | dict[str, Any] | Completion, messages: Sequence[Message]) -> Completion:
    """Token counts are estimated at four characters each."""
    if isinstance(reply, Completion):
        return reply
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
    prompt_size = sum(len(message.content) for message in messages)
    usage = Usage(input_tokens=prompt_size // 4 + 1, output_tokens=len(text) // 4 + 1, model_calls=1)
    return Completion(text=text, finish_reason="stop", usage=usage)


def split_text(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def describe_exhaustion(request_number: int, messages: Sequence[Message]) -> str:
    last = messages[-1].content[:300] if messages else ""
    return f"The script has no reply left for request {request_number}, which ends with: {last!r}"
