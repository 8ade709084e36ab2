"""Previews, history and files on the page."""

import io

import openpyxl
import pytest
from playwright.async_api import expect

import adaptive_agent as a
from adaptive_agent.testing import ScriptedDriver
from tests.tables.test_formats import word

from .support import acting, ask, confirm, downloaded, drop, finish, opened, press, show_tab

pytestmark = pytest.mark.external


def csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


async def staging(page, actor, folder, name, before, after):
    (folder / "work" / name).write_bytes(before)
    actor.staged = {name: after}
    await ask(page, "Stage")
    return page.locator(".decision")


async def test_every_changed_row_can_be_reached(page, tmp_path):
    before, after = (csv([("id", "price"), *((f"r{n}", n * k) for n in range(1, 130))]) for k in (1, 3))
    async with acting(page, tmp_path) as actor:
        card = await staging(page, actor, tmp_path, "p.csv", before, after)
        await expect(card.locator(".summary")).to_contain_text("price: 129 cells")
        seen = []
        for label in ("1–50", "51–100", "101–129"):
            await expect(card.get_by_role("status")).to_have_text(f"Differing rows {label} of 129")
            seen += await card.locator("ins").all_inner_texts()
            await card.get_by_label("Next page").click(force=True)
        assert seen == [str(n * 3) for n in range(1, 130)]
        await press(card, "Open p.csv as it would be")
        await expect(page.locator("dialog tbody tr").nth(1)).to_have_text("2r13")
        assert await downloaded(page, page.locator("dialog"), "Download") == ("p.csv", after)
        assert (tmp_path / "work" / "p.csv").read_bytes() == before


async def test_a_change_late_in_a_long_cell_of_a_far_column_is_in_view_and_blank_rows_count(page, tmp_path):
    def table(ending, gap):
        rows = [[f"c{n}" for n in range(25)], *([f"r{row}", *range(24)] for row in range(3))]
        rows[2][22] = "word " * 400 + ending
        return csv([*rows[:2], *[[]] * gap, *rows[2:]])

    async with acting(page, tmp_path) as actor:
        card = await staging(page, actor, tmp_path, "w.csv", table("paid", 2), table("VOID", 0))
        await expect(card.get_by_role("status")).to_contain_text("of 3")
        await expect(card.locator("del")).to_have_text("paid")
        await expect(card.locator("ins")).to_have_text("VOID")
        await expect(card.locator("ins")).to_be_in_viewport()
        await expect(card.get_by_text("blank row", exact=True)).to_have_count(2)
        await card.get_by_label("Show the rest").last.click()
        await expect(card.locator("td:has(ins)")).to_have_text("word " * 400 + "VOID")


async def test_a_workbook_change_names_each_sheet_and_cell(page, tmp_path):
    first, notes = [["a", "b"], [1, 2]], [["note", "by"], ["x", "y"]]
    before = workbook(One=first, Two=[["item", "n", "twice"], ["pen", 2, "=B2*2"]], Notes=notes)
    after = workbook(One=first, Two=[["item", "n", "twice"], ["pen", 2, "=B2*3"]], Notes=[])
    async with acting(page, tmp_path) as actor:
        card = await staging(page, actor, tmp_path, "b.xlsx", before, after)
        await expect(card.locator(".summary strong")).to_have_text(["Sheet Two", "Sheet Notes"])
        await expect(card.locator("tr.changed .place")).to_have_text("C2")
        await expect(card.locator("tr.changed code:not(.place)")).to_have_text(["=B2*2", "=B2*3"])
        await expect(card.locator("tr.removed")).to_have_count(2)


async def test_all_of_a_long_change_to_a_text_can_be_read(page, tmp_path):
    async with acting(page, tmp_path) as actor:
        after = "".join(f"line {n} {'x' * 80}\n" for n in range(900)).encode()
        card = await staging(page, actor, tmp_path, "t.txt", b"old\n", after)
        await press(card, "Show the whole change")
        await press(card, "Show more lines")
        await expect(card.locator(".diff .added")).to_have_count(900)


async def test_an_undo_gets_past_an_upload_shows_on_its_turn_and_is_told(page, tmp_path):
    file = tmp_path / "work" / "k.csv"
    async with acting(page, tmp_path) as actor:
        turn = await finish(page, "Write k.csv", "Approve")
        await drop(page, "later.csv", "a\n1\n")
        await expect(page.locator("#files .name")).to_have_text(["k.csv", "later.csv"])
        for redo in (True, False):
            await press(turn, "Undo")
            await confirm(page, "Undo")
            await expect(turn.locator(".changed-files strong")).to_have_text("Undone")
            await expect(page.locator("#files .name")).to_have_text(["later.csv"])
            if redo:
                await press(turn, "Redo")
                await expect(turn.locator(".changed-files strong")).to_have_text("Saved")
                assert file.exists()
        await finish(page, "Write other.csv", "Approve")
        assert "k.csv" in actor.turns[-1].context
        await page.reload()
        await expect(page.locator(".changed-files strong")).to_have_text(["Undone", "Saved"])
        file.with_name("other.csv").write_text("edited since")
        await press(page.locator(".turn").last, "Undo")
        await confirm(page, "Undo")
        await expect(page.locator(".toast.bad")).to_contain_text("rename")


async def test_what_a_hosted_agent_changed_is_undone_from_the_history(page, tmp_path):
    (file := tmp_path / "a.txt").write_text("mine\n")

    async def edit(turn):
        file.write_text("theirs\n")

    agent = a.Agent(ScriptedDriver([edit]), workspace=tmp_path, checkpoints=True)
    async with opened(page, agent=agent, files=True):
        await finish(page, "Edit")
        await show_tab(page, "History")
        await press(page.locator("#history"), "Undo")
        await confirm(page, "Undo")
        await expect(page.locator(".changed-files strong")).to_have_text("Undone")
        assert file.read_text() == "mine\n"


async def test_a_file_is_renamed_deleted_and_brought_back(page, tmp_path):
    async with acting(page, tmp_path):
        for name in ("a.csv", "b.csv"):
            await drop(page, name, "x\n1\n")
            await expect(page.locator("#files")).to_contain_text(name)
        await drop(page, "a.csv", "other")
        await confirm(page, "Cancel")
        await page.locator("#files button").first.click()
        await press(page, "Rename")
        await page.keyboard.type("b.csv\n")
        await expect(page.get_by_role("alert")).to_contain_text("already")
        await page.get_by_label("Name", exact=True).fill("매출.csv")
        await confirm(page, "Rename")
        await page.locator("#files").get_by_text("매출.csv").click()
        await confirm(page, "Delete")
        await confirm(page, "Delete")
        await expect(page.locator("#files .name")).to_have_text(["b.csv"])
        await show_tab(page, "History")
        for undone in (1, 2):
            await page.locator("#history").get_by_role("button", name="Undo").first.click()
            await confirm(page, "Undo")
            await expect(page.locator("#history .undone")).to_have_count(undone)
        assert (tmp_path / "work" / "a.csv").read_text() == "x\n1\n"


async def test_every_sheet_and_every_line_can_be_viewed_with_the_readers_doubts(page, tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    (work / "b.xlsx").write_bytes(workbook(Cover=[["Annual report"]], Data=[["a", "b"], [1, 2]], Empty=[]))
    rows = [["Sales 2026"], [], ["day", "n"], *(["01/02/2026", n] for n in range(20_000))]
    (work / "t.csv").write_bytes(csv(rows))
    monkeypatch.chdir(work)
    word()
    async with acting(page, tmp_path):
        viewer = page.locator("dialog")
        await page.locator("#files button").first.click()
        await expect(viewer.locator(".sheets button")).to_have_text(["Cover", "Data", "Empty"])
        await expect(viewer.locator("td")).to_have_text(["a", "b", "1", "2"])
        await press(viewer, "Cover")
        await expect(viewer.locator("td")).to_have_text(["Annual report"])
        await press(viewer, "Empty")
        await expect(viewer.locator(".empty")).to_contain_text("empty")
        await page.keyboard.press("Escape")

        await page.locator("#files button", has_text="t.docx").click()
        await expect(viewer.locator("pre")).to_contain_text("Refunds count as sales.")
        await page.keyboard.press("Escape")

        await page.locator("#files button", has_text="t.csv").click()
        await expect(viewer.locator("td").first).to_have_text("Sales 2026")
        await expect(viewer.locator(".callout.warn")).to_contain_text("01/02/2026")
        await expect(viewer.locator(".remarks")).not_to_contain_text("=")
        await expect(viewer.get_by_role("status")).to_have_text("Rows 1–100 of 20,003")
        await press(viewer, "Last page")
        await expect(viewer.locator("td").last).to_have_text("19999")
        await viewer.get_by_label("Go to row").fill("10499")
        await page.keyboard.press("Enter")
        await expect(viewer.locator("tbody tr").nth(3)).to_have_text("10,50201/02/202610498")
