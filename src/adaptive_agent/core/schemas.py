"""JSON Schema checks. The validator is slow to import, so it loads on first use."""

import json
import re
from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from .errors import DriverError

_FENCED = re.compile(r"\A```[\w-]*\n(.*)\n```\Z", re.DOTALL)


def schema_fault(schema: Mapping[str, Any]) -> str | None:
    """Why this is not a schema, if it is not."""
    from jsonschema import SchemaError, validators

    try:
        validators.validator_for(schema).check_schema(dict(schema))
    except SchemaError as error:
        return error.message
    except (AttributeError, TypeError, ValueError):  # it looks `$schema` up before it checks anything
        return "it must be an object, and its $schema a URI"
    except RecursionError:
        return "it is nested too deeply"
    return None


def mismatch(value: Any, schema: Mapping[str, Any]) -> str | None:
    """How the value breaks the schema, if it does."""
    from jsonschema import exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry keeps a remote $ref from being fetched.
    validator = validators.validator_for(schema)(schema, registry=Registry())
    try:
        error = exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError, ValueError) as failure:
        return f"the schema has a reference that cannot be followed ({failure})"
    return None if error is None else f"{error.json_path}: {error.message[:300]}"


def schema_of(kind: Any) -> dict[str, Any]:
    """The JSON Schema of a pydantic, msgspec or dataclass type, with the type's own fields at the top."""
    try:
        schema = _adapter(kind).json_schema() if _is_pydantic(kind) else msgspec.json.schema(kind)
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"output_schema takes a JSON Schema, or a type that JSON can hold: {error}") from None
    if top := schema.pop("$ref", None):
        name = top.rpartition("/")[2]
        schema |= schema["$defs"][name]
        if json.dumps(top) not in json.dumps(schema):  # it does not refer to itself
            del schema["$defs"][name]
    return {key: value for key, value in schema.items() if key != "$defs" or value}


def instance_of(kind: Any, output: Any) -> Any:
    try:
        if _is_pydantic(kind):
            return _adapter(kind).validate_json(json.dumps(output))
        return msgspec.json.decode(json.dumps(output), type=kind)
    except ValueError as error:
        raise DriverError("invalid_output", f"The answer does not fit the output type: {error}") from None


def _is_pydantic(kind: Any) -> bool:
    return hasattr(kind, "__pydantic_core_schema__") or any(map(_is_pydantic, get_args(kind)))


def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def json_in(text: str) -> Any:
    try:
        return json.loads(_FENCED.sub(r"\1", text.strip()), parse_constant=_not_json)
    except (ValueError, RecursionError):
        raise DriverError("invalid_output", "The answer is not the JSON that was asked for.") from None


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def typed_output(output: Any, text: str, schema: Mapping[str, Any]) -> Any:
    """A run's output, or else its text read as JSON, once it is known to fit."""
    if output is None:
        output = json_in(text)
    if problem := mismatch(output, schema):
        raise DriverError("invalid_output", f"The answer does not fit the output schema: {problem}")
    return output
