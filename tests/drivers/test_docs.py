import ast
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from msgspec import structs

import adaptive_agent
from adaptive_agent import Acp, Capabilities, Codex

from .real import say
from .rigs import StandInRig
from .support import CLOSING, OPENING, puppet

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/drivers.md").read_text()
FIRST_EXAMPLE, RIG_EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def table(first_heading):
    text = PAGE[PAGE.index(f"| {first_heading} |") :].partition("\n\n")[0]
    head, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    return head, rows


def cell(value):
    return "yes" if value is True else ", ".join(value or ["no"])


def test_the_capability_table_is_true():
    head, rows = table("`agent.capabilities`")
    assert head[1:] == ["Builder", "Codex", "Claude", "Cursor (unverified)", "Acp"]
    drivers = [getattr(adaptive_agent, name.split()[0]) for name in head[1:]]
    assert rows == [
        [f"`{field.name}`", *(cell(getattr(driver.capabilities, field.name)) for driver in drivers)]
        for field in structs.fields(Capabilities)
    ]


def test_every_option_is_described():
    described = re.findall(r"\w+", " ".join(row[0] for row in table("Option")[1]))
    assert sorted(described) == sorted({one.name for one in (*fields(Codex), *fields(Acp))} - {"command"})


def test_the_tested_versions_are_the_pinned_ones():
    pinned = re.findall(r"@(\d+\.\d+\.\d+)", (ROOT / ".ci/setup-drivers").read_text())
    assert re.findall(r"\d+\.\d+\.\d+", " ".join(row[2] for row in table("Driver | Speaks")[1])) == pinned


async def test_the_first_example_runs(home, monkeypatch):
    (home / "repo").mkdir()
    monkeypatch.chdir(home)
    driver = puppet("codex", home, OPENING["codex"] + CLOSING["codex"])
    monkeypatch.setattr(adaptive_agent, "Codex", lambda: driver)
    await eval(compile(FIRST_EXAMPLE, "drivers.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope := {})
    assert scope["result"].text == "Hi"


async def test_the_conformance_example_runs(home, workspace):
    exec(RIG_EXAMPLE, scope := {"MyRig": lambda: StandInRig("acp", home)})
    await scope["test_my_driver"](scope["conformance"].acts_only_when_approved, workspace)
    assert any(workspace.iterdir())


@pytest.mark.external
@pytest.mark.parametrize("cli", ["codex", "claude"], indirect=True)
def test_the_example_streams(cli, model, workspace):
    command = [sys.executable, ROOT / "examples/stream.py", cli.name, model.script([say("Hel", "lo")])]
    assert subprocess.check_output(command, env=cli.env, cwd=workspace) == b"Hello\n(20 tokens)\n"


@pytest.mark.external
@pytest.mark.parametrize("cli", ["codex"], indirect=True)
def test_the_readmes_example_streams(cli, model, workspace):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    example = example.replace('"Write a haiku"', repr(model.script([say("Hel", "lo")])))
    assert subprocess.check_output([sys.executable, "-c", example], env=cli.env, cwd=workspace) == b"Hello"
