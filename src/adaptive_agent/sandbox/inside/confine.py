"""What each tier takes away from the supervisor and from the worker. Any failure here aborts the call."""

from __future__ import annotations

import os
import resource
import sys

from . import seatbelt, wire
from .descriptors import send_descriptor

if sys.platform == "linux":
    from . import kernel, roots, seccomp, syscalls

_OPEN_FILES = 1024


def supervisor(plan: wire.Plan, folder: str) -> None:
    """A second wall: even a broker with a fault can write only to the call's own folder."""
    if sys.platform == "linux" and syscalls.SUPPORTED:
        kernel.die_with_parent()
    elif plan.tier in wire.LINUX_TIERS:
        raise OSError("this needs 64-bit Linux on x86_64 or arm64")
    if sys.platform == "linux" and plan.tier == wire.LANDLOCK_COPY:
        kernel.hold([*plan.runtime, plan.copy, f"{folder}/scratch"])  # for the worker's rules
    if sys.platform != "linux" or plan.tier not in (*wire.BROKERED_TIERS, wire.NAMESPACES_COPY):
        return
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # the quota holds a tool's open files too
    if plan.tier != wire.LANDLOCK:
        kinds = kernel.NEW_MOUNT | kernel.NEW_PID | kernel.NEW_IPC | kernel.NEW_UTS
        borrowed = kernel.enter_namespaces(kinds if plan.network else kinds | kernel.NEW_NET)
        if plan.tier == wire.NAMESPACES_COPY:
            return  # there is no broker, and the worker builds its own root
        kernel.make_mounts_read_only(but=folder)
        if borrowed:
            kernel.drop_capabilities()
    if _has_landlock(plan):
        readable = [plan.root, plan.stages, "/proc", *plan.runtime]
        kernel.hold([*readable, folder])
        kernel.landlock(read=readable, write=[folder, os.devnull], network=plan.network, minimum=1)


def worker(plan: wire.Plan, scratch: str, link: int) -> None:
    """On a brokered tier, the descriptor for the broker goes out on `link`."""
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_NOFILE, _OPEN_FILES)
    _limit(resource.RLIMIT_FSIZE, plan.disk_bytes)
    if sys.platform != "linux":
        return
    _limit(resource.RLIMIT_AS, plan.memory_bytes)
    if syscalls.SUPPORTED:
        kernel.die_with_parent()
    if plan.tier not in wire.LINUX_TIERS:
        return
    brokered = plan.tier in wire.BROKERED_TIERS
    if plan.tier == wire.NAMESPACES_COPY:
        top = f"{os.path.dirname(scratch)}/upper"  # unused on a copy
        roots.enter(top, read=plan.runtime, write=[plan.copy, scratch])
    elif not brokered:
        kernel.landlock(read=plan.runtime, write=[plan.copy, scratch, os.devnull], network=plan.network)
    elif _has_landlock(plan):
        kernel.landlock(read=[], write=[], network=plan.network, minimum=1)
    kernel.forbid_new_privileges()
    kernel.drop_capabilities()
    program = seccomp.assemble(pid=os.getpid(), brokered=brokered, network=plan.network)
    listener = seccomp.install(program, listen=brokered)
    if brokered:
        send_descriptor(link, listener)
        os.close(listener)


def wrapper(plan: wire.Plan, scratch: str) -> list[str]:
    """The command that must start the worker's interpreter, on a tier that confines from outside."""
    if plan.tier != wire.SEATBELT:
        return []
    return seatbelt.command(read=plan.runtime, write=[plan.copy, scratch], network=plan.network)


def _has_landlock(plan: wire.Plan) -> bool:
    """The namespaces tier does without it on a kernel that has none. The other tiers insist."""
    return plan.tier != wire.NAMESPACES or kernel.landlock_version() >= kernel.LANDLOCK_MINIMUM


def _limit(kind: int, value: int) -> None:
    most = resource.getrlimit(kind)[1]
    value = value if most == resource.RLIM_INFINITY else min(value, most)
    resource.setrlimit(kind, (value, value))
