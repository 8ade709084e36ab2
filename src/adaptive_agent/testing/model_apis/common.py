"""What the scripted APIs share."""

import hashlib
import json
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ...core.content import Image
from ...models.protocol import Message, ToolSchema

_SEAL = "scripted-"


class Refused(Exception):
    """The real service answers such a request with status 400."""


class Request(Struct, frozen=True):
    messages: list[Message]
    tools: list[ToolSchema]


def require(holds: Any, refusal: str) -> None:
    if not holds:
        raise Refused(refusal)


def read_tool(tool: dict[str, Any], schema_field: str) -> ToolSchema:
    require(tool[schema_field].get("type") == "object", "A tool's schema must be of the type 'object'.")
    return ToolSchema(legal_name(tool["name"]), tool.get("description", ""), tool[schema_field])


def legal_name(name: str) -> str:
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"The name {name!r} does not match the pattern.")
    return name


def image_at(data_url: str) -> Image:
    kind, _, data = data_url.removeprefix("data:").partition(";base64,")
    return Image(b64decode(data, validate=True), kind)


def seal(thought: str, before: Sequence[Message] = ()) -> str:
    """A signature for a thought, tied to the conversation before it."""
    said = [thought, *(message.content for message in before)]
    return _SEAL + hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]


def is_sealed(signature: str | None, thought: str, before: Sequence[Message] = ()) -> bool:
    """One that we did not make, such as a recording's, is taken on trust."""
    return bool(signature) and (not str(signature).startswith(_SEAL) or signature == seal(thought, before))


def event(payload: dict[str, Any]) -> bytes:
    name = f"event: {payload['type']}\n" if "type" in payload else ""
    return f"{name}data: {json.dumps(payload)}\n\n".encode()
