"""Servers for the page, and the things that a person does on it."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import expect

from tests.server.support import served
from tests.server.test_serve_command import command

from .actor import agent_in

_DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


async def visit(page, url, token="secret"):
    await page.goto(f"{url}#token={token}")
    await expect(page.locator(".welcome")).to_be_visible()


@asynccontextmanager
async def opened(page, *cues, **options):
    """The app of `serve` in this process, where a test can see its driver."""
    async with served(*cues, token="secret", **options) as client:
        await visit(page, client.base_url)
        yield client.agent.driver
        await page.context.close()


@asynccontextmanager
async def acting(page, folder):
    agent = agent_in(folder)
    async with agent.store, opened(page, agent=agent, files=True) as driver:
        yield driver


@asynccontextmanager
async def actor_process(folder, port=0, token="secret"):
    """Gives the process and its port."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tests.web.actor", str(folder), str(port), token),
        cwd=Path(__file__).parents[2],
        env={"HOME": str(folder), "PATH": "/usr/bin:/bin"},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        yield process, int(re.search(rb":(\d+)/", await process.stdout.readline())[1])
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@asynccontextmanager
async def builder_command(page, folder, model_url, verify="full"):
    """`adaptive-agent serve` as a user starts it. Its workspace is `folder / "workspace"`."""
    env = {"AGENT_BASE_URL": model_url, "AGENT_MODEL": "scripted", "AGENT_VERIFY": verify}
    async with command(folder, "--port", "0", **env) as process:
        await page.goto(re.search(r"http\S+", (await process.stdout.readline()).decode())[0])
        await expect(page.locator(".welcome")).to_be_visible()
        yield


async def ask(page, text="Go"):
    await page.fill("#prompt", text)
    await page.press("#prompt", "Enter")
    await expect(page.locator("#prompt")).to_have_value("")


async def finish(page, text, *buttons):
    """One whole turn, with these buttons pressed on the way."""
    before = await page.locator(".turn").count()
    await ask(page, text)
    turn = page.locator(".turn").nth(before)
    for name in buttons:
        await press(turn, name)
    await expect(turn).to_have_class("turn over")
    return turn


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


async def confirm(page, name):
    await press(page.locator("dialog").last, name)


async def drop(page, name, text):
    await page.evaluate(_DROP, [name, text])


async def show_tab(page, name):
    await page.get_by_role("tab", name=name).click()


async def new_chat(page):
    await press(page, "New chat")
    await expect(page.locator(".welcome")).to_be_visible()


async def downloaded(page, scope, name):
    async with page.expect_download() as started:
        await scope.get_by_role("button", name=name).click()
    download = await started.value
    return download.suggested_filename, Path(await download.path()).read_bytes()
