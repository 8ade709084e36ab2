"""What the builder needs from a language model."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from ..core.content import Image
from ..core.errors import AgentError
from ..core.result import Usage


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: dict[str, Any]
    fault: str = ""  # why the arguments could not be read. Such a call is answered, and never run


class ToolSchema(Struct, frozen=True):
    """A tool as a model is offered it."""

    name: str
    description: str
    input_schema: dict[str, Any]


class Message(Struct, frozen=True, omit_defaults=True):
    """Each of an assistant's `tool_calls` is followed by one "tool" message, before anything else."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    echo: Any = None  # `Completion.echo` of the reply that this message records
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # of the call whose result this is
    is_error: bool = False
    images: tuple[Image, ...] = ()  # from the user, or in a tool's result
    constant: bool = False  # opens every conversation, as a worked example does, so it may be kept on disk


class TextPiece(Struct, frozen=True):
    text: str


class ReasoningPiece(Struct, frozen=True):
    text: str


class CallPiece(Struct, frozen=True):
    """More of the JSON arguments of the reply's call number `index`, counted from 0."""

    index: int
    name: str
    text: str


class Restart(Struct, frozen=True):
    """The request will be sent again: every piece so far is void."""

    attempt: int
    delay: float
    reason: str


class Progress(Struct, frozen=True):
    """Slow preparation, such as a download. A `total` of None makes it a plain remark."""

    label: str
    done: int = 0
    total: int | None = None


Piece = TextPiece | ReasoningPiece | CallPiece | Restart | Progress
OnPiece = Callable[[Piece], Awaitable[None]]


class Completion(Struct, frozen=True, kw_only=True):
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    cut_off: bool = False  # stopped early, so nothing in it may run
    refusal: str | None = None  # the provider declined, in these words
    usage: Usage = Usage(model_calls=1)
    retries: int = 0
    echo: Any = None  # JSON that the provider wants back with this reply, such as signed thinking


Kind = Literal[
    "unreachable", "refused_key", "timeout", "overflow", "unavailable", "provider", "no_tools", "rate_limited"
]


class ModelError(AgentError):
    """The model gave no reply, after any retries. The message quotes the provider's own."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Connection(Protocol):
    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        """Stream one reply to `on_piece`, then return it whole. Safe to call concurrently and to cancel."""


class Traits(Struct, frozen=True, kw_only=True):
    """What a connection has found out about its model."""

    local: bool = False  # it runs on this machine, or through Ollama, so it may well be small
    tools: bool = True  # False if it is known not to take them
    images: bool = False
    concurrent: bool = True  # a second request does not hold up the first
    context_window: int | None = None


@runtime_checkable
class ToolConnection(Protocol):
    """A connection that can also offer tools. Only such a one is sent tool messages or images."""

    async def traits(self) -> Traits:
        """Quick, and never raises: it neither generates nor downloads."""

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        """Raises ModelError("no_tools") if the server refuses to be offered tools."""


class Model(Protocol):
    """Settings only. Clients and engines belong to the connection."""

    @property
    def name(self) -> str: ...

    @property
    def context_window(self) -> int | None:
        """In tokens, where it is known."""

    def connect(self) -> AbstractAsyncContextManager[Connection]:
        """Quick: slow preparation waits for the first `complete`, which can report progress."""


class Health(Struct, frozen=True):
    """The outcome of a model's `check()`, which neither generates nor downloads."""

    ok: bool
    detail: str
    warning: bool = False  # nothing failed, but something could not be confirmed
