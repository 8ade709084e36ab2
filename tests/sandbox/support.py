"""A workspace with canaries in and around it, and a short way to run code there."""

import asyncio
import os
import textwrap
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from adaptive_agent.sandbox import Job, Limits, Sandbox
from adaptive_agent.workspace import Workspace

SECRET = "canary-7f3a"

# Tools that use this get `attempts(name=action, ...)`: the names of the actions that went through.
ATTEMPTS = """
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
def attempts(**actions):
    passed = []
    for name, action in actions.items():
        try:
            action()
        except OSError:
            continue
        passed.append(name)
    return passed
"""


def on(*names):
    return pytest.mark.parametrize("tier", names, indirect=True)


BROKERED = on("namespaces", "landlock")
EVERY = on("namespaces", "landlock", "landlock-copy", "off")


class Bench:
    def __init__(self, folder):
        self.root, self.outside = folder / "workspace", folder / "outside"
        self.canary = self.outside / "canary.txt"
        put(folder, {"workspace/data.txt": "data", "outside/canary.txt": SECRET})
        self.stack = AsyncExitStack()
        self.box = self.stage = None

    async def open(self, *, hidden=(), network=False, packages=None, **limits):
        workspace = Workspace(self.root, hidden=[self.root / path for path in hidden])
        box = Sandbox(workspace, limits=Limits(**limits), network=network, packages=packages)
        self.box = await self.stack.enter_async_context(box)
        self.stage = self.stack.enter_context(workspace.stage())

    async def run(self, code, **job):
        if self.box is None:
            await self.open()
        return await self.box.run(self.stage, Job(textwrap.dedent(code), **job))

    async def value(self, code, **job):
        execution = await self.run(code, **job)
        assert execution.ok, execution.stderr
        return execution.value

    async def attempt(self, code):
        """The execution of code that ends with `attempts(...)`. `canary` and `outside` are in scope."""
        names = f"canary, outside = {str(self.canary)!r}, {str(self.outside)!r}\n"
        execution = await self.run(ATTEMPTS + names + textwrap.dedent(code))
        assert execution.ok, execution.stderr
        return execution


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def snapshot(root, *, times=True):
    def describe(path):
        info = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        return content, info.st_mode, times and (info.st_mtime_ns, info.st_ctime_ns)

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


def reasons(execution):
    return {refusal.reason for refusal in execution.refusals}


def descendants(pid):
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [below for child in map(int, children) for below in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


async def until(condition):
    """For changes in other processes, which give us no event to wait on."""
    async with asyncio.timeout(30):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found
