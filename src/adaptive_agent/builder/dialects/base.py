"""What the loop asks of a dialect. The aids do nothing here, so only the text dialect pays for them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ...core.tools import Tool
from ...models.protocol import Completion, Message, OnPiece, ToolSchema
from ...sandbox import Packages, available_packages
from ..ledger import Ran
from ..steps import BadReply, Reply
from .text.peek import Splitter

if TYPE_CHECKING:
    from ...tables import Profile

Role = Literal["first", "second", "query"]


class Dialect(ABC):
    is_native: ClassVar[bool]
    history_tokens: ClassVar[int]  # kept before compaction, where the model's window is not known
    how_to_reply: ClassVar[str]

    def __init__(self, packages: Packages) -> None:
        self.packages = packages
        self.libraries = available_packages(packages)

    @abstractmethod
    def opening(self, role: Role) -> tuple[Message, ...]:
        """The constant start of every request."""

    @abstractmethod
    def offer(self, role: Role, hosts: Iterable[Tool] = ()) -> Sequence[ToolSchema]: ...

    @abstractmethod
    async def complete(
        self, connection: Any, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema]
    ) -> Completion: ...

    @abstractmethod
    def splitter(self, has_result: bool) -> Splitter:
        """To show a reply while it is written. `has_result` once code has run in this turn."""

    @staticmethod
    @abstractmethod
    def record(completion: Completion) -> Message:
        """The reply as the history holds it."""

    @abstractmethod
    def read(self, completion: Completion, has_result: bool) -> Reply:
        """Raises BadReply."""

    def relevant(self, found: Profile, request: str) -> Profile:
        """What the model is told of a file at first. It hears the other notes when code reads the file."""
        return found

    def brief(self, found: Profile) -> str:
        return found.brief(full=True)

    def reminder(self, profiles: Collection[Profile], writes: bool) -> str:
        """To follow a request about these files."""
        return ""

    def remarks(self, ran: Ran) -> list[str]:
        """Those that the model is told beside a result. The user and the checks get them all."""
        return ran.remarks

    def advice(self, ran: Ran, paths: Sequence[str]) -> str:
        """To follow the result of a call."""
        return ""

    def call_hint(self, name: str) -> str:
        return "Run it with call_tool."

    def stands_as_answer(self, ran: Ran) -> bool:
        """Whether a result ends the turn though the model has not said so."""
        return False


def require_whole(completion: Completion) -> None:
    if completion.cut_off:
        why = f" ({completion.finish_reason})" if completion.finish_reason else ""
        raise BadReply(f"It was cut off{why}, so it was not run. Keep it shorter.")


@cache
def prompt(file: Path, has_frames: bool, **fields: str) -> tuple[Message, ...]:
    """A file of messages, each under `### role`. Some lines are only for `[frames]`, or only for `[rows]`."""
    ours, other = ("frames", "rows") if has_frames else ("rows", "frames")
    text = re.sub(
        rf"^\[{other}\].*\n|^\[{ours}\] ?", "", file.read_text(encoding="utf-8"), flags=re.MULTILINE
    )
    parts: list[Any] = re.split(r"^### (\w+)\n", Template(text).safe_substitute(fields), flags=re.MULTILINE)[
        1:
    ]
    return tuple(
        Message(role, body.strip(), constant=True) for role, body in zip(parts[::2], parts[1::2], strict=True)
    )
