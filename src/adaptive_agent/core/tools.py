"""Tools that run outside the sandbox: the host's own functions, and those of MCP servers."""

import asyncio
import inspect
import re
import typing
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import msgspec

from .decisions import Permission
from .errors import AgentError
from .wire import to_json

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what every provider takes


class ToolError(AgentError):
    """A host tool refused its input or failed. The message is for the model."""


@dataclass(frozen=True)
class Tool:
    """`call` takes the input and returns JSON, or raises ToolError."""

    name: str
    description: str
    input_schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[Any]]
    needs_approval: bool = True

    @staticmethod
    def of(function: Callable[..., Any], *, needs_approval: bool = True) -> "Tool":
        """A typed function as a tool. One that does no harm may go without approval."""
        return replace(from_function(function), needs_approval=needs_approval)

    def permission(self, input: dict[str, Any], tool_id: str | None) -> Permission:
        """What every driver asks before a call."""
        detail = to_json(input).decode()
        return Permission("host_tool", f"Call {self.name}", detail, tool_id=tool_id, subject=self.name)


@dataclass(frozen=True)
class ClientTool:
    """A tool that whoever answers the run's decisions carries out. A call is a Question with `tool` set."""

    name: str
    description: str
    input_schema: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


def as_tools(given: Iterable[Callable[..., Any] | Tool | ClientTool]) -> list[Tool | ClientTool]:
    tools: dict[str, Tool | ClientTool] = {}
    for one in given:
        tool = one if isinstance(one, Tool | ClientTool) else from_function(one)
        if not TOOL_NAME.fullmatch(tool.name):
            raise ValueError(
                f"{tool.name[:80]!r} cannot name a tool. Use up to 64 of A-Z, a-z, 0-9, _ and -."
            )
        if not isinstance(tool.input_schema, dict) or tool.input_schema.get("type", "object") != "object":
            raise ValueError(f"The input of {tool.name} must be described as a JSON object.")
        if tools.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"There is a tool named {tool.name} already. Give it another name.")
    return list(tools.values())


def from_function(function: Callable[..., Any]) -> Tool:
    """A tool from a typed function, plain or async. Its docstring is the description.

    The input is checked against the annotations and converted to them before the function sees it.
    """
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise TypeError(f"A tool must be a function with a name, not {function!r}.")
    arguments = _arguments(function, name)

    async def call(input: dict[str, Any]) -> Any:
        try:
            given = msgspec.structs.asdict(msgspec.convert(input, arguments, dec_hook=_decode))
        except msgspec.ValidationError as error:
            raise ToolError(f"The input does not fit {name}: {error}") from None
        try:
            if inspect.iscoroutinefunction(function):
                value = function(**given)
            else:
                value = await asyncio.to_thread(function, **given)
            if inspect.isawaitable(value):
                value = await value
            return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_encode))
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error

    description = inspect.getdoc(function) or name.replace("_", " ")
    return Tool(name, description, _schema(arguments, name), call)


def _arguments(function: Callable[..., Any], name: str) -> type[msgspec.Struct]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields: list[Any] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{name} cannot be a tool: {parameter} cannot be passed by name.")
        if parameter.name not in hints:
            raise TypeError(f"{name} cannot be a tool: {parameter.name} has no type annotation.")
        default = parameter.default
        if default is parameter.empty:
            default = msgspec.NODEFAULT
        elif not isinstance(default, str | int | float | None):
            default = msgspec.field(default_factory=_constant(default))
        fields.append((parameter.name, hints[parameter.name], default))
    return msgspec.defstruct("_Input", fields, kw_only=True, forbid_unknown_fields=True)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def _schema(arguments: type[msgspec.Struct], name: str) -> dict[str, Any]:
    try:
        definitions = msgspec.json.schema(arguments, schema_hook=_describe)["$defs"]
    except TypeError as error:
        raise TypeError(f"{name} cannot be a tool: {error}") from None
    schema: dict[str, Any] = definitions.pop("_Input")
    del schema["title"]
    return schema | ({"$defs": definitions} if definitions else {})


def _describe(kind: type) -> dict[str, Any]:
    if issubclass(kind, PurePath):
        return {"type": "string"}
    if hasattr(kind, "model_json_schema"):  # pydantic
        return {"type": "object", "description": ", ".join(kind.model_json_schema().get("properties", ()))}
    raise NotImplementedError


def _decode(kind: Any, value: Any) -> Any:
    return kind(value) if issubclass(kind, PurePath) else kind.model_validate(value)


def _encode(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
