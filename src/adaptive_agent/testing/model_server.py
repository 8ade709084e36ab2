"""A model server on loopback that plays a script."""

import json
import select
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import takewhile
from socket import socket
from socketserver import ThreadingTCPServer
from types import ModuleType
from typing import Any, Self
from urllib.parse import unquote

from msgspec import Struct

from ..models.protocol import Completion, Message, ToolSchema, Traits
from .model import describe_exhaustion, find_unpaired, to_completion
from .model_apis import api_at
from .model_apis.common import Refused, Request, require

_POLL_SECONDS = 0.01


class HttpFailure(Struct, frozen=True):
    """An error status with an OpenAI-style body. `fields` are added to its `error` object."""

    status: int
    message: str = "scripted failure"
    headers: Mapping[str, str] = {}
    fields: Mapping[str, Any] = {}


class Hang(Struct, frozen=True):
    """Stream `text`, then stay silent until the client leaves or the server stops."""

    text: str = ""


class RawReply(Struct, frozen=True):
    """Exact bytes. Each item of an iterable is sent as soon as it is produced."""

    body: bytes | Iterable[bytes]
    status: int = 200
    headers: Mapping[str, str] = {}


class Received(Struct, frozen=True):
    """One HTTP request. Header names are in lower case."""

    path: str
    headers: dict[str, str]
    body: Any


FixedReply = str | dict[str, Any] | Completion | HttpFailure | Hang | RawReply
ServerReply = FixedReply | Callable[[list[Message]], FixedReply]


class ScriptedServer:
    """Answers each request with the next of `replies`. Use it in a `with` block.

    A reply is text, a dict to send as JSON, a `Completion`, an `HttpFailure`, a `Hang`, a `RawReply`, or a
    function that takes the messages and returns one of those. `requests` holds each request's messages, and
    `received` the HTTP requests themselves. `GET /v1/models` lists `models` and uses up no reply.
    With `api_key`, any other key is refused.

    It speaks Chat Completions, OpenAI's Responses, Anthropic's Messages or Ollama's API, as the path asks.
    `offered` holds each request's tools. A request that the real service would refuse gets status 400, uses
    up no reply, and is explained in `refusals`. With `traits`, it tells their window, and refuses tools or
    images that they rule out.
    """

    def __init__(
        self,
        replies: Iterable[ServerReply] = (),
        *,
        chunk: int = 16,
        models: Sequence[str] = ("scripted",),
        api_key: str | None = None,
        traits: Traits | None = None,
    ) -> None:
        if chunk < 1:
            raise ValueError("chunk must be at least 1")
        self.replies = deque(replies)
        self.requests: list[list[Message]] = []
        self.offered: list[list[ToolSchema]] = []
        self.refusals: list[str] = []
        self.received: list[Received] = []
        self.hanging = threading.Event()  # a `Hang` has gone silent
        self.abandoned = threading.Event()  # a client has left a `Hang`
        self._chunk = chunk
        self._models = models
        self._api_key = api_key
        self._traits = traits
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self._stopping.clear()
        self._listener = _Listener(self)
        self._thread = threading.Thread(
            target=self._listener.serve_forever, args=(_POLL_SECONDS,), daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._listener.shutdown()
        self._listener.server_close()
        self._thread.join()

    @property
    def base_url(self) -> str:
        return f"http://127.0.0.1:{self._listener.server_address[1]}/v1"

    def _answer(self, received: Received, client: socket) -> RawReply:
        api = api_at(received.path.partition("?")[0])
        with self._lock:
            self.received.append(received)
            request, reply = self._take(received, api)
        if callable(reply):
            try:
                reply = reply(request.messages)
            except Exception as error:
                reply = HttpFailure(400, f"The scripted reply raised {error!r}")
        match reply:
            case RawReply():
                return reply
            case HttpFailure():
                body = {"error": {"message": reply.message, **reply.fields}}
                return _json_reply(body, reply.status, reply.headers)
            case Hang():
                parts = api.write(Completion(text=reply.text), request, self._chunk)
                return RawReply(self._hang(takewhile(bool, parts), client))
            case _:
                completion = to_completion(reply, request.messages)
                return RawReply(filter(None, api.write(completion, request, self._chunk)))

    def _take(self, received: Received, api: ModuleType) -> tuple[Request, ServerReply]:
        """The request, and the next reply unless the server has an answer of its own."""
        bearer = received.headers.get("authorization", "").removeprefix("Bearer ")
        if self._api_key and self._api_key not in (bearer, received.headers.get("x-api-key")):
            return Request([], []), HttpFailure(401, "Incorrect API key provided.")
        if description := self._describe(received.path.partition("?")[0]):
            return Request([], []), description
        try:
            request = api.read(received.body) if received.body else Request([], [])
            self._check(request)
        except (Refused, LookupError, TypeError, ValueError) as error:
            self.refusals.append(str(error) if isinstance(error, Refused) else f"Malformed: {error!r}")
            return Request([], []), HttpFailure(400, self.refusals[-1])
        self.requests.append(request.messages)
        self.offered.append(request.tools)
        if not self.replies:
            return request, HttpFailure(400, describe_exhaustion(len(self.requests), request.messages))
        return request, self.replies.popleft()

    def _check(self, request: Request) -> None:
        if fault := find_unpaired(request.messages):
            raise Refused(fault)
        if self._traits:
            has_images = any(message.images for message in request.messages)
            require(self._traits.tools or not request.tools, "This model does not support tools.")
            require(self._traits.images or not has_images, "This model does not support image input.")

    def _describe(self, path: str) -> RawReply | HttpFailure | None:
        """The answer to a question about the models, in the manner of OpenRouter, Anthropic or Ollama."""
        window = self._traits and self._traits.context_window
        if path.endswith("/models"):
            return _json_reply({"data": [{"id": model, "context_length": window} for model in self._models]})
        if name := path.partition("/models/")[2]:
            described = _json_reply({"type": "model", "max_input_tokens": window})
            return described if unquote(name) in self._models else HttpFailure(404, f"model: {name}")
        if path.endswith("/api/show"):
            return _json_reply(
                {"model_info": {"general.architecture": "llama", "llama.context_length": window}}
            )
        return None

    def _hang(self, parts: Iterable[bytes], client: socket) -> Iterator[bytes]:
        yield from parts
        self.hanging.set()
        while not self._stopping.is_set():
            if select.select([client], [], [], _POLL_SECONDS)[0]:
                self.abandoned.set()
                return


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script: ScriptedServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients may leave at any point
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, json.loads(body) if body else None)
        reply = self.server.script._answer(request, self.connection)
        self.send_response(reply.status)
        extra = {name.lower(): value for name, value in reply.headers.items()}
        for name, value in {"content-type": "text/event-stream", **extra}.items():
            self.send_header(name, value)
        self.end_headers()
        for part in [reply.body] if isinstance(reply.body, bytes) else reply.body:
            self.wfile.write(part)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _json_reply(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> RawReply:
    return RawReply(
        json.dumps(body).encode(), status, {"content-type": "application/json", **(headers or {})}
    )
