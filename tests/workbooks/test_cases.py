"""Whole runs of the command line, on the workbooks and text files that once lost something."""

import shutil

import pytest

from adaptive_agent.tables import read_table
from tests.cli.support import cli_fixture, respond  # noqa: F401

from .support import cells_of, loaded, parts, preview

pytestmark = pytest.mark.slow

OPENPYXL = "import openpyxl\nbook = openpyxl.load_workbook(path)\nsheet = book.active\n{}\nbook.save(path)"
ROWS = "rows = read_table(path)\n{}\nwrite_table(path, rows)"


@pytest.fixture
def edit(cli, shared):
    def edit(name, code, *, exits=0):
        old = shutil.copyfile(
            shared / "cases" / name, path := cli.workspace / name.rpartition("/")[2]
        ).read_bytes()
        cli.script(f"```python\npath = {path.name!r}\n{code}\n```", *[respond("Done.")] * 3)
        done = cli("run", "--yes", f"Edit {path.name}")
        assert done.code == exits, done.err
        return old, path.read_bytes(), done.err

    return edit


def test_one_cell_of_an_invoice(edit):
    old, new, _ = edit("files/invoice.xlsx", ROWS.format("rows[1]['qty'] = 10"))
    before, after = ([cell.value for row in loaded(data).active for cell in row] for data in (old, new))
    assert (
        [b for a, b in zip(before, after, strict=True) if a != b] == [10] == [loaded(new).active["B5"].value]
    )


def test_an_edit_by_openpyxl_keeps_the_results_for_the_next_question(edit, cli):
    old, new, _ = edit("files/model.xlsx", OPENPYXL.format("sheet['A3'] = 'Screw'"))
    assert [row["line"] for row in read_table(cli.workspace / "model.xlsx")] == [3, 6, 9]
    assert list(cells_of(preview(old, new)).values()) == ["Screw"]


def test_references_follow_a_row_that_openpyxl_deletes(edit, cli):
    _, new, _ = edit("files/model.xlsx", OPENPYXL.format("sheet.delete_rows(2)"))
    assert loaded(new).active["D2"].value == "=B2*C2"
    assert [row["line"] for row in read_table(cli.workspace / "model.xlsx")] == [6, 9]


@pytest.mark.parametrize(
    ("name", "code", "part"),
    [
        ("files/textbox.xlsx", "sheet['B2'] = 5", "xl/drawings/drawing1.xml"),
        (
            "verdicts/16-data-model-lost/input/book.xlsx",
            "book.create_sheet('Notes').append(['a'])",
            "xl/model/item.data",
        ),
    ],
)
def test_what_openpyxl_drops_stays(edit, name, code, part):
    old, new, _ = edit(name, OPENPYXL.format(code))
    assert (old != new, parts(new)[part]) == (True, parts(old)[part])


def test_yes_does_not_cover_a_loss(edit):
    old, new, said = edit("files/invoice.xlsx", "read_frame(path).to_excel(path, index=False)", exits=3)
    assert (new, "! It loses" in said) == (old, True)


def test_a_second_sheet_is_previewed(edit):
    code = OPENPYXL.format("book['Prices']['C2'] = 12345")
    assert "[Prices]" in edit("verdicts/03-wrong-edit-on-sheet-2/input/budget.xlsx", code)[2]


def test_text_files(edit):
    _, new, _ = edit("files/noise.csv", ROWS.format("for row in rows: row['price'] *= 3"))
    assert [line.rpartition(b",")[2] for line in new.split()[1:]] == [b"3.30", b"6.60", b"2.10"]
