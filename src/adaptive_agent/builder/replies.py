"""Finds the one action in a model's whole reply. Strict first; only what fails is repaired."""

from __future__ import annotations

import json
import re
import textwrap
import warnings
from itertools import islice
from typing import Any

from ..core.wire import scrubbed
from . import loose_json
from .actions import Action, BadReply, CallTool, canonical, names_action, to_action

PYTHON_FENCES = ("python", "python3", "py")
# Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
_THINKING = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|.*?\n</think>)", re.DOTALL)
_ACTION_NEXT = re.compile(r'\s*\{\s*"action"\s*:')
_CLOSING = r'[ \t]*(?:\r?$|(?=\{\s*"action"))'
_OPENING = re.compile(r"\{|(?P<ticks>```+)(?P<language>[\w-]*)[ \t]*\r?\n")
_OBJECT_NEXT = re.compile(r"\s*\{")
_MAX_FALSE_STARTS = 50
_MAX_JOINED_LINES = 50


def parse_reply(text: str) -> Action:
    text = _THINKING.sub("", text)
    given, code, code_first = _scan(text)
    if given is None or (code_first and canonical(str(given.get("action"))) in ("respond", "finish")):
        # An answer written straight after the code cannot rest on it.
        if code is None:
            raise BadReply("It holds no action.")
        return CallTool("runPython", {"code": code})
    return to_action(scrubbed(given), code)


def _scan(text: str) -> tuple[dict[str, Any] | None, str | None, bool]:
    """The first action object, the first Python block, and whether the block came first."""
    given, code, code_first, fault = None, None, False, None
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
                    fault = fault or error
        elif _opens_code(opening, text, inside_fence):
            if code is None:
                (code, at), code_first = _block(text, at, opening["ticks"]), given is None
            elif (at := text.find(opening["ticks"], at) + len(opening["ticks"])) < opening.end():
                break  # a later block is never run, so it need not be closed
        else:
            inside_fence = not inside_fence
    if given is None and code is None and fault is not None:
        raise BadReply(f"Its JSON cannot be read: {fault}.")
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


def syntax_error(code: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, "tool.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "the code is too deeply nested")
    return None


def mend_source(code: str) -> str:
    r"""Put back a \n that JSON turned into a line break inside a one-line string, if that is all it takes."""
    lines = code.split("\n")
    for _ in range(_MAX_JOINED_LINES):
        error = syntax_error("\n".join(lines))
        if error is None:
            return "\n".join(lines)
        line = error.lineno or 0
        if not re.match(r"unterminated (f-)?string", error.msg) or not 0 < line < len(lines):
            break
        lines[line - 1 : line + 1] = [f"{lines[line - 1]}\\n{lines[line]}"]
    return code
