"""What the builder remembers of a conversation. It is a session's stored state, so it has a version.

Messages are only ever appended, so each request begins with the one before, until `compact`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from ..core.content import Image
from ..core.errors import DriverError
from ..models.protocol import Message
from ..skills.spec import ToolSpec
from .steps import Observation

FORMAT_VERSION = 2  # 1 had no tool messages, values, confirmed figures or documents, and reads as it is
_KEPT_FIGURES = 5000
_KEPT_FILES = 20
_KEPT_NOTES = 200
_KEPT_VALUES = 50
_KEPT_DOCUMENTS = 10
_KEPT_DIALOGUE = 20
_NOTE_CHARS = 600
_IMAGE_BYTES = 6000  # as much text as a picture costs


class History(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    messages: list[Message] = []
    notes: list[str] = []  # requests, results and answers in brief, for compaction
    dialogue: list[str] = []  # what the user said and was told lately
    documents: list[str] = []  # those read so far, which a second program is shown
    files: list[str] = []  # those named or read so far, the latest last
    figures: list[float] = []  # from the requests, profiles and results of earlier turns
    confirmed: list[float] = []  # those among them that two programs gave
    values: dict[str, Any] = {}  # of earlier turns, which an answer may still cite
    tools: dict[str, ToolSpec] = {}  # made here and not saved
    untold: str = ""  # how the last turn ended, if the model has yet to hear it

    @classmethod
    def restore(cls, state: Any, *, fork: bool = False) -> History:
        if state is None:
            return cls()
        if isinstance(state, dict) and state.get("version") not in (1, FORMAT_VERSION):
            raise DriverError(
                "bad_session", "This session was stored by a newer release. Upgrade to open it."
            )
        try:
            restored = msgspec.convert(state, cls)
        except msgspec.ValidationError as error:
            raise DriverError("bad_session", f"This session is damaged ({error}). Use another key.") from None
        return structs.replace(restored, version=FORMAT_VERSION, id=cls().id if fork else restored.id)

    def state(self) -> Any:
        self.figures, self.confirmed = (_latest(one, _KEPT_FIGURES) for one in (self.figures, self.confirmed))
        self.files, self.documents = (
            _latest(self.files, _KEPT_FILES),
            _latest(self.documents, _KEPT_DOCUMENTS),
        )
        self.notes, self.dialogue = self.notes[-_KEPT_NOTES:], self.dialogue[-_KEPT_DIALOGUE:]
        self.values = dict(list(self.values.items())[-_KEPT_VALUES:])
        return msgspec.to_builtins(self)

    def observe(self, observations: Sequence[Observation]) -> None:
        """Each call's result follows it at once, and all else comes as one message after those."""
        words = [self.untold] if self.untold else []
        images: list[Image] = []
        self.untold = ""
        for one in observations:
            if one.call_id:
                result = Message(
                    "tool", one.text, call_id=one.call_id, is_error=one.failed, images=one.images
                )
                self.messages.append(result)
            else:
                words.append(one.text)
                images += one.images
        if words:
            self.messages.append(Message("user", "\n\n".join(filter(None, words)), images=tuple(images)))

    def note(self, label: str, text: str) -> None:
        self.notes.append(f"{label}: {excerpt(text, _NOTE_CHARS)}")

    def tokens(self) -> int:
        return _size(self.messages) // 4

    def compact(self, budget: int, task: Observation) -> bool:
        """Fold all but the last replies into one message, within about half of `budget` tokens.

        `task` is kept whole. False if that would save too little to be worth a cached prefix.
        """
        room = budget  # in characters, a quarter of the budget: once for the notes, once for messages
        notes: list[str] = []
        for note in reversed(self.notes):
            if notes and sum(map(len, notes)) + len(note) > room:
                break
            notes.insert(0, note)
        tools = f"Tools made so far: {', '.join(self.tools)}" if self.tools else ""
        summary = "\n".join(filter(None, ["Earlier in this conversation, in brief:", *notes, tools]))
        # A cut is made only before a reply, so that no call is parted from its result.
        tails = [self.messages[at:] for at, one in enumerate(self.messages) if one.role == "assistant"][-8:]
        kept = next((tail for tail in tails if _size(tail) <= room), tails[-1] if tails else [])
        if kept and kept[-1].content.endswith(task.text):
            kept = []
        # Signed thinking is tied to the history before it, and a provider may refuse a call without its own.
        told = ""
        if any(one.echo and one.tool_calls for one in kept):
            told, kept = f"\n\nThe last steps:\n{excerpt(_transcript(kept), max(room, 4000))}", []
        shorter = [
            Message("user", f"{summary}\n\nThe request in hand:\n{task.text}{told}", images=task.images),
            *(structs.replace(one, content=excerpt(one.content, max(room, 2000)), echo=None) for one in kept),
        ]
        if _size(shorter) > 0.9 * _size(self.messages):
            return False
        self.messages = shorter
        return True


def _transcript(messages: Sequence[Message]) -> str:
    lines: list[str] = []
    for one in messages:
        calls = (
            f"You called {call.name}: {json.dumps(call.arguments, ensure_ascii=False)}"
            for call in one.tool_calls
        )
        lines += filter(None, [one.content, *calls])
    return "\n".join(lines)


def _latest(items: list[Any], most: int) -> list[Any]:
    return list(dict.fromkeys(reversed(items)))[:most][::-1]


def _size(messages: Sequence[Message]) -> int:
    """In bytes, not characters: a Korean syllable is three bytes and about one token."""
    calls = (json.dumps(call.arguments, ensure_ascii=False) for one in messages for call in one.tool_calls)
    text = "".join([*(one.content for one in messages), *calls])
    return len(text.encode(errors="replace")) + _IMAGE_BYTES * sum(len(one.images) for one in messages)


def excerpt(text: str, limit: int) -> str:
    """The start and the end of a long text, saying what was left out."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[excerpt: {len(text) - head - tail:,} characters left out]\n{text[-tail:]}"
