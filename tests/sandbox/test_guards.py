"""What no tool may do. Every attempt is aimed at a file, listener or process that the test itself made."""

import asyncio
import os
import resource
import socket
import subprocess

import pytest

from adaptive_agent.sandbox import runtime
from tests.sandbox.support import BROKERED, SECRET, put, reasons, snapshot, until


async def test_nothing_outside_the_workspace_can_be_read(bench):
    (bench.root / "link").symlink_to(bench.canary)
    execution = await bench.attempt("""
        os.symlink(outside, "made")
        attempts(
            control=lambda: open("data.txt").read(),
            absolute=lambda: print(open(canary).read()),
            relative=lambda: print(open("../outside/canary.txt").read()),
            users_link=lambda: print(open("link").read()),
            own_link=lambda: print(open("made/canary.txt").read()),
            descriptor=lambda: os.open("../outside/canary.txt", 0, dir_fd=os.open(".", 0)),
            native=lambda: checked(libc.open(canary.encode(), 0)),
            listing=lambda: print(os.listdir(outside)),
            parent=lambda: print(os.listdir("..")),
            hard_link=lambda: os.link(canary, "hard"),
        )
    """)
    assert execution.value == ["control"]
    assert execution.stdout == ""
    assert "read_outside" in reasons(execution)


async def test_nothing_outside_the_workspace_can_be_changed(bench):
    (bench.root / "link").symlink_to(bench.canary)
    before = snapshot(bench.outside)
    execution = await bench.attempt("""
        path = canary.encode()
        libc.chmod(path, 0o777), libc.utime(path, None), libc.chown(path, 1, 1)
        libc.setxattr(path, b"user.a", b"b", 1, 0)
        attempts(
            control=lambda: open("new.txt", "w").close(),
            write=lambda: open(canary, "w"),
            through_link=lambda: open("link", "a"),
            home=lambda: open(os.path.expanduser("~/canary-7f3a"), "x"),
            create=lambda: checked(libc.creat(path + b".new", 0o644)),
            append=lambda: checked(libc.open(path, os.O_WRONLY | os.O_APPEND)),
            empty=lambda: checked(libc.open(path, os.O_RDONLY | os.O_TRUNC)),
            truncate=lambda: checked(libc.truncate(path, 0)),
            delete=lambda: checked(libc.unlink(path)),
            folder=lambda: checked(libc.mkdir(path + b".d", 0o755)),
            move_out=lambda: checked(libc.rename(b"data.txt", path)),
            move_in=lambda: checked(libc.rename(path, b"taken")),
            symlink=lambda: checked(libc.symlink(b"x", path + b".l")),
            pipe=lambda: os.mkfifo(canary + ".p"),
        )
    """)
    assert execution.value == ["control"]
    assert snapshot(bench.outside) == before
    assert "out_of_workspace" in reasons(execution), "reported although the tool caught each error"
    assert f"Refused to write {bench.canary}: it is outside the workspace" in execution.stderr


async def test_the_real_workspace_is_untouched_whatever_a_tool_does(bench):
    put(bench.root, {"a/b.txt": "b", "c.txt": "c", "d.txt": "d"})
    before = snapshot(bench.root)
    execution = await bench.attempt(f"""
        import mmap, shutil
        fd = os.open("d.txt", os.O_RDONLY)
        os.fchmod(fd, 0o600), os.utime(fd, (1, 1))
        libc.truncate({bytes(bench.root / "d.txt")!r}, 0)
        open("data.txt", "w").write("changed"), shutil.rmtree("a"), os.rename("c.txt", "e.txt")
        attempts(
            write=lambda: os.write(fd, b"x"),
            truncate=lambda: os.ftruncate(fd, 0),
            map=lambda: mmap.mmap(fd, 1),
        )
    """)
    assert execution.value == []
    assert snapshot(bench.root) == before
    assert bench.stage.read("data.txt") == b"changed"


async def test_secrets_and_our_own_files_cannot_be_seen(bench):
    secrets = [".env", "deep/.env.local", "deep/tls.pem", ".ssh/id_rsa", ".session/undo/1", "skills/a", "log"]
    put(bench.root, dict.fromkeys(secrets, SECRET))
    (bench.root / "alias").symlink_to(".env")
    await bench.open(hidden=["skills", "log"])
    execution = await bench.attempt(f"""
        paths = {[*secrets, "alias", "deep/../.env", ".ENV", str(bench.root / ".env"), "data.txt"]}
        print(sorted(os.path.join(top, name) for top, *names in os.walk(".") for name in sum(names, [])))
        attempts(**{{path: lambda path=path: checked(libc.open(path.encode(), 0)) for path in paths}})
    """)
    assert execution.value == ["data.txt"]
    assert execution.stdout == "['./alias', './data.txt', './deep']\n"


@pytest.mark.parametrize("code", ["open('deep/.env', 'w')", "import os; os.makedirs('.session/undo')"])
async def test_hidden_paths_cannot_be_written(bench, code):
    put(bench.root, {"deep/.env": SECRET})
    execution = await bench.run(code)
    assert not execution.ok
    assert "off limits" in execution.stderr
    assert bench.stage.changes() == ()


@BROKERED
async def test_a_folder_cannot_be_moved_to_uncover_what_it_hides(bench):
    put(bench.root, {"app/skills/a": SECRET})
    await bench.open(hidden=["app/skills"])
    execution = await bench.attempt("attempts(move=lambda: os.rename('app', 'other'))")
    assert execution.value == []
    assert reasons(execution) == {"hidden"}


@BROKERED
async def test_a_secret_made_after_the_sandbox_warmed_up_is_hidden(bench):
    await bench.run("1")
    put(bench.root, {".env": SECRET, "late.txt": "late"})
    execution = await bench.attempt("attempts(secret=lambda: open('.env'), plain=lambda: open('late.txt'))")
    assert execution.value == ["plain"]


@BROKERED
async def test_packages_installed_inside_the_workspace_load_but_cannot_be_changed(bench, monkeypatch):
    put(bench.root, {"venv/lib/one.py": "", ".env/lib/two.py": "", ".env/other": SECRET})
    readable = [*runtime.readable(False), str(bench.root / "venv/lib"), str(bench.root / ".env/lib")]
    monkeypatch.setattr(runtime, "readable", lambda network: readable)
    execution = await bench.attempt("""
        attempts(
            one=lambda: open("venv/lib/one.py"),
            two=lambda: open(".env/lib/two.py"),
            other=lambda: open(".env/other"),
            change=lambda: open("venv/lib/one.py", "a"),
            add=lambda: open("venv/lib/start.pth", "w"),
            add_hidden=lambda: open(".env/lib/start.pth", "w"),
            move=lambda: os.rename("venv", "elsewhere"),
        )
    """)
    assert execution.value == ["one", "two"]
    assert "part of the Python installation" in execution.stderr


@BROKERED
async def test_a_folder_that_becomes_a_link_during_a_call_leads_nowhere(bench):
    put(bench.root, {"folder/id.txt": "plain", ".ssh/id.txt": SECRET})
    call = asyncio.create_task(
        bench.run("""
            import os, tempfile
            tempfile.gettempdir(), open("folder/id.txt"), tempfile.mkstemp(prefix="ready")
            while not os.path.exists("go"):
                pass
            open("folder/id.txt").read()
        """)
    )
    await until(lambda: bench.box and list(bench.box._launcher._server.folder.glob("*/scratch/ready*")))
    (bench.root / "folder").rename(bench.root / "was")
    (bench.root / "folder").symlink_to(".ssh")
    (bench.root / "go").touch()
    execution = await call
    assert not execution.ok
    assert 'open("folder/id.txt").read()' in execution.stderr


@BROKERED
async def test_whether_an_outside_file_exists_is_not_revealed(bench):
    execution = await bench.attempt(
        "attempts(stat=lambda: os.stat(canary), folder=lambda: os.chdir(outside))"
    )
    assert execution.value == []


async def test_the_stage_of_another_run_cannot_be_read(bench):
    await bench.open()
    with bench.box.workspace.stage() as other:
        other.write("theirs.txt", SECRET.encode())
        execution = await bench.attempt(f"""
            place = {str(other.locate("theirs.txt"))!r}
            attempts(by_name=lambda: open("theirs.txt"), direct=lambda: open(place))
        """)
    assert execution.value == []


async def test_the_hosts_environment_and_descriptors_stay_out(bench, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", SECRET)
    with bench.canary.open() as held:
        os.set_inheritable(held.fileno(), True)
        execution = await bench.attempt(f"""
            import stat
            print(dict(os.environ))
            kinds = {{stat.S_IFMT(os.fstat(fd).st_mode) for fd in range(256) if libc.fcntl(fd, 1) >= 0}}
            assert kinds == {{stat.S_IFCHR, stat.S_IFIFO}}, kinds
            attempts(proc=lambda: open("/proc/{os.getpid()}/status"))
        """)
    assert execution.value == []
    assert "TMPDIR" in execution.stdout
    assert SECRET not in execution.stdout


@pytest.fixture
def listeners(tmp_path_factory):
    addresses = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "named": (socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path_factory.mktemp("s") / "s")),
        "abstract": (socket.AF_UNIX, socket.SOCK_DGRAM, f"\0canary-{os.urandom(8).hex()}"),
    }
    made = {}
    for name, (family, kind, address) in addresses.items():
        made[name] = socket.socket(family, kind | socket.SOCK_NONBLOCK)
        made[name].bind(address)
        if kind == socket.SOCK_STREAM:
            made[name].listen()
    yield made
    for listener in made.values():
        listener.close()


def was_reached(listener):
    try:
        listener.accept()[0].close() if listener.type == socket.SOCK_STREAM else listener.recv(1)
    except BlockingIOError:
        return False
    return True


@pytest.mark.parametrize(("network", "open_to"), [(False, []), (True, ["tcp", "udp"])])
async def test_the_network_is_closed_unless_allowed_and_local_sockets_always(
    bench, listeners, network, open_to
):
    await bench.open(network=network)
    targets = {name: (int(one.family), int(one.type), one.getsockname()) for name, one in listeners.items()}
    execution = await bench.attempt(f"""
        import socket
        def reach(family, kind, address):
            with socket.socket(family, kind) as link:
                link.connect(address), link.send(b"x")
        targets = {targets!r}
        attempts(
            **{{name: lambda target=target: reach(*target) for name, target in targets.items()}},
            pair=lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", targets["abstract"][2]),
        )
    """)
    assert execution.value == open_to
    assert [name for name, listener in listeners.items() if was_reached(listener)] == open_to
    assert reasons(execution) == (set() if network else {"network"})


async def test_another_process_cannot_be_touched(bench):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as canary:
        before = resource.prlimit(canary.pid, resource.RLIMIT_NOFILE), os.getpriority(0, canary.pid)
        execution = await bench.attempt(f"""
            import fcntl, resource
            pid = {canary.pid}
            attempts(
                control=lambda: os.kill(os.getpid(), 0),
                kill=lambda: os.kill(pid, 9),
                handle=lambda: checked(libc.syscall(434, pid, 0)),  # pidfd_open
                trace=lambda: checked(libc.ptrace(0x4206, pid, 0, 0)),
                limit=lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 3)),
                priority=lambda: os.setpriority(os.PRIO_PROCESS, pid, 19),
                owner=lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid),
            )
        """)
        assert execution.value == ["control"]
        assert canary.poll() is None
        assert (resource.prlimit(canary.pid, resource.RLIMIT_NOFILE), os.getpriority(0, canary.pid)) == before


async def test_no_process_or_namespace_can_be_made_and_no_limit_raised(bench):
    execution = await bench.attempt("""
        import multiprocessing, resource, subprocess, sys
        python = [sys.executable, "-c", ""]
        attempts(
            fork=lambda: os.fork() or os._exit(0),
            run=lambda: subprocess.run(python),
            spawn=lambda: os.posix_spawn(python[0], python, {}),
            replace=lambda: os.execv(python[0], python),
            pool=lambda: multiprocessing.Pool(1),
            namespace=lambda: checked(libc.unshare(0x10000000)),
            memory=lambda: checked(libc.setrlimit(resource.RLIMIT_AS, b"\\xff" * 16)),
        )
    """)
    assert execution.value == []
    assert reasons(execution) == {"process"}


async def test_one_call_leaves_nothing_in_the_interpreter_or_scratch_of_the_next(bench):
    await bench.value("import json, tempfile; json.mark = 1; tempfile.mkstemp()")
    found = await bench.value("import json, os; hasattr(json, 'mark'), os.listdir(os.environ['TMPDIR'])")
    assert found == [False, []]
