"""Rewrite the records of a JSON or JSON Lines file so that only the values that differ change. Pure."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..pairing import pair
from .manner import denoised

Dumps = Callable[[Any], str]
_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"[\s,]*")
_COLON = re.compile(r"\s*:\s*")


class Item(NamedTuple):
    """An element of a list, or a member of an object."""

    key: str
    start: int
    value_start: int
    end: int
    value: Any


def _items(text: str, at: int) -> Iterator[Item]:
    """Of the list or object that opens at `at`."""
    keyed, at = text[at] == "{", at + 1
    while text[start := _after(_SPACE, text, at)] not in "]}":
        key, at = _DECODER.raw_decode(text, start) if keyed else ("", start)
        inner = _after(_COLON, text, at) if keyed else at
        value, at = _DECODER.raw_decode(text, inner)
        yield Item(key, start, inner, at, value)


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def edited_document(text: str, keys: Sequence[str], records: list[dict[str, Any]], dumps: Dumps) -> str:
    """`keys` lead to the list of records."""
    at = _after(_SPACE, text, 0)
    for key in keys:
        at = [item.value_start for item in _items(text, at) if item.key == key][-1]
    if not (items := list(_items(text, at))):
        return text[: at + 1] + ", ".join(map(dumps, records)) + text[at + 1 :]
    return _spliced(text, items, records, dumps, "," + text[at + 1 : items[0].start])


def edited_lines(text: str, records: list[dict[str, Any]], dumps: Dumps, newline: str) -> str:
    items, at = [], 0
    for line in io.StringIO(text, newline=""):
        if line.strip():
            start = at + len(line) - len(line.lstrip())
            value, end = _DECODER.raw_decode(text, start)
            items.append(Item("", start, start, end, value))
        at += len(line)
    if not items:
        return text + "".join(dumps(record) + newline for record in records)
    return _spliced(text, items, records, dumps, newline) if records else ""


def _spliced(text: str, items: list[Item], records: list[dict[str, Any]], dumps: Dumps, between: str) -> str:
    new = [_DECODER.decode(dumps(record)) for record in records]
    names = list(dict.fromkeys(name for item in items[:100] for name in item.value))
    pairs = pair(*([_key(one, names) for one in side] for side in ([item.value for item in items], new)))
    pieces, like = [], 0
    for j, record in enumerate(records):
        like = pairs.get(j, like)
        if j:
            gap = min(like if j in pairs and like else len(items), len(items) - 1)
            pieces.append(text[items[gap - 1].end : items[gap].start] if gap else between)
        pieces.append(_record(text, items[like], record, new[j], dumps))
    return text[: items[0].start] + "".join(pieces) + text[items[-1].end :]


def _key(record: dict[str, Any], names: list[str]) -> tuple[str, ...]:
    return tuple("" if record.get(name) is None else repr(record[name]) for name in names)


def _record(text: str, old: Item, record: dict[str, Any], values: dict[str, Any], dumps: Dumps) -> str:
    """`record` in the layout of `old`, and with its very text for whatever they have in common."""
    if list(values) == list(old.value) and _same(values, old.value):
        return text[old.start : old.end]
    if not (members := list(_items(text, old.start))) or not record:
        return dumps(record)
    first, by_key = members[0], {member.key: member for member in members}
    opening = text[old.start : first.start]
    comma = text[first.end : members[1].start] if len(members) > 1 else "," + (opening[1:] or " ")
    colon = text[first.start : first.value_start].rpartition('"')[2]
    spelled = []
    for key, value in record.items():
        member = by_key.get(key)
        if member and _same(values[key], member.value):
            spelled.append(text[member.start : member.end])
        else:
            name = text[member.start : member.value_start] if member else dumps(key) + colon
            spelled.append(name + dumps(denoised(value) if type(value) is float else value))
    return opening + comma.join(spelled) + text[members[-1].end : old.end]


def _same(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(_same(value, old[key]) for key, value in new.items())
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(_same, new, old))
    if new is None and isinstance(old, float):
        return old - old != 0  # NaN and Infinity are read as None
    return bool(new == old) and isinstance(new, bool) == isinstance(old, bool)
