"""Two ways to keep a tool's writes off the workspace: a broker, or a copy made by the host."""

from __future__ import annotations

import os
import sys

from ...workspace.hidden import HiddenRule
from . import wire
from .quota import Quota, tree_bytes
from .view import View

if sys.platform == "linux":
    from .broker import Broker
    from .databases import Databases
    from .edits import Edits
    from .listener import Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Brokered:
    def __init__(self, plan: wire.Plan, folder: str, pid: int, listener: int) -> None:
        self._listener = Listener(listener, pid)
        self._quota = Quota(plan.disk_bytes)
        self._view = View(
            root=plan.root,
            upper=f"{folder}/upper",
            scratch=f"{folder}/scratch",
            runtime=plan.runtime,
            is_hidden=HiddenRule(plan.hidden),
        )
        self._edits = Edits(self._view, self._quota)
        self._databases = Databases(self._view, self._edits, self._quota)
        self._broker = Broker(
            self._listener, self._view, self._edits, self._databases, threads=plan.processes
        )

    def begin(self, order: wire.Order) -> None:
        self._view.lay(order.staged, order.removed)
        # A tool sees this folder as ".", and `copytree` and archives take over its mode and time.
        root = os.stat(self._view.root)
        os.chmod(self._view.upper, root.st_mode & 0o777 | 0o700)
        os.utime(self._view.upper, ns=(root.st_atime_ns, root.st_mtime_ns))

    def readers(self) -> dict[int, Callable[[], bool]]:
        return {self._listener.fd: self._serve}

    def _serve(self) -> bool:
        self._broker.serve()
        return True

    def may_have_written(self) -> bool:
        return self._quota.used

    def over_quota(self) -> bool:
        return self._quota.exceeded()

    def findings(self) -> dict[str, object]:
        written, removed = self._databases.net(*self._edits.effects())
        return {
            "denials": [*self._broker.denials, *self._edits.unkept()],
            "read": sorted(self._broker.read),
            "upper": self._view.upper,
            "written": written,
            "removed": removed,
        }


class Copied:
    """The host finds the changes afterwards, so only their size is watched here."""

    def __init__(self, plan: wire.Plan, folder: str) -> None:
        self._plan, self._folder = plan, folder
        self._allowance = plan.disk_bytes + self._size()

    def _size(self) -> int:
        return tree_bytes(self._plan.copy) + tree_bytes(self._folder)

    def begin(self, order: wire.Order) -> None:
        """The copy already shows the stage."""

    def readers(self) -> dict[int, Callable[[], bool]]:
        return {}

    def may_have_written(self) -> bool:
        return True

    def over_quota(self) -> bool:
        return self._size() > self._allowance

    def findings(self) -> dict[str, object]:
        return {"denials": [], "read": [], "upper": self._plan.copy, "written": [], "removed": []}
