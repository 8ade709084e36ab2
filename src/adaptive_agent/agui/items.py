"""One open message or tool call, and the frames that open, grow and close it on the client."""

from __future__ import annotations

from . import frames
from .frames import Frame
from .marks import Progress

# The types that open a message, that carry its text, and that close it.
_PROSE = {
    "text": (("TEXT_MESSAGE_START",), "TEXT_MESSAGE_CONTENT", ("TEXT_MESSAGE_END",)),
    "reasoning": (
        ("REASONING_START", "REASONING_MESSAGE_START"),
        "REASONING_MESSAGE_CONTENT",
        ("REASONING_MESSAGE_END", "REASONING_END"),
    ),
}
_ROLES = {"TEXT_MESSAGE_START": "assistant", "REASONING_MESSAGE_START": "reasoning"}


class Item:
    def __init__(self, first_id: str) -> None:
        self._first_id = self.id = first_id
        self.progress = Progress()

    def go_on_from(self, progress: Progress) -> None:
        self.progress, self.id = progress, self._id_of(progress.part)

    def _id_of(self, part: int) -> str:
        return f"{part}:{self._first_id}" if part else self._first_id

    def _takes(self, text: str) -> bool:
        """Whether this delta may be sent now. If not, the end event will make up for it."""
        progress = self.progress
        if len(text) > frames.LONGEST_TEXT:
            progress.gapped = True
        if progress.gapped or not text:
            return False
        progress.sent += len(text)
        return True


class Message(Item):
    """Text or reasoning. After an interrupt, the rest follows as a message of its own."""

    def __init__(self, first_id: str, kind: str) -> None:
        super().__init__(first_id)
        self._opening, self._content, self._closing = _PROSE[kind]

    def start(self) -> list[Frame]:
        return [
            {"type": name, "messageId": self.id} | ({"role": _ROLES[name]} if name in _ROLES else {})
            for name in self._opening
        ]

    def grow(self, text: str) -> list[Frame]:
        if not self._takes(text):
            return []
        out = self._reopen() if self.progress.cut else []
        out.append({"type": self._content, "messageId": self.id, "delta": frames.clean(text)})
        return out

    def cut(self) -> list[Frame]:
        was_cut, self.progress.cut = self.progress.cut, True
        return [] if was_cut else [{"type": name, "messageId": self.id} for name in self._closing]

    def end(self, whole: str = "", *, superseded: bool = False) -> list[Frame]:
        self.progress.gapped = False
        out = [frame for piece in frames.pieces(whole[self.progress.sent :]) for frame in self.grow(piece)]
        closing = self.cut()
        if superseded:
            for frame in closing:
                frame["metadata"] = {"superseded": True}
            ids = [self._id_of(part) for part in range(self.progress.part + 1)]
            closing.append(frames.custom("superseded", {"messageIds": ids}))
        return out + closing

    def _reopen(self) -> list[Frame]:
        self.go_on_from(Progress(self.progress.sent, part=self.progress.part + 1))
        return self.start()


class Call(Item):
    """A tool call. If an interrupt cuts its arguments short, it is sent again whole, under a new id."""

    def __init__(self, first_id: str, name: str, parent: str) -> None:
        super().__init__(first_id)
        self._name, self._parent = name, parent
        self._called = False

    def start(self) -> list[Frame]:
        return [frames.call_start(self.id, self._name, self._parent)]

    def grow(self, text: str) -> list[Frame]:
        if self._called or self.progress.cut or not self._takes(text):
            return []
        return [{"type": "TOOL_CALL_ARGS", "toolCallId": self.id, "delta": frames.clean(text)}]

    def cut(self) -> list[Frame]:
        if self._called or self.progress.cut:
            return []
        self.progress.cut = True
        return [frames.call_end(self.id)]

    def call(self, arguments: str) -> list[Frame]:
        if self._called:
            return []
        self._called, progress, out = True, self.progress, []
        if progress.cut:
            if len(arguments) <= progress.sent:
                return []
            out.append(frames.call_result(self.id, "This call is sent again, whole.", ok=False))
            self.go_on_from(progress := Progress(part=progress.part + 1))
            out += self.start()
        return [*out, *frames.call_arguments(self.id, arguments[progress.sent :]), frames.call_end(self.id)]

    def end(self, output: str = "", *, ok: bool = False, arguments: str = "{}") -> list[Frame]:
        closing = self.call("" if self.progress.sent else arguments)
        return [*closing, frames.call_result(self.id, output, ok=ok)]
