"""Tools are offered by schema, a reply may call several, and a reply that calls none is the answer."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.tools import Tool
from ...core.wire import scrubbed, well_formed
from ...models.protocol import Completion, Message, OnPiece, ToolCall, ToolSchema
from ..steps import BadReply, Call, Reply
from ..tools.table import built_in, canonical, schemas
from .base import Dialect, Role, prompt, require_whole
from .text.parsing import parse_reply, without_thinking
from .text.peek import Splitter

_BLOCK = r"```\w*[ \t]*\r?\n(?:(?!\n```).)*\n```"
_ONLY_AN_ACTION = re.compile(rf"""(?:\{{\s*["'].*\}}\s*)?(?:{_BLOCK})?""", re.DOTALL)


class Native(Dialect):
    is_native = True
    history_tokens = 64_000
    how_to_reply = "Call a tool, or give your answer."

    def opening(self, role: Role) -> tuple[Message, ...]:
        file = Path(__file__).with_name("first.md" if role == "first" else "second.md")
        libraries = ", ".join(["the standard library", *self.libraries])
        return prompt(file, "pandas" in self.libraries, libraries=libraries)

    def offer(self, role: Role, hosts: Iterable[Tool] = ()) -> Sequence[ToolSchema]:
        if role != "first":
            return [schema for schema in schemas() if schema.name == "runPython"]
        theirs = (ToolSchema(tool.name, tool.description, tool.input_schema) for tool in hosts)
        return list({schema.name: schema for schema in (*schemas(), *theirs)}.values())

    async def complete(
        self, connection: Any, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema]
    ) -> Completion:
        return await connection.complete(messages, on_piece, tools)  # type: ignore[no-any-return]

    def splitter(self, has_result: bool) -> Splitter:
        return Splitter(prose=True)

    @staticmethod
    def record(completion: Completion) -> Message:
        text = well_formed(completion.text)
        if completion.cut_off:  # half a call must not go back, nor the signed state that holds it
            return Message("assistant", text.strip() or "(cut off)")
        calls = tuple(ToolCall(one.id, one.name, scrubbed(one.arguments)) for one in completion.tool_calls)
        return Message("assistant", text if calls or text.strip() else "(empty)", completion.echo, calls)

    def read(self, completion: Completion, has_result: bool) -> Reply:
        require_whole(completion)
        text = without_thinking(well_formed(completion.text)).strip()
        calls = tuple(
            Call(one.name, scrubbed(one.arguments), one.id, one.fault) for one in completion.tool_calls
        )
        if not (calls or text):
            raise BadReply("It is empty.")
        if not calls and _ONLY_AN_ACTION.fullmatch(text) and not _is_data(text):
            with suppress(BadReply):
                return parse_reply(text)
        return Reply(text, calls)


def _is_data(text: str) -> bool:
    """An answer in JSON may have an "action" of its own, such as "reorder"."""
    with suppress(ValueError, KeyError, RecursionError):
        action = str(json.loads(text)["action"])
        return not (built_in(action) or canonical(action) in ("respond", "finish"))
    return False
