"""The example's build in Chromium, on an origin of its own, straight to the server."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

import adaptive_agent as a
from adaptive_agent.server import serving
from tests.drivers.real import LoopbackModel, RealCli, say
from tests.server.support import served

from . import story

pytestmark = pytest.mark.external

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / ".cache" / "web" / "copilotkit"


@asynccontextmanager
async def example(page, agent):
    source = (ROOT / "examples" / "copilotkit" / "main.jsx").read_text()
    assert (BUILD / "main.jsx").read_text() == source, "The build is stale. Run .ci/setup-web."
    site = Starlette(routes=[Mount("/", StaticFiles(directory=BUILD / "dist", html=True))])
    async with serving(site) as origin, served(agent=agent, token="t", cors_origins=[origin]) as client:
        await page.goto(f"{origin}/#token=t&port={client.base_url.port}")
        yield


async def ask(page, text):
    await page.fill("textarea", text)
    await page.get_by_test_id("copilot-send-button").click()


async def test_an_approval_card_then_the_tools_real_result(page, tmp_path):
    (workspace := tmp_path / "work").mkdir()
    with LoopbackModel() as model:
        cli = RealCli("claude", model, tmp_path / "home")
        async with example(page, a.Agent(cli.driver(), workspace=workspace)):
            await ask(page, model.script([cli.shell("touch x && echo $((6 * 7))")], [say("All ", "done")]))
            await expect(page.locator(".preview")).to_contain_text("touch x")
            assert not (workspace / "x").exists()
            await page.get_by_role("button", name="Approve").click()
            await expect(page.locator(".tool .result")).to_have_text("42")
            await expect(page.get_by_text("All done")).to_be_visible()
            await ask(page, model.script([say("Still ", "here")]))
            await expect(page.get_by_text("Still here")).to_be_visible()
            await expect(page.locator(".tool .result")).to_have_text("42")
    assert (workspace / "x").exists()


async def test_a_refusal_withdraws_the_builders_answer(page, tmp_path):
    (tmp_path / "sales.csv").write_text(story.SALES)
    async with example(page, story.builder(tmp_path)):
        await ask(page, story.REQUEST)
        await expect(page.locator(".preview")).to_contain_text("+West,3430")
        await expect(page.get_by_text(story.ANSWER)).to_be_visible()
        await page.get_by_role("button", name="Refuse").click()
        await expect(page.locator(".card.result")).to_contain_text("Not approved")
        await expect(page.get_by_text(story.ANSWER)).to_have_count(0)
    assert not (tmp_path / "by_region.csv").exists()
