"""A client's exact place in a run, short enough to be an SSE id.

A `seq` alone will not do: the log forgets old deltas, and with them how much of an open message the
client holds. The client carries that instead, so any server can take over from any other.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

_PROGRESS = re.compile(r"([0-9]{1,15})(g?)(c?)(?:p([0-9]{1,4}))?")
_MARK = re.compile(r"([0-9]{1,15})((?:-[0-9gcp]+)*)(?:\.([0-9]{1,6}))?")


@dataclass(slots=True)
class Progress:
    """How much of one open message or tool call the client has."""

    sent: int = 0  # characters
    gapped: bool = False  # deltas were lost, so the rest must come from the end event
    cut: bool = False  # an interrupt closed it on the client
    part: int = 0  # how often it went on under a new id

    def written(self) -> str:
        if not (self.gapped or self.cut or self.part):
            return f"{self.sent}"
        return f"{self.sent}{'g' * self.gapped}{'c' * self.cut}{f'p{self.part}' if self.part else ''}"


@dataclass(frozen=True, slots=True)
class Mark:
    """Written `SEQ`, then `-PROGRESS` for each open item, then `.EXTRA` if not zero."""

    seq: int = 0
    items: tuple[Progress, ...] = ()
    extra: int = 0  # the client also has this many frames of the next event

    @classmethod
    def parse(cls, text: str) -> Mark:
        fault = ValueError(f"{text[:80]!r} is not an id that this server sent.")
        if not (whole := _MARK.fullmatch(text)):
            raise fault
        items = []
        for piece in whole[2].split("-")[1:]:
            if not (item := _PROGRESS.fullmatch(piece)):
                raise fault
            items.append(Progress(int(item[1]), bool(item[2]), bool(item[3]), int(item[4] or 0)))
        return cls(int(whole[1]), tuple(items), int(whole[3] or 0))
