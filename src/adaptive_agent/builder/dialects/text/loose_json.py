"""Reads the almost-JSON that models write: single or triple quotes, raw newlines, trailing commas.

It never supplies a missing end, because a value that was cut off must not run.
"""

import json
import re
from typing import Any

MAX_DEPTH = 64
_SPACE = re.compile(r"\s*")
_BARE = re.compile(r"[\w.+-]+")
_PLAIN = re.compile(r"""[^\\"']*""")
_HEX = re.compile(r"[0-9a-fA-F]{4}")
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "/": "/", "\\": "\\", '"': '"', "'": "'"}


class Unreadable(ValueError):
    def __init__(self, fault: str, position: int) -> None:
        super().__init__(fault)
        self.position = position


def read_value(text: str, at: int, depth: int = 0) -> tuple[Any, int]:
    """The value that begins at `at`, and where it ends."""
    at = _skip(text, at)
    if depth > MAX_DEPTH:
        raise Unreadable(f"it is nested more than {MAX_DEPTH} deep", at)
    if text[at] in "{[":
        return _container(text, at, depth)
    if text[at] in "\"'":
        return _string(text, at)
    bare = _BARE.match(text, at)
    if bare and bare[0] in _WORDS:
        return _WORDS[bare[0]], bare.end()
    try:
        return json.loads(bare[0] if bare else ""), bare.end() if bare else at
    except ValueError:
        raise Unreadable(f"a value was expected at {text[at : at + 20]!r}", at) from None


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    if space is None or space.end() >= len(text):
        raise Unreadable("it ends before it is closed", len(text))
    return space.end()


def _container(text: str, at: int, depth: int) -> tuple[Any, int]:
    closer = "}" if text[at] == "{" else "]"
    items: list[Any] = []
    at = _skip(text, at + 1)
    while text[at] != closer:
        if closer == "}":
            key, at = _key(text, at)
            value, at = read_value(text, at, depth + 1)
            items.append((key, value))
        else:
            value, at = read_value(text, at, depth + 1)
            items.append(value)
        at = _skip(text, at)
        if text[at] == ",":
            at = _skip(text, at + 1)
        elif text[at] != closer:
            raise Unreadable(f"a comma or {closer} was expected at {text[at : at + 20]!r}", at)
    return dict(items) if closer == "}" else items, at + 1


def _key(text: str, at: int) -> tuple[str, int]:
    if text[at] in "\"'":
        key, at = _string(text, at)
    elif bare := _BARE.match(text, at):
        key, at = bare[0], bare.end()
    else:
        raise Unreadable(f"a key was expected at {text[at : at + 20]!r}", at)
    at = _skip(text, at)
    if text[at] != ":":
        raise Unreadable(f"a colon was expected after {key[:40]!r}", at)
    return key, at + 1


def _string(text: str, at: int) -> tuple[str, int]:
    quote = text[at] * 3 if text.startswith(text[at] * 3, at) else text[at]
    at += len(quote)
    # Several lines in triple quotes are source as typed, whose backslashes are its own.
    if len(quote) == 3 and (end := text.find(quote, at)) >= 0 and "\n" in text[at:end]:
        return text[at:end], end + 3
    parts = []
    while (plain := _PLAIN.match(text, at)) and plain.end() < len(text):
        parts.append(plain[0])
        at = plain.end()
        if text.startswith(quote, at):
            return "".join(parts), at + len(quote)
        escaped = text[at + 1 : at + 2] if text[at] == "\\" else ""
        if escaped == "u" and _HEX.match(text, at + 2):
            parts.append(chr(int(text[at + 2 : at + 6], 16)))
            at += 6
        elif escaped in ESCAPES:
            parts.append(ESCAPES[escaped])
            at += 2
        else:
            parts.append(text[at])  # the other quote, or the backslash of something like \d
            at += 1
    raise Unreadable("a string is never closed", len(text))
