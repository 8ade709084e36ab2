"""Finds the one action in a model's whole reply. Strict first; only what fails is repaired."""

from __future__ import annotations

import json
import re
import textwrap
from itertools import islice
from typing import Any

from ....core.wire import scrubbed
from ...steps import BadReply, Call, Reply
from ...tools.registry import syntax_error
from ...tools.table import canonical
from . import loose_json
from .spellings import names_action, to_reply

PYTHON_FENCES = ("python", "python3", "py")
# Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
_THINKING = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|.*?\n</think>)", re.DOTALL)
_ACTION_NEXT = re.compile(r'\s*\{\s*"action"\s*:')
_CLOSING = r'[ \t]*(?:\r?$|(?=\{\s*"action"))'
_OPENING = re.compile(r"\{|(?P<ticks>```+)(?P<language>[\w-]*)[ \t]*\r?\n")
_OBJECT_NEXT = re.compile(r"\s*\{")
_MAX_FALSE_STARTS = 50


class NoAction(BadReply):
    """The reply is prose, and no attempt at an action."""


def parse_reply(text: str) -> Reply:
    given, code, code_first = _scan(without_thinking(text))
    if given is None or (code_first and canonical(str(given.get("action"))) in ("respond", "finish")):
        # An answer written straight after the code cannot rest on it.
        if code is None:
            raise NoAction("It holds no action.")
        return Reply(calls=(Call("runPython", {"code": code}),))
    return to_reply(scrubbed(given), code)


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text)


def _scan(text: str) -> tuple[dict[str, Any] | None, str | None, bool]:
    """The first action object, the first Python block, and whether the block came first."""
    given, code, code_first = None, None, False
    at = false_starts = 0
    inside_fence = False  # one around the JSON, whose closing line opens nothing
    while (given is None or code is None) and (opening := _OPENING.search(text, at)):
        at = opening.end()
        if opening[0] == "{":
            if given is None and false_starts < _MAX_FALSE_STARTS:
                try:
                    value, at = _read_object(text, opening.start())
                    given = value if names_action(value) else None
                except loose_json.Unreadable as error:
                    false_starts += 1
                    if "action" in text[at : error.position]:
                        # What lies inside a broken action is not an action of its own.
                        raise BadReply(f"Its JSON cannot be read: {error}.") from None
        elif _opens_code(opening, text, inside_fence):
            if code is None:
                (code, at), code_first = _block(text, at, opening["ticks"]), given is None
            elif (at := text.find(opening["ticks"], at) + len(opening["ticks"])) < opening.end():
                break  # a later block is never run, so it need not be closed
        else:
            inside_fence = not inside_fence
    return given, code, code_first


def _opens_code(opening: re.Match[str], text: str, inside_fence: bool) -> bool:
    if opening["language"]:
        return opening["language"].lower() in PYTHON_FENCES and not _ACTION_NEXT.match(text, opening.end())
    is_closed = text.find("```", opening.end()) >= 0
    return is_closed and not inside_fence and not _OBJECT_NEXT.match(text, opening.end())


def _read_object(text: str, at: int) -> tuple[Any, int]:
    try:
        value, end = json.JSONDecoder().raw_decode(text, at)
    except (ValueError, RecursionError):
        return loose_json.read_value(text, at)
    if _depth(value) > loose_json.MAX_DEPTH:
        raise loose_json.Unreadable(f"it is nested more than {loose_json.MAX_DEPTH} deep", end)
    return value, end


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [
        child
        for node in level
        if isinstance(node, dict | list)
        for child in (node.values() if isinstance(node, dict) else node)
    ]:
        depth += 1
    return depth


def _block(text: str, start: int, ticks: str) -> tuple[str, int]:
    """Code may itself hold a line of backticks, so the block ends where the code first makes sense."""
    closings = list(islice(re.compile(ticks + _CLOSING, re.MULTILINE).finditer(text, start), 10))
    if not closings:
        raise BadReply("Its code block is never closed, so it was not run.")
    closing = next((one for one in closings if not syntax_error(text[start : one.start()])), closings[0])
    code = text[start : closing.start()]
    return textwrap.dedent(code) if code.startswith((" ", "\t")) else code, closing.end()
