"""JSON Schema checks. The validator is slow to import, so it loads on first use."""

import json
import re
from collections.abc import Mapping
from typing import Any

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


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def typed_output(output: Any, text: str, schema: Mapping[str, Any]) -> Any:
    """A run's output, or else its text read as JSON, once it is known to fit."""
    if output is None:
        try:
            output = json.loads(_FENCED.sub(r"\1", text.strip()), parse_constant=_not_json)
        except (ValueError, RecursionError):
            raise DriverError("invalid_output", "The answer is not the JSON that was asked for.") from None
    if problem := mismatch(output, schema):
        raise DriverError("invalid_output", f"The answer does not fit the output schema: {problem}")
    return output
