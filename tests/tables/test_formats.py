"""What people have in a folder besides CSV and JSON, and what a workbook says beyond its values."""

import gzip
import os
import sqlite3
import struct
import zipfile
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from openpyxl.worksheet.table import Table

from adaptive_agent.tables import (
    TableError,
    profile,
    raw_cells,
    raw_rows,
    read_frame,
    read_table,
    sheet_names,
    sql,
    text_of,
)
from adaptive_agent.tables.stopping import Stopped, should_stop

GRID = [["shop", "day", "amount"], ["Ayr", "2026-01-31", "10.5"], ["Bree", "2026-02-01", "4"]]
ROWS = [
    {"shop": "Ayr", "day": "2026-01-31", "amount": 10.5},
    {"shop": "Bree", "day": "2026-02-01", "amount": 4},
]
CSV = "".join(",".join(row) + "\n" for row in GRID)


def gzipped():
    Path("t.csv.gz").write_bytes(gzip.compress(CSV.encode("utf-16")))
    return "t.csv.gz"


def zipped():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("__MACOSX/._sales.csv", b"\0\5")
        archive.writestr("readme.txt", "About the sales")
        archive.writestr("2026/sales.csv", CSV)
    return "t.zip#2026/sales.csv"


def parquet():
    import pyarrow.parquet

    rows = [row | {"day": date.fromisoformat(row["day"]), "amount": Decimal(row["amount"])} for row in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "t.parquet")
    return "t.parquet"


def database():
    with closing(sqlite3.connect("t.db")) as db, db:
        db.executescript(
            'PRAGMA journal_mode = wal; CREATE TABLE other (a); CREATE TABLE "my sales" (shop, day, amount)'
        )
        db.executemany('INSERT INTO "my sales" VALUES (:shop, :day, :amount)', ROWS)
    return "t.db#my sales"


def word():
    import docx

    document = docx.Document()
    document.add_paragraph("Refunds count as sales.")
    for row, cells in zip(document.add_table(3, 3).rows, GRID, strict=True):
        for cell, text in zip(row.cells, cells, strict=True):
            cell.text = text
    document.save("t.docx")
    return "t.docx"


def pdf():
    """The table runs over two pages."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[4 0 R 6 0 R]/Count 2>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for rows in (GRID[:2], GRID[::2]):
        cells = (
            (50 + 90 * x, 700 - 20 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row)
        )
        drawn = "".join(
            f"{x} {y} 90 20 re S BT /F 9 Tf {x + 3} {y + 6} Td ({text}) Tj ET\n" for x, y, text in cells
        )
        drawn += "BT /F 9 Tf 50 721 Td (Refunds count as sales.) Tj ET"  # it touches the table
        page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>"
        page += f"/Contents {len(objects) + 2} 0 R>>"
        objects += [page, f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream"]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    Path("t.pdf").write_text(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
    return "t.pdf"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def excel():
    workbook(Jan=[["a", "b"], [1, 2]], Feb=GRID).save("t.xlsx")
    return "t.xlsx#Feb"


MAKERS = [gzipped, zipped, parquet, database, word, pdf, excel]


@pytest.mark.parametrize("make", MAKERS)
def test_each_format_is_read_queried_profiled_and_searched(make):
    table = make()
    file, before = table.partition("#")[0], sorted(os.listdir())
    assert read_table(table) == list(read_table(table, stream=True)) == ROWS
    assert sql(f"select sum(amount) as s, max(day) as d from '{table}'") == [
        {"s": 14.5, "d": date(2026, 2, 1)}
    ]
    frame = read_frame(table)
    assert (list(frame["amount"]), list(frame["day"].dt.month)) == ([10.5, 4], [1, 2])
    assert "'amount' float: 4" in profile(file).brief(full=True)
    assert "Bree" in text_of(file)
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("make", MAKERS)
def test_a_cut_file_is_refused_by_name(make):
    table = make()
    file = Path(table.partition("#")[0])
    file.write_bytes(file.read_bytes()[:60])
    with pytest.raises(TableError, match=r"t\.\w+"):
        read_table(table)


@pytest.mark.parametrize("make", [pdf, word])
def test_a_document_gives_its_text_with_its_tables(make):
    assert "Refunds count as sales.\n| shop | day | amount |" in text_of(path := make())
    assert "which starts 'Refunds count" in profile(path).summary
    assert sheet_names(path) == ["table 1"]


def test_an_open_database_is_seen_whole_and_left_alone():
    database()
    with closing(sqlite3.connect("t.db")) as other:
        with other:
            other.execute("INSERT INTO other VALUES (1), (2)")
        other.execute("INSERT INTO other VALUES (3)")  # not committed
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert (read_table("t.db#other"), profile("t.db").rows) == ([{"a": 1}, {"a": 2}], 2)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_profile_has_every_sheet_with_gaps_ranges_repeats_and_labels():
    jan = [["shop", "n"], ["Ayr", 1], ["ayr", None], ["Ayr", 1], ["Bree", 7]]
    workbook(
        Jan=jan, Feb=jan[:2], Rates=[["code", "rate", "on"], ["X", 0.5, date(2026, 1, 1)]], Blank=[]
    ).save("t.xlsx")
    found = profile("t.xlsx")
    assert [line for line in found.brief(full=True).splitlines() if not line.startswith("Note")] == [
        "t.xlsx#Jan: 4 rows; 1 repeats an earlier row",
        "'shop' str, 3 distinct: 'Ayr', 'ayr', 'Bree'",
        "'n' int, 1 missing: 1 to 7",
        "t.xlsx#Feb: 1 row; the same columns",
        "t.xlsx#Rates: 1 row",
        "'code' str, 1 distinct: 'X'",
        "'rate' float: 0.5 to 0.5",
        "'on' date str: 2026-01-01 to 2026-01-01",
        "t.xlsx#Blank: sheet 'Blank' is empty.",
    ]
    assert ("label_variants", ("shop",), 3) in [
        (n.cause, n.columns, n.line) for n in found.remarks if n.doubt
    ]


def test_a_hidden_sheet_is_read_only_if_asked_for(causes):
    book = workbook(Lookup=[["a", "b"], [1, 2]], Data=[["amount"], [5]])
    book["Lookup"].sheet_state, book.active = "veryHidden", 1
    book.save("t.xlsx")
    assert (read_table("t.xlsx"), causes()) == ([{"amount": 5}], ["sheets"])
    assert (read_table("t.xlsx#Lookup"), causes()) == ([{"a": 1, "b": 2}], ["hidden_sheet"])


def test_a_merged_header_names_each_column_and_a_merged_title_none():
    book = workbook(
        S=[
            ["Sales"],
            [None, "Plan", None, None],
            ["shop", "Q1", "Q2", "note"],
            ["Ayr", 1, 2, "x"],
            ["Bo", 3, 4, "y"],
        ]
    )
    book["S"].merge_cells("A1:D1")
    book["S"].merge_cells("B2:C2")
    book.save("t.xlsx")
    assert list(read_table("t.xlsx")[0]) == ["shop", "Plan Q1", "Plan Q2", "note"]


def test_a_declared_table_is_read_by_its_range_or_name(causes):
    rows = [
        [None, "a", "n", None, "b", "m"],
        [None, "x", 1, None, "p", 5],
        [None, "y", 2, None, "q", 6],
        [None, "All", 1.5],
    ]
    book = workbook(S=[[], *rows])
    book["S"].add_table(Table(displayName="Left", ref="B2:C5", totalsRowCount=1))
    book["S"].add_table(Table(displayName="Right", ref="E2:F4"))
    book.save("t.xlsx")
    assert (read_table("t.xlsx")["n"], causes()) == ([1, 2], ["tables?", "total"])
    assert (
        read_table("t.xlsx", range="Right")
        == read_table("t.xlsx", range="E2:F4")
        == [{"b": "p", "m": 5}, {"b": "q", "m": 6}]
    )
    assert causes() == []
    assert list(raw_cells("t.xlsx"))[2] == ["", "x", "1", "", "p", "5"]


def test_rows_typed_under_a_declared_table_are_not_lost():
    book = workbook(S=[["a", "n"], ["x", 1], ["y", 5]])
    book["S"].add_table(Table(displayName="T", ref="A1:B2"))
    book.save("t.xlsx")
    assert read_table("t.xlsx")["n"] == [1, 5]


def legacy(cells, text=b"hi"):
    """An .xls file of one sheet and one shared string, which runs over several records if it is long."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def head(at):
        parts = [record(0x3C, b"\0" + text[n : n + 8000]) for n in range(8000, len(text), 8000)]
        strings = record(0xFC, struct.pack("<IIHB", 1, 1, len(text), 0) + text[:8000]) + b"".join(parts)
        sheet = record(0x85, struct.pack("<IHBB", at, 0, 1, 0) + b"S")
        return record(0x809, struct.pack("<HH12x", 0x600, 5)) + sheet + strings + record(0x0A)

    used = b"".join(record(0xFD, struct.pack("<HHHI", row, column, 0, 0)) for row, column in cells)
    stream = head(len(head(0))) + record(0x809, struct.pack("<HH12x", 0x600, 0x10)) + used + record(0x0A)
    count = max(8, -(-len(stream) // 512))
    tables = count // 120 + 1  # the sectors that chain the others
    chain = [-3] * tables + [-2, *range(tables + 2, tables + count + 1), -2]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16xHHHHH10xiiiiiiii", 62, 3, 0xFFFE, 9, 6, tables, tables, 0, 4096, -2, 0, -2, 0
    )
    header += struct.pack("<109i", *range(tables), *[-1] * (109 - tables))
    entries = b"".join(
        struct.pack(
            "<64sHBBiii36xiQ",
            name.encode("utf-16-le"),
            2 * len(name) + 2,
            kind,
            1,
            -1,
            -1,
            child,
            start,
            size,
        )
        for name, kind, child, start, size in [
            ("Root Entry", 5, 1, -2, 0),
            ("Workbook", 2, -1, tables + 1, count * 512),
        ]
    )
    sectors = struct.pack(f"<{len(chain)}i", *chain).ljust(512 * tables, b"\xff") + entries.ljust(512, b"\0")
    Path("t.xls").write_bytes(header + sectors + stream.ljust(count * 512, b"\0"))
    return "t.xls"


def test_what_an_xls_file_expands_to_is_bounded():
    assert read_table(legacy([(0, 0), (1, 0)])) == [{"hi": "hi"}]
    with pytest.raises(TableError, match="over 10,000,000 cells"):
        read_table(legacy([(0, 0), (65_535, 255)]))
    with pytest.raises(TableError, match="unpacks to over 400 MB"):
        read_table(legacy([(row, 0) for row in range(14_000)], b"x" * 30_000))


def test_records_with_keys_of_their_own_are_never_filled_out(save):
    path = save("".join(f'{{"k{n}": {n}}}\n' for n in range(3000)), "t.jsonl")
    assert sum(map(len, read_table(path))) == profile(path).rows == 3000
    for fill in (read_frame, lambda path: list(raw_rows(path)), lambda path: sql(f"from '{path}'")):
        with pytest.raises(TableError, match="share few of their 3,000 keys"):
            fill(path)


@pytest.mark.parametrize("make", MAKERS)
def test_a_profile_can_be_given_up(make):
    path = make().partition("#")[0]
    token = should_stop.set(lambda: True)
    try:
        with pytest.raises(Stopped):
            profile(path)
    finally:
        should_stop.reset(token)


def test_minus_zero_keeps_its_sign(read):
    assert str(read('[{"n": -0}]', "t.json")[0][0]["n"]) == "-0.0"
