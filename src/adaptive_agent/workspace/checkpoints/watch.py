"""What the core does around a turn: tell the agent of undos, and take checkpoints."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...core.changes import NOT_COVERED, Change
from ...core.checkpoints import Checkpoints
from ...core.driver import Turn
from ...core.events import Notice
from ..display import listed
from ..errors import WorkspaceError, explained
from ..hidden import SESSION
from ..journal import Journal
from ..news import News
from ..offload import offload
from ..paths import within
from ..tree import Tree
from ..workspace import HISTORY_BYTES, Workspace

if TYPE_CHECKING:
    from .pulse import Pulse

_SHARED = (
    "Another run worked in this folder at the same time. Its changes are listed too, and undone with these."
)


class Watch:
    """With no `settings` the driver stages its changes, and only the news is wanted."""

    def __init__(
        self,
        turn: Turn,
        settings: Checkpoints | None,
        forked: str | None,
        own_files: Sequence[Path],
        concealed: Sequence[Path],
        publish: Callable[[Notice], object],
    ) -> None:
        self._turn, self._settings, self._own_files, self._publish = turn, settings, own_files, publish
        self._concealed = concealed
        self._excluded: tuple[str, ...] = ()
        self._listener = forked or turn.session
        self._journal = Journal(Tree(turn.workspace), HISTORY_BYTES)
        self._news: News | None = None
        self._pulse: Pulse | None = None
        self._beating: asyncio.Task[None] | None = None
        self._lock = threading.Lock()  # a cancelled `begin` may still be running in its thread
        self._ended = self._had_session = False

    async def begin(self) -> None:
        for text in await offload(self._begin):
            self._publish(Notice(text, "warning"))
        if self._news and self._news.text:
            self._turn.context = "\n\n".join(filter(None, [self._turn.context, self._news.text]))
        if self._pulse:
            self._beating = asyncio.create_task(_beat(self._pulse))

    def _begin(self) -> list[str]:
        """A fault in the ledger, which an agent can reach, must not cost the checkpoint."""
        warnings = []
        with self._lock:
            try:
                with explained("read the undo journal"):
                    if self._settings:
                        self._journal.recover()
                    if self._listener is not None:
                        self._news = News(self._journal, self._listener)
            except WorkspaceError as error:
                warnings.append(str(error))
            try:
                if self._settings and not self._ended:
                    self._take(self._settings)
            except WorkspaceError as error:
                return [f"This turn has no checkpoint and cannot be undone. {error}"]
        return warnings

    def _take(self, settings: Checkpoints) -> None:
        from .coverage import Scope

        root = self._turn.workspace
        self._had_session = os.path.isdir(root / SESSION)
        with explained("take a checkpoint"):
            ours = Workspace(root, hidden=[*settings.exclude, *self._own_files]).hidden
            self._excluded = tuple(path.relative_to(root).as_posix() for path in ours)
            unshown = Workspace(root, hidden=self._concealed).rules
            scope = Scope(self._excluded, settings.max_bytes, settings.max_ignored_bytes, unshown)
            turn = self._turn
            self._pulse = self._journal.turns().begin(turn.run_id, turn.session, scope, turn.files)

    async def end(self) -> None:
        """Once the driver has stopped, whatever stopped it."""
        if self._settings is None:
            return
        try:
            for text in await asyncio.to_thread(self._end):
                self._publish(Notice(text, "warning"))
        except WorkspaceError as error:
            self._publish(Notice(f"This turn's changes may not all be listed. {error}", "warning"))
        finally:
            if self._beating:
                self._beating.cancel()

    def _end(self) -> list[str]:
        with self._lock, explained("finish the checkpoint"):
            self._ended = True
            if self._pulse is None:
                return []
            try:
                ending = self._journal.turns().end(self._turn.run_id)
            finally:
                self._pulse.stop()
            changes = self._turn.changes
            unwatched = [c for c in changes if _is_outside(c) or within(c.path, self._excluded)]
            changes[:] = [*ending.changes, *map(_uncovered, unwatched)]
            if ending.recorded:
                self._journal.forget_redo()
        missed = [change.path for change in changes if NOT_COVERED in change.flags]
        remarks = [f"Undo cannot take back what changed in {listed(missed)}."] if missed else []
        if self._had_session and not os.path.isdir(self._turn.workspace / SESSION):
            remarks.append(f"{SESSION} was deleted. Undo cannot bring back the commits or chats kept in it.")
        return [*remarks, _SHARED] if ending.shared and changes else remarks

    async def remembered(self) -> None:
        """The turn is now part of its session."""
        if self._news and self._news.text and self._listener == self._turn.session:
            with suppress(OSError, WorkspaceError):  # then the agent is told once more
                await asyncio.to_thread(self._news.delivered)


async def _beat(pulse: Pulse) -> None:
    from .pulse import BEAT_SECONDS

    while True:
        await asyncio.sleep(BEAT_SECONDS)
        pulse.beat()


def _is_outside(change: Change) -> bool:
    return change.path.startswith(("/", "../"))


def _uncovered(change: Change) -> Change:
    note = "It is outside the workspace." if _is_outside(change) else "Checkpoints do not watch it."
    return replace(change, flags=(*change.flags, NOT_COVERED), notes=(*change.notes, note))
