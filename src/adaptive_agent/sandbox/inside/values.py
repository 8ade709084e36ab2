"""Turn what a tool returns into JSON's types, where that loses nothing that the tool meant."""

from __future__ import annotations

import json
import os
import sys
from collections import deque
from collections.abc import Iterator, KeysView, Mapping, ValuesView

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SCALARS = (str, int, float, bool, type(None))
_MAX_DEPTH = 100
_MAX_BITS = 14_000  # Python refuses to parse a much longer one


def plain(value: Any, depth: int = 0) -> object:
    """Raises TypeError for a value with no JSON form."""
    if type(value) is int and value.bit_length() > _MAX_BITS:
        raise ValueError("The result holds a number of over 4,000 digits. Return it as text.")
    if type(value) in _SCALARS:
        return value
    if depth > _MAX_DEPTH:
        raise TypeError(f"The result holds itself, or is nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        mapping = {_key(key): plain(item, depth + 1) for key, item in value.items()}
        if len(mapping) != len(value):
            raise TypeError("The result has two keys that are the same once written as text.")
        return mapping
    if isinstance(value, (set, frozenset)):
        return sorted((plain(item, depth + 1) for item in value), key=_order)
    # An open file is an iterator too, but never meant as a result.
    if isinstance(value, (list, tuple, range, KeysView, ValuesView, Iterator)) and not hasattr(value, "read"):
        return [plain(item, depth + 1) for item in value]
    return plain(_simpler(value), depth + 1)


def _simpler(value: Any) -> object:
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if _is(value, "enum", "Enum"):
        return value.value
    if _is(value, "decimal", "Decimal") or _is(value, "fractions", "Fraction"):
        return int(value) if abs(float(value)) < 1e100 and value == int(value) else float(value)
    if _is(value, "uuid", "UUID") or _is(value, "datetime", "timedelta"):
        return str(value)
    if isinstance(value, (type({}.items()), deque)):
        return list(value)
    for kind in str, int, float:
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(
        f"The result holds a {type(value).__name__}, which has no JSON form. "
        "Return dicts, lists, strings, numbers, booleans or None."
    )


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _key(key: object) -> str:
    simple = plain(key)
    return simple if isinstance(simple, str) else json.dumps(simple, ensure_ascii=False)


def _order(item: object) -> tuple[int, float, str]:
    return (0, item, "") if isinstance(item, (int, float)) else (1, 0, str(item))
