"""Whatever happens, the page shows the server's record, and nothing that is not so."""

import asyncio
import json
import random
import re

import pytest
from playwright.async_api import expect

import adaptive_agent as a
from adaptive_agent.testing import ScriptedDriver
from tests.release import samples

from .support import acting, actor_process, ask, confirm, finish, opened, press, show_tab, visit

pytestmark = pytest.mark.external


async def test_a_reload_keeps_the_questions_replies_and_code_of_earlier_turns(page, tmp_path):
    async with acting(page, tmp_path):
        await ask(page, "Region")
        await expect(page.locator(".decision strong")).to_have_text("region")
        await press(page, "North")
        await expect(page.locator(".over")).to_be_visible()
        await ask(page, "Write k.csv")
        await page.get_by_label("Or say what to do instead").fill("Not that name")
        await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
        await page.keyboard.press("Enter")
        await expect(page.locator(".over")).to_have_count(2)
        skipped = await finish(page, "Region", "Skip")
        await page.reload()
        bubbles = ["Region", "North", "Write k.csv", "Not that name", "Region"]
        await expect(page.locator(".prompt")).to_have_text(bubbles)
        await expect(skipped.locator(".exchange")).to_have_text("Which region?Skipped")
        first = page.locator(".turn").first
        await first.get_by_text("1 step").click()
        await first.get_by_text("Calculate").click()
        await expect(first.get_by_text("# Region")).to_be_visible()
        await first.get_by_text("What this rests on").click()
        await first.get_by_text("The code of the second calculation").click()
        for text in ("sheet Q1 · 8 rows · columns: amount", "Refunds count as sales.", "select 1"):
            await expect(first.get_by_text(text)).to_be_visible()


async def test_values_keep_their_digits_and_a_dispute_leads_with_what_differs(page, tmp_path):
    async with acting(page, tmp_path) as actor:
        await finish(page, "Total")
        await expect(page.locator(".tile")).to_have_text("TotalConfirmed500")
        await expect(page.locator(".value header")).to_have_text("By regionChecked")
        await expect(page.locator(".value th")).to_have_text(["region", "2024", "2023"])
        await expect(page.locator(".value td")).to_have_text(["북부", "0.3", str(2**63)])
        await expect(page.get_by_text("No file was changed.")).to_be_visible()

        turn = await finish(page, "Dispute")
        await expect(turn.locator(".dispute td")).to_have_text(["By store · store 31", "31", "13"])
        await expect(turn.locator(".dispute ~ .answer")).to_be_visible()
        await expect(turn.locator(".dispute td").first).to_be_in_viewport()
        await press(turn, "Last page")
        await expect(turn.locator(".value td").last).to_have_text("59")
        await press(page, "Explain the difference")
        await expect(page.locator(".over")).to_have_count(3)
        await press(page, "Use the second")
        await expect(page.locator(".over")).to_have_count(4)
        assert "second reading" in actor.turns[-1].prompt
        await expect(turn.locator(".dispute button")).to_have_count(0)


async def test_each_turn_keeps_its_own_chart(page, tmp_path):
    async with acting(page, tmp_path):
        await finish(page, "Chart 100", "Approve")
        await ask(page, "Chart 200")
        for number, width in enumerate((100, 200)):  # before and after
            await expect(page.locator(".decision img").nth(number)).to_have_js_property("naturalWidth", width)
        await press(page, "Approve")
        await expect(page.locator(".over")).to_have_count(2)
        await page.reload()
        for number, width in enumerate((100, 200)):
            await expect(page.locator(".chart img").nth(number)).to_have_js_property("naturalWidth", width)


async def test_an_offer_hides_nothing_and_a_message_passes_it_by(page, tmp_path):
    async with acting(page, tmp_path):
        await ask(page, "Offer k.csv")
        await press(page, "Approve")
        await expect(page.locator(".offer")).to_contain_text("Keep this as a saved tool?")
        await expect(page.get_by_text("regression case")).to_be_hidden()
        await expect(page.locator(".verdict")).to_contain_text("Checked")
        await press(page, "Open k.csv")
        await expect(page.locator("dialog td").first).to_have_text("run")
        await page.keyboard.press("Escape")
        await finish(page, "Total")
        await expect(page.locator(".answer")).to_have_text(["Saved k.csv.", "The total is 500."])
        await expect(page.get_by_text("Stopped")).to_have_count(0)


async def test_a_conflict_shows_on_the_card_and_trying_again_keeps_the_correction(page, tmp_path):
    async with acting(page, tmp_path):
        await ask(page, "Write k.csv")
        await expect(page.locator(".decision")).to_be_visible()
        await ask(page, "Again")  # in the main box
        await expect(page.locator(".settled + .prompt")).to_have_text("Again")
        await expect(page.locator(".decision")).to_be_visible()
        (tmp_path / "work" / "k.csv").write_text("mine")
        await press(page, "Approve")
        await expect(page.locator(".settled strong")).to_have_text(["Refused", "Approved, but not saved"])
        await expect(page.locator(".answer")).to_have_count(0)
        await press(page, "Try again")
        await expect(page.locator("#prompt")).to_have_value("Write k.csv\n\nAgain")


@pytest.mark.parametrize(
    ("prompt", "files"), [("Write k.csv", []), ("Crash during", []), ("Crash after", ["a.csv", "b.csv"])]
)
async def test_a_killed_server_leaves_only_what_is_true(page, tmp_path, prompt, files):
    async with actor_process(tmp_path) as (process, port):
        await visit(page, url := f"http://127.0.0.1:{port}/")
        await ask(page, prompt)
        await expect(page.locator(".draft")).to_contain_text("Saved")
        await expect(page.locator(".decision")).to_be_visible()
        await press(page, "Approve") if prompt.startswith("Crash") else process.kill()
        await asyncio.wait_for(process.wait(), 30)
        there = [(tmp_path / "work" / name).exists() for name in ("a.csv", "b.csv")]
        assert there == [prompt.startswith("Crash"), bool(files)]
        await expect(page.locator(".banner")).to_contain_text("cannot be reached")
    async with actor_process(tmp_path, port, token="another"):
        await expect(page.get_by_label("Link or token")).to_be_visible()
        await page.goto(f"{url}#token=another")
        for _ in range(2):
            await expect(page.get_by_role("alert")).to_contain_text("The server stopped before")
            await expect(page.locator(".changed-files .name")).to_have_text(files)
            await expect(page.locator("#files .name")).to_have_text(files)
            await expect(page.locator(".answer, .decision, .banner, dialog")).to_have_count(0)
            await expect(page.locator("#chats a")).to_contain_text("Failed")
            await page.reload()
        assert sorted(path.name for path in (tmp_path / "work").glob("*.csv")) == files


async def test_a_released_store_opens_with_every_turn(page, tmp_path):
    sample = json.loads((samples.SAMPLES / "0.2.0.json").read_text(encoding="utf-8"))
    samples.unpack(sample, tmp_path)
    exchanges = sample["export"]["exchanges"]
    async with (
        a.SqliteStore(tmp_path / samples.STORE) as store,
        opened(page, agent=a.Agent(ScriptedDriver([]), store=store)),
    ):
        await page.locator("#chats a").first.click()
        await expect(page.locator(".turn > .prompt")).to_have_text([one["prompt"] for one in exchanges])
        # An answer shows its Markdown marks only until the server has parsed it.
        await expect(page.locator(".answer :is(code, strong)")).to_have_text(["events-clean.csv", "186.67"])
        unmarked = [re.sub(r"[`*]", "", one["result"]["text"]) for one in exchanges]
        await expect(page.locator(".answer")).to_have_text(unmarked)
        changed = ["events-clean.csv", "notes.txt", "old/", "old/gone.txt"]
        await expect(page.locator(".changed-files .name")).to_have_text(changed)


async def _stop(page, prompt, when):
    await ask(page, prompt)
    await expect(page.locator(when)).to_be_visible()
    await press(page, "Stop")


async def _move(page, name):
    if await (buttons := page.locator("#history").get_by_role("button", name=name)).count():
        undone = await page.locator("#history .undone").count()
        await buttons.first.click()
        if name == "Undo":
            await confirm(page, "Undo")
        await expect(page.locator("#history .undone")).not_to_have_count(undone)


_ACTS = (
    lambda page, n: finish(page, "Total"),
    lambda page, n: finish(page, "Dispute"),
    lambda page, n: finish(page, "Fail"),
    lambda page, n: finish(page, "Region", ("South", "Skip")[n % 2]),
    lambda page, n: finish(page, f"Write {n % 2}.csv", "Approve"),
    lambda page, n: finish(page, f"Chart {n + 1}", "Approve"),
    lambda page, n: finish(page, "Write no.csv", "Refuse"),
    lambda page, n: finish(page, f"Offer {n}.csv", "Approve", ("Not now", "Save tool")[n % 2]),
    lambda page, n: _stop(page, "Hang", ".turn:not(.over) .answer"),
    lambda page, n: _stop(page, "Write no.csv", ".decision"),
    lambda page, n: _move(page, "Undo"),
    lambda page, n: _move(page, "Undo"),
    lambda page, n: _move(page, "Redo"),
)
# What is in sight, what is folded away, and the pictures.
_SHOWN = """() => ["turns", "chats", "files", "history"].map((id) => document.getElementById(id)).map(
  (part) => [part.innerText, part.textContent, [...part.querySelectorAll("img")].map(({ src }) => src)])"""


async def _at_rest(page):
    await page.evaluate("dispatchEvent(new Event('focus'))")
    shown = None
    while shown != (shown := await page.evaluate(_SHOWN)):
        await page.wait_for_timeout(500)
    return shown


@pytest.mark.parametrize("seed", range(2))
async def test_after_any_turns_a_reload_and_another_tab_show_what_was_shown_live(page, tmp_path, seed):
    draw = random.Random(seed)
    async with acting(page, tmp_path) as actor:
        await show_tab(page, "History")
        await (other := await page.context.new_page()).goto(page.url)
        await expect(other.locator(".welcome")).to_be_visible()
        await page.bring_to_front()  # a tab behind another is given few frames
        for number, act in enumerate(draw.sample(_ACTS, len(_ACTS))):
            await act(page, number)
            await expect(page.locator(".turn:not(.over)")).to_have_count(0)
        live = await _at_rest(page)
        await page.reload()
        for tab in (page, other):
            await tab.bring_to_front()
            await _at_rest(tab)
            if await tab.locator(".earlier").count():
                await tab.locator(".earlier button").click()
            await expect(tab.locator(".over")).to_have_count(len(actor.turns))
            assert await _at_rest(tab) == live
