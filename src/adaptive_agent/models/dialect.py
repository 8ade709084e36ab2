"""What each provider's API has to supply: its request, its reply, and how to go on when it refuses a part."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, Literal, TypeVar

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from ..core.content import Image
from .failures import Failure
from .protocol import Message, ToolSchema, Traits
from .reply import Reply

T = TypeVar("T")

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Fetch = Callable[[str, Any], Awaitable[Any]]  # a URL, and a body to POST or None


class Options(Struct, frozen=True, kw_only=True):
    """The user's choices. None leaves one to the server, or to our default for it."""

    temperature: float | None = None
    max_tokens: int | None = None
    effort: Effort | None = None


class Dialect(ABC):
    """One for each connection. `fields` goes into every request, less what the server has refused."""

    # The fields that a request can do without, each with a pattern for the words that refuse it.
    optional: ClassVar[dict[str, str]] = {}
    # The words that refuse the reasoning state of an earlier reply.
    refuses_echo: ClassVar[str | None] = None

    def __init__(self, url: str, fields: dict[str, Any]) -> None:
        self.url = url
        self.fields = without_none(fields)

    @abstractmethod
    def body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]: ...

    @abstractmethod
    def new_reply(self, tools: Sequence[ToolSchema]) -> Reply: ...

    async def look_up(self, fetch: Fetch, assumed: Traits) -> Traits:
        """Ask the server about the model. May raise Failure or ValidationError."""
        return assumed

    def learn(self, failure: Failure) -> str | None:
        """Change later requests to suit a refusal. Returns a remark if that overrides the user's choice."""
        for field, words in self.optional.items():
            if field in self.fields and failure.rejects(words):
                del self.fields[field]
                if setting := _SETTINGS.get(field):
                    return f"does not take this {setting}, so it is left out"
                break
        return None

    def raise_limit(self) -> bool:
        """Allow longer replies, if the limit is ours and not the user's, and there is room."""
        return False


_SETTINGS = {"temperature": "temperature"} | dict.fromkeys(
    ("reasoning_effort", "output_config", "think"), "effort"
)


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def own_echo(message: Message, key: str, shape: type[T]) -> T | None:
    """What this API left in a message's echo. A stored session may hold another provider's."""
    try:
        return convert(message.echo[key], shape)
    except (TypeError, LookupError, ValidationError):
        return None


def found(assumed: Traits, *, window: int | None, tools: bool | None, images: bool | None) -> Traits:
    """`assumed`, with whatever the server has told. A window that the user gave stands."""
    window = assumed.context_window or (window if window and window > 0 else None)
    return replace(assumed, context_window=window, **without_none({"tools": tools, "images": images}))


def base64_of(image: Image) -> str:
    return b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64_of(image)}"


def function_schema(tool: ToolSchema) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": object_schema(tool)}


def object_schema(tool: ToolSchema) -> dict[str, Any]:
    """Servers refuse a schema that does not say that it is an object with properties."""
    return {"type": "object", "properties": {}, **tool.input_schema}
