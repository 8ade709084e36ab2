"""A workbook with a bit of everything, and the edits that the tests make to it."""

import io
import warnings
import zipfile
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import xlsxwriter
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.table import Table
from python_calamine import CalamineWorkbook

from adaptive_agent.tables import read_table, write_table
from adaptive_agent.tables.workbook.mend import mended
from adaptive_agent.workspace import Workspace
from tests.workspace.support import change_to

ITEMS = [("Bolt", 2, 1.5), ("Nut", 4, 0.25), ("Gear", 1, 20), ("Axle", 3, 10)]


def invoice(*, stored=True, table=False):
    """The table is Orders!A3:E7, with a total in row 8. With `stored`, formulas have their results."""
    book = xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True})
    book.set_properties({"created": date(2020, 1, 2)})
    sheet, summary = book.add_worksheet("Orders"), book.add_worksheet("My summary")
    bold, money, day = map(
        book.add_format, ({"bold": 1}, {"num_format": "#,##0.00"}, {"num_format": "dd/mm/yy"})
    )
    sheet.merge_range("A1:E1", "Invoice 17", bold)
    names = ["item", "qty", "price", "line", "due"]
    if table:
        sheet.add_table("A3:E7", {"name": "Lines", "columns": [{"header": name} for name in names]})
    sheet.write_row("A3", names, bold)
    for row, (item, qty, price) in enumerate(ITEMS, 4):
        sheet.write_row(f"A{row}", [item, qty])
        sheet.write(f"C{row}", price, money)
        sheet.write_formula(f"D{row}", f"=B{row}*C{row}", money, qty * price * stored)
        sheet.write_datetime(f"E{row}", date(2026, 1, row), day)
    sheet.write_rich_string("A7", "Ax", bold, "le")
    sheet.write("A8", "Total", bold)
    sheet.write_formula("D8", "=SUM(D4:D7)", money, 54 * stored)
    sheet.set_column("E:E", 14, None, {"hidden": True})
    sheet.data_validation("B4:B7", {"validate": "integer", "criteria": ">", "value": 0})
    sheet.conditional_format("D4:D7", {"type": "data_bar", "data_bar_2010": True})
    sheet.write_comment("A6", "Made to order")
    sheet.insert_textbox("G12", "Pay within 30 days")
    chart = book.add_chart({"type": "column"})
    chart.add_series({"categories": "=Orders!$A$4:$A$7", "values": "=Orders!$D$4:$D$7"})
    sheet.insert_chart("G16", chart)
    book.define_name("Amounts", "=Orders!$D$4:$D$7")
    summary.write_column("A1", ["figure", "with tax", "gear", "largest"])
    summary.write("B1", "value")
    summary.write_formula("B2", "=Orders!D8*1.5", None, 81 * stored)
    summary.write_formula("B3", "=Orders!D6", None, 20 * stored)
    summary.write_formula("B4", "=MAX(Lines[line])" if table else "=MAX(Amounts)", None, 30 * stored)
    summary.add_sparkline("C4", {"range": "Orders!D4:D7"})
    book.close()
    return with_parts(file.getvalue(), {"xl/model/item.data": b"a data model"})


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_parts(data, changed):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in (parts(data) | changed).items():
            kind = b'<Default Extension="data" ContentType="application/octet-stream"/>'
            if name == "[Content_Types].xml" and kind not in content:
                content = content.replace(b"<Default", kind + b"<Default", 1)
            archive.writestr(name, content)
    return file.getvalue()


def loaded(data):
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(io.BytesIO(data))


def values(data):
    """By sheet, as another library reads the stored results."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


def by_rows(data, edit, **options):
    Path("t.xlsx").write_bytes(data)
    rows = read_table("t.xlsx")
    write_table("t.xlsx", edit(rows) or rows, **options)
    return Path("t.xlsx").read_bytes()


def by_openpyxl(data, edit, *, mend=True):
    edit(book := loaded(data))
    book.save(file := io.BytesIO())
    return mended(file.getvalue(), [data]) if mend else file.getvalue()


def preview(old, new, name="t.xlsx"):
    with TemporaryDirectory() as folder:
        return change_to(Workspace(folder), name, old, new)


def cells_of(change):
    return {
        f"{sheet.name}!{cell.address}": cell.new
        for sheet in change.sheets
        for row in sheet.rows
        for cell in row.cells
    }


NEW = {"item": "Cog", "qty": 5, "price": 2, "due": "2026-02-01"}
# Each with the total that follows from it.
ROW_EDITS = {
    "one cell": (lambda rows: rows[1].update(qty=8), 55),
    "a column": (lambda rows: [row | {"price": row["price"] * 3} for row in rows], 162),
    "append": (lambda rows: [*rows, NEW, NEW], 74),
    "insert": (lambda rows: [NEW, *rows[:2], NEW, *rows[2:]], 74),
    "remove": (lambda rows: rows[1:3], 21),
    "replace the last": (lambda rows: [*rows[:3], NEW], 34),
    "sort": (lambda rows: sorted(rows, key=lambda row: row["item"]), 54),
    "sort, remove and add": (lambda rows: [rows[3], NEW, rows[2], rows[0]], 63),
    "add a column": (lambda rows: [row | {"note": "=1+1"} for row in rows], 54),
    "insert a column": (lambda rows: [{"no": n} | row for n, row in enumerate(rows)], 54),
    "remove a column": (lambda rows: [{k: v for k, v in row.items() if k != "due"} for row in rows], 54),
    "rename": (lambda rows: [{k.title(): v for k, v in row.items()} for row in rows], 54),
    "reorder": (
        lambda rows: [{k: row[k] for k in ("item", "line", "price", "qty", "due")} for row in rows],
        54,
    ),
}


def _decorate(book):
    sheet = book["Orders"]
    sheet["B4"].font, sheet["B4"].number_format = Font(italic=True, color="FF0000"), "0.0"
    sheet.column_dimensions["A"].width = 31
    sheet.freeze_panes = "A4"
    sheet["A4"].comment, sheet["A5"].hyperlink = Comment("New", "Ann"), "https://example.com/?a=1&b=2"
    sheet.conditional_formatting.add(
        "B4:B7", CellIsRule("greaterThan", ["3"], fill=PatternFill(bgColor="FFFF00"))
    )
    _chart(sheet)


def _chart(sheet):
    chart = BarChart()
    chart.add_data(Reference(book_sheet := sheet.parent["Orders"], 2, 4, 2, book_sheet.max_row - 1))
    sheet.add_chart(chart, "P2")


def _report(book):
    sheet = book.create_sheet("Report", 0)
    for row in (["what", "n"], ["double", "=Orders!D8*2"]):
        sheet.append(row)
    sheet.add_table(Table(displayName="Figures", ref="A1:B2"))
    _chart(sheet)


def _insert(book):
    book["Orders"].insert_rows(5)
    for column, value in enumerate(["Cog", 5, 2, "=B5*C5"], 1):
        book["Orders"].cell(5, column, value)


OPENPYXL_EDITS = {
    "one cell": (lambda book: book["Orders"].cell(5, 2, 8), 55),
    "delete a row": (lambda book: book["Orders"].delete_rows(4), 51),
    "insert a row": (_insert, 64),
    "rename a sheet": (lambda book: setattr(book["Orders"], "title", "Bob's orders"), 54),
    "decorate": (_decorate, 54),
    "add a sheet": (_report, 54),
}
