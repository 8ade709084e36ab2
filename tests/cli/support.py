"""Runs the command line in a folder of its own, against a scripted model on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from adaptive_agent.cli import main
from adaptive_agent.cli.demo import fill_workspace
from adaptive_agent.testing import ScriptedServer

COMMAND = (sys.executable, "-m", "adaptive_agent")


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Cli:
    """The environment holds only what is set here, so no real model or agent can be reached."""

    def __init__(self, folder, server, monkeypatch, capsys):
        self.folder, self.server, self.workspace = folder, server, folder / "workspace"
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.env = {
            "HOME": str(folder),
            "PATH": str(folder / "bin"),
            "LANG": "C.UTF-8",
            "AGENT_BASE_URL": server.base_url,
            "AGENT_MODEL": "scripted",
            "AGENT_VERIFY": "checks",
        }

    def script(self, *replies):
        self.server.replies.extend(replies)

    def __call__(self, *argv, stdin=b"", **env):
        """In this process, which is quicker."""
        typed = self.folder / "stdin"
        typed.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with typed.open() as file, self._monkeypatch.context() as patch:
            for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
                patch.delenv(name)
            for name, value in {**self.env, **env}.items():
                patch.setenv(name, value)
            patch.chdir(self.folder)
            patch.setattr(sys, "stdin", file)
            try:
                code = main(argv)
            except SystemExit as stop:
                code = stop.code
        return Finished(code, *self._capsys.readouterr())

    @contextmanager
    def process(self, *argv, env=(), command=COMMAND, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*command, *argv], cwd=self.folder, env=self.env | dict(env), encoding="utf-8", **pipes | streams
        ) as child:
            try:
                yield child
            finally:
                child.kill()

    def spawn(self, *argv, stdin="", **options):
        """As a process of its own."""
        with self.process(*argv, **options) as child:
            out, err = child.communicate(stdin, timeout=60)
        return Finished(child.returncode, out, err)

    def log(self, kind=None):
        """The records of the newest log."""
        lines = max((self.folder / "logs").glob("session-*.jsonl")).read_bytes().splitlines()
        return [record for record in map(json.loads, lines) if kind in (None, record["kind"])]


@pytest.fixture(name="cli")
def cli_fixture(tmp_path, monkeypatch, capsys):
    fill_workspace(tmp_path / "workspace")
    with ScriptedServer() as server:
        yield Cli(tmp_path, server, monkeypatch, capsys)


def respond(text):
    return {"action": "respond", "text": text}


def write(path, content):
    return {"action": "call_tool", "name": "writeFile", "input": {"path": path, "content": content}}


def python(code):
    return {"action": "call_tool", "name": "runPython", "input": {"code": code}}
