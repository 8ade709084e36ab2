"""One action a reply, written as a fenced block or a JSON object, for a model that is offered no tools."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from ....core.tools import Tool
from ....core.wire import scrubbed, well_formed
from ....models.protocol import Completion, Message, OnPiece, Piece, Restart, TextPiece, ToolCall, ToolSchema
from ...ledger import Ran
from ...steps import Call, Reply
from ...tools.table import signatures
from ..base import Dialect, Role, prompt, require_whole
from . import aids, coaching, dated, statistical
from .futility import Futile, Watch
from .naming import with_names
from .parsing import NoAction, parse_reply, without_thinking
from .peek import Splitter
from .spellings import as_action, to_reply
from .syntax import edited

if TYPE_CHECKING:
    from ....tables import Profile

# Leaving a stream loses its token counts, so a model that is about to finish may do so.
_PATIENCE_SECONDS = 1.0
_MOST_FRAME_BYTES, _MOST_ROWS_BYTES = 200_000_000, 50_000_000
_LOOPING = "it kept repeating itself"


class _Abandoned(Exception):
    def __init__(self, futile: Futile) -> None:
        self.futile = futile


class Text(Dialect):
    is_native = False
    history_tokens = 12_000
    how_to_reply = 'Reply with a ```python block to run, or answer with {"action":"respond","text":"..."}.'

    def opening(self, role: Role) -> tuple[Message, ...]:
        libraries = ", ".join(self.libraries) or "the standard library"
        file = Path(__file__).with_name(f"{role}.md")
        return prompt(file, "pandas" in self.libraries, libraries=libraries, tools=signatures())

    def offer(self, role: Role, hosts: Iterable[Tool] = ()) -> Sequence[ToolSchema]:
        return ()

    async def complete(
        self, connection: Any, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema]
    ) -> Completion:
        """A slow model is not left to spend minutes on a reply that is already of no use."""
        watch, last_of_use = Watch(self.packages), time.monotonic()

        async def watching(piece: Piece) -> None:
            nonlocal watch, last_of_use
            await on_piece(piece)
            if isinstance(piece, Restart):
                watch = Watch(self.packages)
            elif isinstance(piece, TextPiece) and watch.found is None:
                watch.feed(piece.text)
                last_of_use = time.monotonic()
            elif watch.found and time.monotonic() - last_of_use >= _PATIENCE_SECONDS:
                raise _Abandoned(watch.found)

        shown = _flattened(coaching.without_rut(messages))
        try:
            return await connection.complete(shown, watching)  # type: ignore[no-any-return]
        except _Abandoned as abandoned:
            text, is_looping = abandoned.futile.text, abandoned.futile.is_looping
            return Completion(text=text, cut_off=is_looping, finish_reason=_LOOPING if is_looping else None)

    def splitter(self, has_result: bool) -> Splitter:
        return Splitter(prose=has_result, late_actions=True)

    @staticmethod
    def record(completion: Completion) -> Message:
        text = _as_text(completion.tool_calls[0]) if completion.tool_calls else completion.text
        return Message("assistant", well_formed(text).strip() or "(empty)", completion.echo)

    def read(self, completion: Completion, has_result: bool) -> Reply:
        require_whole(completion)
        text = well_formed(completion.text)
        try:
            if calls := completion.tool_calls:
                reply = to_reply(scrubbed(as_action(calls[0].name, calls[0].arguments)))
            else:
                reply = parse_reply(text)
        except NoAction:
            if not (has_result and (prose := without_thinking(text).strip())):
                raise
            return Reply(prose, is_loose=True)
        return structs.replace(reply, calls=tuple(map(self._mended, reply.calls)))

    def relevant(self, found: Profile, request: str) -> Profile:
        return aids.narrowed(found, request)

    def brief(self, found: Profile) -> str:
        return found.brief(as_frame="pandas" in self.libraries)

    def reminder(self, profiles: Collection[Profile], writes: bool) -> str:
        """A small model heeds what it read last."""
        has_frames = "pandas" in self.libraries
        most = _MOST_FRAME_BYTES if has_frames else _MOST_ROWS_BYTES
        if large := next((one for one in profiles if one.rows and one.size > most), None):
            return f"(Begin with {aids.loading_large(large, 'duckdb' in self.libraries)})"
        loading = aids.loading([one.name for one in profiles], has_frames)
        return loading and f"(Begin with {loading}{'. Save with write_table(path, rows)' * writes})"

    def remarks(self, ran: Ran) -> list[str]:
        return aids.pertinent(ran)

    def advice(self, ran: Ran, paths: Sequence[str]) -> str:
        if ran.ok:
            return coaching.after_success(ran)
        return coaching.after_failure(ran, aids.loading(paths, "pandas" in self.libraries))

    def call_hint(self, name: str) -> str:
        return f'Call it with {{"action":"call_tool","name":"{name}","input":{{...}}}}.'

    def stands_as_answer(self, ran: Ran) -> bool:
        """A small model may go on sending the code that worked, and never answer."""
        return ran.ok and ran.repeats > 1 and bool(ran.text)

    def _mended(self, call: Call) -> Call:
        if call.name == "call_tool" or not isinstance(code := call.input.get("code"), str):
            return call
        code = aids.mend_source(code)
        if call.name == "runPython":
            code = edited(with_names(code), dated.modernise, statistical.mend)
            code = aids.with_imports(code, self.packages)
        return Call(call.name, call.input | {"code": code})


def _as_text(call: ToolCall) -> str:
    return json.dumps(as_action(call.name, call.arguments), ensure_ascii=False)


def _flattened(messages: Sequence[Message]) -> list[Message]:
    """A conversation that began with native calls, as one that had none."""
    flat: list[Message] = []
    for one in messages:
        if one.tool_calls:
            one = Message("assistant", "\n".join(map(_as_text, one.tool_calls)))
        elif one.role == "tool":
            one = Message("user", one.content, images=one.images)
        if flat and one.role == flat[-1].role == "user":
            earlier = flat.pop()
            one = Message("user", f"{earlier.content}\n\n{one.content}", images=earlier.images + one.images)
        flat.append(one)
    return flat
