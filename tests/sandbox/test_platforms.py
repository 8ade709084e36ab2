"""Other systems, imitated on Linux. This shows that our side copes, and nothing about the real ones."""

import asyncio
import fcntl
import os
import posix
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import adaptive_agent
from adaptive_agent.workspace import Workspace
from tests.sandbox.support import descendants, is_running, on, put, until

EDIT = """
import asyncio
from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.workspace import Workspace
CODE = '''
import os, shutil
os.mkdir("done")
shutil.move("data.txt", "done")
try:
    os.truncate("../canary", 0)
except OSError:
    print(open("done/data.txt").read())
'''
async def main(workspace):
    async with Sandbox(workspace, mode="%s") as box:
        done = await box.run(workspace.stage(), Job(CODE))
        print((await box.tier()).name, done.stdout.strip(), done.removed)
asyncio.run(main(Workspace("workspace")))
"""
NO_RULE = "_real = _grant\ndef _grant(ruleset, path, rights):\n    if %s: _real(ruleset, path, rights)\n"
# With an uncached 9p disk, a rule lasts only while its folder is held open.
NINE_P = """
_real = _grant
def _grant(ruleset, path, rights):
    if os.path.realpath(path) in {os.path.realpath(f"/proc/self/fd/{fd}") for fd in range(200)}:
        _real(ruleset, path, rights)
"""
ON_WINDOWS = """
import runpy, signal, sys
sys.platform, sys.modules["fcntl"] = "win32", None
del signal.SIGHUP
"""


@pytest.mark.parametrize(
    ("kernel", "mode", "tier"),
    [
        (NO_RULE % "path != %(workspace)r", "auto", "landlock-copy"),
        (NO_RULE % "'site-packages' not in path", "auto", "namespaces-copy"),
        (NINE_P, "landlock", "landlock"),
        ("def landlock_version(): return 2", "landlock", "landlock"),
        ("def landlock_version(): return 1", "landlock", "landlock"),
    ],
    ids=["a bind mount", "packages on a bind mount", "9p", "Linux 6.1", "Linux 5.15"],
)
@pytest.mark.external  # only for its time
def test_a_tier_is_found_that_works_in_the_real_workspace(tmp_path, kernel, mode, tier):
    package = shutil.copytree(Path(adaptive_agent.__file__).parent, tmp_path / "adaptive_agent")
    with open(package / "sandbox/inside/kernel.py", "a") as file:
        file.write(kernel % {"workspace": str(tmp_path / "workspace")})
    put(tmp_path, {"workspace/data.txt": "data", "canary": "whole"})
    done = subprocess.run([sys.executable, "-c", EDIT % mode], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{tier} data ('data.txt',)\n", done.stderr
    assert (tmp_path / "canary").read_text() == "whole"


@on("namespaces-copy")
async def test_with_no_landlock_and_no_broker_a_tool_has_a_root_of_its_own(bench):
    put(bench.root, {".env": "hidden"})
    execution = await bench.attempt(f"""
        import socket, sqlite3
        native = lambda path, flags: checked(libc.open(path.encode(), flags, 0o600))
        attempts(
            control=lambda: open("made.txt", "w").write(open("data.txt").read()),
            read=lambda: native(canary, os.O_RDONLY),
            look=lambda: os.stat(canary),
            real_workspace=lambda: native({str(bench.root / "data.txt")!r}, os.O_RDONLY),
            hidden=lambda: native(".env", os.O_RDONLY),
            runtime=lambda: native(os.__file__, os.O_WRONLY),
            root=lambda: native("/made", os.O_WRONLY | os.O_CREAT),
            processes=lambda: os.listdir("/proc"),
            process=lambda: os.fork() or os._exit(0),
            network=lambda: socket.socket(),
        )
    """)
    assert (execution.value, execution.written) == (["control"], ("made.txt",))


@on("off")
async def test_a_worker_with_no_parent_death_signal_ends_with_its_supervisor(bench):
    await bench.value("1")
    server = bench.box._launcher._server
    code = "import ctypes, time; ctypes.CDLL(None).prctl(1, 0); open('ready', 'w').close(); time.sleep(60)"
    call = asyncio.create_task(bench.run(code))
    await until(lambda: list(server.folder.glob("*/ready")))
    *_, supervisor, worker = descendants(server._process.pid)
    os.kill(supervisor, signal.SIGKILL)
    await until(lambda: not is_running(worker))
    assert not (await call).ok


@on("namespaces")
async def test_a_channel_stays_open_until_the_server_has_it(bench):
    await bench.value("1")
    server = bench.box._launcher._server
    await until(lambda: bench.box._launcher._spare and not server._unanswered)
    os.kill(server._process.pid, signal.SIGSTOP)
    try:
        await bench.value("2")  # by the spare, whose successor has to wait
        [in_transit] = await until(lambda: list(server._unanswered))
        assert in_transit.fileno() >= 0
    finally:
        os.kill(server._process.pid, signal.SIGCONT)
    await until(lambda: in_transit.fileno() < 0)


def test_on_macos_a_commit_flushes_the_drive_and_keeps_tags(tmp_path, monkeypatch):
    flushed, copied, real = [], [], fcntl.fcntl

    def control(fd, command, *rest):
        return (
            flushed.append(os.readlink(f"/proc/self/fd/{fd}")) if command == 51 else real(fd, command, *rest)
        )

    def copy_file(source, target, flags):
        copied.append((os.pread(source, 9, 0), flags))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(posix, "_fcopyfile", copy_file, raising=False)
    put(tmp_path, {"a.txt": "old"})
    with Workspace(tmp_path).stage() as stage:
        stage.write("a.txt", b"new")
        stage.commit()
    assert copied == [(b"old", 1 | 4)]  # the access list and the attributes, not the data
    assert {"journal.tmp", tmp_path.name} <= {os.path.basename(path) for path in flushed}


@pytest.mark.parametrize(
    "code",
    [
        "sys.argv[1:] = ['doctor']; runpy.run_module('adaptive_agent', run_name='__main__')",
        f"runpy.run_path({str(Path(__file__).parents[2] / 'make.py')!r}, run_name='__main__')",
        "from adaptive_agent import Builder",
        "from adaptive_agent import Codex",
        "from adaptive_agent.skills import SkillRunner",
    ],
    ids=["command", "make.py", "Builder", "Codex", "skills"],
)
def test_native_windows_is_pointed_to_wsl2(code, tmp_path):
    program = f"import shutil, subprocess{ON_WINDOWS}{code}"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode > 0, done.stderr.endswith("use it inside WSL2.\n")) == (True, True), done.stderr
