import json
import shutil
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest

from adaptive_agent.tables import (
    TableError,
    check_file,
    drain_notes,
    profile,
    raw_rows,
    read_table,
    write_table,
)
from adaptive_agent.tables.read import reader
from adaptive_agent.tables.read import records as typed

RECORDS = [{"name": "Orc", "hp": 150}, {"name": "Éa", "hp": None}]
LINES = "".join(json.dumps(record) + "\n\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps(RECORDS), "t.json"),
        (json.dumps({"v": 1, "monsters": RECORDS}), "t.json"),
        (json.dumps({"data": {"items": RECORDS}}), "t.JSON"),
        (json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"), "t.json"),
        (LINES, "t.jsonl"),
        (LINES, "t.json"),
    ],
)
def test_records_are_found(read, content, name):
    assert read(content, name) == (RECORDS, "")


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', "'a', 'b'. Choose one with sheet="),
        ('{"root": {"kids": [{"kids": []}]}}', "is a tree.*json.load"),
        ('{"a": 1}', "json.load"),
        ("[1, 2]", "not an object"),
        ('[{"a": 1},\n]', "line 2, column 1|trailing comma"),
    ],
)
def test_json_that_is_no_table_says_what_to_do(read, content, advice):
    with pytest.raises(TableError, match=advice):
        read(content, "t.json")


def test_json_keeps_its_types_but_doubts_are_noted(read):
    rows, notes = read('[{"id": "1", "x": NaN, "k": 1, "k": 2}, {"id": "2", "on": "31/01/2026"}]', "t.json")
    assert rows == [{"id": "1", "x": None, "k": 2}, {"id": "2", "on": "2026-01-31"}]
    assert rows[1]["x"] is None
    assert all(cause in notes for cause in ("numbers as text", "NaN", "'k' twice"))


def test_rewriting_json_keeps_what_surrounds_the_records(save):
    records = [{"on": "31/01/2026", "n": 1}, {"on": "", "n": 2}, {"n": 3}, {"n": 4}]
    path = save(json.dumps({"v": 1, "rows": records}, indent=4), "t.json")
    write_table(path, read_table(path)[:3])
    assert Path(path).read_text() == json.dumps({"v": 1, "rows": records[:3]}, indent=4)


@pytest.mark.parametrize("stream", [False, True])
def test_rewriting_json_keeps_the_spelling_of_unchanged_numbers_and_escapes(save, stream):
    line = '{"big": 1e400, "price": 19.90, "in": [1E3, 0.12345678901234567890123], "é": %s}\n'
    line = line.replace("é", "\\u00e9")
    rows = read_table(path := save(line % "1.50", "t.jsonl"), stream=stream)
    write_table(path, ({**row, "é": row["é"] * 2} for row in rows))
    assert Path(path).read_text() == line % "3.0"
    assert drain_notes() == ["t.jsonl: The number 1e400 is beyond a float, and is read as inf."]


def test_numbers_around_the_records_keep_their_spelling(save):
    content = '{\n "v": 1.10,\n "rows": [\n  {\n   "n": 2.50\n  }\n ]\n}\n'
    rows = read_table(path := save(content, "t.json"))
    assert [Path(write_table(path, rows)).read_text() for _ in range(2)] == [content] * 2
    assert Path(write_table("o.jsonl", rows, plain=True)).read_text() == '{"n": 2.5}\n'


def test_a_stream_forgets_old_spellings_and_confuses_none(save, monkeypatch):
    monkeypatch.setattr(typed, "STREAMED", 2)
    rows = list(read_table(save("".join(f'{{"n": {n}.50}}\n' for n in range(4)), "t.jsonl"), stream=True))
    assert Path(write_table("o.jsonl", rows)).read_text().split()[1::2] == ["0.5}", "1.5}", "2.50}", "3.50}"]


@pytest.mark.parametrize("wrap", ["%s", '{"v": 1, "rows": %s}'])
def test_a_large_json_list_is_streamed(save, monkeypatch, wrap):
    monkeypatch.setattr(reader, "MAX_WHOLE_BYTES", 1000)
    monkeypatch.setattr(typed, "MAX_WHOLE_BYTES", 1000)
    records = [{"n": n, "text": "], {" * 20} for n in range(3000)]
    text = wrap % json.dumps(records, indent=1)
    assert list(read_table(save(text, "t.json"), stream=True)) == records
    assert drain_notes() == []
    with pytest.raises(TableError, match="stream=True"):
        read_table("t.json")
    with pytest.raises(TableError, match="cut off"):
        list(read_table(save(text[:-50], "t.json"), stream=True))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def repacked(parts):
    with zipfile.ZipFile(workbook(one=[["a"], [1]])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()} | parts
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return "t.xlsx"


def sheet_of(rows):
    return {"xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>"}


def test_a_sheet_reads_like_the_same_csv():
    header = [None, "zip", "n", "on", "at", "t", "ok", "text"]
    row = [None, "007", 1.234, date(2026, 4, 3), datetime(2026, 4, 3, 9, 30), time(9, 30), True, "2,5"]
    assert read_table(workbook(one=[[], [None, "Title"], [], header, row])) == [
        {"zip": "007", "n": 1.234, "on": "2026-04-03", "at": "2026-04-03 09:30:00"}
        | {"t": "09:30:00", "ok": True, "text": 2.5}
    ]
    assert "header is line 4" in drain_notes()[0]
    assert list(raw_rows("t.xlsx"))[1][:2] == ["007", "1.234"]


def test_other_sheets_are_named_and_can_be_chosen():
    path = workbook(Cover=[["Read me"]], Jan=[["a", "b"], [1, 2]], Feb=[["a", "b"], [3, 4]])
    assert read_table(path) == [{"a": 1, "b": 2}]
    assert drain_notes() == ["t.xlsx: Only sheet 'Jan' is read, not 'Cover', 'Feb'. Pass sheet= to choose."]
    assert read_table(path, sheet="feb") == read_table(path, sheet=2) == [{"a": 3, "b": 4}]
    with pytest.raises(TableError, match="'Cover', 'Jan', 'Feb'"):
        read_table(path, sheet="Mar")
    with pytest.raises(TableError, match="has 3 sheets"):
        write_table(shutil.copy(path, "unread.xlsx"), [{"a": 1, "b": 2}])


def test_what_a_sheet_hides_is_noted():
    book = openpyxl.load_workbook(workbook(one=[["a", "b"], ["x", "=1+1"], [None, "#DIV/0!"], ["y", 7]]))
    book.active.merge_cells("A2:A3")
    book.active.row_dimensions[2].hidden = True
    book.active["B4"].number_format = "00000"
    book.save("t.xlsx")
    notes = "\n".join(profile("t.xlsx").notes)
    assert read_table("t.xlsx")[0]["b"] == 2
    assert all(cause in notes for cause in ("error cells", "hidden", "merged", "zeros"))


def test_a_written_workbook_has_real_dates_and_no_formulas():
    rows = [{"f": "=1+1", "on": "2026-04-03", "id": "007", "n": -2.5, "none": None}]
    assert read_table(write_table("o.xlsx", rows)) == rows
    assert [cell.data_type for cell in openpyxl.load_workbook("o.xlsx").active[2]][:4] == ["s", "d", "s", "n"]
    assert read_table(write_table("o.xlsx", [{"id": 10**17 + 1}])) == [{"id": "100000000000000001"}]
    assert check_file("o.xlsx") is None


def test_a_rewritten_sheet_keeps_the_text_that_was_not_changed():
    cells = [
        ("who", "share", "n", "on", "ok"),
        (" Ann", "45%", 1.234, "31/01/2026", True),
        ("Bo", "n/a", 2, None, False),
    ]
    rows = read_table(path := workbook(one=cells))
    write_table("plain.xlsx", rows, plain=True)
    assert list(openpyxl.load_workbook("plain.xlsx").active.values)[1][:2] == ("Ann", 45)
    assert list(openpyxl.load_workbook(write_table(path, rows)).active.values) == cells


@pytest.mark.parametrize("copy", [lambda row: row, dict])
def test_a_rewritten_sheet_keeps_the_type_of_each_cell(copy):
    cells = [
        ("at", "took", "id", "iso", " mixed", 2026),
        (time(9, 30), timedelta(hours=30), "123", "2026-01-31", "007", 1),
        ("10:00:00", timedelta(seconds=61.5), "456", "2026-02-01", 1.234, 2),
    ]
    rows = read_table(workbook(one=cells))
    assert (rows[1]["took"], rows[1]["mixed"]) == ("0:01:01.500", "1.234")
    assert list(openpyxl.load_workbook(write_table("o.xlsx", map(copy, rows))).active.values) == cells
    assert "plain=True for 123" in drain_notes()[-1]


def test_new_times_are_times_and_a_new_table_s_figures_are_numbers():
    rows = read_table(workbook(one=[("who", "n", "x"), ("Ann", "1000", "y")]))
    clocks = {"a": "09:30:00", "b": time(8), "c": "30:05:00", "d": timedelta(minutes=5), "e": "9:30"}
    path = write_table("o.xlsx", [{"who": rows[0]["who"], "n": rows[0]["n"]} | clocks])
    assert list(openpyxl.load_workbook(path).active.values)[1] == (
        *("Ann", 1000, time(9, 30), time(8)),
        *(timedelta(hours=30, minutes=5), timedelta(minutes=5), "9:30"),
    )


def test_misnamed_exports_are_read_by_their_content(read):
    assert read(Path(workbook(one=[["a"], [1]])).read_bytes(), "t.csv")[0] == [{"a": 1}]
    assert read("a\tb\n1\t2\n", "t.xls")[0] == [{"a": 1, "b": 2}]


@pytest.mark.parametrize(
    "rows",
    [
        '<row r="1"><c r="A1"><v>1</v></c></row><row r="999999"><c r="XFD999999"><v>1</v></c></row>',
        f'<row><c><v>1</v></c></row><row r="999999">{"<c/>" * 9000}<c><v>1</v></c></row>',
    ],
    ids=["placed", "unplaced"],
)
def test_one_far_cell_is_refused_before_it_is_allocated(rows):
    with pytest.raises(TableError, match="over 10,000,000 cells"):
        read_table(repacked(sheet_of(rows)))


def test_a_shared_string_counts_once_for_each_use():
    strings = {"xl/sharedStrings.xml": f"<sst><si><t>{'x' * 500_000}</t></si></sst>"}
    with pytest.raises(TableError, match="unpacks to over 400 MB"):
        read_table(repacked(sheet_of('<row><c t="s"><v>0</v></c></row>' * 900) | strings))


def test_zip_expansion_is_refused(monkeypatch):
    monkeypatch.setattr("adaptive_agent.tables.read.archive.MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(TableError, match="unpacks to over 1 MB"):
        read_table(repacked({"xl/padding": b" " * 10**6}))
