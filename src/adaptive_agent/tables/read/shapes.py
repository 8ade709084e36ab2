"""Describe a JSON value in one line: its keys, their types, and where it nests. Pure."""

from typing import Any

from ..notes import show

_MAX_KEYS = 12
_MAX_DEPTH = 5
_MAX_LOOKED_AT = 5000


def shape(value: Any, limit: int = 600) -> str:
    for depth in range(_MAX_DEPTH, 0, -1):
        if len(text := _merged([value], depth)) <= limit:
            return text
    return text[:limit] + "…"


def _merged(values: list[Any], depth: int) -> str:
    """One description for all the values that stand in the same place."""
    parts = []
    if objects := [value for value in values if isinstance(value, dict)]:
        parts.append(_object(objects, depth) if depth else "{…}")
    if lists := [value for value in values if isinstance(value, list)]:
        items = [item for one in lists for item in one][:_MAX_LOOKED_AT]
        count = f"{len(lists[0]):,} × " if len(lists) == 1 and items else ""
        parts.append(f"[{count}{_merged(items, depth - 1) if depth else '…'}]")
    scalars = [value for value in values if not isinstance(value, dict | list)]
    distinct = list(dict.fromkeys(show(value, 20) for value in scalars))
    shown = 5 if len(distinct) <= 5 and len(distinct) < len(scalars) else 2
    return "|".join(parts + distinct[:shown] + ["…"] * (len(distinct) > shown))


def _object(objects: list[dict[str, Any]], depth: int) -> str:
    nesting = _nesting_key(objects)
    nodes = list(objects)
    for node in nodes if nesting else ():
        if len(nodes) < _MAX_LOOKED_AT:
            nodes.extend(_children(node, nesting))
    members: dict[str, list[Any]] = {}
    for node in nodes:
        for key, value in node.items():
            members.setdefault(key, []).append(value)
    parts = [
        f"{show(key, 60)}{'?' * (len(values) < len(nodes))}: "
        + ("[the same shape, nested]" if key == nesting else _merged(values, depth - 1))
        for key, values in list(members.items())[:_MAX_KEYS]
    ]
    if len(members) > _MAX_KEYS:
        parts.append(f"… {len(members) - _MAX_KEYS:,} more keys")
    return "{" + ", ".join(parts) + "}"


def _children(node: dict[str, Any], key: str) -> list[dict[str, Any]]:
    value = node.get(key)
    return [child for child in value if isinstance(child, dict)] if isinstance(value, list) else []


def _nesting_key(objects: list[dict[str, Any]]) -> str:
    """The key under which objects hold more of their own kind, as a tree's nodes do."""
    found = (
        key
        for node in objects[:50]
        for key in node
        if any(isinstance(child.get(key), list) for child in _children(node, key))
    )
    return next(found, "")
