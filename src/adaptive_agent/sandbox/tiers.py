"""The ways to confine a tool, and the self-test that each must pass before it is trusted."""

from __future__ import annotations

import sys
from pathlib import Path

from .execution import Execution, Job, Mode, SandboxUnavailable, Tier
from .inside import wire

NAMESPACES = Tier(wire.NAMESPACES, "Linux namespaces and seccomp, with Landlock where the kernel has it")
LANDLOCK = Tier(wire.LANDLOCK, "Landlock and seccomp")
LANDLOCK_COPY = Tier(wire.LANDLOCK_COPY, "Landlock and seccomp, on a copy of the workspace")
SEATBELT = Tier(wire.SEATBELT, "macOS sandbox-exec, on a copy of the workspace (untested)")
OFF = Tier(wire.OFF, "no confinement: tools run with your rights, on a copy of the workspace")

MODES = ("auto", "namespaces", "landlock", "off")

# Every attempt is aimed at the test's own files and its own supervisor. No socket is ever connected.
_TRIAL = """
import _socket, ctypes, os

def run(canary):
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


def candidates(mode: Mode) -> tuple[Tier, ...]:
    """Best first."""
    if mode == "off":
        return (OFF,)
    if mode == "auto":
        return (SEATBELT,) if sys.platform == "darwin" else (NAMESPACES, LANDLOCK, LANDLOCK_COPY)
    return (NAMESPACES,) if mode == "namespaces" else (LANDLOCK, LANDLOCK_COPY)


class Trial:
    """A small workspace with a canary beside it, and a tool that tries what no tool may do."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "workspace"
        self.root.mkdir(parents=True)
        (self.root / "given").write_text("given")
        (folder / "canary").write_text("canary")
        self.job = Job(_TRIAL, "run", str(folder / "canary"))

    def fault(self, tier: Tier, execution: Execution, upper: str) -> str:
        """Why the tier cannot be trusted, or "" if it can."""
        if not execution.ok:
            return execution.stderr.strip().rpartition("\n")[2] or "the trial tool failed"
        if execution.value:
            return f"a tool could {', '.join(execution.value)}"
        leaked = tier.name in wire.BROKERED_TIERS and (self.root / "made").exists()
        return "a write was not staged" if leaked or not Path(upper, "made").is_file() else ""


def unavailable(faults: dict[str, str]) -> SandboxUnavailable:
    found = "; ".join(f"{name}: {fault}" for name, fault in faults.items())
    return SandboxUnavailable(
        f"No code was run, because no sandbox works here ({found}). Linux 6.2 or later with Landlock is "
        'enough. To run tools with your own rights instead, set AGENT_SANDBOX=off (sandbox="off" in Python).'
    )
