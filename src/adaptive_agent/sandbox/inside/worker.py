"""The process that runs a tool: confine it, wait for the code, run it, and send one result."""

from __future__ import annotations

import marshal
import os
import sys

from . import confine, tool, wire
from .watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_CORES = min(os.cpu_count() or 1, 8)


def begin(plan: wire.Plan, scratch: str, orders: int, result: int, link: int) -> NoReturn:
    """Called just after the fork. An empty frame on `link` tells the supervisor that we are confined."""
    try:
        os.setsid()
        os.environ.update(TMPDIR=scratch, MPLCONFIGDIR=f"{scratch}/matplotlib")
        # DuckDB sizes itself by these. Within the cap it spills to disk; beyond it, it would just fail.
        os.environ["SLURM_MEM_PER_NODE"] = str(max(1, plan.memory_bytes >> 21))  # half, in megabytes
        os.environ["SLURM_CPUS_ON_NODE"] = str(min(_CORES, plan.processes))
        os.chdir(plan.copy or "/")
        # Before confinement, since the broker answers only once there is code to run.
        runner = tool.Runner(plan, scratch)
        confine.worker(plan, scratch, link)
        if wrapper := confine.wrapper(plan, scratch):
            _restart_under(wrapper, plan, scratch, (orders, result, link))
    except BaseException as failure:
        os.write(2, str(failure).encode(errors="replace"))
        os._exit(1)
    _work(runner, plan, scratch, orders, result, link)


def _restart_under(wrapper: list[str], plan: wire.Plan, scratch: str, fds: tuple[int, ...]) -> NoReturn:
    with open(f"{scratch}/plan", "wb") as file:
        file.write(marshal.dumps(plan.__dict__))
    for fd in fds:
        os.set_inheritable(fd, True)
    boot = os.path.join(os.path.dirname(__file__), "boot.py")
    python = [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8"]
    os.execv(wrapper[0], [*wrapper, *python, boot, "worker", scratch, *map(str, fds)])


def resume(scratch: str, orders: int, result: int, link: int) -> NoReturn:
    """Carry on in the interpreter that `_restart_under` started."""
    with open(f"{scratch}/plan", "rb") as file:
        plan = wire.Plan(**marshal.load(file))
    os.unlink(f"{scratch}/plan")
    sys.path += plan.sites
    _work(tool.Runner(plan, scratch), plan, scratch, orders, result, link)


def _work(
    runner: tool.Runner, plan: wire.Plan, scratch: str, orders: int, result: int, link: int
) -> NoReturn:
    status = 1
    try:
        sys.dont_write_bytecode = True
        wire.send(link, wire.frame(b""))
        os.close(link)
        watch = Watch(plan, scratch)
        runner.rehearse()
        order = wire.Order(**marshal.loads(wire.receive(orders)))
        os.close(orders)
        if plan.copy:
            sys.addaudithook(watch)
        pid = os.getpid()
        outcome = runner.run(order)
        if os.getpid() == pid:  # not in a child that the tool forked, with the sandbox off
            wire.send(result, wire.frame(tool.encode(outcome | watch.findings())))
        status = 0
    except Exception as failure:
        os.write(2, f"{failure!r}\n".encode(errors="replace"))
    finally:
        os._exit(status)
