"""Paging through a change, and opening its files, at the prompt for approval."""

import asyncio
from pathlib import Path

import pytest

from adaptive_agent import Deny
from adaptive_agent.cli.review import review
from adaptive_agent.workspace import Workspace
from adaptive_agent.workspace.approval import settle
from tests.cli.support import respond, write

TABLE = "id,n\n" + "".join(f"r{n},{n}\n" for n in range(60))


async def test_more_pages_through_every_row_and_then_the_question_stands(tmp_path):
    typed, shown = ["y", "more", "M", "more"], []

    async def reply(prompt):
        return typed.pop()

    async def ask(permission):
        return Deny(await review(permission, reply, lambda lines: shown.append([text for _, text in lines])))

    with Workspace(tmp_path).stage() as stage:
        stage.write("t.csv", TABLE.encode())
        assert (await settle(stage, ask)).reply == Deny("y")
    [hint], first, second, last = shown
    assert 'Type "more"' in hint
    assert first[2:] + second[1:] == [f"  + {n + 2}: r{n} | {n}" for n in range(60)]
    assert last == ["That was all of it."]


def test_chat_pages_before_it_asks_again(cli):
    cli.script(write("t.csv", TABLE), respond("Saved."))
    before, after = cli("chat", stdin="Write\nmore\ny\n").out.split("(y/n) more")
    assert ("r30 " in before, "r30 " in after) == (False, True)
    assert (cli.workspace / "t.csv").read_text() == TABLE


@pytest.mark.parametrize(("name", "launched"), [("chart.png", True), ("page.html", False)])
async def test_open_gives_a_copy_and_starts_a_viewer_only_for_what_holds_no_script(
    tmp_path, monkeypatch, name, launched
):
    for opener in ("xdg-open", "open"):
        (tmp_path / opener).write_text(f'#!/bin/sh\n/bin/cp "$1" {tmp_path}/seen\n')
        (tmp_path / opener).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    typed, shown = ["n", "open", "open nothing"], []

    async def reply(prompt):
        if len(typed) == 1:
            assert Path(shown[-1][1].partition(": ")[2]).read_bytes() == b"\0picture"
            async with asyncio.timeout(30):
                while launched and not (tmp_path / "seen").exists():
                    await asyncio.sleep(0.01)
        return typed.pop()

    async def ask(permission):
        return Deny(await review(permission, reply, shown.extend))

    with Workspace(tmp_path).stage() as stage:
        stage.write(name, b"\0picture")
        assert (await settle(stage, ask)).reply == Deny("n")
    assert shown[-2][1] == f"The change has these files: {name}"
    assert shown[-1][1].startswith("Opened") == launched
    assert not Path(shown[-1][1].partition(": ")[2]).exists()
