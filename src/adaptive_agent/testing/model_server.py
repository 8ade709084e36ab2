"""A Chat Completions server on loopback that plays a script."""

import json
import select
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socket import socket
from socketserver import ThreadingTCPServer
from typing import Any, Self

from msgspec import Struct

from ..models.protocol import Completion, Message
from .model import describe_exhaustion, split_text, to_completion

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
    """

    def __init__(
        self,
        replies: Iterable[ServerReply] = (),
        *,
        chunk: int = 16,
        models: Sequence[str] = ("scripted",),
        api_key: str | None = None,
    ) -> None:
        if chunk < 1:
            raise ValueError("chunk must be at least 1")
        self.replies = deque(replies)
        self.requests: list[list[Message]] = []
        self.received: list[Received] = []
        self.hanging = threading.Event()  # a `Hang` has gone silent
        self.abandoned = threading.Event()  # a client has left a `Hang`
        self._chunk = chunk
        self._models = models
        self._api_key = api_key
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

    def _answer(self, request: Received, client: socket) -> RawReply:
        messages = _messages_of(request.body)
        reply = self._next_reply(request, messages)
        if callable(reply):
            try:
                reply = reply(messages)
            except Exception as error:
                reply = HttpFailure(400, f"The scripted reply raised {error!r}")
        match reply:
            case RawReply():
                return reply
            case HttpFailure():
                body = {"error": {"message": reply.message, **reply.fields}}
                return _json_reply(body, reply.status, reply.headers)
            case Hang():
                return RawReply(self._hang(reply.text, client))
            case _:
                return RawReply(_events(to_completion(reply, messages), self._chunk))

    def _next_reply(self, request: Received, messages: list[Message]) -> ServerReply:
        with self._lock:
            self.received.append(request)
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if self._api_key and self._api_key not in (bearer, request.headers.get("x-api-key")):
                return HttpFailure(401, "Incorrect API key provided.")
            if request.path.partition("?")[0].endswith("/models"):
                return _json_reply({"data": [{"id": model} for model in self._models]}, 200, {})
            self.requests.append(messages)
            if not self.replies:
                return HttpFailure(400, describe_exhaustion(len(self.requests), messages))
            return self.replies.popleft()

    def _hang(self, text: str, client: socket) -> Iterator[bytes]:
        for part in split_text(text, self._chunk):
            yield _delta({"content": part})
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


def _messages_of(body: Any) -> list[Message]:
    def text_of(content: Any) -> str:
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    return [Message(item["role"], text_of(item["content"])) for item in (body or {}).get("messages", [])]


def _json_reply(body: Any, status: int, headers: Mapping[str, str]) -> RawReply:
    return RawReply(json.dumps(body).encode(), status, {"content-type": "application/json", **headers})


def _event(payload: dict[str, Any]) -> bytes:
    return f"data: {json.dumps({'object': 'chat.completion.chunk', **payload})}\n\n".encode()


def _delta(delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
    return _event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _events(completion: Completion, chunk: int) -> Iterator[bytes]:
    yield _delta({"role": "assistant"})
    for field, text in (("reasoning_content", completion.reasoning), ("content", completion.text)):
        for part in split_text(text, chunk):
            yield _delta({field: part})
    for index, call in enumerate(completion.tool_calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        yield _delta({"tool_calls": [{"index": index, "id": call.id, "function": function}]})
    yield _delta({}, "length" if completion.cut_off else completion.finish_reason or "stop")
    usage = completion.usage
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
    yield _event({"choices": [], "usage": counts})
    yield b"data: [DONE]\n\n"
