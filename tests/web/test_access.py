"""axe-core, the keyboard, a phone, and Korean."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from adaptive_agent.skills import Library, ToolSpec

from .actor import agent_in
from .support import acting, ask, finish, opened, press, show_tab

pytestmark = pytest.mark.external

_SMALL = """() => [...document.querySelectorAll("button:not(.link, #skip), a, input, select, summary")]
  .filter((node) => node.checkVisibility() && node.getBoundingClientRect().height < 44)
  .map((node) => node.outerHTML)"""


async def judge(page, phone):
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        found = (await Axe().run(page)).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(scheme, one["id"], node["html"]) for one in serious for node in one["nodes"]] == []
    assert await page.evaluate("[scroller, document.body].every((box) => box.scrollWidth <= innerWidth)")
    if phone:
        assert await page.evaluate(_SMALL) == []


@pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])
async def test_axe_finds_nothing_serious_in_light_or_dark(page, tmp_path, phone):
    schema = {"type": "object", "properties": {"path": {"type": "string"}, "n": {"type": "integer"}}}
    Library(tmp_path / "skills").save(ToolSpec("count", "Counts.", "def run(input): ...", schema))
    if phone:
        await page.set_viewport_size({"width": 340, "height": 700})
    agent = agent_in(tmp_path)
    (agent.workspace / "p.csv").write_text("id,day\n" + "".join(f"r{n},01/02/2026\n" for n in range(150)))
    agent.driver.staged = {"p.csv": b"id,day\nr0,soon\nnew,1\n", f"{'z' * 200}.txt": b"y" * 300}
    async with agent.store, opened(page, agent=agent, files=True, skills={"skills_dir": tmp_path / "skills"}):
        await judge(page, phone)
        for turn in (("Fail",), ("Offer k.csv", "Approve", "Not now"), ("Region", "North"), ("Dispute",)):
            await finish(page, *turn)
        await ask(page, "Stage")
        await expect(page.locator(".decision .pager")).to_contain_text("of 15")
        for _ in range(2):
            await page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        await judge(page, phone)
        if phone:
            await press(page, "Chats")
            await judge(page, phone)
            await page.keyboard.press("Escape")
            await press(page, "Files, tools and history")
        await page.locator("#files").get_by_text("p.csv").click()
        await expect(page.locator("dialog td").first).to_be_visible()
        await judge(page, phone)
        await page.keyboard.press("Escape")
        await show_tab(page, "History")
        await judge(page, phone)
        await show_tab(page, "Saved tools")
        await press(page, "Run Count")
        await judge(page, phone)


async def reach(page, target, key="Enter", *, most=40):
    """Tabs to it, and presses the key."""
    await expect(target).to_be_visible()
    for _ in range(most):
        if await target.evaluate("(node) => node === document.activeElement"):
            return await page.keyboard.press(key)
        await page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")


async def test_the_work_can_be_done_by_keyboard_and_the_focus_is_never_lost(page, tmp_path):
    def named(name, scope=page):
        return scope.get_by_role("button", name=name, exact=True)

    async with acting(page, tmp_path):
        prompt, card = page.locator("#prompt"), page.locator(".decision")
        await page.keyboard.type("Write k.csv\n")
        await expect(card).to_be_focused()
        await expect(card).to_have_css("outline-style", "solid")
        await page.keyboard.press("Enter")  # approves nothing
        await reach(page, named("Open k.csv as it would be"))
        await reach(page, page.locator("dialog .sheet"), "Escape")
        await reach(page, named("Approve"))
        await expect(prompt).to_be_focused()
        await reach(page, page.locator(".verdict summary").first)
        await reach(page, page.get_by_role("tab", name="Files"), "ArrowLeft")
        await reach(page, named("Undo", page.locator("#history")))
        await reach(page, named("Undo", page.locator("dialog")))
        await expect(named("Redo", page.locator("#history"))).to_be_focused()
        await reach(page, named("Skip to the message box"))
        await page.keyboard.type("Hang\n")
        await reach(page, named("Stop"))
        await expect(prompt).to_be_focused()
        await reach(page, named("Delete this chat"))
        await reach(page, named("Delete", page.locator("dialog")))
        await expect(page.locator(".welcome")).to_be_visible()
        await expect(prompt).to_be_focused()


async def test_on_a_phone_a_drawer_holds_the_focus_and_gives_it_back(page, tmp_path):
    await page.set_viewport_size({"width": 340, "height": 640})
    async with acting(page, tmp_path):
        await finish(page, "First")
        await press(page, "Chats")
        await expect(page.locator("main")).to_have_js_property("inert", True)
        await page.keyboard.press("Escape")
        await expect(page.locator("#menu")).to_be_focused()
        await press(page, "Chats")
        await page.get_by_role("link", name="First").click()
        await expect(page.locator("#sidebar")).to_be_hidden()


async def test_korean_is_drawn_with_a_font_that_has_it_and_a_syllables_enter_sends_nothing(page, tmp_path):
    async with acting(page, tmp_path) as actor:
        tools = await page.context.new_cdp_session(page)
        await page.focus("#prompt")
        await tools.send("Input.imeSetComposition", {"text": "합", "selectionStart": 1, "selectionEnd": 1})
        await page.dispatch_event("#prompt", "keydown", {"key": "Enter", "isComposing": True})
        await finish(page, "지역별합계")
        assert [turn.prompt for turn in actor.turns] == ["지역별합계"]
        root = (await tools.send("DOM.getDocument"))["root"]["nodeId"]
        await tools.send("CSS.enable")
        node = await tools.send("DOM.querySelector", {"nodeId": root, "selector": ".prompt"})
        [font] = (await tools.send("CSS.getPlatformFontsForNode", node))["fonts"]
        # A missing letter would be a box from the page's first font.
        assert ("Nanum" in font["familyName"] or "CJK" in font["familyName"], font["glyphCount"]) == (True, 5)
