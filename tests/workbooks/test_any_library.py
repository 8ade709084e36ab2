"""Whatever wrote a workbook, nothing is lost without a word, and its figures are true."""

import asyncio
import re
from pathlib import Path

import pytest

from adaptive_agent import Deny
from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.tables import drain_notes, drain_reads, read_table, write_table
from adaptive_agent.tables.workbook.mend import mended
from adaptive_agent.workspace import Workspace, mending
from adaptive_agent.workspace.approval import settle

from .support import (
    OPENPYXL_EDITS,
    by_openpyxl,
    by_rows,
    cells_of,
    invoice,
    loaded,
    parts,
    preview,
    values,
    with_parts,
)

SHEET, SUMMARY = "xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"


def with_formula(data, formula, result=b"<v>20</v>"):
    return with_parts(
        data, {SUMMARY: parts(data)[SUMMARY].replace(b"Orders!D6</f><v>20</v>", formula + b"</f>" + result)}
    )


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("name", OPENPYXL_EDITS)
def test_what_openpyxl_drops_is_carried_over_and_references_follow(name, table):
    edit, total = OPENPYXL_EDITS[name]
    new = by_openpyxl(old := invoice(table=table), edit)
    assert [row[1] for row in values(new)["My summary"][1:]] == [total * 1.5, 20, 30]
    assert preview(old, new).losses == ()
    everything = b"".join(parts(new).values())
    assert all(kept in everything for kept in (b"Pay within", b"a data model", b"sparkline", b"<t>Ax</t>"))


def test_one_cell_through_openpyxl_is_one_cell():
    edit = OPENPYXL_EDITS["one cell"][0]
    assert parts(by_openpyxl(invoice(), edit)) == parts(
        by_rows(invoice(), lambda rows: rows[1].update(qty=8))
    )
    assert by_openpyxl(old := invoice(), lambda book: None) == old


def test_what_the_tool_meant_is_carried_too():
    new = by_openpyxl(invoice(), OPENPYXL_EDITS["decorate"][0])
    sheet = loaded(new)["Orders"]
    assert (sheet["B4"].font.i, sheet["B4"].number_format, sheet.column_dimensions["A"].width) == (
        True,
        "0.0",
        31,
    )
    assert (sheet["A4"].comment.text, sheet["A5"].hyperlink.target) == ("New", "https://example.com/?a=1&b=2")
    assert (sheet.freeze_panes, len(sheet._charts), len(sheet.conditional_formatting)) == ("A4", 2, 2)
    change = preview(invoice(), new)
    assert "the formatting of 1 cell changes" in change.table.summary
    assert "charts, pictures or shapes" in " ".join(change.notes)
    report = loaded(by_openpyxl(invoice(), OPENPYXL_EDITS["add a sheet"][0])).worksheets[0]
    assert (report.title, list(report.tables), len(report._charts)) == ("Report", ["Figures"], 1)


def test_what_is_not_carried_over_is_named():
    losses = " ".join(
        preview(invoice(), by_openpyxl(invoice(), OPENPYXL_EDITS["delete a row"][0], mend=False)).losses
    )
    for said in (
        "data model (xl/model/item.data)",
        "text boxes",
        "sparklines",
        "no longer follow their rows",
    ):
        assert said in losses


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda book: book["Orders"].delete_rows(6), "no longer follow their rows or columns: Orders!D6"),
        (lambda book: book["Orders"].delete_cols(2), "no longer follow their rows or columns: Orders!C4"),
        (lambda book: book.remove(book["Orders"]), "are gone: My summary!B2"),
        (lambda book: book["Orders"].cell(8, 4, 54), "loses 1 formula: Orders!D8"),
    ],
)
def test_what_cannot_be_mended_needs_a_person(edit, said):
    assert said in " ".join(preview(invoice(), by_openpyxl(invoice(), edit)).losses)


def test_results_that_another_library_left_stale_are_calculated():
    patched = with_parts(old := invoice(), {SHEET: parts(old)[SHEET].replace(b'"B5"><v>4', b'"B5"><v>8')})
    assert values(mended(patched, [old]))["My summary"][1][1] == 82.5


@pytest.mark.parametrize("result", [b"<v>0</v>", b"<v/>", b""])
def test_a_workbook_with_no_results_is_calculated_on_reading(result):
    old = invoice(stored=False)
    xml = parts(old)[SHEET].replace(b"<f>B4*C4", b'<f t="shared" ref="D4:D7" si="0">B4*C4')
    xml = re.sub(rb"<f>B\d\*C\d</f>", b'<f t="shared" si="0"/>', xml)
    xml = re.sub(rb'(</f>|si="0"/>)<v>[^<]*</v>', rb"\1" + result, xml)
    Path("t.xlsx").write_bytes(with_parts(old, {SHEET: xml}))
    assert [row["line"] for row in read_table("t.xlsx")] == [3, 1, 20, 30]


@pytest.mark.parametrize(
    "formula", [b"MACRO(Orders!B5)", b"IFERROR(MACRO(Orders!B5),0)", b"SUM((Orders!B5", b"B3+Orders!B5"]
)
def test_what_cannot_be_calculated_is_named_and_never_zero(formula):
    Path("t.xlsx").write_bytes(with_formula(invoice(), formula, b"<v>0</v>"))
    drain_reads()
    assert [row["value"] for row in read_table("t.xlsx", sheet=1)] == [81, None, 30]
    assert any(note.doubt and "My summary!B3" in note.text for note in drain_reads()[0].notes)
    new = by_rows(old := with_formula(invoice(), formula), lambda rows: rows[1].update(qty=8))
    assert "My summary!B3" in drain_notes()[-1]
    assert [row[1] for row in values(new)["My summary"][1:3]] == [82.5, ""]
    assert "no result until a spreadsheet opens it: My summary!B3" in " ".join(preview(old, new).notes)


def test_the_extensions_that_excel_writes_do_not_stop_the_calculation():
    extension = (
        b'<extLst><ext uri="x" xmlns:x15="urn:x15"><x15:workbookPr chartTrackingRefBase="1"/></ext></extLst>'
    )
    xml = parts(invoice())["xl/workbook.xml"].replace(b"</workbook>", extension + b"</workbook>")
    new = by_rows(with_parts(invoice(), {"xl/workbook.xml": xml}), lambda rows: rows[1].update(qty=8))
    assert (values(new)["My summary"][1][1], parts(new)["xl/workbook.xml"]) == (82.5, xml)


@pytest.mark.parametrize("way", ["rows", "openpyxl"])
def test_macros_stay_and_do_not_stop_the_calculation(way):
    old = parts(invoice())
    usual = b"openxmlformats-officedocument.spreadsheetml.sheet.main"
    types = old["[Content_Types].xml"].replace(usual, b"ms-excel.sheet.macroEnabled.main")
    old = with_parts(invoice(), {"[Content_Types].xml": types, "xl/vbaProject.bin": b"macros"})
    if way == "rows":
        Path("t.xlsm").write_bytes(old)
        rows = read_table("t.xlsm")
        rows[1]["qty"] = 8
        new = Path(write_table("t.xlsm", rows)).read_bytes()
    else:
        new = by_openpyxl(old, OPENPYXL_EDITS["one cell"][0])
    assert (parts(new)["xl/vbaProject.bin"], parts(new)["[Content_Types].xml"]) == (b"macros", types)
    assert values(new)["My summary"][1][1] == 82.5


def test_a_table_that_no_formula_names_does_not_stop_the_calculation():
    xml = parts(old := invoice(table=True))[SUMMARY].replace(b"Lines[line]", b"Amounts")
    new = by_rows(with_parts(old, {SUMMARY: xml}), lambda rows: rows[3].update(qty=4))
    assert values(new)["My summary"][3][1] == 40


@pytest.mark.parametrize(("stored", "expected"), [(b"<v>4</v>", 8), (b"<v>5</v>", "")])
def test_a_function_is_trusted_only_if_it_gave_what_excel_stored_before_the_edit(stored, expected):
    old = with_formula(invoice(), b"MEDIAN(Orders!B5)", stored)
    old = with_parts(
        old, {"xl/workbook.xml": parts(old)["xl/workbook.xml"].replace(b'OnLoad="1"', b'OnLoad="0"')}
    )
    assert [
        row[1] for row in values(by_rows(old, lambda rows: rows[1].update(qty=8)))["My summary"][1:3]
    ] == [82.5, expected]


def test_a_formula_that_spills_fills_its_cells():
    new = by_openpyxl(invoice(), lambda book: book["My summary"].cell(2, 5, "=_xlfn.UNIQUE(Orders!A4:A6)"))
    assert [row[4] for row in values(new)["My summary"][1:]] == ["Bolt", "Nut", "Gear"]


def test_a_column_that_is_named_without_its_table_is_followed():
    xml = parts(old := invoice(table=True))[SHEET].replace(
        b"<f>B4*C4</f><v>3.0</v>", b"<f>SUM([qty])</f><v>10</v>"
    )
    new = by_rows(with_parts(old, {SHEET: xml}), lambda rows: rows[1].update(qty=8))
    assert values(new)["Orders"][3][3] == 14


def test_a_result_that_the_edit_cannot_reach_stays_as_excel_stored_it():
    new = by_rows(with_formula(invoice(), b"MACRO(Orders!B6)+RAND()"), lambda rows: rows[1].update(qty=8))
    assert values(new)["My summary"][2][1] == 20


async def run(tmp_path, code):
    """The call, and the permission that it leads to."""
    (tmp_path / "t.xlsx").write_bytes(invoice())
    workspace, asked = Workspace(tmp_path), []

    async def ask(permission):
        asked.append(permission)
        return Deny()

    async with Sandbox(workspace) as box:
        with workspace.stage() as stage:
            execution = await box.run(stage, Job(code))
            assert execution.ok, execution.stderr
            await settle(stage, ask)
    return execution, asked[0]


@pytest.mark.parametrize(
    "code",
    [
        "rows = read_table('t.xlsx'); rows[1]['qty'] = 8; write_table('t.xlsx', rows)",
        "import openpyxl; b = openpyxl.load_workbook('t.xlsx'); b['Orders']['B5'] = 8; b.save('t.xlsx')",
    ],
)
async def test_a_tool_s_workbook_is_staged_whole_and_calculated(tmp_path, code):
    _, permission = await run(tmp_path, code)
    assert not permission.needs_person
    assert list(cells_of(permission.changes[0]).values()) == ["8", "2", "55", "82.5"]


async def test_a_workbook_written_anew_needs_a_person_and_its_author_is_told(tmp_path):
    execution, permission = await run(
        tmp_path, "read_frame('t.xlsx').to_excel('t.xlsx', sheet_name='Orders', index=False)"
    )
    assert permission.needs_person
    for said in ("the sheet My summary", "5 formulas", "its charts", "its validation rules", "write_table"):
        assert said in execution.notes[-1]


async def test_a_copy_stays_a_copy_and_mending_stops_when_it_is_cancelled(tmp_path, monkeypatch):
    (source := tmp_path / "written").mkdir()
    for path in (tmp_path / "t.xlsx", source / "copy.xlsx"):
        path.write_bytes(data := invoice(stored=False))
    with Workspace(tmp_path).stage() as stage:
        await mending.mend(stage, source, ["copy.xlsx"], ["t.xlsx"], 0)
        assert (source / "copy.xlsx").read_bytes() == data
        started, spawn = asyncio.Queue(), asyncio.create_subprocess_exec

        async def watched(*args, **options):
            started.put_nowait(child := await spawn(*args, **options))
            return child

        monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
        task = asyncio.create_task(mending.mend(stage, source, ["copy.xlsx"], [], 0))
        child = await started.get()
        task.cancel()
        await asyncio.wait([task])
    assert child.returncode < 0
