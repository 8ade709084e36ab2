"""The page on `adaptive-agent serve`, with the real builder and sandbox. Only the model is scripted."""

import pytest
from playwright.async_api import expect

from adaptive_agent.skills import Library, ToolSpec
from adaptive_agent.testing import ScriptedServer

from .story import fenced
from .support import ask, builder_command, confirm, downloaded, finish, press, show_tab

pytestmark = pytest.mark.external

_TOTALS = """\
totals = {}
for row in read_table("sample-sales.csv"):
    totals[row["region"]] = totals.get(row["region"], 0) + row["quantity"]
write_table("by_region.csv", [{"region": r, "units": t} for r, t in totals.items()])
result(best=max(totals, key=totals.get), units=totals)
"""
_SHOW = "import matplotlib.pyplot as plt\nplt.bar(list(totals), list(totals.values()))\nplt.show()\n"
_BUT_NORTH = _TOTALS.replace("write_table", 'del totals["North"]\nwrite_table')
_PAID = """\
def run(input):
    rows = [row for row in read_table(input["path"]) if row["status"] == "paid"]
    rows = [row for row in rows if row["amount"] >= input.get("least", 0)]
    write_table("paid.csv", rows, plain=True)
    total = sum(row["amount"] for row in rows)
    return {"paid_total": total, "side": input["side"], "tags": input.get("tags")}
"""
_FIELDS = {
    "path": {"type": "string", "description": "The month's orders"},
    "least": {"type": "number"},
    "side": {"enum": ["left", "right"]},
    "tags": {"type": "array", "items": {"type": "string"}},
}
_ORDERS = "status,amount\n" + "paid,10\nopen,5\npaid,1\n" * 4


def scripted(first, second):
    """The second program's requests have a system prompt of their own, and may come at any time."""
    systems = []

    def reply(messages):
        systems.append(messages[0].content)
        return first.pop(0) if systems[-1] == systems[0] else fenced(second[-1])

    return ScriptedServer([reply] * 20)


async def test_the_first_minute_from_sample_files_to_a_confirmed_answer_and_a_dispute(page, tmp_path):
    answer = {"action": "respond", "text": "{best} sold the most."}
    first, second = [{"action": "runPython", "code": _TOTALS + _SHOW}, answer], [_TOTALS]
    with scripted(first, second) as model:
        async with builder_command(page, tmp_path, model.base_url):
            assert "token" not in page.url
            await expect(page.locator("#about")).to_contain_text("scriptedYour data stays on this computer")
            await page.get_by_text("Try it with sample files").click()
            await page.get_by_text("Which region sold the most").click()
            await expect(page.locator("#files li")).to_have_count(2)
            await page.keyboard.press("Enter")
            await expect(page.locator(".decision tr.added").last).to_be_visible(timeout=60_000)
            await page.reload()
            await expect(page.locator(".decision tr.added")).to_have_count(4)  # the headings are no row
            assert not (table := tmp_path / "workspace" / "by_region.csv").exists()
            await press(page, "Approve")
            await expect(page.locator(".verdict")).to_contain_text("Confirmed")
            await expect(page.locator(".value tbody tr")).to_have_count(4)
            await expect(page.locator(".chart img")).not_to_have_js_property("naturalWidth", 0)
            assert await downloaded(page, page, "Download by_region.csv") == (table.name, table.read_bytes())
            await press(page.locator(".turn"), "Undo")
            await confirm(page, "Undo")
            await expect(page.locator(".changed-files strong")).to_have_text("Undone")
            assert not table.exists()

            second.append(_BUT_NORTH)
            first += [{"action": "runPython", "code": _TOTALS}, answer, answer]
            first += [{"action": "runPython", "code": _BUT_NORTH}, answer]
            await ask(page, "Put the totals of sample-sales.csv in by_region.csv")
            await expect(page.locator(".decision .dispute")).to_contain_text("Units · North", timeout=60_000)
            await expect(page.locator(".decision")).not_to_contain_text('{"')
            await page.reload()
            await press(page, "Use the second")
            await press(page, "Approve")
            await expect(page.locator(".verdict strong")).to_have_text(["Confirmed", "Disputed", "Confirmed"])
            await expect(page.locator(".tile", has_text="created")).to_have_count(0)
            assert "South" in table.read_text()
            assert "North" not in table.read_text()
            told = (request[-1].content for request in model.requests)
            assert any("I meant the second" in text and 'del totals["North"]' in text for text in told)


async def test_a_tool_is_kept_and_runs_on_next_months_file_with_no_model(page, tmp_path):
    (work := tmp_path / "workspace").mkdir()
    (work / "may.csv").write_text(_ORDERS)
    schema = {"type": "object", "properties": _FIELDS, "required": ["path", "side"]}
    spec = {
        "name": "paid-orders",
        "description": "Keeps the paid orders.",
        "code": _PAID,
        "inputSchema": schema,
    }
    steps = [
        {"action": "create_tool", "spec": spec},
        {"action": "call_tool", "name": "paid-orders", "input": {"path": "may.csv", "side": "left"}},
        {"action": "respond", "text": "Done."},
    ]
    with ScriptedServer(steps) as model:
        async with builder_command(page, tmp_path, model.base_url, verify="checks"):
            await finish(page, "Keep the paid orders of may.csv", "Approve", "Save tool")
            requests = len(model.received)
            await show_tab(page, "Saved tools")
            await expect(page.locator("#skills")).to_contain_text("Keeps the paid orders.")
            await press(page, "Run Paid orders")
            async with page.expect_file_chooser() as asked:
                await press(page.locator("dialog"), "Add a file")
            june = {"name": "june.csv", "mimeType": "text/csv", "buffer": f"{_ORDERS}Paid,7\n".encode()}
            await (await asked.value).set_files(june)
            await expect(page.get_by_label("File", exact=True)).to_have_value('"june.csv"')
            await page.get_by_label("Least").fill("2.5")
            await page.get_by_label("Side").select_option(label="right")
            await page.get_by_label("Tags").fill("a, b\n7")
            await confirm(page, "Run")
            await expect(page.locator(".decision .callout")).to_contain_text("'Paid', a new spelling")
            await expect(page.locator(".decision tr.removed")).to_have_count(4)
            await press(page, "Approve")
            await expect(page.locator(".tile")).to_have_text(["Paid total40", "Sideright", "Tagsa, b, 7"])
            await expect(page.locator(".turn > .callout.warn").first).to_contain_text("a new spelling")
            await expect(page.locator(".changed-files").get_by_role("button", name="Undo")).to_be_visible()
            assert len(model.received) == requests

            model.replies.append({"action": "respond", "text": "Yes."})
            await finish(page, "Is that right?")
            assert '"value":40' in "".join(message.content for message in model.requests[-1])

            (work / "june.csv").write_text(_ORDERS.replace("status", "state"))
            await press(page, "Run Paid orders")
            await page.get_by_label("File", exact=True).select_option(label="june.csv")
            await confirm(page, "Run")
            await expect(page.get_by_role("alert")).to_contain_text("could not handle this input")
            await expect(page.locator(".turn > .warn")).to_contain_text("'status' is now called 'state'")


async def test_an_input_edited_during_the_preview_is_worked_out_again(page, tmp_path):
    (work := tmp_path / "workspace").mkdir()
    (sales := work / "sample-sales.csv").write_text("region,quantity\nNorth,1\n")
    steps = [{"action": "runPython", "code": _TOTALS}, {"action": "respond", "text": "Done."}]
    with ScriptedServer(steps * 2) as model:
        async with builder_command(page, tmp_path, model.base_url, verify="checks"):
            await ask(page, "Total by region")
            await expect(page.locator(".decision tr.added").last).to_contain_text("North")
            sales.write_text("region,quantity\nSouth,25\n")
            await press(page, "Approve")
            await expect(page.locator(".decision")).to_contain_text("sample-sales.csv changed")
            await expect(page.locator("#chats")).to_contain_text("Waiting for you")
            await press(page, "Approve")
            await expect(page.locator(".decision tr.added").last).to_contain_text("South")
            await press(page, "Approve")
            words = ["Approved, but not saved", "Approved", "Approved"]
            await expect(page.locator(".over .settled strong")).to_have_text(words)


async def test_a_tool_goes_back_a_version_fails_in_plain_words_and_is_removed(page, tmp_path):
    library = Library(tmp_path / "skills")
    for body in ("return 1", "raise KeyError('amount')"):
        library.save(ToolSpec("count", "Counts.", f"def run(input):\n    {body}\n", {"type": "object"}))
    with ScriptedServer() as gone:
        url = gone.base_url
    async with builder_command(page, tmp_path, url):
        await show_tab(page, "Saved tools")
        await press(page, "Run Count")
        await confirm(page, "Run")
        await expect(page.get_by_role("alert")).to_contain_text("could not handle this input")
        await expect(page.get_by_text("KeyError")).to_be_hidden()
        await press(page, "Manage Count")
        await press(page, "Use version 1")
        await expect(page.locator("#skills")).to_contain_text("Version 1")
        await press(page, "Try again")
        await expect(page.locator(".tile")).to_have_text("Result1")
        await press(page, "Manage Count")
        await confirm(page, "Remove")
        await confirm(page, "Remove")
        await expect(page.locator("#skills .empty")).to_be_visible()
        assert library.search() == []
