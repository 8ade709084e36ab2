"""Runs the examples of docs/streaming.md and docs/http.md, with a scripted driver in the agent's place."""

import json
import re
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest

import adaptive_agent as a
from adaptive_agent import server
from adaptive_agent.server.options import Config
from adaptive_agent.testing import ScriptedDriver
from tests.agui.judge import Thread

from .support import client_for, refusal, served

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    def run(page, number):
        exec(blocks(page, "python")[number], names := {"__name__": "example"})
        return names

    for driver in ("Codex", "Builder"):
        monkeypatch.setattr(a, driver, lambda **_: ScriptedDriver([a.TextDelta("t", "An old pond")]))
    monkeypatch.chdir(tmp_path)
    return run


def test_the_python_example(run_example, capsys):
    run_example("streaming.md", 0)
    assert capsys.readouterr().out.startswith("An old pond\n[done] Usage(")


def test_the_ag_ui_example(run_example, capsys):
    run_example("streaming.md", 1)
    assert (
        Thread().read([json.loads(line) for line in capsys.readouterr().out.splitlines()]).text
        == "An old pond"
    )


async def test_the_http_examples(run_example, monkeypatch):
    apps = []
    monkeypatch.setattr(server, "serve", lambda agent, port: apps.append(server.create_app(agent)))
    monkeypatch.setenv("CHAT_TOKEN", "secret")
    run_example("streaming.md", 2)
    mounted = run_example("streaming.md", 3)["app"]
    (body,), (answer,) = blocks("streaming.md", "json"), blocks("streaming.md", "text")
    for app, prefix in ((apps[0], ""), (mounted, "/agent")):
        async with server.serving(app) as url, client_for(url + prefix) as client:
            frames = await client.chat(json.loads(body), headers={"Authorization": "Bearer secret"})
        for frame, shown in zip(frames, re.findall("data: (.*)", answer), strict=True):
            assert frame.items() >= json.loads(shown).items()


async def test_the_example_that_keeps_users_apart(run_example, tmp_path):
    app = run_example("http.md", 0)["app"]
    (tmp_path / "homes" / "7").mkdir(parents=True)

    async def authenticating(scope, receive, send):
        known = b"cookie" in dict(scope.get("headers", ()))
        await app(scope | {"user": SimpleNamespace(id=7) if known else None}, receive, send)

    async with server.serving(authenticating) as url, client_for(url) as client:
        assert refusal(await client.get("/v1/files")) == (401, "unauthorized")
        await client.put("/v1/files/a.txt", content=b"x", headers={"Cookie": "signed=in"})
    assert (tmp_path / "homes" / "7" / "a.txt").exists()


async def test_the_replies_that_are_shown_are_taken():
    asked = a.PlanReview(""), a.PlanReview(""), a.Question("Which?")
    async with served(*asked, decisions="custom") as client, client.chatting() as stream:
        for number, line in enumerate(blocks("http.md", "json")[0].splitlines(), 1):
            while (await stream.until("CUSTOM"))["name"] != "decision_started":
                pass
            await client.post(f"/v1/runs/{stream.run_id}/decisions/decision-{number}", content=line)
        await stream.rest()
    assert [type(reply) for reply in client.agent.driver.replies] == [a.Allow, a.Deny, a.Answer]


def test_every_option_is_documented():
    section = (DOCS / "http.md").read_text().partition("## Options")[2].partition("\n## ")[0]
    documented = set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE))
    assert documented == server.ServerOptions.__optional_keys__ == {one.name for one in fields(Config)}
