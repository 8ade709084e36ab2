"""The parent of one child, run as a script. It outlives the host just long enough to end the child's tree.

Agents put their commands in sessions of their own, so a process group does not hold them. On Linux the
keeper adopts every orphan below it, so nothing leaves its tree. It sweeps when the child exits, when the
host hangs up the control socket or dies, and on SIGTERM. It imports little, as every start waits for it.
"""

import marshal
import os
import select
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_TERM_SECONDS = 1.5
_KILL_SECONDS = 3.0


def descendants(root: int) -> list[int]:
    """The live processes below `root`, parents first."""
    children: dict[int, list[int]] = {}
    for pid, parent in _parents():
        children.setdefault(parent, []).append(pid)
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def _parents() -> list[tuple[int, int]]:
    if not os.path.exists("/proc/self/stat"):
        with os.popen("exec /bin/ps -axo pid=,ppid=,stat=,comm=") as listing:
            rows = [line.split(None, 3) for line in listing]
        return [(int(r[0]), int(r[1])) for r in rows if r[2][0] != "Z" and r[-1].strip() != "/bin/ps"]
    pairs = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                fields = file.read(1024).rpartition(b")")[2].split()
        except OSError:
            continue
        # A zombie with threads still runs: only its first thread has gone.
        if fields and (fields[0] != b"Z" or fields[17] != b"1"):
            pairs.append((int(name), int(fields[1])))
    return pairs


def send_signal(pids: list[int], number: int) -> None:
    for pid in pids:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.kill(pid, number)
        except OSError:
            pass


class _Keeper:
    def __init__(self, control: int) -> None:
        self.control = control
        self.host = os.getppid()
        self.child = 0
        self.status: int | None = None
        self.wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)

    def report(self, word: str, number: int) -> None:
        try:  # noqa: SIM105
            os.write(self.control, f"{word} {number}\n".encode())
        except OSError:
            pass  # the host is gone

    def start(self) -> None:
        with open(self.control, "rb", closefd=False) as orders:
            command, cwd, env = marshal.load(orders)
        os.set_inheritable(self.control, False)
        os.chdir(cwd)
        ignored = (signal.SIGPIPE, signal.SIGXFSZ)  # by Python, and a child would inherit that
        self.child = os.posix_spawn(command[0], command, env, setpgroup=0, setsigdef=ignored)
        self.report("pid", self.child)
        os.close(0)
        os.close(1)

    def reap(self) -> bool:
        """Whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def wait(self) -> None:
        # A fork of the host may hold the socket open, so the host's pid is watched too.
        while self.reap() and self.status is None and os.getppid() == self.host:
            ready = select.select([self.control, self.wakeup], [], [], 1.0)[0]
            if self.control in ready or (ready and set(os.read(self.wakeup, 4096)) != {signal.SIGCHLD}):
                return

    def sweep(self) -> None:
        # Where orphans are not adopted, they are known only from this first look and by their group.
        strays = [] if sys.platform == "linux" else [*descendants(os.getpid()), -self.child]
        if self.reap():
            send_signal(descendants(os.getpid()), signal.SIGTERM)
        forced = time.monotonic() + _TERM_SECONDS
        while self.reap() and time.monotonic() < forced + _KILL_SECONDS:
            if time.monotonic() > forced:
                send_signal(descendants(os.getpid()), signal.SIGKILL)
            if select.select([self.wakeup], [], [], 0.05)[0]:
                os.read(self.wakeup, 4096)
        send_signal(strays, signal.SIGKILL)


def _main() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # The host's number for the socket may be too high for select(), and under uvloop others leak in with it.
    control = os.dup(int(sys.argv[1]))
    os.closerange(3, control)
    os.closerange(control + 1, max(int(sys.argv[1]) + 1, 1 << 16))
    keeper = _Keeper(control)
    try:
        keeper.start()
    except EOFError:
        return
    except OSError as error:
        keeper.report("errno", error.errno or 0)
        return
    try:
        keeper.wait()
    finally:
        keeper.sweep()
    keeper.report("exit", -signal.SIGKILL if keeper.status is None else keeper.status)


if __name__ == "__main__":
    _main()
