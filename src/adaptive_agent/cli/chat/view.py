"""Shows a turn. Text streams in rows that are redrawn, and stays only once it has been accepted."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from ...core import events as e
from ...core.tasks import stop_task
from .. import lines
from ..output import stderr
from ..screen import Screen
from ..transcript import Transcript

LABEL = "agent: "
_DOTS = (1, 2, 3, 2)
_DOT_SECONDS = 0.35
_FRAME_SECONDS = 0.04
_SCRATCH_ROWS = 8
_SCREENS_LAID_OUT = 2


class View:
    def __init__(self, screen: Screen, *, loading: bool, log_dir: Path | None = None) -> None:
        self.screen = screen
        self._loading, self._log_dir = loading, log_dir
        self._transcript = Transcript(redraws=screen.redraws)
        self._said: list[str] = []
        self._paused = False
        self._rendered: tuple[tuple[str, int], list[str]] | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self._transcript, self._said = Transcript(redraws=self.screen.redraws), []
        self._paused = not self.screen.redraws
        animation = asyncio.create_task(self._animate())
        try:
            yield
        finally:
            await stop_task(animation)
            self.screen.draw(())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the bottom of the screen to a prompt."""
        earlier, self._paused = self._paused, True
        self.screen.draw(())
        try:
            yield
        finally:
            self._paused = earlier

    def show(self, event: e.Event) -> None:
        self.screen.show(self._transcript.add(event))
        if isinstance(event, e.TextEnded) and not event.superseded:
            self.say(event.text)
        elif isinstance(event, e.RunEnded):
            self._paused = True
            self.screen.draw(())
            if event.status == "completed" and event.result.text.strip() not in self._said:
                self.say(event.result.text)
            self.screen.show(self._transcript.ending(event, self._log_dir))
            stderr().show(lines.failure(event))

    def say(self, text: str) -> None:
        if not text.strip():
            return
        self._said.append(text.strip())
        if self.screen.redraws:
            self.screen.draw(())
            self.screen.output.write("".join(f"{row}\n" for row in self._answer_rows(text)))
        else:
            self.screen.show(lines.labelled("plain", LABEL, text))

    async def _animate(self) -> None:
        started = time.monotonic()
        while self.screen.redraws:
            began = time.monotonic()
            if not self._paused:
                self.screen.draw(self._live_rows(int((began - started) / _DOT_SECONDS)))
            # Laying out is slow, and must not take the time that the model's stream needs.
            await asyncio.sleep(max(_FRAME_SECONDS, 4 * (time.monotonic() - began)))

    def _live_rows(self, frame: int) -> list[str]:
        now, screen = self._transcript, self.screen
        if now.progress:
            return [screen.row(now.progress)]
        draft = _tail(now.draft, _SCREENS_LAID_OUT * screen.size.lines * screen.size.columns)
        rows = self._answer_rows(draft) if draft.strip() else []
        scratch = now.scratch.rstrip().split("\n")[-_SCRATCH_ROWS:] if now.scratch.strip() else []
        loading = f"{' ' * len(LABEL) if rows else LABEL}loading{'.' * _DOTS[frame % len(_DOTS)]}"
        tail = [screen.row(loading)] if self._loading else []
        return [*rows, *(screen.row(f"  | {line}") for line in scratch), *tail]

    def _answer_rows(self, text: str) -> list[str]:
        from .markdown import rows

        key = text, max(10, self.screen.size.columns - len(LABEL) - 1)
        if self._rendered is None or self._rendered[0] != key:
            first, *rest = rows(*key) or [""]
            label = self.screen.output.styled(LABEL, "heading")
            self._rendered = key, [label + first, *(f"{' ' * len(LABEL)}{row}".rstrip() for row in rest)]
        return self._rendered[1]


def _tail(text: str, chars: int) -> str:
    """Only the end of a draft is in sight, so a frame need not cost more as the draft grows."""
    if len(text) <= chars:
        return text
    cut = text.find("\n", -chars, -chars // 2) + 1 or len(text) - chars
    in_code = (text.startswith("```") + text.count("\n```", 0, cut)) % 2
    return "```\n" * in_code + text[cut:]
