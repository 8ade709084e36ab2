"""The page in real Chromium: streaming, text that stays text, and getting connected."""

import asyncio
from contextlib import suppress

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import adaptive_agent as a
from adaptive_agent.models import Auto, local
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver, ScriptedServer
from tests.server.support import HELLO, WRITE, Hold, served

from .support import ask, finish, opened, press

pytestmark = pytest.mark.external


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
            await expect(page.locator(".answer strong")).to_have_text("Hello")
            await page.reload()
        assert not hold.left.is_set()
        await press(page, "Stop")
        await expect(page.get_by_text("Stopped before")).to_be_visible()
        await expect(page.locator("#prompt")).to_be_focused()
        assert hold.left.is_set()


async def test_a_preview_in_the_released_form_shows_the_values_of_a_column_that_goes(page):
    pair = (("1", "lost"), ("1",))
    table = a.TableChange(columns=("id",), old_columns=("id", "note"), changed=1, changed_rows=(pair,))
    change = a.Change(path="a.csv", kind="changed", table=table, flags=("formula",))
    async with opened(page, a.Permission("write_file", "Save?", changes=(change,))):
        await ask(page)
        await expect(page.locator("tr.changed")).to_have_text(["1notelostempty"])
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
        await expect(page.get_by_role("alert")).to_contain_text(markup)
        await press(page, "Try again")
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


async def test_with_no_model_configured_the_page_tells_what_it_found(page, monkeypatch):
    monkeypatch.setattr(local, "is_installed", lambda: False)
    with ScriptedServer() as gone:
        url = gone.base_url
    async with opened(page, agent=a.Agent(a.Builder(Auto(ollama_url=url)))):
        await expect(page.locator("#about")).to_contain_text("No model yet")
        await page.get_by_text("How to set one up").click()
        await expect(page.locator(".welcome .callout")).to_contain_text("ollama pull")
        monkeypatch.setattr(local, "is_installed", lambda: True)
        await page.reload()
        await expect(page.locator("#about strong")).to_have_text(local.Local().name)
        await expect(page.locator(".welcome .callout")).to_have_count(0)


async def test_a_list_keeps_the_numbers_that_were_written(page):
    async with opened(page, a.TextEnded("t", "2019. low\n2024. high")):
        await ask(page)
        await expect(page.locator(".markdown li").last).to_have_css("list-style-type", '"2024. "')


async def test_a_mounted_page_asks_for_the_token_and_keeps_a_refused_message(page):
    app = create_app(a.Agent(ScriptedDriver(HELLO)), token="50%41%", max_body_bytes=200)
    async with app, serving(Starlette(routes=[Mount("/agent", app)])) as url:
        await page.goto(f"{url}/agent")
        await page.get_by_label("Link or token").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("not this server's token")
        await page.get_by_label("Link or token").fill("50%41%")
        await page.keyboard.press("Enter")
        await expect(page.locator(".welcome")).to_be_visible()
        await page.fill("#prompt", long := "x" * 300)
        await page.keyboard.press("Enter")
        await expect(page.locator(".toast")).to_contain_text("larger than the limit")
        await expect(page.locator("#prompt")).to_have_value(long)
        await ask(page)
        await expect(page.locator(".answer")).to_have_text("Hello")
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
        await expect(page.locator(".welcome")).to_be_visible()
        await ask(page)
        await expect(page.locator(".answer")).to_have_text("0 1")
        for writer in writers:
            writer.transport.abort()
        hold.released.set()
        await expect(page.locator(".draft")).to_contain_text("0 1 […]")
        await press(page, "Approve")
        await expect(page.locator(".answer")).to_have_text("".join(word.text for word in words))
        await page.close()


async def test_a_wait_says_what_it_is_for_and_how_long(page):
    error = "502 Bad Gateway: <html><body><h1>Bad Gateway</h1></body></html>"
    holds = Hold(), Hold(), Hold()
    cues = (
        *(a.Notice("Downloading the model", done=250, total=1000), holds[0]),
        *(a.Retrying(1, "Too many requests.", 90), holds[1]),
        *(a.Retrying(attempt, error, 0) for attempt in (2, 3)),
        *(holds[2], a.DriverError("llm_error", error)),
    )
    await page.clock.install()
    async with opened(page, *cues):
        await ask(page)
        progress = page.locator("#progress")
        await expect(progress).to_have_text("Downloading the model25%")
        holds[0].released.set()
        await expect(progress).to_contain_text("Too many requests.Trying again in 1 min")
        holds[1].released.set()
        await expect(page.locator(".steps")).to_contain_text("502")
        await page.clock.fast_forward(120_000)
        await expect(progress).to_contain_text("Waiting for scripted…Nothing for 2 min")
        holds[2].released.set()
        await expect(page.get_by_role("alert")).to_contain_text("The model did not answer. 502 Bad Gateway")
        shown = await page.locator("#turns").inner_text()
        assert (shown.count("502"), "<html>" in shown) == (1, False)


async def test_an_agent_that_remembers_nothing_still_shows_its_turns(page):
    driver = ScriptedDriver(HELLO, capabilities=a.Capabilities(streaming=True))
    async with opened(page, agent=a.Agent(driver)):
        for text in ("One", "Two"):
            await finish(page, text)
        await expect(page.locator(".answer")).to_have_text(["Hello", "Hello"])


async def test_a_message_during_the_work_steers_it(page):
    async def listen(turn):
        return a.Outcome(text=f"Heard {await turn.guidance.get()}")

    async with opened(page, listen):
        await ask(page)
        await expect(page.locator("#stop")).to_be_visible()
        await ask(page, "only 2024")
        await expect(page.locator(".answer")).to_have_text("Heard only 2024")
        await expect(page.locator(".prompt")).to_have_text(["Go", "only 2024"])
