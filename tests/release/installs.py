"""Builds the package as a release would, and uses it from clean environments outside the checkout."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from adaptive_agent.cli.demo import fill_workspace

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
# What using a checkout leaves in it.
STRAYS = (".env", "my-sales.csv", "workspace/a.csv", "logs/a.jsonl", "src/adaptive_agent/__pycache__/a.pyc")


def tool(*command, cwd=None):
    """An installer or git. It keeps our environment, which says how to reach the package index."""
    path = f"{UV.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout


class Release:
    """A git repository of the files as they are now, and the sdist and wheel from a used clone of it."""

    def __init__(self, folder):
        assert UV.exists(), "run .ci/setup-release"
        self.repository, clone = folder / "repository.git", folder / "clone"
        tool("git", "init", "--bare", self.repository)
        git = ("git", f"--git-dir={self.repository}", f"--work-tree={ROOT}")
        tool(*git, "add", ".", cwd=ROOT)
        tool(*git, "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "Now", cwd=ROOT)
        tool("git", "clone", self.repository, clone)
        self.files = set(tool("git", "ls-files", "-z", cwd=clone).strip("\0").split("\0"))
        for name in STRAYS:
            (clone / name).parent.mkdir(exist_ok=True)
            (clone / name).write_text("private")
        tool(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=clone)  # wheel from sdist
        (self.sdist,), (self.wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")


class User:
    """Has a Python of their own, a folder with the demo's files, and a scripted model."""

    def __init__(self, folder, model):
        self.home, self.model, self.workspace = folder, model, folder / "workspace"
        self.python = folder / "my python" / "bin" / "python"
        fill_workspace(self.workspace)

    def in_folder(self, name):
        """The same installation, with fresh files and no skills or sessions."""
        user = User(self.home / name, self.model)
        user.python = self.python
        return user

    def install_with_uv(self, *arguments, python=sys.executable):
        tool(UV, "venv", "--no-python-downloads", "--python", python, self.python.parents[1], cwd=self.home)
        tool(UV, "pip", "install", "--python", self.python, *arguments, cwd=self.home)

    def install_with_pip(self, source):
        tool(sys.executable, "-m", "venv", self.python.parents[1])
        tool(self.python, "-m", "pip", "install", "--no-compile", source, cwd=self.home)

    def install_as_a_tool(self, installer, source):
        """Gives the command that the installer puts on the user's PATH."""
        tools, commands = self.home / "my tools", self.home / "bin"
        places = [f"{name}={tools}" for name in ("UV_TOOL_DIR", "PIPX_HOME")]
        places += [f"{name}={commands}" for name in ("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR", "PIPX_MAN_DIR")]
        tool("env", *places, *installer.split(), "install", "--python", sys.executable, source, cwd=self.home)
        self.python = (commands / "adaptive-agent").resolve().with_name("python")
        return commands / "adaptive-agent"

    def follow_advice(self, extra, *arguments, **settings):
        """The command must fail for want of the extra. Then do as it says."""
        refusal = self.run(*arguments, code=2, **settings).stderr
        advice = re.fullmatch(rf"error: .* needs the \[{extra}\] extra\. Run: (.*)\n", refusal)
        assert advice, refusal
        self.obey(advice[1])

    def obey(self, command):
        assert not any(word.startswith("adaptive") for word in shlex.split(command)), "not ours on PyPI"
        tool("sh", "-c", command, cwd=self.home)

    @contextmanager
    def process(self, *arguments, program="adaptive-agent", **settings):
        env = {"HOME": str(self.home), "PATH": os.defpath, "AGENT_VERIFY": "checks"}
        env |= {"AGENT_BASE_URL": self.model.base_url, **settings}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [self.python.with_name(program), *arguments]
        with subprocess.Popen(command, cwd=self.home, env=env, encoding="utf-8", **pipes) as child:
            try:
                yield child
            finally:
                child.terminate()

    def run(self, *arguments, code=0, **options):
        with self.process(*arguments, **options) as child:
            out, err = child.communicate()
        assert child.returncode == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)
