"""JSON Schemas for OpenAI's strict mode, which wants every object closed and every property required. Pure.

An optional property is sent as one that may be null, and such nulls are taken out of the answer again.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .schemas import mismatch

Schema = dict[str, Any]

_KEPT = {"type", "description", "title", "enum", "const", "$ref"}
# These say what shape a value has, and strict mode has no way to say it. Any other keyword only narrows
# a value. It is left out, and checked afterwards against the schema as it was given.
_NO_STRICT_FORM = {"allOf", "patternProperties", "prefixItems", "if", "dependentSchemas", "$dynamicRef"}
_DEFINITIONS = ("$defs", "definitions")


class _NotStrict(Exception):
    pass


def strict_schema(schema: Mapping[str, Any]) -> Schema | None:
    """None if it has no strict form, as for a list at the top or a mapping with free keys."""
    try:
        return _strict(dict(schema)) if schema.get("type") == "object" else None
    except _NotStrict:
        return None


def without_added_nulls(value: Any, schema: Mapping[str, Any]) -> Any:
    """An answer to `strict_schema(schema)`, as an answer to `schema`."""
    return _restored(value, schema, schema)


def _strict(node: object) -> Schema:
    if not isinstance(node, dict) or node.keys() & _NO_STRICT_FORM:
        raise _NotStrict
    if "$ref" in node:  # it may have no siblings
        if node["$ref"] != "#" and node["$ref"].rpartition("/")[0] not in ("#/$defs", "#/definitions"):
            raise _NotStrict
        return {"$ref": node["$ref"]}
    out = {key: value for key, value in node.items() if key in _KEPT}
    for key in _DEFINITIONS:
        if key in node:
            out[key] = {name: _strict(one) for name, one in node[key].items()}
    if choices := node.get("anyOf") or node.get("oneOf"):
        if "type" in node:
            raise _NotStrict
        return out | {"anyOf": [_strict(one) for one in choices]}
    kinds = out.setdefault("type", _type_of_choices(node) if "type" not in node else None)
    if "array" in kinds:
        out["items"] = _strict(node.get("items"))
    return out | _closed(node) if "object" in kinds else out


def _closed(node: Schema) -> Schema:
    named, required = node.get("properties", {}), node.get("required", ())
    if node.get("additionalProperties", not named) or set(required) - named.keys():
        raise _NotStrict
    properties = {
        name: _strict(one) if name in required else {"anyOf": [_strict(one), {"type": "null"}]}
        for name, one in named.items()
    }
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


def _type_of_choices(node: Schema) -> str | list[str]:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
    choices = [node["const"]] if "const" in node else node.get("enum", ())
    if not choices or any(type(one) not in names for one in choices):
        raise _NotStrict
    kinds = sorted({names[type(one)] for one in choices})
    return kinds[0] if len(kinds) == 1 else kinds


def _restored(value: Any, node: Mapping[str, Any], root: Mapping[str, Any]) -> Any:
    if not isinstance(value, dict | list):
        return value
    if "$ref" in node:
        _, *path = node["$ref"].split("/")
        return _restored(value, root.get(path[0], {}).get(path[1], {}) if path else root, root)
    for choice in node.get("anyOf") or node.get("oneOf") or ():
        if _fits(candidate := _restored(value, choice, root), choice, root):
            return candidate
    if isinstance(value, list):
        return [_restored(item, node.get("items", {}), root) for item in value]
    named, required = node.get("properties", {}), node.get("required", ())
    return {
        name: _restored(item, named.get(name, {}), root)
        for name, item in value.items()
        if item is not None or name in required or _fits(None, named.get(name, {}), root)
    }


def _fits(value: Any, node: Mapping[str, Any], root: Mapping[str, Any]) -> bool:
    return mismatch(value, {key: root[key] for key in _DEFINITIONS if key in root} | dict(node)) is None
