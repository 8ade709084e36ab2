import copy
import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from adaptive_agent.tables import TableError, drain_notes, is_formula, read_frame, read_table, write_table

MESSY = (
    " 이름 ;zip;price;on;note;n\r\n"
    "김철수;00501;1.234,50;31.01.2026;=A1;n/a\r\n"
    " 이영희;12345;2,5;01.02.2026;;\r\n"
    "박민수;12346;2,50;1.2.2026;x;+7\r\n"
)
COPIES = {
    "themselves": lambda rows: rows,
    "dicts": lambda rows: [dict(row) for row in rows],
    "tuples": lambda rows: [dict(items) for items in dict.fromkeys(tuple(row.items()) for row in rows)],
    "deep copies": copy.deepcopy,
    "a generator": lambda rows: (row.copy() for row in rows),
}


def text(path):
    return Path(path).read_bytes().decode()


@pytest.mark.parametrize("encoding", ["cp949", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
def test_unchanged_rows_are_written_byte_for_byte(save, encoding, copied):
    write_table("out/o.csv", copied(read_table(save(MESSY.encode(encoding)))))
    assert Path("out/o.csv").read_bytes() == MESSY.encode(encoding)


@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize(
    "content",
    [
        '"id","zip","note"\n1,"12345",""\n2,"6",\n3,NA,"say ""hi"", twice"\n',
        'id;name;n\r\n1;"Ann\nLee";"2"\r\n2;Bo;3\r\n',
        '"Unit\nprice",n\r\n1,2\r\n',
        '"a","n"\n"x","1"\n"y",NA\nz,3\n',
        'part,zip\n5" pipe,="00501"\n"big",="12345"\n',
    ],
)
def test_quotes_and_line_ends_stay_as_they_were(save, content, copied):
    assert text(write_table("o.csv", copied(read_table(save(content))))) == content


def test_a_changed_row_keeps_the_quotes_of_its_other_cells(save):
    rows = read_table(path := save('"Sales"\nid,"zip",n,\n1,"12",5,\n2,"13",7,\n'))
    rows[0]["id"] = "a,b"
    assert text(write_table(path, rows)) == '"Sales"\nid,"zip",n,\n"a,b","12",5,\n2,"13",7,\n'


def test_the_published_tables_survive_a_rewrite(shared):
    paths = sorted((shared / "data/tasks").glob("*/tables/*.csv"))
    assert paths
    for path in paths:
        write_table("o.csv", read_table(path, totals=True))
        assert Path("o.csv").read_bytes() == path.read_bytes(), path.name


def test_only_changed_cells_are_respelled_and_in_the_file_s_manner(save):
    rows = read_table(save(MESSY))
    rows[0]["price"] += 1
    rows[0]["note"] = "=B2"
    write_table("o.csv", [{**row, "half": 0.5} for row in rows])
    assert text("o.csv").splitlines()[1:3] == [
        "김철수;00501;1.235,5;31.01.2026;'=B2;n/a;0,5",
        " 이영희;12345;2,5;01.02.2026;;;0,5",
    ]


def test_renamed_columns_keep_their_spelling(save):
    rows = read_table(save(MESSY))
    write_table("o.csv", [{"cost": row["price"], "day": row["on"]} for row in rows])
    assert text("o.csv") == "cost;day\r\n1.234,50;31.01.2026\r\n2,5;01.02.2026\r\n2,50;1.2.2026\r\n"


def test_plain_writes_the_values_and_a_note_tells_of_it(save):
    rows = read_table(save("on;price\n31.01.2026;1.234,50\n".encode("utf-16")))
    write_table("o.csv", rows)
    assert "plain=True for '2026-01-31'" in drain_notes()[-1]
    assert text(write_table("o.csv", rows, plain=True)) == "on,price\n2026-01-31,1234.5\n"


def test_a_date_that_the_tool_formats_is_written_that_way(save):
    rows = read_table(save("on\n31.01.2026\n"))
    rows[0]["on"] = date.fromisoformat(rows[0]["on"]).isoformat()
    assert text(write_table("o.csv", rows)) == "on\n2026-01-31\n"


def test_the_name_and_options_can_change_the_dialect(save):
    rows = read_table(save("a\tb\n1.50\té\n", "t.tsv"))
    assert text(write_table("o.csv", rows)) == "a,b\n1.50,é\n"
    write_table("o.csv", rows, separator=";", encoding="cp1252")
    assert Path("o.csv").read_bytes() == b"a;b\n1.50;\xe9\n"


def test_rewriting_in_place_keeps_the_title_and_the_total_and_says_if_that_is_stale(save):
    content = "sep=;\nSales\n\nwho;n\nb;1\na;2\nTotal;3\n\nSource: us\n"
    path = save(content)
    write_table(path, sorted(read_table(path), key=lambda row: row["who"]))
    assert text(path) == content.replace("b;1\na;2", "a;2\nb;1")
    write_table(path, read_table(path)[:1])
    assert text(path) == content.replace("b;1\na;2\nTotal;3", "a;2\nTotal;3")
    assert "still gives 3 for 'n', but the rows now add up to 2" in drain_notes()[-1]


@pytest.mark.slow
def test_a_stream_can_replace_its_own_file(save):
    content = "n,text\n" + "".join(f"{n}.50,{'x' * 300 * (n < 4000)}\n" for n in range(26_000))
    path = save(content)
    write_table(path, (dict(row) for row in read_table(path, stream=True)))
    assert text(path) == content


def test_text_that_the_encoding_lacks_moves_the_file_to_utf8(save):
    rows = read_table(save("a,b\nJosé,1\n".encode("cp1252")))
    assert text(write_table("o.csv", [*rows, {"a": "김"}])) == "\ufeffa,b\nJosé,1\n김,\n"
    assert "Written as UTF-8" in drain_notes()[-1]


def test_an_empty_result_keeps_the_header(save):
    read_table(save("a;b\n1;2\n"))
    assert text(write_table("o.csv", [])) == "a;b\n"


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "-cmd|x"])
def test_new_formulas_are_written_as_text(cell):
    assert is_formula(cell)
    assert text(write_table("o.csv", [{cell: cell, "n": 1}])) == f"'{cell},n\n'{cell},1\n"


@pytest.mark.parametrize("cell", ["-200", "+5", "-1,5", "-1.5e-07", "-5%", "-$3", "-", "a=b", "", -200, None])
def test_numbers_and_dashes_are_no_formulas(cell):
    assert not is_formula(cell)


def test_text_from_json_is_new_to_a_csv(save):
    assert text(write_table("o.csv", read_table(save('[{"a": "=1"}]', "t.json")))) == "a\n'=1\n"


def test_each_format():
    rows = [{"a": "x|y\n<b>", "b": Decimal("1.10")}, {"a": date(2026, 1, 2), "c": float("nan")}]
    plain = [{"a": "x|y\n<b>", "b": 1.1}, {"a": "2026-01-02", "c": None}]
    assert json.loads(text(write_table("o.json", rows))) == plain
    assert [json.loads(line) for line in text(write_table("o.jsonl", rows)).splitlines()] == plain
    assert text(write_table("o.tsv", rows)) == 'a\tb\tc\n"x|y\n<b>"\t1.10\t\n2026-01-02\t\t\n'
    assert text(write_table("o.md", rows, columns=["b", "a"])) == (
        "| b | a |\n| --- | --- |\n| 1.10 | x\\|y<br>\\<b> |\n|  | 2026-01-02 |\n"
    )
    assert text(write_table("o.csv", [(1, 2)], columns=["a", "b"])) == "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("rows", "options", "advice"),
    [
        ("a,b", {}, r"open\(path"),
        ({"a": 1}, {}, "list of dicts"),
        ([[1, 2]], {}, "columns="),
        ([], {}, "no rows"),
        ([{"amount": 1}], {"columns": ["amont"]}, "Nearest: 'amount'"),
        ([{"a": "김"}], {"encoding": "cp1252"}, "Cannot write '김'"),
        ([{"a": "\ud800"}], {}, "Cannot write"),
        ([{"a": len}], {}, "not a value"),
        (iter([{"a": 1}] * 1000 + [{"b": 2}]), {}, "'b' first appears"),
    ],
)
def test_a_refused_write_says_why_and_leaves_the_file(save, rows, options, advice):
    with pytest.raises(TableError, match=advice):
        write_table(save("precious"), rows, **options)
    assert text("t.csv") == "precious"


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.xlsx"])
def test_an_infinite_value_is_not_dropped_in_silence(name):
    assert read_table(write_table(name, [{"a": "x", "n": float("inf")}])) == [{"a": "x", "n": None}]
    assert "inf is written as an empty cell" in drain_notes()[0]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a,n\nx,45%\ny,20%\n", {}, "like the others: '50%'"),
        ("Sales\na,n\nx,1\ny,2\n", {"plain": True}, "not what stood around it"),
    ],
)
def test_what_a_rewrite_loses_or_adds_is_noted(save, content, options, cause):
    rows = read_table(path := save(content))
    rows[0]["n"] = 50
    write_table(path, rows, **options)
    assert cause in "\n".join(drain_notes())


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (lambda frame: frame.groupby("k").sum(), "k,n\na,3\nb,5\n"),
        (lambda frame: frame.groupby("k")["n"].sum(), "k,n\na,3\nb,5\n"),
        (lambda frame: frame.agg({"n": ["max"]}), "index,n\nmax,5\n"),
        (lambda frame: frame.set_index("k", drop=False)[2:], "k,n\nb,5\n"),
        (lambda frame: frame[frame.n > 2], "k,n\nb,5\n"),
    ],
)
def test_the_labels_in_a_frame_s_index_are_written(save, tmp_path, made, expected):
    write_table("out.csv", made(read_frame(save("k,n\na,1\na,2\nb,5\n"))))
    assert (tmp_path / "out.csv").read_text() == expected


def test_a_renamed_column_keeps_its_own_format_when_rows_and_columns_go():
    book = openpyxl.Workbook()
    for row in [["k", "share", "qty"], ["a", 0.5, 3], ["b", 0.25, 14], ["c", 0.75, 25]]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "0%"
    book.save("t.xlsx")
    write_table("t.xlsx", read_frame("t.xlsx")[1:].drop(columns="share").rename(columns={"qty": "n"}))
    cell = openpyxl.load_workbook("t.xlsx").active["B2"]
    assert (cell.value, cell.number_format) == (14, "General")


def test_a_frame_goes_back_to_the_sheet_that_it_came_from():
    for month in ("Jan", "Feb"):
        write_table("t.xlsx", [{"k": "a", "n": 1}], sheet=month)
    write_table("t.xlsx", read_frame("t.xlsx#Feb").assign(n=2))
    assert [sheet["B2"].value for sheet in openpyxl.load_workbook("t.xlsx")] == [1, 2]


def test_padding_in_a_column_that_was_not_assigned_is_no_failed_clean_up(save, tmp_path):
    rows = read_table(save("k,n\n a ,7\n"))
    rows[0]["n"] = max(rows[0]["n"], 0)
    write_table("t.csv", rows)
    assert (tmp_path / "t.csv").read_text() == "k,n\n a ,7\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("item;price\na;1.200,50\nb;3\n", "item;price\na;2.401,00\nb;6\n"),
        ("item;price\na;1.200\nb;3,5\n", "item;price\na;2.400,0\nb;7\n"),
        ("item;price\na;1,200.50\nb;3\n", "item;price\na;2,401.00\nb;6\n"),
    ],
)
def test_new_numbers_still_show_which_mark_is_the_decimal_one(tmp_path, before, after):
    (path := tmp_path / "prices.csv").write_text(before)
    doubled = [row | {"price": row["price"] * 2} for row in read_table(path)]
    write_table(path, doubled)
    assert path.read_text() == after
    assert read_table(path) == doubled
