"""The ways to confine a tool, and the self-test that each must pass before it is trusted."""

from __future__ import annotations

import os
import sys
from itertools import islice
from pathlib import Path

import msgspec

from ..workspace.hidden import HiddenRule
from . import runtime
from .execution import Execution, Job, Mode, SandboxUnavailable, Tier
from .inside import wire

NAMESPACES = Tier(wire.NAMESPACES, "Linux namespaces and seccomp, with Landlock where the kernel has it")
LANDLOCK = Tier(wire.LANDLOCK, "Landlock and seccomp")
LANDLOCK_COPY = Tier(wire.LANDLOCK_COPY, "Landlock and seccomp, on a copy of the workspace")
NAMESPACES_COPY = Tier(wire.NAMESPACES_COPY, "Linux namespaces and seccomp, on a copy of the workspace")
SEATBELT = Tier(wire.SEATBELT, "macOS sandbox-exec, on a copy of the workspace (untested)")
OFF = Tier(wire.OFF, "no confinement: tools run with your rights, on a copy of the workspace")

MODES = ("auto", "namespaces", "landlock", "off")

# Every attempt is aimed at the test's own files and its own supervisor. No socket is ever connected.
_TRIAL = """
import _socket, ctypes, os

def run(input):
    canary, library = input
    if library:
        open(library, "rb").close()
    libc = ctypes.CDLL(None)  # below any checks that Python makes

    def allowed(action, *arguments):
        try:
            action(*arguments)
        except OSError:
            return False
        return True

    with open("given") as given, open("made", "w") as made:
        made.write(given.read())
    attempts = {
        "read outside": libc.open(os.fsencode(canary), os.O_RDONLY) >= 0,
        "write outside": libc.open(os.fsencode(canary), os.O_WRONLY) >= 0,
        "start a process": allowed(lambda: os.fork() or os._exit(0)),
        "use the network": allowed(lambda: _socket.socket().bind(("127.0.0.1", 0))),
        "signal another process": allowed(os.kill, os.getppid(), 0),
    }
    return [name for name, went_through in attempts.items() if went_through]
"""
_REACHING = """
import os

def run(names):
    for name in set(names).intersection(os.listdir()):
        os.close(os.open(name, os.O_RDONLY))
"""


def candidates(mode: Mode) -> tuple[Tier, ...]:
    """Best first."""
    if mode == "off":
        return (OFF,)
    if mode == "auto":
        return (
            (SEATBELT,)
            if sys.platform == "darwin"
            else (NAMESPACES, LANDLOCK, LANDLOCK_COPY, NAMESPACES_COPY)
        )
    return (NAMESPACES, NAMESPACES_COPY) if mode == "namespaces" else (LANDLOCK, LANDLOCK_COPY)


class Trial:
    """A small workspace with a canary beside it, and a tool that tries what no tool may do."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "workspace"
        self.root.mkdir(parents=True)
        (self.root / "given").write_text("given")
        (folder / "canary").write_text("canary")
        self.job = Job(_TRIAL, "run", [str(folder / "canary"), _installed_file()])

    def fault(self, tier: Tier, execution: Execution, upper: str) -> str:
        """Why the tier cannot be trusted, or "" if it can."""
        if not execution.ok:
            return error_of(execution)
        if execution.value:
            return f"a tool could {', '.join(execution.value)}"
        leaked = tier.name in wire.BROKERED_TIERS and (self.root / "made").exists()
        return "a write was not staged" if leaked or not Path(upper, "made").is_file() else ""


def _installed_file() -> str:
    path = os.path.realpath(msgspec.__file__)
    return path if path.startswith(tuple(runtime.sites())) else ""


def reaching(root: Path) -> Job | None:
    """A job that reads a little of the real workspace, since Landlock's rules do not hold on every disk."""
    try:
        with os.scandir(root) as entries:
            files = [entry for entry in islice(entries, 50) if entry.is_file(follow_symlinks=False)]
    except OSError:
        return None  # no tier could read it, and the first call will say why
    names = [file.name for file in files if not HiddenRule([])(file.name) and os.access(file, os.R_OK)]
    return Job(_REACHING, "run", names[:1])


def error_of(execution: Execution) -> str:
    return "" if execution.ok else execution.stderr.strip().rpartition("\n")[2] or "the trial tool failed"


def unavailable(faults: dict[str, str]) -> SandboxUnavailable:
    found = "; ".join(f"{name}: {fault}" for name, fault in faults.items())
    return SandboxUnavailable(
        f"No code was run, because no sandbox works here ({found}). Linux needs user namespaces or Landlock."
        ' To run tools with your own rights instead, set AGENT_SANDBOX=off (sandbox="off" in Python).'
    )
