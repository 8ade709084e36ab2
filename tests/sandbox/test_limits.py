"""Caps on a call, and the end of everything that it started."""

import asyncio
import contextlib
import os
import signal
import sys

import pytest

from adaptive_agent.sandbox import Job, Limits, SandboxUnavailable, launcher
from tests.sandbox.support import BROKERED, EVERY, descendants, is_running, on, reasons, until

pytestmark = pytest.mark.slow

MB = 1 << 20
MAIN = on("namespaces", "landlock", "off")
BUSY = "open('started', 'w').close()\nimport time\ntime.sleep(100)"


@EVERY
async def test_a_tool_that_overruns_is_stopped_and_its_writes_dropped(bench):
    await bench.open(timeout=0.5)
    execution = await bench.run("""
        import signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("half.txt", "w").close(), print("began")
        time.sleep(100)
    """)
    assert (execution.ok, execution.timed_out, execution.exit_code) == (False, True, -1)
    assert execution.stdout == "began\n"
    assert "timed out after 0.5 seconds" in execution.stderr
    assert bench.stage.changes() == ()


@on("namespaces")
@pytest.mark.parametrize("work", ["print('x' * 9999)", "os.stat('data.txt')"])
async def test_keeping_the_supervisor_busy_does_not_put_off_the_deadline(bench, work):
    await bench.open(timeout=0.1)
    assert (await bench.run(f"import os\nwhile True: {work}")).timed_out


@MAIN
async def test_output_is_cut_but_the_error_survives(bench):
    await bench.open(output_bytes=100)
    execution = await bench.run("import sys; print('o' * 10**6); print('e' * 10**6, file=sys.stderr); 1 / 0")
    assert execution.truncated
    assert execution.stdout == "o" * 100
    assert execution.stderr.startswith("e" * 100 + "\nTraceback")
    assert "ZeroDivisionError" in execution.stderr


@on("landlock")
async def test_a_huge_result_is_refused(bench):
    execution = await bench.run("'x' * (33 << 20)")
    assert not execution.ok
    assert "over 32 MB" in execution.stderr


@EVERY
async def test_memory_is_capped(bench):
    await bench.open(memory_bytes=256 * MB)
    for code in "bytes(300 << 20)", "import mmap; mmap.mmap(-1, 300 << 20)":
        execution = await bench.run(code)
        assert not execution.ok
        assert reasons(execution) == {"memory"}
    assert "256 MB" in execution.stderr


@EVERY
async def test_disk_is_capped(bench):
    await bench.open(disk_bytes=MB)
    for code in (
        "open('one', 'wb').write(bytes(2 << 20))",
        "for n in range(8): open(f'{n}', 'wb').write(bytes(500_000))",
        "for n in range(300): open(f'{n}', 'w').close()",
        "import os, tempfile\nfor n in range(8): os.write(tempfile.mkstemp()[0], bytes(500_000))",
    ):
        execution = await bench.run(code)
        assert (execution.ok, reasons(execution)) == (False, {"disk"}), code
    assert bench.stage.changes() == ()
    await bench.value("for n in range(8): open('same', 'wb').write(bytes(500_000))")


@BROKERED
async def test_deleted_files_count_while_they_are_open(bench):
    await bench.open(disk_bytes=MB)
    execution = await bench.run("""
        import tempfile, time
        held = [tempfile.TemporaryFile(buffering=0) for _ in range(8)]
        [file.write(bytes(500_000)) for file in held]
        time.sleep(100)
    """)
    assert reasons(execution) == {"disk"}


@BROKERED
async def test_threads_are_capped(bench):
    await bench.open(processes=5)
    execution = await bench.run("""
        import threading
        for number in range(1, 20):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            print(number)
    """)
    assert execution.stdout.split() == ["1", "2", "3", "4"]
    assert "more than 5 threads" in execution.stderr


async def busy(bench):
    """A call in progress, the processes that serve it, and their folder."""
    await bench.open()
    call = asyncio.create_task(bench.run(BUSY))
    server = bench.box._launcher._server
    await until(lambda: any("started" in names for _, _, names in os.walk(server.folder)))
    return call, descendants(server._process.pid), server


@MAIN
async def test_cancelling_ends_the_tool_and_the_sandbox_goes_on(bench):
    call, processes, _ = await busy(bench)
    assert len(processes) == 2
    call.cancel()
    await asyncio.wait([call])
    await until(lambda: not any(map(is_running, processes)))
    assert await bench.value("import os; os.listdir()") == ["data.txt"]


@MAIN
async def test_closing_leaves_no_process_or_file(bench):
    call, processes, server = await busy(bench)
    await bench.box.__aexit__()
    assert not any(map(is_running, [server._process.pid, *processes]))
    assert not server.folder.exists()
    assert not (await call).ok
    with pytest.raises(SandboxUnavailable, match="not open"):
        await bench.run("1")


@MAIN
async def test_a_killed_server_takes_its_tools_along_and_is_replaced(bench):
    call, processes, server = await busy(bench)
    os.kill(server._process.pid, signal.SIGKILL)
    assert not (await call).ok
    await until(lambda: not any(map(is_running, [server._process.pid, *processes])))
    assert await bench.value("1 + 1") == 2


@on("namespaces")
async def test_a_killed_host_leaves_no_process_or_file(bench, tmp_path):
    program = f"""if True:
        import asyncio
        from adaptive_agent.sandbox import Job, Sandbox
        from adaptive_agent.workspace import Workspace
        async def main(workspace):
            async with Sandbox(workspace) as box:
                await box.run(workspace.stage(), Job({BUSY!r}))
        asyncio.run(main(Workspace({str(bench.root)!r})))
    """
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    host = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, env=kept | {"TMPDIR": str(bench.outside)}
    )
    try:
        await until(lambda: any("started" in names for _, _, names in os.walk(bench.outside)))
        processes = descendants(host.pid)
    finally:
        host.kill()
        await host.wait()
    assert len(processes) >= 3
    await until(lambda: not any(map(is_running, processes)))
    assert not list(bench.outside.rglob("started"))


@on("namespaces", "off")
async def test_an_idle_server_goes_away_and_comes_back(bench, monkeypatch):
    await bench.value("open('kept.txt', 'w').write('kept')")
    server = bench.box._launcher._server
    monkeypatch.setattr(launcher, "IDLE_SECONDS", 0.01)
    await bench.value("import time; time.sleep(0.05)")
    await until(lambda: not is_running(server._process.pid) and not server.folder.exists())
    assert await bench.value("open('kept.txt').read()") == "kept"


@on("namespaces")
async def test_an_unused_sandbox_closes_cleanly(bench):
    await bench.open()
    server = bench.box._launcher._server
    await bench.box.__aexit__()
    assert not is_running(server._process.pid)
    assert not server.folder.exists()


@on("namespaces")
async def test_a_spare_that_died_is_not_used(bench):
    await bench.value("1")
    pid = bench.box._launcher._server._process.pid
    await until(lambda: bench.box._launcher._spare)
    while bench.box._launcher._spare[1].waiting:
        for process in descendants(pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        await asyncio.sleep(0.005)
    assert await bench.value("2") == 2


@on("off")
async def test_with_the_sandbox_off_a_child_still_ends_with_the_call(bench):
    pid = await bench.value("import subprocess; subprocess.Popen(['sleep', '100']).pid")
    await until(lambda: not is_running(pid))


@MAIN
async def test_calls_run_at_once_without_seeing_each_other(bench):
    await bench.open()
    stages = [bench.stack.enter_context(bench.box.workspace.stage()) for _ in range(6)]
    code = "import os\ndef run(name):\n    open(name, 'w').close()\n    return sorted(os.listdir())"
    calls = (bench.box.run(stage, Job(code, "run", f"x{number}")) for number, stage in enumerate(stages))
    assert [one.value for one in await asyncio.gather(*calls)] == [["data.txt", f"x{n}"] for n in range(6)]


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_a_limit_must_be_finite_and_positive(value):
    with pytest.raises(ValueError, match="timeout"):
        Limits(timeout=value)
