"""What the builder remembers of a conversation. It is a session's stored state, so it has a version.

Messages are only ever appended, so each request begins with the one before, until `compact`.
"""

from __future__ import annotations

import os
from typing import Any

import msgspec
from msgspec import Struct, field

from ..core.errors import DriverError
from ..models.protocol import Message
from ..skills.spec import ToolSpec

FORMAT_VERSION = 1
_KEPT_MESSAGES = 4
_KEPT_FIGURES = 5000
_KEPT_FILES = 20
_NOTE_CHARS = 600
_KEPT_NOTES = 200


class Conversation(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    messages: list[Message] = []
    notes: list[str] = []  # requests, results and answers in brief, for compaction
    dialogue: list[str] = []  # what the user said and was told lately
    files: list[str] = []  # those named or read so far, the latest last
    figures: list[float] = []  # from the requests, profiles and results of earlier turns
    tools: dict[str, ToolSpec] = {}  # made here and not saved
    untold: str = ""  # how the last turn ended, if the model has yet to hear it

    @classmethod
    def restore(cls, state: Any, *, fork: bool = False) -> Conversation:
        if state is None:
            return cls()
        if isinstance(state, dict) and state.get("version") != FORMAT_VERSION:
            raise DriverError(
                "bad_session", "This session was stored by a newer release. Upgrade to open it."
            )
        try:
            restored = msgspec.convert(state, cls)
        except msgspec.ValidationError as error:
            raise DriverError("bad_session", f"This session is damaged ({error}). Use another key.") from None
        restored.id = cls().id if fork else restored.id
        return restored

    def state(self) -> Any:
        self.figures = list(dict.fromkeys(self.figures))[-_KEPT_FIGURES:]
        self.files = list(reversed(dict.fromkeys(reversed(self.files))))[-_KEPT_FILES:]
        self.notes, self.dialogue = self.notes[-_KEPT_NOTES:], self.dialogue[-6:]
        return msgspec.to_builtins(self)

    def tell(self, text: str) -> None:
        self.messages.append(Message("user", "\n\n".join(filter(None, [self.untold, text]))))
        self.untold = ""

    def note(self, label: str, text: str) -> None:
        self.notes.append(f"{label}: {excerpt(text, _NOTE_CHARS)}")

    def tokens(self) -> int:
        # Bytes, not characters: a Korean syllable is three bytes and about one token.
        return sum(len(message.content.encode(errors="replace")) for message in self.messages) // 4

    def compact(self, budget: int, task: str) -> bool:
        """Fold all but the last messages into one, within about half of `budget` tokens.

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
        kept = self.messages[1:][-_KEPT_MESSAGES:]
        while kept and (kept[0].role != "assistant" or (_size(kept[:-2]) and _size(kept) > room)):
            kept = kept[1:]
        if kept and kept[-1].content.endswith(task):
            kept = []
        # Signed thinking is tied to the history before it, so it cannot be kept.
        shorter = [
            Message("user", f"{summary}\n\nThe request in hand:\n{task}"),
            *(Message(message.role, excerpt(message.content, max(room, 2000))) for message in kept),
        ]
        if _size(shorter) > 0.9 * _size(self.messages):
            return False
        self.messages = shorter
        return True


def _size(messages: list[Message]) -> int:
    return sum(len(message.content) for message in messages)


def excerpt(text: str, limit: int) -> str:
    """The start and the end of a long text, saying what was left out."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[excerpt: {len(text) - head - tail:,} characters left out]\n{text[-tail:]}"
