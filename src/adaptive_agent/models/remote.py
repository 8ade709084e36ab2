"""A connection to a model server: it retries passing faults, and mends a request that the server refuses."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx2
from msgspec import ValidationError
from msgspec.structs import replace

from ..core.result import Usage
from .dialect import Dialect
from .endpoint import Endpoint
from .exchange import Exchange
from .failures import Failure
from .http import fetch_json
from .outgoing import Outgoing, real_names, safe_name
from .protocol import CallPiece, Completion, Message, OnPiece, Piece, Progress, Restart, ToolSchema, Traits

MAX_RETRY_AFTER = 120.0
_FIRST_DELAY = 0.5
_RATE_LIMIT_PATIENCE = 24  # times the usual delays, so that three retries outlast a limit per minute
_LOOK_UP_TIMEOUT = 5.0
_SMALLEST_WINDOW_CHARACTERS = 8000
_MOST_CHARACTERS_PER_TOKEN = 7


class RemoteConnection:
    def __init__(
        self, client: httpx2.AsyncClient, endpoint: Endpoint, dialect: Dialect, assumed: Traits
    ) -> None:
        self._client = client
        self._endpoint = endpoint
        self._dialect = dialect
        self._traits = assumed
        self._outgoing = Outgoing()
        self._looking_up = asyncio.Lock()
        self._has_looked_up = False
        self._has_answered = False
        self._has_warned = False

    async def traits(self) -> Traits:
        async with self._looking_up:
            if not self._has_looked_up:
                with suppress(Failure, ValidationError):
                    self._traits = await self._dialect.look_up(self._fetch, self._traits)
        return self._traits

    async def _fetch(self, url: str, body: Any) -> Any:
        try:
            answer = await fetch_json(self._client, url, body, timeout=_LOOK_UP_TIMEOUT)
        except Failure as failure:
            self._has_looked_up = not failure.transient
            raise
        self._has_looked_up = True
        return answer

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        names = real_names(messages, tools)

        async def on_renamed(piece: Piece) -> None:
            if isinstance(piece, CallPiece):
                piece = replace(piece, name=names.get(piece.name, piece.name))
            await on_piece(piece)

        if not self._traits.images:
            await self._leave_out_images(messages, on_piece)
        offered = [replace(tool, name=safe_name(tool.name)) for tool in tools]
        completion = await self._complete_with_retries(messages, offered, on_renamed)
        await self._warn_of_dropped_prompt(messages, completion.usage.input_tokens, on_piece)
        calls = (replace(call, name=names.get(call.name, call.name)) for call in completion.tool_calls)
        return replace(completion, tool_calls=tuple(calls))

    async def _complete_with_retries(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], on_piece: OnPiece
    ) -> Completion:
        retries, spent = 0, Usage()
        while True:
            body, reply = self._body(messages, tools), self._dialect.new_reply(tools)
            try:
                completion = await Exchange(self._endpoint, reply, on_piece).run(
                    self._client, self._dialect.url, body
                )
            except Failure as failure:
                self._note_contact(failure)
                if not reply.size and await self._mend(failure, body, messages, tools, on_piece):
                    continue
                delay = self._delay_before_retry(failure, retries)
                reason = f"{self._endpoint.subject} {failure.what}: {self._endpoint.quote(failure.said)}"
            else:
                self._has_answered = True
                spent += completion.usage
                if not (reply.ran_out_while_thinking() and self._dialect.raise_limit()):
                    return replace(completion, usage=spent, retries=retries)
                delay, reason = 0, "The model spent its whole output limit on thinking, so it is raised"
            retries += 1
            await on_piece(Restart(retries, delay, reason.removesuffix(": ")))
            await asyncio.sleep(delay)

    def _body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]:
        return self._dialect.body(self._outgoing.messages(messages), tools)

    def _note_contact(self, failure: Failure) -> None:
        """A closed port on this machine is no passing network fault, unless the server is restarting."""
        if failure.kind != "unreachable":
            self._has_answered = True
        elif self._endpoint.is_loopback and not self._has_answered:
            failure.transient = False

    async def _mend(
        self,
        failure: Failure,
        refused: dict[str, Any],
        messages: Sequence[Message],
        tools: Sequence[ToolSchema],
        on_piece: OnPiece,
    ) -> bool:
        """Leave out one thing that the failure names. True if there is now another request to try."""

        def has_changed() -> bool:
            return self._body(messages, tools) != refused

        if failure.refuses_images():
            await self._leave_out_images(messages, on_piece, failure.said)
        if not has_changed() and (remark := self._dialect.learn(failure)):
            await self._remark(remark, failure.said, on_piece)
        if not has_changed() and (words := self._dialect.refuses_echo) and failure.rejects(words):
            self._outgoing.refuse_echoes(messages)
        if has_changed():
            return True
        if tools and failure.refuses_tools():
            self._traits = replace(self._traits, tools=False)
            raise self._endpoint.explain(Failure("no_tools", "does not take tools", failure.said))
        return False

    async def _leave_out_images(self, messages: Sequence[Message], on_piece: OnPiece, said: str = "") -> None:
        if any(message.images for message in self._outgoing.messages(messages)):
            self._outgoing.refuse_images(messages)
            await self._remark("does not take the image, so the model goes on without it", said, on_piece)

    async def _remark(self, what: str, said: str, on_piece: OnPiece) -> None:
        await on_piece(Progress(str(self._endpoint.explain(Failure("provider", what, said)))))

    def _delay_before_retry(self, failure: Failure, retries: int) -> float:
        if not failure.transient or retries >= self._endpoint.retries:
            raise self._endpoint.explain(failure, retries + 1)
        if failure.retry_after is None:
            first = _FIRST_DELAY * (_RATE_LIMIT_PATIENCE if failure.kind == "rate_limited" else 1)
            return min(first * 2.0 ** min(retries, 10), 45) * random.uniform(0.75, 1)
        if failure.retry_after > MAX_RETRY_AFTER:
            failure.what += f" and asks for a wait of {failure.retry_after:.0f} s"
            raise self._endpoint.explain(failure, retries + 1)
        return failure.retry_after

    async def _warn_of_dropped_prompt(
        self, messages: Sequence[Message], read: int, on_piece: OnPiece
    ) -> None:
        sent = sum(len(message.content) for message in messages)
        is_dropped = sent > _SMALLEST_WINDOW_CHARACTERS and 0 < read < sent / _MOST_CHARACTERS_PER_TOKEN
        if is_dropped and not self._has_warned:
            self._has_warned = True
            await on_piece(
                Progress(
                    f"{self._endpoint.subject} read only {read:,} tokens of about {sent // 4:,}. It may be "
                    "dropping the start of the conversation: raise its context window."
                )
            )
