"""Preview, ask, commit: the one way in which staged changes reach the workspace with consent."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from ..core.changes import Change
from ..core.decisions import Allow, Permission, Reply
from ..core.tasks import uninterrupted
from .display import listed
from .offload import offload
from .pending import held
from .stage import Stage

_NAMED_PATHS = 3


class Settled(Struct, frozen=True):
    """`changes` were applied if the reply is Allow. With nothing staged, nobody was asked."""

    reply: Reply
    changes: tuple[Change, ...] = ()


async def settle(
    stage: Stage,
    ask: Callable[[Permission], Awaitable[Reply]],
    *,
    title: str = "",
    doubt: str = "",
    applied: Callable[[tuple[Change, ...]], object] = lambda changes: None,
) -> Settled:
    """A `doubt` is shown with the preview, and only a person can approve in spite of it, or of a loss.

    `applied` hears of a commit even if the caller is cancelled meanwhile. Raises WorkspaceError.
    """
    if not (changes := await offload(stage.changes)):
        return Settled(Allow())
    paths = [change.path for change in changes if change.entry != "folder"] or [changes[0].path]
    title = title or f"Apply the changes to {listed(paths, most=_NAMED_PATHS)}"
    needs_person = bool(doubt) or any(change.losses for change in changes)
    with held(stage, changes) as key:
        reply = await ask(
            Permission("write_file", title, doubt, changes, needs_person=needs_person, pending=key)
        )
    if isinstance(reply, Allow):
        await uninterrupted(asyncio.to_thread(lambda: applied(stage.commit())))
    return Settled(reply, changes)
