"""The page in real Chromium."""

import asyncio
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import adaptive_agent as a
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver
from tests.server.support import HELLO, WRITE, Hold, served

from . import story

pytestmark = pytest.mark.external

_DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@asynccontextmanager
async def opened(page, *cues, **options):
    async with served(*cues, token="secret", **options) as client:
        await page.goto(f"{client.base_url}#token=secret")
        await expect(page.locator("#welcome")).to_be_visible()
        yield client.agent.driver


async def ask(page, text="Go"):
    await expect(page.locator("#send")).to_be_enabled()
    await page.fill("#prompt", text)
    await page.press("#prompt", "Enter")


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


async def test_from_a_dropped_file_to_a_download_and_back(page, tmp_path):
    table = tmp_path / "by_region.csv"
    async with opened(page, agent=story.builder(tmp_path), files=True):
        assert "secret" not in page.url
        await page.evaluate(_DROP, ["sales.csv", story.SALES])
        await expect(page.locator("#files")).to_contain_text("sales.csv")
        await ask(page, story.REQUEST)
        await expect(page.locator(".decision tr.added").first).to_have_text("+West3430")
        await page.reload()
        await expect(page.locator(".draft")).to_have_text(story.ANSWER)
        assert not table.exists()
        await press(page, "Approve")
        await expect(page.locator(".verdict")).to_contain_text("Confirmed")
        await expect(page.locator("figure img")).to_have_js_property("naturalWidth", 510)

        await press(page, "View by_region.csv")
        await expect(page.locator("dialog tbody tr")).to_have_count(4)
        async with page.expect_download() as started:
            await press(page.locator("dialog"), "Download by_region.csv")
        download = await started.value
        assert (download.suggested_filename, Path(await download.path()).read_bytes()) == (
            table.name,
            table.read_bytes(),
        )
        await page.keyboard.press("Escape")

        await press(page, "Undo")
        await expect(page.locator("dialog")).to_contain_text("chart.svg")
        await press(page.locator("dialog"), "Undo")
        await expect(page.locator("#files li")).to_have_count(1)
        assert not table.exists()

        await page.evaluate(_DROP, ["sales.csv", "other"])
        await press(page, "Cancel")
        assert (tmp_path / "sales.csv").read_text() == story.SALES


async def test_steps_stream_survive_a_reload_and_can_be_stopped(page):
    cues = [
        a.PlanUpdated("p", (a.Step("Read it", status="active"),)),
        a.ReasoningDelta("r", "Let me see"),
        a.ToolStarted("c", "runPython"),
        a.ToolArgumentsDelta("c", '{"code":"print(\\"a\\")\\nx = \\u00'),
        a.TextDelta("t", "**Hel"),
        a.TextDelta("t", "lo**"),
        hold := Hold(),
    ]
    async with opened(page, *cues):
        await ask(page)
        for _ in range(2):
            await expect(page.locator(".plan .active")).to_have_text("Read it")
            await expect(page.locator(".reasoning .text")).to_have_text("Let me see")
            await expect(page.locator(".code")).to_have_text('print("a")\nx =')
            await expect(page.locator(".turn > .text strong")).to_have_text("Hello")
            await page.reload()
        assert not hold.left.is_set()
        await press(page, "Stop")
        await expect(page.get_by_text("Stopped.")).to_be_visible()
        assert hold.left.is_set()


async def test_decisions_by_keyboard_on_a_dark_phone_and_the_history_after(page):
    await page.set_viewport_size({"width": 340, "height": 640})
    await page.emulate_media(color_scheme="dark")
    wide = a.Permission("command", "Run " + "x" * 200, "y" * 300, (a.Change(path="z" * 200, kind="deleted"),))
    disputed = a.Outcome(
        text="41", verdict="disputed", checks=(a.Check("second", False, "The other got 42."),)
    )
    cues = a.Question("Which?", ("A", "B")), wide, a.PlanReview("Do **it**"), disputed
    async with opened(page, *cues) as driver:
        await ask(page, "First")
        await expect(page.locator(".decision")).to_be_focused()
        for key in ("Enter", "Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        await page.get_by_label("What to do instead").press_sequentially("Not so")
        await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
        assert await page.evaluate("scroller.scrollWidth <= 340 && document.body.scrollWidth <= 340")
        await page.keyboard.press("Enter")
        await expect(page.locator(".decision strong")).to_have_text("it")
        await press(page, "Approve")
        await expect(page.get_by_text("The other got 42.")).to_be_visible()
        assert driver.replies == [a.Answer("B"), a.Deny("Not so"), a.Allow()]
        await expect(page.locator("body")).to_have_css("background-color", "rgb(22, 25, 28)")

        await ask(page, "Second")
        await expect(page.locator(".decision")).to_be_visible()
        await press(page, "Files and chats")
        await press(page, "New chat")
        await expect(page.locator("#welcome")).to_be_visible()
        await press(page, "Files and chats")
        await page.get_by_role("link", name="First").click()
        await expect(page.locator(".prompt")).to_have_text(["First", "Second"])
        await expect(page.locator(".verdict")).to_contain_text("Disputed")
        await expect(page.locator(".decision")).to_contain_text("Which?")


async def test_a_preview_shows_the_values_of_a_column_that_goes(page):
    pair = (("1", "lost"), ("1",))
    table = a.TableChange(columns=("id",), old_columns=("id", "note"), changed=1, changed_rows=(pair,))
    change = a.Change(path="a.csv", kind="changed", table=table, flags=("formula",))
    async with opened(page, a.Permission("write_file", "Save?", changes=(change,))):
        await ask(page)
        await expect(page.locator("tr.removed")).to_have_text(["−idnote", "−1lost"])
        await expect(page.locator(".callout")).to_contain_text("formulas")


async def test_markup_from_a_model_or_a_file_stays_text(page, tmp_path):
    markup = "<img src=x onerror=document.title=1>"
    (tmp_path / f"{markup}.csv").write_text(f"{markup},b\n{markup},1\n")
    (tmp_path / "a\u202evsc.exe").write_text(markup)
    change = a.Change(path=markup, kind="changed", diff=f"+{markup}", notes=(markup,))
    answer = f"**Bold** {markup} [a](javascript:alert(1)) ![b](https://other.example/b.png)\n\n|h|\n|-|\n|{markup}|"
    cues = [
        a.ToolEnded("c", output=markup, name=markup, arguments={"code": markup}),
        a.Permission("write_file", markup, markup, (change,)),
        a.TextEnded("t", answer),
        a.DriverError("llm_error", markup),
    ]
    async with opened(page, agent=a.Agent(ScriptedDriver(cues), workspace=tmp_path), files=True):
        await ask(page, markup)
        await press(page, "Refuse")
        await expect(page.get_by_role("alert")).to_have_text(markup)
        await press(page, "Edit and try again")
        await expect(page.locator("#prompt")).to_have_value(markup)
        await expect(page.locator(".markdown td")).to_have_text(markup)
        await expect(page.locator(".markdown a")).to_have_attribute("href", "https://other.example/b.png")
        await expect(page.locator("#files .name").last).to_have_text("a\\u202evsc.exe")
        await page.locator("#files button").first.click()
        await expect(page.locator("dialog td").first).to_have_text(markup)
        await expect(page.locator(":is(#turns, #files, dialog) img")).to_have_count(0)
        refused = await page.evaluate(
            "() => { try { document.body.innerHTML = '<b>' } catch { return true } }"
        )
        assert refused


async def test_a_list_keeps_the_numbers_that_were_written(page):
    async with opened(page, a.TextEnded("t", "2019. low\n2024. high")):
        await ask(page)
        await expect(page.locator(".markdown li").last).to_have_css("list-style-type", '"2024. "')


async def test_a_mounted_page_asks_for_the_token_and_keeps_a_refused_message(page):
    app = create_app(a.Agent(ScriptedDriver(HELLO)), token="50%41%", max_body_bytes=200)
    async with app, serving(Starlette(routes=[Mount("/agent", app)])) as url:
        await page.goto(f"{url}/agent")
        await page.get_by_label("Token", exact=True).fill("50%41%")
        await page.keyboard.press("Enter")
        await ask(page, long := "x" * 300)
        await expect(page.locator(".toast")).to_contain_text("larger than the limit")
        await expect(page.locator("#prompt")).to_have_value(long)
        await ask(page)
        await expect(page.locator(".turn > .text")).to_have_text("Hello")
        await expect(page.locator("#workspace")).to_be_hidden()


async def test_a_lost_connection_is_made_good_with_the_exact_text(page):
    words = [a.TextDelta("t", f"{number} ") for number in range(100)]
    cues = (*words[:2], hold := Hold(), *words[2:], WRITE)
    writers = []

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", client.base_url.port)
        writers.append(writer)
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    async with (
        await asyncio.start_server(relay, "127.0.0.1", 0) as proxy,
        served(*cues, run_options={"buffer": a.Buffer(4)}) as client,
    ):
        await page.goto(f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}/")
        await ask(page)
        await expect(page.locator(".turn > .text")).to_have_text("0 1")
        for writer in writers:
            writer.transport.abort()
        hold.released.set()
        await expect(page.locator(".draft")).to_contain_text("0 1 […]")
        await press(page, "Approve")
        await expect(page.locator(".turn > .text")).to_have_text("".join(word.text for word in words))
        await page.close()
