"""What the builder needs from a language model."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol

from msgspec import Struct

from ..core.errors import AgentError
from ..core.result import Usage


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant"]
    content: str
    echo: Any = None  # `Completion.echo` of the reply that this message records


class TextPiece(Struct, frozen=True):
    text: str


class ReasoningPiece(Struct, frozen=True):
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


Piece = TextPiece | ReasoningPiece | Restart | Progress
OnPiece = Callable[[Piece], Awaitable[None]]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: dict[str, Any]


class Completion(Struct, frozen=True, kw_only=True):
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    cut_off: bool = False  # stopped early, so nothing in it may run
    usage: Usage = Usage(model_calls=1)
    retries: int = 0
    echo: Any = None  # JSON that the provider wants back with this reply, such as signed thinking


Kind = Literal["unreachable", "refused_key", "timeout", "overflow", "unavailable", "provider"]


class ModelError(AgentError):
    """The model gave no reply, after any retries. The message quotes the provider's own."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Connection(Protocol):
    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        """Stream one reply to `on_piece`, then return it whole. Safe to call concurrently and to cancel."""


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
