"""The settings of checkpoints, and the one place where a run calls on `workspace` to take them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from pathlib import Path

    from ..workspace.checkpoints.watch import Watch
    from .driver import Turn
    from .events import Notice
    from .run import RunSpec


class Checkpoints(Struct, frozen=True, kw_only=True):
    """How much of a workspace is copied so that a hosted agent's turn can be undone.

    `exclude` names files and folders that the host itself writes, such as a log: undo never touches them.
    """

    max_bytes: int = 2 << 30
    max_ignored_bytes: int = 256 << 20  # a budget of their own for files that `.gitignore` matches
    exclude: Sequence[str | os.PathLike[str]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.exclude, str):
            raise TypeError("exclude takes a list of paths, not one string.")
        if not all(type(size) is int and size >= 0 for size in (self.max_bytes, self.max_ignored_bytes)):
            raise ValueError("max_bytes and max_ignored_bytes are whole numbers of bytes, from 0.")


def watch_over(
    turn: Turn, spec: RunSpec, concealed: Sequence[Path], publish: Callable[[Notice], object]
) -> Watch | None:
    """None if the turn needs no checkpoint and there can be no undo to tell its agent of."""
    staged = getattr(spec.driver, "stages_changes", False)
    if not ((spec.session or spec.fork) if staged else spec.checkpoints):
        return None
    from ..workspace.checkpoints.watch import Watch

    own_files = [path for part in (spec.store, *spec.observers) for path in getattr(part, "files", ())]
    if of_driver := getattr(spec.driver, "own_files", None):
        own_files += of_driver(turn)
    return Watch(turn, None if staged else spec.checkpoints, spec.fork, own_files, concealed, publish)
