"""Make a conversation fit for any server: legal names and ids, and nothing that this one has refused."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..core.content import Image
from .protocol import Message, ToolSchema

_LEGAL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_IMAGE_LEFT_OUT = "\n[An image was left out here, because the model's server does not take it.]"


def safe_name(name: str) -> str:
    """The same for every request, so that the prompt's prefix stays the same."""
    if _LEGAL_NAME.fullmatch(name):
        return name
    return f"_{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:54]}_{digest(name)[:8]}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:32]


def real_names(messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, str]:
    called = (call.name for message in messages for call in message.tool_calls)
    return {safe_name(name): name for name in (*called, *(tool.name for tool in tools))}


class Outgoing:
    """A refusal bars only the images and echoes that were in that request. Later ones get their chance."""

    def __init__(self) -> None:
        self._refused_images: set[int] = set()
        self._refused_echoes: set[int] = set()

    def refuse_images(self, messages: Sequence[Message]) -> None:
        self._refused_images |= {hash(image.data) for message in messages for image in message.images}

    def refuse_echoes(self, messages: Sequence[Message]) -> None:
        self._refused_echoes |= {hash(repr(message.echo)) for message in messages if message.echo}

    def messages(self, messages: Sequence[Message]) -> list[Message]:
        return [self._without_refused(message) for message in _with_legal_calls(messages)]

    def _without_refused(self, message: Message) -> Message:
        if self._refused_echoes and hash(repr(message.echo)) in self._refused_echoes:
            message = replace(message, echo=None)
        if len(kept := tuple(filter(self._is_welcome, message.images))) < len(message.images):
            message = replace(message, images=kept, content=message.content + _IMAGE_LEFT_OUT)
        return message

    def _is_welcome(self, image: Image) -> bool:
        return hash(image.data) not in self._refused_images


def _with_legal_calls(messages: Sequence[Message]) -> Iterator[Message]:
    """Some servers number each reply's calls from 0, and others refuse an id that they have seen before."""
    sent_as: dict[str, str] = {}
    for place, message in enumerate(messages):
        if message.tool_calls:
            sent_as |= {c.id: f"{c.id}_{place}" if c.id in sent_as else c.id for c in message.tool_calls}
            calls = (replace(c, id=sent_as[c.id], name=safe_name(c.name)) for c in message.tool_calls)
            yield replace(message, tool_calls=tuple(calls))
        elif message.role == "tool":
            yield replace(message, call_id=sent_as.get(message.call_id, message.call_id))
        else:
            yield message


def plain_id(id: str) -> str:
    """For the APIs that refuse the ids which some other servers make, such as `functions.f:0`."""
    return id if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", id) else f"call_{digest(id)}"
