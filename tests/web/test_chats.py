"""The list of chats, drafts, other tabs and being offline."""

import pytest
from playwright.async_api import expect

from .actor import agent_in
from .support import acting, ask, confirm, downloaded, drop, finish, new_chat, press

pytestmark = pytest.mark.external


async def test_every_chat_is_listed_with_its_state_and_a_waiting_one_calls(page, tmp_path):
    async with acting(page, tmp_path):
        await finish(page, "Fail")
        for prompt, sign in (("Hang", ".answer"), ("Write k.csv", ".decision")):
            await new_chat(page)
            await ask(page, prompt)
            await expect(page.locator(sign)).to_be_visible()
        await new_chat(page)
        await expect(page.locator("#chats .state")).to_have_text(["Waiting for you", "Working", "Failed"])
        await expect(page.locator("#chats time")).to_have_count(3)
        await expect(page).to_have_title("Waiting for you · adaptive-agent")
        await page.locator(".banner").click()
        await press(page, "Approve")
        await page.get_by_role("link", name="Hang").click()
        await expect(page.locator("#prompt")).to_be_focused()
        await press(page, "Stop")
        await expect(page.locator("#chats .state")).to_have_text(["Stopped", "Failed"])
        await press(page, "Try again")
        await expect(page.locator("#prompt")).to_have_value("Hang")
        await finish(page, "Total")
        await page.reload()
        await expect(page.locator(".prompt")).to_have_text(["Hang", "Total"])


async def test_a_chat_is_found_renamed_exported_and_deleted(page, tmp_path):
    async with acting(page, tmp_path):
        await finish(page, "Dispute")
        await new_chat(page)
        await finish(page, "Region", "North")
        await page.get_by_label("Search chats").fill("the STORES")
        await expect(page.locator("#chats .name")).to_have_text(["Dispute"])
        await page.get_by_label("Search chats").fill("")
        await press(page, "Rename this chat")
        await page.keyboard.type("3분기 매출\n")
        await expect(page.locator("#chats .name")).to_have_text(["3분기 매출", "Dispute"])

        await press(page, "Export this chat")
        name, document = await downloaded(page, page, "Document")
        assert name == "3분기 매출.md"
        for part in ("> North", "**Total** (confirmed): 150", "| 북부 | 0.3 |"):
            assert part in document.decode()
        await press(page, "Export this chat")
        assert b"read_table" in (await downloaded(page, page, "Notebook"))[1]

        await ask(page, "Hang")
        await expect(page.locator("#stop")).to_be_visible()
        await press(page, "Delete this chat")
        await confirm(page, "Delete")
        await expect(page.locator("#chats .name")).to_have_text(["Dispute"])
        await page.go_back()
        await expect(page.locator(".welcome")).to_be_visible()


async def test_a_draft_stays_with_its_chat(page, tmp_path):
    async with acting(page, tmp_path) as actor:
        await finish(page, "First")
        await page.fill("#prompt", "Half a thought")
        await drop(page, "a.csv", "a\n1\n")
        await expect(page.locator("#attached")).to_have_text("a.csv")
        await new_chat(page)
        await expect(page.locator("#prompt")).to_have_value("")
        await expect(page.locator("#attached li")).to_have_count(0)
        await page.get_by_role("link", name="First").click()
        await page.reload()
        await expect(page.locator("#prompt")).to_have_value("Half a thought")
        await page.keyboard.press("Enter")
        await expect(page.locator(".over")).to_have_count(2)
        assert actor.turns[-1].prompt == "Half a thought\n\nAttached: a.csv"


async def test_a_second_tab_needs_no_token_follows_and_can_answer(page, tmp_path):
    async with acting(page, tmp_path):
        await finish(page, "First")
        await (other := await page.context.new_page()).goto(page.url)
        await expect(other.locator(".over")).to_have_count(1)
        await ask(page, "Region")
        await expect(other.locator(".decision")).to_be_visible()
        await ask(other, "East")  # in the main box
        for tab in (page, other):
            await expect(tab.locator(".prompt")).to_have_text(["First", "Region", "East"])


async def test_offline_a_chat_is_an_error_and_then_comes_back(page, tmp_path):
    async with acting(page, tmp_path) as actor:
        await finish(page, "First")
        await new_chat(page)
        await page.context.set_offline(True)
        await page.get_by_role("link", name="First").click()
        await expect(page.get_by_role("alert")).to_contain_text("could not be opened")
        await expect(page.locator(".welcome")).to_have_count(0)
        await page.keyboard.type("More\n")
        await expect(page.locator(".toast")).to_contain_text("nothing was sent")
        await page.context.set_offline(False)
        await expect(page.locator(".prompt")).to_have_text(["First"])
        await expect(page.locator("#prompt")).to_have_value("More")
        assert len(actor.turns) == 1


async def test_a_long_chat_opens_at_its_end_and_reaches_its_beginning(page, tmp_path):
    agent = agent_in(tmp_path)
    async with agent.store:
        for number in range(30):
            await agent.run(f"Turn {number}", session="long")
    async with acting(page, tmp_path):
        await page.get_by_role("link", name="Turn 0").click()
        await expect(page.get_by_text("Turn 29")).to_be_in_viewport()
        for shown in (25, 30):
            await page.locator(".earlier button").click()
            await expect(page.locator(".turn")).to_have_count(shown)
        await finish(page, "Turn 30")
        await expect(page.locator(".prompt")).to_have_text([f"Turn {number}" for number in range(31)])
