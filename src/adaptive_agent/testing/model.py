"""A model that plays a script, in this process."""

import asyncio
import inspect
import json
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from ..core.result import Usage
from ..models.protocol import Completion, Message, ModelError, OnPiece, ReasoningPiece, TextPiece

FixedReply = str | dict[str, Any] | Completion | BaseException
Reply = FixedReply | Callable[[list[Message]], FixedReply | Awaitable[FixedReply]]


class ScriptedModel:
    """Answers each request with the next of `replies`, streamed `chunk` characters at a time.

    A reply is text, a dict to send as JSON, a `Completion`, an exception to raise, or a function (plain
    or async) that takes the messages and returns one of those. `requests` holds each request's messages.
    """

    def __init__(
        self,
        replies: Iterable[Reply],
        *,
        chunk: int = 16,
        name: str = "scripted",
        context_window: int | None = None,
    ) -> None:
        if chunk < 1:
            raise ValueError("chunk must be at least 1")
        self.name = name
        self.context_window = context_window
        self.replies = deque(replies)
        self.requests: list[list[Message]] = []
        self._chunk = chunk

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["ScriptedModel"]:
        yield self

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
        for piece, text in ((ReasoningPiece, completion.reasoning), (TextPiece, completion.text)):
            for part in split_text(text, self._chunk):
                await on_piece(piece(part))
                await asyncio.sleep(0)  # a real model lets other tasks run between tokens
        return completion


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
