"""How much of this machine a process may use, inside a container too."""

import math
import os
import shutil
from pathlib import Path

from ..protocol import ModelError

_FEW_CORES = 4


def usable_cores(system: Path = Path("/sys")) -> int:
    """More threads than cores make the engine many times slower, as they spin waiting for each other."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    siblings = {
        _read(system / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in cpus
    }
    cores = max(len(siblings), min(len(cpus), _FEW_CORES))
    cgroup = system / "fs/cgroup"
    limit = _read(cgroup / "cpu.max").split() or [
        _read(cgroup / "cpu/cpu.cfs_quota_us"),
        _read(cgroup / "cpu/cpu.cfs_period_us"),
    ]
    if len(limit) == 2 and all(part.isdigit() for part in limit):
        cores = min(cores, int(limit[0]) // int(limit[1]))
    return max(cores, 1)


def usable_memory(system: Path = Path("/sys")) -> float:
    limits = [_read(system / "fs/cgroup" / name) for name in ("memory.max", "memory/memory.limit_in_bytes")]
    physical = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    )
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def require_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise ModelError(
            "unavailable",
            f"{purpose} needs {needed / 1e9:.2f} GB more in {folder}, and the disk has {free / 1e9:.2f} GB "
            "free. Free some space, or set XDG_CACHE_HOME to a folder on another disk.",
        )


def _read(file: Path) -> str:
    try:
        return file.read_text().strip()
    except OSError:
        return ""
