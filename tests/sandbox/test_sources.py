"""The runtime records each table that a call read, with our reader's notes, whatever library read it."""

import openpyxl
import pytest

from adaptive_agent.sandbox import Execution, Job, doubts
from adaptive_agent.sandbox.sources import _text_of, _used
from adaptive_agent.tables.readings import ColumnShape, Note, TableRead
from tests.sandbox.support import on, put

SALES = "region,amount\nnorth,10\nsouth,20\neast,40\nTotal,70\n"


@on("namespaces", "landlock-copy")
async def test_a_total_row_that_another_library_counts_is_a_doubt(bench):
    put(bench.root, {"in/sales.csv": SALES})
    for code in (
        "import csv; sum(int(row['amount']) for row in csv.DictReader(open('in/sales.csv')))",
        "import duckdb; duckdb.sql(\"select sum(amount) from 'in/sales.csv'\").fetchone()[0]",
    ):
        execution = await bench.run(code)
        [(read, note)] = doubts(execution)
        assert (execution.value, note.cause) == (140, "total")
        assert (read.path, read.rows, read.plain, read.used) == ("in/sales.csv", 3, True, ("amount",))
        assert execution.notes == (f"in/sales.csv: {note.text} {note.advice}",)


@on("namespaces")
async def test_our_own_reader_is_recorded_from_the_workspace_s_top_and_in_a_failed_call(bench):
    put(bench.root, {"in/sales.csv": SALES})
    execution = await bench.run("import os; os.chdir('in'); read_table('sales.csv')[0]['price']")
    [read] = execution.tables
    assert (execution.ok, read.path, read.rows, read.plain) == (False, "in/sales.csv", 3, False)
    assert ([note.cause for note in read.notes], doubts(execution)) == (["total"], [])


@on("namespaces")
async def test_a_file_is_described_as_the_call_found_it(bench):
    put(bench.root, {"sales.csv": SALES, "settings.json": "7"})
    rewrite = (
        "open('sales.csv').read(), open('settings.json').read(); open('sales.csv', 'w').write('n\\n1\\n')"
    )
    assert [read.rows for read in (await bench.run(rewrite)).tables] == [3]
    assert [(read.rows, read.notes) for read in (await bench.run(rewrite)).tables] == [(1, ())]


@on("landlock")
async def test_a_total_is_noticed_at_the_end_of_a_large_file(bench):
    rows = "region,amount\n" + "north of the old river,10\nsouth of the old river,20\n" * 160_000
    for ending, causes in ("", []), ("Total,4800000\n", ["total"]):
        put(bench.root, {"large.csv": rows + ending})
        execution = await bench.run("len(open('large.csv').read())")
        assert ([note.cause for _, note in doubts(execution)], execution.tables[0].rows) == (causes, None)


@on("landlock")
async def test_a_point_that_groups_thousands_and_a_damaged_file_are_doubts(bench):
    put(bench.root, {"de.csv": "Stadt;Preis;Menge\nKöln;2,50;1.234\nBonn;3,10;2.500\n"})
    (bench.root / "cut.csv").write_bytes("name,n\né,1\nü,2\n".encode() + b"\xff,3\n")
    code = "import csv; [row.get(%r) for row in csv.DictReader(open(%r, errors='ignore'), delimiter=';')]"
    for column, path, causes in (
        ("Menge", "de.csv", ["mark"]),
        ("Preis", "de.csv", []),
        ("n", "cut.csv", ["refused"]),
    ):
        assert [note.cause for _, note in doubts(await bench.run(code % (column, path)))] == causes


@on("landlock")
async def test_the_sheets_are_those_that_the_code_asks_for(bench):
    book = openpyxl.Workbook()
    for sheet in book.active, book.create_sheet("Later"):
        sheet.append(["name", "n"])
        sheet.append(["a", 1])
    book.save(bench.root / "b.xlsx")
    for choice, sheets in (
        (".active", ["Sheet"]),
        ("['Later']", ["Later"]),
        (".worksheets", ["Sheet", "Later"]),
    ):
        execution = await bench.run(f"import openpyxl; x = openpyxl.load_workbook('b.xlsx'){choice}")
        assert [read.sheet for read in execution.tables] == sheets


@pytest.mark.parametrize(
    ("code", "used"),
    [
        ("d.groupby('region').unit_price.sum()", ("region", "Unit Price")),
        ("d.groupby('region')['day'].max()", ("region", "day")),
        ("sql('select count(*), max(DAY) from t')", ("day",)),
        ("d.groupby('region').sum()", None),
        ("sql('select * from t order by day')", None),
        ("d[d.region == 'n'].iloc[:, 2]", None),
        ("len(d)", None),
    ],
)
def test_a_doubt_counts_unless_the_code_plainly_uses_other_columns(code, used):
    columns = tuple(ColumnShape(name, "str") for name in ("region", "Unit Price", "day"))
    read = TableRead("t.csv", None, 1, columns, (Note("dates", "Unclear.", doubt=True, columns=("day",)),))
    assert _used(read, _text_of(Job(code))) == used
    found = doubts(Execution(True, tables=(read._replace(used=used),)))
    assert bool(found) == (used is None or "day" in used)
