"""Reading a provider's JSON, and small pieces that every translator builds. Pure."""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.changes import Change
from ..core.content import Image
from ..core.decisions import Answer, Deny, Permission, Reply, Request, Step
from ..core.driver import Turn
from ..core.result import Usage
from ..core.wire import to_json

# What reading a message of the wrong shape raises. Such a message passes as Raw.
MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError)
NOT_PLANNED = "Nothing may be done until your plan has been approved."
_DIFF_CHARS = 100_000
_COMPARED_CHARS = 4 * _DIFF_CHARS


@dataclass(frozen=True)
class Asking:
    """What an agent's request asks of a person, and how the replies go back to it."""

    requests: Sequence[Request]
    response: Callable[[Sequence[Reply]], Any]


def text(value: object) -> str:
    """A string that has to be there."""
    if not isinstance(value, str):
        raise TypeError(f"not a string: {value!r}")
    return value


def count(value: object) -> int:
    return value if isinstance(value, int) else 0


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [mapping(item) for item in value] if isinstance(value, list) else []


def as_text(value: object) -> str:
    """A tool's result: a string, a list of content blocks, or any other JSON."""
    if isinstance(value, list):
        return "\n".join(as_text(block) for block in value)
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        return text(value["text"])
    if isinstance(value, dict) and value.get("type") in ("image", "audio"):
        return f"[{value['type']}]"
    return value if isinstance(value, str) else "" if value is None else to_json(value).decode()


def step(title: object, status: object) -> Step:
    if status in ("inProgress", "in_progress"):
        return Step(text(title), status="active")
    return Step(text(title), status="done" if status == "completed" else "pending")


def answer_text(reply: Reply) -> str:
    if isinstance(reply, Answer):
        return reply.text
    return f"No answer was given. {refusal_reason(reply)}".strip()


def refusal_reason(reply: Reply) -> str:
    return reply.reason if isinstance(reply, Deny) else ""


def tool_permission(name: str, arguments: object, call: str | None) -> Permission:
    return Permission("tool", f"Use {name}", to_json(arguments).decode(), tool_id=call, subject=name)


def beyond(total: Usage, before: Usage) -> Usage:
    counts = {
        name: max(getattr(total, name) - getattr(before, name), 0)
        for name in Usage.__struct_fields__
        if name != "cost_usd"
    }
    if total.cost_usd is None or total.cost_usd == before.cost_usd:
        return Usage(**counts)
    return Usage(**counts, cost_usd=round(total.cost_usd - (before.cost_usd or 0), 9))


def encoded(image: Image) -> str:
    return b64encode(image.data).decode()


def fingerprint(words: str) -> str | None:
    if not words:
        return None
    from hashlib import sha256

    return sha256(words.encode()).hexdigest()


def new_instructions(turn: Turn, state: dict[str, Any]) -> str:
    """What to tell an agent that keeps the instructions of earlier calls in its history."""
    if fingerprint(turn.instructions) == state.get("told"):
        return ""
    lapsed = "The instructions that came with earlier messages of this conversation no longer apply."
    return f"{lapsed if state.get('told') else ''}\n\n{turn.instructions}".strip()


def as_data(words: str) -> str:
    """An agent takes a message that begins with a slash for one of its own commands."""
    return f"<message>\n{words}\n</message>" if words.lstrip().startswith("/") else words


def prompt_of(turn: Turn, *, instructions: str | None = None, schema: bool = False) -> str:
    """The user's words, with whatever the agent has no channel of its own for."""
    parts = [f"<instructions>\n{instructions}\n</instructions>"] if instructions else []
    if turn.context:
        parts.append(f"<context>\n{turn.context}\n</context>")
    parts.append(turn.prompt)
    if schema and turn.output_schema is not None:
        wanted = to_json(dict(turn.output_schema)).decode()
        parts.append(f"Your last message must be only JSON that fits this JSON Schema: {wanted}")
    return "\n\n".join(parts)


def relative(path: object, workspace: Path) -> str:
    """A path outside the workspace stays absolute, so that it stands out."""
    whole = Path(os.path.normpath(workspace / text(path)))
    return str(whole.relative_to(workspace) if whole.is_relative_to(workspace) else whole)


def patched(path: str, kind: Any, diff: str, old_path: str | None = None) -> Change:
    cut = len(diff) > _DIFF_CHARS
    return Change(path=path, kind=kind, old_path=old_path, diff=diff[:_DIFF_CHARS], truncated=cut)


def rewritten(path: str, old: str | None, new: str | None) -> Change:
    """None stands for no file."""
    from difflib import unified_diff

    before, after = (_lines((side or "")[:_COMPARED_CHARS]) for side in (old, new))
    diff = "".join(f"{line}\n" for line in unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm=""))
    cut = max(len(old or ""), len(new or "")) > _COMPARED_CHARS or len(diff) > _DIFF_CHARS
    kind: Any = "created" if old is None else "deleted" if new is None else "changed"
    notes = ("Only the line ends differ.",) if old and new and old != new and not (diff or cut) else ()
    return Change(path=path, kind=kind, diff=diff[:_DIFF_CHARS], truncated=cut, notes=notes)


def _lines(content: str) -> list[str]:
    """Not `splitlines`, which would take control characters out of what a person approves."""
    return content.replace("\r\n", "\n").removesuffix("\n").split("\n") if content else []
