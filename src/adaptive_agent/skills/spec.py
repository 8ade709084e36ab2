"""What a tool is: a name, a description, code and the shape of its input."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ..core.schemas import mismatch, schema_fault

MAX_NAME = 64
NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "object": (dict,),
    "array": (list, tuple),
    "null": (type(None),),
}
_STATUS_KEYS = {"error", "ok", "success", "status", "message", "detail", "details", "traceback"}
_REMARKS = {"title", "description", "default", "examples", "format", "$comment"}


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    code: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    entrypoint: str = "run"


def fold_name(text: str) -> str:
    """`text` as a valid name: `My_ToolX` becomes `my-tool-x`."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    words = re.findall(r"[a-z0-9]+", WORD_BREAK.sub(" ", plain).lower())
    return "-".join(words)[:MAX_NAME].rstrip("-") or "generated-tool"


def properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    declared = schema.get("properties")
    return declared if isinstance(declared, dict) else {}


def required(schema: Mapping[str, Any]) -> list[str]:
    """With no `required` list, every declared field is required, unless it has a default."""
    if isinstance(listed := schema.get("required"), list):
        return [name for name in listed if isinstance(name, str)]
    fields = properties(schema).items()
    return [name for name, field in fields if not (isinstance(field, dict) and "default" in field)]


def signature(schema: Mapping[str, Any]) -> tuple[str, ...]:
    """Each field in brief, such as `path: string` and `limit?: integer`."""
    needed = required(schema)
    fields: dict[str, Any] = properties(schema) | {
        name: {} for name in needed if name not in properties(schema)
    }
    return tuple(
        f"{name}{'' if name in needed else '?'}: {'|'.join(types_of(field)) or 'any'}"
        for name, field in fields.items()
    )


def types_of(field: Any) -> list[str]:
    """The JSON types that a field allows. Empty if it names none, or one that JSON Schema lacks."""
    given = field.get("type") if isinstance(field, dict) else None
    names: list[Any] = given if isinstance(given, list) else [given]
    return names if all(isinstance(name, str) and name in _TYPES for name in names) else []


def input_fault(spec: ToolSpec, input: object) -> str | None:
    """How the input breaks the tool's schema, if it does."""
    schema = spec.input_schema
    if not isinstance(input, dict):
        return f"the input must be a JSON object, not {_brief(input)}"
    if missing := [name for name in required(schema) if name not in input]:
        return f"the input lacks {', '.join(missing)}"
    for name, field in properties(schema).items():
        if name in input and (types := types_of(field)) and not any(_is(input[name], t) for t in types):
            return f"{name} must be of type {' or '.join(types)}, not {_brief(input[name])}"
    # Models write schemas that are not quite valid, and saved tools have them. Those get the checks above.
    if _is_shallow(schema) or schema_fault(schema):
        return None
    return mismatch(input, schema)


def result_fault(spec: ToolSpec, value: object) -> str | None:
    """Why a result is a failure: it is a caught error and nothing else, or it breaks the output schema."""
    fields = value if isinstance(value, dict) else {}
    error = fields.get("error")
    if error and isinstance(error, str) and not any(fields[key] for key in fields.keys() - _STATUS_KEYS):
        return f"The tool returned an error: {error}"
    schema = spec.output_schema
    if schema and not schema_fault(schema) and (fault := mismatch(value, schema)):
        return f"The result does not fit the tool's outputSchema: {fault}"
    return None


def _is(value: object, kind: str) -> bool:
    if kind == "integer" and isinstance(value, float):
        return value.is_integer()
    return isinstance(value, _TYPES[kind]) and (kind == "boolean" or not isinstance(value, bool))


def _is_shallow(schema: Mapping[str, Any]) -> bool:
    return schema.keys() <= {"type", "properties", "required", *_REMARKS} and all(
        isinstance(field, dict) and field.keys() <= {"type", *_REMARKS}
        for field in properties(schema).values()
    )


def _brief(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)[:80]
