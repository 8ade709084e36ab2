"""Nothing that a child started outlives it, however it ends."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

from adaptive_agent import DriverError
from adaptive_agent.process.channel import Channel
from adaptive_agent.process.child import Launch
from adaptive_agent.process.keeper import descendants

from .support import message, python, running, talking_to, until

# A daemon: orphaned, in a session of its own, with an empty environment, and holding both pipes.
DAEMON = """
import os, signal, sys, time
{prelude}
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        print('{{"pid": %d}}' % os.getpid(), flush=True)
        os.execve("/bin/sleep", ["sleep", "100"], {{}})
    os._exit(0)
sys.stdin.readline() and sys.exit("the last words")
time.sleep(100)
"""


@pytest.mark.parametrize("prelude", ["", "signal.signal(signal.SIGTERM, signal.SIG_IGN)"])
async def test_stop_ends_a_daemon_even_if_the_caller_is_cancelled(prelude):
    async with talking_to(python(DAEMON.format(prelude=prelude))) as (channel, inbox):
        daemon = (await message(inbox))["pid"]
        stopping = asyncio.create_task(channel.stop())
        await asyncio.sleep(0)
        stopping.cancel()
        await asyncio.wait([stopping])
        assert not running(daemon)
        assert not running(channel.child.pid)


async def test_a_crash_ends_the_daemon_and_reports_status_and_stderr():
    async with talking_to(python(DAEMON.format(prelude=""))) as (channel, inbox):
        daemon = (await message(inbox))["pid"]
        channel.send({})
        with pytest.raises(DriverError, match=r"exited with 1 .* the last words"):
            await message(inbox)
        assert not running(daemon)


async def test_killing_the_host_ends_the_tree():
    launch = python(DAEMON.format(prelude="import time; time.sleep(0.1)"))
    host = f"""
import asyncio
from adaptive_agent.process.child import Child, Launch
async def main():
    child = Child(lambda line: print(line.decode()[8:-1], child.pid, flush=True), print)
    await child.start(Launch({launch.command!r}, "/", {{}}))
    await child.exited
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", host], stdout=subprocess.PIPE, env={}) as process:
        daemon = int(process.stdout.readline().split()[0])
        tree = descendants(process.pid)
        process.kill()
    assert daemon in tree
    await until(lambda: not any(map(running, tree)))


async def test_a_killed_keeper_still_fails_the_run_and_ends_the_child():
    async with talking_to(
        python("import os, time; print('{\"up\": %d}' % os.getppid(), flush=True); time.sleep(100)")
    ) as (channel, inbox):
        os.kill((await message(inbox))["up"], signal.SIGKILL)
        with pytest.raises(DriverError, match="ended before it finished"):
            await message(inbox)
        await until(lambda: not running(channel.child.pid))


@pytest.mark.parametrize("steps", range(0, 12, 2))
async def test_a_start_cancelled_at_any_step_leaves_nothing(steps):
    before = set(descendants(os.getpid())), len(os.listdir("/proc/self/fd"))
    starting = asyncio.create_task(Channel("sleep").start(Launch(["/bin/sleep", "100"], "/", {})))
    for _ in range(steps):
        await asyncio.sleep(0)
    if not starting.cancel():
        pytest.fail("The start was over before it could be cancelled.")
    await asyncio.wait([starting])
    assert set(descendants(os.getpid())) <= before[0]
    assert len(os.listdir("/proc/self/fd")) <= before[1]


async def test_the_child_gets_exactly_its_environment_and_default_signals():
    code = 'printf \'{"env": "%s", "ignored": "%s", "fds": "%s"}\\n\' "$(tr -d "\\0" </proc/$$/environ)"'
    code += ' "$(grep SigIgn /proc/$$/status | cut -f2)" "$(ls -m /proc/self/fd)"'
    async with talking_to(Launch(["/bin/sh", "-c", code], "/", {"ONLY": "this"})) as (_, inbox):
        seen = await message(inbox)
    assert (seen["env"], seen["fds"]) == ("ONLY=this", "0, 1, 2, 3")  # 3 is the listing's own
    assert not int(seen["ignored"], 16) & 1 << (signal.SIGPIPE - 1)


async def test_a_program_that_cannot_run_is_named(tmp_path):
    with pytest.raises(DriverError, match=r"Could not run .*absent in /: No such file"):
        await Channel("x").start(Launch([str(tmp_path / "absent")], "/", {}))


async def test_a_descriptor_that_the_event_loop_leaks_does_not_reach_the_child(monkeypatch):
    loop = asyncio.get_running_loop()
    spawn = loop.subprocess_exec
    with open(os.devnull) as leaked:

        def leaky(*args, pass_fds, **options):
            return spawn(*args, pass_fds=[*pass_fds, leaked.fileno()], **options)

        monkeypatch.setattr(loop, "subprocess_exec", leaky)
        code = 'printf \'{"fds": "%s"}\\n\' "$(ls -m /proc/self/fd)"'
        async with talking_to(Launch(["/bin/sh", "-c", code], "/", {})) as (_, inbox):
            assert (await message(inbox))["fds"] == "0, 1, 2, 3"
