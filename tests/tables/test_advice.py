"""What a model is told: mistakes, profiles, and checks of its output."""

import json
import pickle
import subprocess
import sys

import pytest

from adaptive_agent.tables import TableError, check_file, drain_notes, profile, read_table

TABLE = "name,Unit Price,kind,on\nAnn,1.5,a,31/01/2026\nBo,,b,01/02/2026\nCy,3,a,02/02/2026\n"


@pytest.mark.parametrize(
    ("mistake", "error", "advice"),
    [
        (lambda rows: rows[0]["unit_price"], KeyError, "Nearest: 'Unit Price'"),
        (lambda rows: rows[0]["zzz"], KeyError, "The columns are 'name', 'Unit Price'"),
        (lambda rows: rows[0][0], KeyError, "use a column name"),
        (lambda rows: rows[0].kind, AttributeError, r"row\['kind'\]"),
        (lambda rows: rows[["kind"]], TypeError, "list of dicts"),
        (lambda rows: rows[rows["kind"] is not None], TypeError, "Filter it"),
        (lambda rows: rows["kinds"], KeyError, "Nearest: 'kind'"),
        (lambda rows: rows["kind"] == "a", TypeError, "row by row"),
        (lambda rows: rows["Unit Price"] * 2, TypeError, "row by row"),
        (lambda rows: rows["Unit Price"] + rows["Unit Price"], TypeError, "row by row"),
        (lambda rows: rows["Unit Price"].mean(), AttributeError, "statistics.mean"),
        (lambda rows: rows.__setitem__("new", 1), TypeError, "one value for each"),
        (lambda rows: rows.groupby("kind"), AttributeError, "not a DataFrame"),
        (set, TypeError, r"tuple\(r.values\(\)\)"),
        (lambda _: read_table("t.csv", dtype=str), TypeError, "not pandas"),
        (lambda _: read_table("tt.csv"), FileNotFoundError, "did you mean 't.csv'"),
        (lambda _: read_table("."), TableError, "a folder"),
        (read_table, TableError, "takes a file's path"),
    ],
)
def test_a_mistake_says_what_to_do_instead(save, mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake(read_table(save(TABLE)))


def test_get_cannot_hide_a_wrong_name(save):
    assert read_table(save(TABLE))[0].get("unit price", 0) == 0
    assert "Nearest: 'Unit Price'" in drain_notes()[0]


def test_rows_go_wherever_lists_and_dicts_go(save):
    rows = read_table(save(TABLE))
    assert json.loads(json.dumps(rows)) == pickle.loads(pickle.dumps(rows)) == rows


def test_a_brief_has_names_types_gaps_and_samples(save):
    assert profile(save(TABLE), name="data/t.csv").brief().splitlines() == [
        "data/t.csv: 3 rows",
        "'name' str: 'Ann', 'Bo', …",
        "'Unit Price' float or None: 1.5",
        "'kind' str: 'a', 'b'",
        "'on' date str: '2026-01-31'",
    ]


def test_a_profile_holds_the_notes_and_publishes_none(save):
    found = profile(save("Title\n" + TABLE))
    assert all("header is line 2" in text for text in (found.brief(), found.report(), found.notes[0]))
    assert json.loads(json.dumps(found.to_dict()))["columns"][1] == (
        {"name": "Unit Price", "type": "float", "empty": 1, "distinct": 2}
        | {"samples": [1.5, 3], "minimum": 1.5, "maximum": 3}
    )
    assert drain_notes() == []


def test_a_wide_file_has_a_bounded_brief_that_says_so(save):
    header = ",".join(f"column number {n}" for n in range(500))
    brief = profile(save(header + "\n" + ",".join(["03/04/2026"] * 500))).brief()
    assert len(brief) < 1700
    assert "more columns" in brief
    assert "more notes" in brief


def test_a_large_file_is_sampled_and_says_so(save):
    found = profile(save("a,b\n" + f"{'x' * 97},1\n" * 30_000 + "Total,30000\n"))
    assert found.summary.startswith("about 30,000 rows, of which the first 10,")
    assert "may be a total" in found.notes[0]


def test_sql_is_offered_for_a_large_file(save):
    assert """sql("select … from 't.csv'")""" in profile(save("a;b\n" + f"{'x' * 2000};1,5\n" * 8500)).summary


def test_nested_json_is_described_with_the_way_to_load_it(save):
    wrapped = profile(save('{"monsters": [{"hp": 1}]}', "m.json")).brief()
    assert wrapped == "m.json: 1 row under 'monsters'; read_table('m.json') gives them\n'hp' int: 1"
    leaf = {"id": "c", "props": {"hp": 5}, "children": []}
    tree = {"root": {"id": "a", "props": {}, "children": [{"id": "b", "props": {}, "children": [leaf]}]}}
    assert profile(save(json.dumps(tree), "w.json")).brief() == (
        "w.json: JSON, not a table. json.load(open('w.json')) gives "
        "{'root': {'id': 'a'|'b'|…, 'props': {'hp'?: 5}, 'children': [the same shape, nested]}}"
    )


def test_other_files_get_a_bounded_excerpt_free_of_terminal_codes(save):
    brief = profile(save("\x1b[2J" + "word " * 9000, "n.md")).brief()
    assert "which starts" in brief
    assert "\x1b" not in brief
    assert len(brief) < 400
    assert profile(save(bytes(range(256)), "x.bin")).format == "binary"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            (f"o.{end}", "garbage\n")
            for end in ["csv", "tsv", "json", "jsonl", "xlsx", "xls", "md", "png", "svg"]
        ),
        ("o.csv", ""),
        ("o.csv", "Sorry, no data"),
        ("o.csv", "[{'a': 1, 'b': 2}]\n"),
        ("o.csv", "a,b\n" + "1,2\n" * 500 + '3,"cut'),
        ("o.csv", "a,b\n" + "1,2\n" * 500 + "3,4,5\n"),
        ("o.json", '"garbage"'),
        ("o.json", '{"a": NaN}'),
        ("o.jsonl", '{"a": 1}\n' * 500 + '{"a"'),
        ("o.md", "| a | b |\n|---|---|\n| 1 |\n"),
        ("o.txt", " \n"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_output_is_refused(save, name, content):
    assert name in check_file(save(content, "staged"), name=name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("o.csv", TABLE),
        ("o.csv", "a,b\n"),
        ("o.csv", "total\n5\n"),
        ("o.json", '{"a": {"b": 1}}'),
        ("o.json", "[]"),
        ("o.jsonl", ""),
        ("o.md", "# Hi\n\n| a | b |\n|:--|--:|\n| x\\|y | |\n\nSo a | b | c.\n"),
        ("o.txt", "Brazil"),
        ("o.svg", "<svg/>"),
    ],
)
def test_a_good_output_passes(save, name, content):
    assert check_file(save(content, name)) is None


def test_reading_a_csv_loads_nothing_heavy_and_nothing_else_of_ours(save):
    code = f"import sys, adaptive_agent.tables as t; t.read_table({save(TABLE)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = ("chardet", "python_calamine", "openpyxl", "msgspec", "asyncio", "adaptive_agent.")
    assert [name for name in loaded.split() if name.startswith(heavy) and ".tables" not in name] == []


def test_a_column_can_be_read_and_set_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n2\n")
    rows = read_table(tmp_path / "a.csv")
    rows["twice"] = [n * 2 for n in rows["n"]]
    assert rows == [{"n": 1, "twice": 2}, {"n": 2, "twice": 4}]
