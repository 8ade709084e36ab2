"""A cancel does not wait for a long profile, check or preview, and stops it."""

import asyncio
import threading
import time

import pytest

from adaptive_agent import Agent, Builder, Policy
from adaptive_agent.tables.stopping import check_stop
from adaptive_agent.testing import ScriptedModel
from tests.builder.support import call, respond

PLACES = {
    "profile": "adaptive_agent.tables.profile",
    "check": "adaptive_agent.tables.check_file",
    "preview": "adaptive_agent.workspace.preview.preview",
}


@pytest.mark.parametrize("work", PLACES)
async def test_a_cancel_stops_the_builders_long_work(root, monkeypatch, work):
    began, ended = threading.Event(), threading.Event()

    def endless(*args, **kwargs):
        began.set()
        try:
            for _ in range(6000):
                time.sleep(0.01)
                check_stop()
        finally:
            ended.set()

    monkeypatch.setattr(PLACES[work], endless)
    (root / "in.csv").write_text("n\n1\n")
    model = ScriptedModel([call("writeFile", path="out.csv", content="n\n2\n"), respond("Done")])
    agent = Agent(Builder(model, verify="checks"), workspace=root, policy=Policy(approvals="allow"))
    async with asyncio.timeout(30), agent.start("Make out.csv from in.csv"):
        await asyncio.to_thread(began.wait, 20)
        assert (began.is_set(), ended.is_set()) == (True, False)
    assert await asyncio.to_thread(ended.wait, 20)
    assert not (root / "out.csv").exists()
