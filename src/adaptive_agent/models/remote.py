"""Send a request to a model server and stream the reply, with retries and a limit on silence."""

import asyncio
import json
import random
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import aclosing
from time import monotonic, time
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from .endpoint import Endpoint
from .failures import Failure, read_failure, read_retry_after
from .lines import MAX_LINE_BYTES
from .protocol import Completion, Message, OnPiece, Progress, Restart
from .reply import Reply
from .transport import Client, Response, open_client

T = TypeVar("T")

MAX_RETRY_AFTER = 120.0
_FIRST_DELAY = 0.5
_SMALLEST_WINDOW_CHARACTERS = 8000
_MOST_CHARACTERS_PER_TOKEN = 7
_KEEP_ALIVE_TIMEOUTS = 10  # keep-alives are not silence, but cannot hold a request open for ever


class Dialect(Protocol):
    """One API's requests and replies."""

    url: str

    def body(self, messages: Sequence[Message]) -> dict[str, Any]: ...

    def new_reply(self) -> Reply: ...

    def learn(self, failure: Failure) -> None:
        """Leave out of later requests whatever optional part the server has refused."""


async def fetch_json(endpoint: Endpoint, headers: Mapping[str, str], url: str, timeout: float) -> Any:
    """One GET. Raises Failure, or ModelError if no client can be made."""
    async with open_client(endpoint, headers) as client:
        try:
            async with asyncio.timeout(timeout), aclosing(await client.send(url)) as response:
                text = await _read_text(response, limit=4 * MAX_LINE_BYTES)
        except TimeoutError:
            raise Failure("unreachable", f"did not answer within {timeout:g} s") from None
    if response.status >= 300:
        raise _status_failure(response, text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Failure("provider", "did not answer with JSON", text) from None


class RemoteConnection:
    def __init__(self, client: Client, endpoint: Endpoint, dialect: Dialect) -> None:
        self._client = client
        self._endpoint = endpoint
        self._dialect = dialect
        self._has_answered = False
        self._has_warned = False

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        completion = await self._complete_with_retries(messages, on_piece)
        sent, read = sum(len(message.content) for message in messages), completion.usage.input_tokens
        if (
            sent > _SMALLEST_WINDOW_CHARACTERS
            and 0 < read < sent / _MOST_CHARACTERS_PER_TOKEN
            and not self._has_warned
        ):
            self._has_warned = True
            await on_piece(
                Progress(
                    f"{self._endpoint.subject} read only {read:,} tokens of about {sent // 4:,}. It may be "
                    "dropping the start of the conversation: raise its context window."
                )
            )
        return completion

    async def _complete_with_retries(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        retries = 0
        while True:
            body, reply = self._dialect.body(messages), self._dialect.new_reply()
            try:
                return replace(await self._attempt(body, reply, on_piece), retries=retries)
            except Failure as caught:
                failure = caught
            self._dialect.learn(failure)
            if not reply.size and not failure.transient and self._dialect.body(messages) != body:
                continue
            delay = self._delay_before_retry(failure, retries)
            retries += 1
            reason = f"{self._endpoint.subject} {failure.what}: {self._endpoint.quote(failure.said)}"
            await on_piece(Restart(retries, delay, reason.removesuffix(": ")))
            await asyncio.sleep(delay)

    def _delay_before_retry(self, failure: Failure, retries: int) -> float:
        if not failure.transient or retries >= self._endpoint.retries:
            raise self._endpoint.explain(failure, retries + 1)
        if failure.retry_after is None:
            return min(_FIRST_DELAY * 2.0 ** min(retries, 10), 30) * random.uniform(0.75, 1)
        if failure.retry_after > MAX_RETRY_AFTER:
            failure.what += f" and asks for a wait of {failure.retry_after:.0f} s"
            raise self._endpoint.explain(failure, retries + 1)
        return failure.retry_after

    async def _attempt(self, body: dict[str, Any], reply: Reply, on_piece: OnPiece) -> Completion:
        watch = _Watch(self._endpoint, reply)
        response = await self._send(body, watch)
        self._has_answered = True
        async with aclosing(response):
            if response.status >= 300:
                raise _status_failure(response, await watch.wait(_read_text(response, limit=65536)))
            await _read_reply(response, reply, watch, on_piece)
        completion = reply.finish()
        for piece in reply.take_pieces():
            await on_piece(piece)
        return completion

    async def _send(self, body: dict[str, Any], watch: "_Watch") -> Response:
        # "replace": a file name that is not UTF-8 reaches us as lone surrogates, which servers refuse.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        try:
            return await watch.wait(self._client.send(self._dialect.url, content))
        except Failure as failure:
            # A closed port on this machine is no passing network fault, unless the server is restarting.
            if failure.kind == "unreachable" and self._endpoint.is_loopback and not self._has_answered:
                failure.transient = False
            raise


class _Watch:
    """Times only the waits for the server, so a slow reader is never taken for a silent model."""

    def __init__(self, endpoint: Endpoint, reply: Reply) -> None:
        self._endpoint = endpoint
        self._reply = reply
        self._advance = 0
        self._waited = 0.0  # since the model last advanced

    async def wait(self, step: Awaitable[T]) -> T:
        if (advance := self._reply.size + self._reply.prompt_read) != self._advance:
            self._advance, self._waited = advance, 0.0
        limit = self._endpoint.timeout if self._reply.size else self._endpoint.first_token_timeout
        started = monotonic()
        try:
            async with asyncio.timeout(limit):
                result = await step
        except TimeoutError:
            raise Failure("timeout", f"timed out: it sent nothing for {limit:g} s") from None
        self._waited += monotonic() - started
        if self._waited > max(limit, self._endpoint.timeout * _KEEP_ALIVE_TIMEOUTS) + limit:
            raise Failure("timeout", f"timed out: it sent only keep-alives for {self._waited:.0f} s")
        return result


async def _read_reply(response: Response, reply: Reply, watch: _Watch, on_piece: OnPiece) -> None:
    async def deliver(payloads: list[str]) -> None:
        for payload in payloads:
            reply.read(payload)
            for piece in reply.take_pieces():
                await on_piece(piece)

    unframed = bytearray()  # the whole body, until it proves to be a stream
    is_stream = False
    while not reply.ended and (data := await watch.wait(response.read())):
        payloads = reply.framing.feed(data)
        is_stream = is_stream or bool(payloads)
        if not is_stream and len(unframed) < MAX_LINE_BYTES:
            unframed += data
        await deliver(payloads)
    if reply.ended:
        await response.drain()
        return
    rest = reply.framing.close()
    text = unframed.decode("utf-8", "replace").strip()
    if not is_stream and not rest and text and not text.startswith((":", "event:")):
        reply.read(text)  # a whole reply from a server that does not stream, an error, or some web page
        if not reply.is_whole():
            raise Failure("provider", "sent something that is not a model's reply", text)
    await deliver([payload for payload in rest if not _is_cut_short(payload)])
    if not reply.is_whole():
        raise Failure("provider", "stopped in the middle of its reply", transient=True)


def _is_cut_short(payload: str) -> bool:
    try:
        json.loads(payload)
    except (ValueError, RecursionError):
        return payload.startswith("{") or "[DONE".startswith(payload)
    return False


async def _read_text(response: Response, *, limit: int) -> str:
    body = bytearray()
    while len(body) <= limit and (data := await response.read()):
        body += data
    return body.decode("utf-8", "replace")


def _status_failure(response: Response, text: str) -> Failure:
    if response.status < 400:
        target = response.headers.get("location", "").partition("?")[0]
        return Failure("unavailable", f"redirects elsewhere (HTTP {response.status})", target)
    failure = read_failure(text, response.status)
    failure.retry_after = read_retry_after(response.headers, time())
    return failure
