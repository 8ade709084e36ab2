"""Every sheet, title and database table is previewed, with its rows paired as a person would."""

import contextvars
import random
import sqlite3
from contextlib import closing

import pytest

from adaptive_agent.tables.stopping import Stopped, should_stop
from tests.workbooks.support import by_openpyxl, invoice, preview
from tests.workspace.support import change_to, shown


def table(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        (table("n", [1], [2], [3], [9]), table("n", [3], [6], [9], [27]), "n: 4 cells changed"),
        (
            table("nk", [1, "a"], [3, "a"], [9, "a"], [2, "b"]),
            table("nk", [3, "a"], [9, "a"], [27, "a"], [6, "b"]),
            "n: 4 cells changed",
        ),
        (
            table("nk", [1, "a"], [3, "b"], [9, "c"], [2, "d"]),
            table("nk", [3, "a"], [9, "b"], [6, "d"]),
            "n: 3 cells changed; 1 row removed",
        ),
        (table("kn", "a1", "b2", "a1", "b2", "c3"), table("kn", "a1", "b2", "c3"), "2 rows removed"),
        (table("kn", "a1", "b2", "c3"), table("kn", "c3", "a1", "b5"), "n: 1 cell changed; rows reordered"),
        (table("kn", "a1", "", "", "b2"), table("kn", "a1", "b2"), "2 blank rows removed"),
        (table("kn", "a1", "b2"), table("xkn", "7a1", "8b2"), "x: column added"),
        (table("12", "23", "34", "45"), table("23", "34", "45"), "1 row removed"),
        (table("kn", "a1", "b2"), table("nk", "1a", "2b"), "columns reordered"),
        (
            table("kn", "a1", "b2"),
            'k,n\n"a",1\nb,3\n',
            "n: 1 cell changed; quotes or separators change in 1 other line",
        ),
    ],
)
def test_the_summary(workspace, old, new, summary):
    assert change_to(workspace, "t.csv", old, new).table.summary == summary


@pytest.mark.parametrize("seed", range(30))
def test_the_rows_shown_turn_the_old_table_into_the_new(workspace, seed):
    rng = random.Random(seed)
    old, new = ([[rng.choice("abc") for _ in "xy"] for _ in range(rng.randrange(9))] for _ in "12")
    rows = change_to(workspace, "t.csv", table("xy", *old), table("xy", *new, "zz")).table.rows
    told, placed = {row.old_number for row in rows}, {}
    for row in (row for row in rows if row.number):
        cells = dict(zip("xy", old[row.old_number - 2] if row.old_number else "??", strict=True))
        placed[row.number] = list((cells | {cell.column: cell.new for cell in row.cells}).values())
    rest = (row for number, row in enumerate(old, 2) if number not in told)
    assert [placed.get(number) or next(rest) for number in range(2, len(new) + 2)] == new


def test_a_change_in_the_middle_of_a_large_file_has_its_line_and_column(workspace):
    old = 'id,"note"\n' + "".join(f'{n},"two\nlines"\n' for n in range(40_000))
    [row] = change_to(workspace, "t.csv", old, old.replace('\n20000,"two', '\n20000,"2')).table.rows
    assert [(cell.address, cell.column, cell.new) for cell in row.cells] == [("B40002", "note", "2\nlines")]


def test_titles_formulas_and_sheets_are_shown_by_name():
    def edit(book):
        book["Orders"]["A1"], book["My summary"]["B3"] = "Invoice 18", "=Orders!D6+0"
        book["My summary"].title = "Figures"
        book.create_sheet("Empty")

    lines = shown([preview(invoice(), by_openpyxl(invoice(), edit))]).splitlines()
    assert lines[-5:] == [
        "  [Orders] 1 row changed above the data",
        "  ~ 1 (Invoice 18): A1: Invoice 17 -> Invoice 18",
        "  [Figures, was My summary] value: 1 cell changed",
        "  ~ 3 (gear): B3 value: 20 (=Orders!D6) -> 20 (=Orders!D6+0)",
        "  [Empty, created] No rows",
    ]


def test_a_formula_that_only_follows_its_row_is_no_change():
    change = preview(invoice(), by_openpyxl(invoice(), lambda book: book["Orders"].delete_rows(4)))
    assert [(row.kind, row.label) for row in change.table.rows] == [("removed", "Bolt"), ("changed", "Total")]


def test_a_database_shows_its_tables_and_rows_in_its_log_are_not_taken_for_new(workspace, root, temp):
    with closing(sqlite3.connect(root / "a.db", isolation_level=None)) as live:
        live.executescript(
            "pragma journal_mode=wal; create table t(k, n); insert into t values ('a', 1), ('b', 2)"
        )
        with closing(sqlite3.connect(temp / "a.db")) as copy:
            live.backup(copy)
            copy.executescript("update t set n = null where k = 'b'; create table u(x)")
        with workspace.stage() as stage:
            stage.write("a.db", (temp / "a.db").read_bytes())
            change = stage.changes()[0]
    assert [(one.name, one.kind, one.summary) for one in change.sheets] == [
        ("t", "changed", "n: 1 cell changed"),
        ("u", "created", ""),
        ("sqlite_schema", "changed", "1 row added"),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.xlsx"])
def test_a_preview_stops_when_it_is_asked_to(workspace, name):
    def stopped():
        should_stop.set(lambda: True)
        old, new = (invoice(), invoice(table=True)) if name == "t.xlsx" else ("a\n1\n", "a\n2\n")
        change_to(workspace, name, old, new)

    with pytest.raises(Stopped):
        contextvars.copy_context().run(stopped)
