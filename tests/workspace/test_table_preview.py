"""Rows added, removed and changed, and cells that a spreadsheet would run."""

import io
import json
import random
import time
import zipfile

import openpyxl
import pytest

from adaptive_agent.workspace import formulas, grids
from tests.workspace.support import change_to, shown

PEOPLE = "id,name,city\n1,Ann,Oslo\n2,Bo,Rome\n3,Cy,Lima\n"


def counts(table):
    return table.added, table.removed, table.changed, table.reordered


def test_a_table_gets_rows_instead_of_lines(workspace):
    change = change_to(workspace, "t.csv", PEOPLE, "id,name,city\n1,Ann,Oslo\n2,Bo,Pisa\n007,Di,Bern\n")
    assert shown([change]).splitlines()[1:] == [
        "  city: 1 cell changed; 1 row added; 1 row removed",
        "  ~ 3 (2): C3 city: Rome -> Pisa",
        "  - 4: 3 | Cy | Lima",
        "  + 4: 007 | Di | Bern",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, PEOPLE, (3, 0, 0, False)),
        (PEOPLE, None, (0, 3, 0, False)),
        (PEOPLE, "id,name,city\n", (0, 3, 0, False)),
        (PEOPLE + "1,Ann,Oslo\n", PEOPLE, (0, 1, 0, False)),
        (PEOPLE, "id,name,city\n3,Cy,Lima\n1,Ann,Oslo\n2,Bo,Rome\n", (0, 0, 0, True)),
        (PEOPLE, "id,name\n1,Ann\n2,Bo\n3,Cy\n", (0, 0, 3, False)),
        (PEOPLE, PEOPLE.replace("city", "town"), (0, 0, 0, False)),
        (PEOPLE.replace("Bo", " bo "), PEOPLE, (0, 0, 1, False)),
        (PEOPLE, PEOPLE.replace("Rome", '"Rome,\nItaly"'), (0, 0, 1, False)),
    ],
)
def test_rows_are_counted_as_a_person_would(workspace, old, new, expected):
    assert counts(change_to(workspace, "t.csv", old, new).table) == expected


def test_counts_are_exact_though_only_the_first_rows_are_shown(workspace):
    change = change_to(workspace, "t.csv", PEOPLE, PEOPLE + "".join(f"{n},a,b\n" for n in range(10, 1210)))
    assert [row[0] for row in change.table.added_rows] == ["10", "11", "12", "13", "14"]
    assert "1,200 rows added" in shown([change])
    assert "and 1,180 more rows" in shown([change])


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_are_counted_exactly(workspace, seed):
    rng = random.Random(seed)
    old = [[str(key), *(str(rng.random()) for _ in range(3))] for key in range(60)]
    fates = [rng.choice(["keep", "keep", "edit", "drop"]) for _ in old]
    new = [r if f == "keep" else [*r[:3], "x"] for r, f in zip(old, fates, strict=True) if f != "drop"]
    added = rng.randrange(9)
    for key in range(added):
        new.insert(rng.randint(0, len(new)), [f"new {key}", "a", "b", "c"])
    texts = ("".join(",".join(row) + "\n" for row in ["kabc", *rows]) for rows in (old, new))
    table = change_to(workspace, "t.csv", *texts).table
    assert counts(table) == (added, fates.count("drop"), fates.count("edit"), False)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (PEOPLE, PEOPLE.replace("Ann", '"Ann"'), '+1,"Ann",Oslo'),
        (PEOPLE, PEOPLE.replace(",", ";").replace("Bo", "Al"), "+id;name;city"),
        ("Staff list\n\n" + PEOPLE, PEOPLE.replace("Bo", "Al"), "- 1: Staff list"),
        (None, "Staff list\n\n" + PEOPLE, "Staff list"),
        (PEOPLE, PEOPLE.replace("\n", "\r\n"), "from LF to CRLF"),
        (PEOPLE, PEOPLE.replace("city", "town"), "town: renamed from city"),
        (PEOPLE, PEOPLE.replace("Bo", "Bo "), '"Bo "'),
        (PEOPLE, "", "Ann"),
    ],
)
def test_no_change_hides_behind_the_rows(workspace, old, new, said):
    assert said in shown([change_to(workspace, "t.csv", old, new)])


def test_a_table_too_large_for_rows_gets_a_diff_and_is_still_checked_to_its_end(workspace, monkeypatch):
    monkeypatch.setattr(grids, "MAX_CELLS", 8)
    change = change_to(workspace, "t.csv", PEOPLE, PEOPLE + "4,=1+1,Bern\n")
    assert (change.table, change.flags) == (None, ("formula",))
    assert "too large to compare row by row" in shown([change])
    assert "+4,=1+1,Bern" in shown([change])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("t.csv", f"a,b\n1,{cell}\n") for cell in ("=1+1", "+A1", "-2+A1", "@SUM(A1)", '"=SUM(1,2)"')),
        ("t.csv", "=1+1,b\n1,2\n"),
        ("t.csv", "=1+1\n\n" + PEOPLE),
        ("t.csv", "=1+1"),
        ("T.CSV", "a;b\n1,5;=1+1\n2,5;x\n"),
        ("t.csv", "sep=|\na,b|c\n1,2|=1+1\n"),
        ("t.csv", "a,b\r1,=1+1\r"),
        ("t.tsv", "a\tb\n1\t=1+1\n".encode("utf-16")),
    ],
)
def test_a_new_formula_cell_is_flagged_and_quoted(workspace, name, content):
    change = change_to(workspace, name, None, content)
    assert change.flags == ("formula",)
    assert "New formula cells (1): " in shown([change])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("t.csv", None, "a,b\n-200,-1.5\n"),
        ("t.csv", None, "a,b\n'=1+1,x=1\n"),
        ("t.csv", None, 'a,b\n"x,=1","y\n=2"\n'),
        ("t.csv", None, "a;b\n-5;1,5\n-6;2,5\n"),
        ("t.csv", "a,b\n1,=1+1\n", "a,b\n0,x\n1,=1+1\n"),
        ("t.csv", "a,b\n1,=1+1\n", None),
        ("t.jsonl", None, '{"a": "=1+1"}\n'),
        ("t.md", None, "- a list\n"),
    ],
)
def test_numbers_text_and_the_user_s_own_formulas_are_not_flagged(workspace, name, old, new):
    assert change_to(workspace, name, old, new).flags == ()


def test_what_was_not_checked_for_formulas_is_said(workspace, monkeypatch):
    assert "not checked for formulas" in shown([change_to(workspace, "t.csv", None, b"\0,=1+1")])
    monkeypatch.setattr(formulas, "SCANNED_CHARS", 20)
    assert "Only its beginning was checked" in shown([change_to(workspace, "t.csv", None, PEOPLE)])


def test_json_records_get_rows_and_other_json_a_diff(workspace):
    rows = [{"id": 1, "n": "a"}, {"id": 2, "n": "b"}]
    assert change_to(workspace, "t.json", json.dumps(rows), json.dumps(rows[:1])).table.removed == 1
    assert '+{"debug": true}' in shown(
        [change_to(workspace, "c.json", '{"debug": false}', '{"debug": true}')]
    )
    assert '+{"a": {"b": [1]}}' in shown([change_to(workspace, "d.json", None, '{"a": {"b": [1]}}')])
    wrapped = json.dumps({"rows": rows, "total": 99})
    assert '"total": 99' in shown([change_to(workspace, "e.json", None, wrapped)])


def book(*rows, sheets=1):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "n"], *rows):
        workbook.active.append(row)
    for _ in range(sheets - 1):
        workbook.create_sheet()
    workbook.save(file)
    return file.getvalue()


def test_a_workbook_gets_rows(workspace):
    change = change_to(workspace, "t.xlsx", book([1, "a"], [2, "b"]), book([1, "a"], [2, "c"], [3, "d"]))
    assert counts(change.table) == (1, 0, 1, False)
    assert change.flags == ()


def test_a_workbook_s_new_formulas_and_lost_formulas_and_sheets_are_told(workspace):
    gained = change_to(workspace, "a.xlsx", book([1, "=A2"]), book([1, "=A2"], [2, '=IF(A2<1,"x")']))
    assert gained.flags == ("formula",)
    assert 'New formula cells (1): =IF(A2<1,"x")' in gained.notes
    lost = shown([change_to(workspace, "b.xlsx", book([1, "=A2"], sheets=3), book([1, 1]))])
    assert "loses 1 formula: Sheet!B2" in lost
    assert "[Sheet2, deleted]" in lost


def test_a_workbook_s_lost_charts_and_macros_are_told(workspace):
    def having(*parts):
        file = io.BytesIO(book([1, "a"]))
        with zipfile.ZipFile(file, "a") as archive:
            for part in parts:
                archive.writestr(f"xl/{part}", "")
        return file.getvalue()

    kept = "charts/chart1.xml", "media/image1.png"
    change = change_to(
        workspace, "a.xlsm", having(*kept, "charts/chart2.xml", "vbaProject.bin"), having(*kept)
    )
    assert list(change.losses) == [
        "It loses some of its charts.",
        "It loses its macros.",
    ]


def test_a_broken_workbook_costs_only_the_rows(workspace):
    change = change_to(workspace, "t.xlsx", book([1, "a"]), book([1, "b"])[:-200])
    assert change.table is None
    assert "cannot be read as a workbook" in change.losses[0]


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("a.txt", "a.csv", ("formula",)),
        ("a.zip", "a.xlsx", ("formula",)),
        ("a.csv", "b.CSV", ()),
        ("a.csv", "a.txt", ()),
    ],
)
def test_a_rename_that_makes_a_spreadsheet_is_checked_for_formulas(workspace, root, temp, old, new, flags):
    content = book([1, "=A2"]) if old.endswith(".zip") else b"a,b\n1,=A2\n"
    for path in (root / old, temp / new):
        path.write_bytes(content)
    with workspace.stage() as stage:
        stage.absorb(temp, [new], [old], time.time_ns())
        [change] = stage.changes()
    assert (change.kind, change.flags, change.table) == ("renamed", flags, None)
