"""`write_table` on a workbook changes the cells that differ, and all else follows or stays."""

import io
import re
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

from adaptive_agent.tables import TableError, drain_notes, read_frame, read_table, write_table

from .support import NEW, ROW_EDITS, by_rows, cells_of, invoice, loaded, parts, preview, values, with_parts

SHEET = "xl/worksheets/sheet1.xml"


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_one_cell_changes_with_what_depends_on_it_and_no_other_byte():
    new = by_rows(old := invoice(), ROW_EDITS["one cell"][0])
    expected = {"Orders!B5": "8", "Orders!D5": "2", "Orders!D8": "55", "My summary!B2": "82.5"}
    assert cells_of(preview(old, new)) == expected
    for name, content in parts(old).items():
        assert re.sub(rb"<v>[^<]*", b"", parts(new)[name]) == re.sub(rb"<v>[^<]*", b"", content)


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("name", ROW_EDITS)
def test_rows_and_columns_come_and_go_and_nothing_is_lost(name, table):
    edit, total = ROW_EDITS[name]
    Path("t.xlsx").write_bytes(old := invoice(table=table))
    rows = read_table("t.xlsx")
    wanted = [{k: v for k, v in row.items() if k.lower() != "line"} for row in edit(rows) or rows]
    new = by_rows(old, edit)
    assert [{key: row[key] for key in wanted[0]} for row in read_table("t.xlsx")] == wanted
    assert [row[1] for row in values(new)["My summary"][1:3]] == [total * 1.5, 60 if total == 162 else 20]
    assert values(new)["Orders"][0][0] == "Invoice 17"
    assert (preview(old, new).losses, preview(old, new).flags) == ((), ())
    sheet = loaded(new)["Orders"]
    assert [cell.value for row in sheet for cell in row if cell.comment] == ["Gear"]
    for excel_table in sheet.tables.values():
        header = sheet[excel_table.ref][0]
        assert (
            [column.name for column in excel_table.tableColumns]
            == [cell.value for cell in header]
            == list(read_table("t.xlsx")[0])
        )
        assert len(sheet[excel_table.ref]) == len(wanted) + 1


def test_an_appended_row_takes_the_formats_and_formulas_above_and_ranges_grow():
    new = by_rows(invoice(), lambda rows: [*rows, NEW | {"line": 999}])
    sheet = loaded(new)["Orders"]
    assert [cell.value for cell in sheet[8]] == ["Cog", 5, 2, "=B8*C8", datetime(2026, 2, 1)]
    assert [cell.number_format for cell in sheet[8]] == [cell.number_format for cell in sheet[7]]
    assert (sheet["D9"].value, str(sheet.data_validations.dataValidation[0].sqref)) == (
        "=SUM(D4:D8)",
        "B4:B8",
    )
    assert b"Orders!$D$4:$D$8" in parts(new)["xl/charts/chart1.xml"]
    assert "takes the formula of the row above" in drain_notes()[-1]


def test_a_formula_stays_if_it_comes_to_the_value_given_and_else_its_loss_is_named():
    kept = by_rows(invoice(), lambda rows: rows[1].update(qty=8, line=2))
    assert loaded(kept)["Orders"]["D5"].value == "=B5*C5"
    replaced = by_rows(invoice(), lambda rows: rows[1].update(line=7))
    assert values(replaced)["Orders"][7][3] == 60
    assert preview(invoice(), replaced).losses == ("It loses 1 formula: Orders!D5.",)


def test_removing_a_row_that_a_formula_needs_is_a_loss():
    new = by_rows(invoice(), lambda rows: rows[:2])
    assert preview(invoice(), new).losses == (
        "Some references lead to cells or sheets that are gone: My summary!B3.",
    )


def test_a_shared_formula_survives_the_removal_of_its_first_cell():
    xml = parts(invoice())[SHEET].replace(b"<f>B4*C4", b'<f t="shared" ref="D4:D7" si="0">B4*C4')
    xml = re.sub(rb"<f>B\d\*C\d</f>", b'<f t="shared" si="0"/>', xml)
    new = by_rows(with_parts(invoice(), {SHEET: xml}), lambda rows: rows[1:])
    assert [cell.value for cell in loaded(new)["Orders"]["D"][3:]] == [
        "=B4*C4",
        "=B5*C5",
        "=B6*C6",
        "=SUM(D4:D6)",
    ]


def test_a_running_total_neither_grows_nor_breaks_in_a_sort():
    old = book_of(["who", "n", "so far"], *([who, n, f"=SUM($B$2:B{n})"] for n, who in enumerate("cab", 2)))
    appended = by_rows(old, lambda rows: [*rows, {"who": "d", "n": 1}])
    assert [row[2] for row in values(appended)["Sheet"][1:]] == [2, 5, 9, 10]
    ordered = by_rows(old, lambda rows: sorted(rows, key=lambda row: row["who"]))
    assert values(ordered)["Sheet"][1:] == [["a", 3, 3], ["b", 4, 7], ["c", 2, 9]]


def test_what_stands_beside_a_table_stays_when_rows_are_removed():
    Path("t.xlsx").write_bytes(book_of(["a", "n"], ["x", 1, None, "rate"], ["y", 2, None, 5], ["z", 3]))
    write_table("t.xlsx", read_table("t.xlsx", range="A1:B4")[1:])
    assert values(Path("t.xlsx").read_bytes())["Sheet"] == [
        ["a", "n", "", ""],
        ["y", 2, "", "rate"],
        ["z", 3, "", 5],
    ]


def test_a_sheet_can_be_added_and_then_edited_by_name():
    new = by_rows(old := invoice(), lambda rows: [{"k": "a", "n": 1}], sheet="Q1 & Q2")
    assert all(parts(new)[name] == parts(old)[name] for name in (SHEET, "xl/model/item.data"))
    write_table("t.xlsx", [{"k": "a", "n": 2}], sheet="q1 & q2")
    assert cells_of(preview(new, Path("t.xlsx").read_bytes())) == {"Q1 & Q2!B2": "2"}
    with pytest.raises(TableError, match="cannot be called"):
        write_table("t.xlsx", [{"k": "a"}], sheet="a/b")


def test_the_sheet_that_was_read_is_the_one_edited_also_from_a_frame():
    Path("t.xlsx").write_bytes(invoice())
    frame = read_frame("t.xlsx", sheet="My summary")
    frame.loc[1, "figure"] = "gears"
    write_table("t.xlsx", frame)
    assert cells_of(preview(invoice(), Path("t.xlsx").read_bytes())) == {"My summary!A3": "gears"}


@pytest.mark.parametrize("stored", [False, True])
def test_unchanged_rows_leave_the_bytes_alone(stored):
    assert by_rows(old := invoice(stored=stored), lambda rows: [dict(row) for row in rows]) == old


def test_xml_with_prefixes_and_no_addresses_can_be_edited():
    xml = re.sub(rb' r="\w+"', b"", parts(old := book_of(["a", "n"], ["x", 1], ["y", 2]))[SHEET])
    xml = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
    new = by_rows(with_parts(old, {SHEET: xml}), lambda rows: rows[1].update(n=5))
    assert values(new)["Sheet"] == [["a", "n"], ["x", 1], ["y", 5]]


def test_a_new_workbook_is_fit_to_send_on():
    texts = ["=1+1", "AB_x0041_1", "a <b> & c\r\nd", "A rather long name of a customer"]
    rows = [
        {"id": 10001 + n, "who": t, "on": date(2026, 1, 2), "sum": 1234.5 * n, "n": 10**n}
        for n, t in enumerate(texts)
    ]
    assert [row["who"] for row in read_table(write_table("o.xlsx", rows))] == texts
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert (sheet.freeze_panes, sheet["A1"].font.b, sheet["A1"].fill.fill_type) == ("A2", True, "solid")
    assert [cell.number_format for cell in sheet[2]] == ["0", "General", "yyyy-mm-dd", "#,##0.00", "#,##0"]
    assert sheet["B2"].data_type == "s"
    assert sheet.column_dimensions["B"].width > len(texts[-1]) > sheet.column_dimensions["C"].width >= 11


def test_a_copy_says_that_it_has_no_formulas():
    Path("t.xlsx").write_bytes(invoice())
    write_table("copy.xlsx", read_table("t.xlsx"))
    assert "values only" in drain_notes()[-1]


def test_an_old_workbook_is_left_alone_and_a_copy_is_offered():
    with pytest.raises(TableError, match=r"write_table\('old.xlsx', rows\)"):
        write_table("old.xls", [{"a": 1}])
