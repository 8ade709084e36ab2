"""JSON for events and results, whatever a model or a file put in them."""

from typing import Any

import msgspec

_encoder = msgspec.json.Encoder(enc_hook=str)


def to_json(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return _encoder.encode(scrubbed(msgspec.to_builtins(value, enc_hook=str)))


def nested_beyond(levels: int, value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(levels + 1):
        below = (node.values() if isinstance(node, dict) else node for node in level)
        if not (level := [item for items in below for item in items if isinstance(item, dict | list)]):
            return False
    return True


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold: surrogate pairs are joined and lone ones replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def scrubbed(value: Any) -> Any:
    """Plain data with every string well formed."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {scrubbed(key): scrubbed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(item) for item in value]
    return value
