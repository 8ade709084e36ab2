"""`read_frame` and `sql`, and that scanning a large file natively changes nothing but the time."""

from datetime import date

import pytest
from pandas.testing import assert_frame_equal

from adaptive_agent.tables import TableError, bulk, drain_notes, frames, read_frame, read_table, sql, views
from adaptive_agent.tables.read import reader

HEAD = "id,day,shop,units,amount,paid\n"
LINES = [f"{n},2026-01-{n % 28 + 1:02},shop {n % 3},{n % 7},{n % 50}.25,true\n" for n in range(1, 400)]


@pytest.fixture
def large(monkeypatch, save):
    """Saves a table that counts as large, with a line past its sample; and lists the slow reads."""
    slow = []
    monkeypatch.setattr(bulk, "SCANNED_BYTES", 1000)
    monkeypatch.setattr(reader, "SAMPLE", 500)
    monkeypatch.setattr("adaptive_agent.tables.read.files._PIECE", 1000)
    for module in (frames, views):
        monkeypatch.setattr(module, "in_full", lambda *given: slow.append(given) or bulk.in_full(*given))
    return lambda line="", at=200: (save(HEAD + "".join([*LINES[:at], line, *LINES[at:]])), slow)


@pytest.mark.parametrize(
    ("line", "at", "scanned"),
    [
        ("", 200, True),
        ("9,2026-01-01, café\xa0,1,-0.5,FALSE\n", 200, True),
        ('9,2026-01-01,"a,\nb",1,2,true\n', 200, True),
        ("9,,,,,\n", 200, True),
        ("9,2026-01-01,x,1.5,1e-05,true\n", 200, True),
        ("9,2026-01-01,x,007,1,true\n", 200, False),
        ("9,2026-01-01,x,1,1_000,true\n", 200, False),
        ("9,2026-02-30,x,1,1,true\n", 200, False),
        ("9,2026-01-01,x,1,1,true,extra\n", 200, False),
        (",,,,,\n", 200, False),
        (",,Subtotal,600,,\n", 200, False),
        ('9,2026-01-01,"x,1,1,true\n', 200, False),
        (HEAD, 200, False),
        (HEAD, 3, False),
        ("Total,,,1197,9899.75,\n", 399, False),
        ("Source: the books\n", 399, False),
    ],
)
def test_a_scan_gives_what_the_slow_way_does(large, monkeypatch, line, at, scanned):
    path, slow = large(line, at)
    frame, answer = read_frame(path), sql(f"from '{path}'")
    assert len(slow) == (0 if scanned else 2)
    assert len(frame) == len(answer) == len(read_table(path))
    monkeypatch.setattr(bulk, "SCANNED_BYTES", 10**9)
    assert_frame_equal(frame, read_frame(path))
    assert answer == sql(f"from '{path}'")


def test_stray_quotes_far_into_a_large_file_swallow_no_rows_of_a_frame(large, save):
    assert len(read_frame(large('9,2026-01-01,"x,1,1,true\n9,2026-01-01,y",1,1,true\n')[0])) == 401
    half = "".join(f"{n},{'x' * 80},1\n" for n in range(15_000))  # more than a block of the native reader
    assert len(read_frame(save(f'id,k,n\n{half}1,"x,1\n{half}'))) == 30_001


@pytest.mark.parametrize("line", [",,,,,\n", HEAD])
def test_a_count_notices_a_row_that_is_no_record(large, line):
    assert sql(f"select count(*) from '{large(line)[0]}'").fetchone() == (399,)


def test_a_mistake_in_a_query_is_no_reason_to_read_slowly(large):
    path, slow = large()
    with pytest.raises(Exception, match="Could not convert"):
        sql(f"select shop::int from '{path}'")
    assert slow == []


def test_a_file_too_large_to_hold_is_streamed(large, monkeypatch):
    path, _ = large("Total,,,1197,9899.75,\n", 399)
    whole = read_frame(path)
    monkeypatch.setattr(bulk, "MAX_WHOLE_BYTES", 100)
    assert_frame_equal(read_frame(path), whole)
    assert sql(f"select sum(units) from '{path}'").fetchone() == (1197,)


def test_a_query_joins_messy_files_and_prints_its_rows(save):
    save(
        "Sales\n\nshop;day;amount\nAyr;31.01.2026;1.200,50\nBo;01.02.2026;n/a\nSumme;;1.200,50\n", "it's.csv"
    )
    save('[{"shop": "Ayr", "tags": ["a"], "note": ""}, {"shop": "Bo"}]', "shops.json")
    tables = """read_csv('it''s.csv') join "shops.json" using (shop)"""
    answer = sql(f"select shop, day, amount, note, 0.5 as x from {tables} order by 1")
    assert str(answer).splitlines() == [
        "shop | day | amount | note | x",
        "Ayr | 2026-01-31 | 1200.5 |  | 0.5",
        "Bo | 2026-02-01 | NULL | NULL | 0.5",
    ]
    assert answer[0]["day"] == date(2026, 1, 31)
    assert list(answer.df()["day"].dt.month) == [1, 2]
    assert "total row (line 6)" in "".join(drain_notes())


def test_a_glob_stacks_files_by_column_name(save):
    save("a,b\nx,1\n", "m1.csv")
    save("Title\nb;a\n2,5;y\n", "m2.csv")
    assert sql("from 'm*.csv'").fetchall() == [("x", 1), ("y", 2.5)]
    assert sql("select filename from 'm*.csv' where a in ('*', 'y')").fetchall() == [("m2.csv",)]


def test_a_missing_table_is_named(save):
    save("a\n1\n", "sales.csv")
    with pytest.raises(FileNotFoundError, match=r"did you mean 'sales\.csv'"):
        sql("from 'sale.csv'")
    with pytest.raises(TableError, match="does not name"):
        sql("from 'sales.csv'", files={"other.csv": {}})


def test_a_frame_is_a_table_and_a_bare_file_name_is_not(save):
    doubled = read_frame(save("a\n1\n", "sales.csv")) * 2
    assert sql("from doubled") == doubled.to_dict("records") == [{"a": 2}]
    with pytest.raises(Exception, match="by its path in quotes"):
        sql("from sales")


def test_a_table_with_no_rows_keeps_its_columns(save):
    assert list(read_frame(save("a,b\n")).columns) == sql("from 't.csv'").columns == ["a", "b"]


def test_times_keep_their_zone_in_a_frame_and_their_clock_in_a_query(save):
    path = save("at\n2026-03-02T23:30:00-05:00\n")
    assert read_frame(path)["at"][0].isoformat() == "2026-03-02T23:30:00-05:00"
    assert str(sql("from 't.csv'")[0]["at"]) == "2026-03-02 23:30:00"
