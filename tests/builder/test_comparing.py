import pytest

from adaptive_agent.builder.verify.compare import Codes, compare
from adaptive_agent.builder.verify.pairing import rate
from adaptive_agent.builder.verify.values import printed_values, shape
from tests.builder.support import code, respond

TABLE = [{"id": "a", "n": 1}, {"id": "b", "n": 1}, {"id": "c", "n": 2}]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (186.67, 186.66666, "confirmed"),
        (0.1 + 0.2, 0.3, "confirmed"),
        (49.67, 49.69, "disputed"),
        (61, 61.75, "disputed"),
        (10**12, 10**12 + 1, "disputed"),
        (0.619, 61.9, "checked"),
        (True, 1, "confirmed"),
        (True, False, "disputed"),
        ("Peru", "Chad", "disputed"),
        ("2026-03-04", "2026-03-04T00:00:00", "confirmed"),
        ("Boris", ["Boris"], "confirmed"),
        ("Boris", ["Boris", "Carla"], "disputed"),
        (["Orc", "Wolf"], ["Wolf", "Orc"], "confirmed"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "confirmed"),
        ({"a": 1, "b": 2}, {"a": 2, "b": 1}, "disputed"),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2, "null": 57}, "disputed"),
        ({"a": 1, "b": 1, "c": 2}, TABLE, "confirmed"),
        (TABLE, [{"count": row["n"], "ID": row["id"]} for row in reversed(TABLE)], "confirmed"),
        (TABLE, TABLE[:2], "disputed"),
        ([{"id": 1, "why": "it was paid twice over"}], [{"id": 1, "why": "two payments"}], "checked"),
        (5, {"a": 5}, "checked"),
    ],
)
def test_values_are_compared_by_what_they_hold(first, second, status):
    assert rate("x", first, second, Codes("", "")).status == status


def test_a_difference_names_its_cell():
    (found,) = compare(TABLE, [*TABLE[:2], {"id": "c", "n": 3}], Codes("", "")).differences
    assert (found.where, found.first, found.second) == ("row 3 (c), n", 2, 3)


def test_a_random_method_is_not_comparable():
    found = rate("accuracy", 0.81, 0.78, Codes("train_test_split(x)", ""))
    assert (found.status, "Not comparable" in found.note) == ("checked", True)


@pytest.mark.parametrize(
    ("printed", "values"),
    [
        ("total: 1,247\nname: Peru", {"total": 1247, "name": "Peru"}),
        ('{"a": [1, 2]}', {"a": [1, 2]}),
        ("mean=1.5 max=3", {"mean": 1.5, "max": 3}),
        ("East 310", {"East": 310}),
        ("{'n': np.int64(3)}", {"n": 3}),
        ("247", {"result": 247}),
    ],
)
def test_a_printout_gives_values(printed, values):
    assert printed_values(printed, "") == values


def test_a_shape_gives_away_no_key():
    assert shape({"north": 153}, "") == "a dict of values by label, each a number"


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        ('[{"Area": r["region"], "Sum": r["amount"]} for r in rows]', "confirmed"),
        ("rows[::-1]", "confirmed"),
        ('[*rows, {"region": "Total", "amount": sum(r["amount"] for r in rows)}]', "confirmed"),
        ("rows[1:]", "disputed"),
        ('[r | {"amount": r["amount"] + 1} for r in rows]', "disputed"),
    ],
    ids=["headings", "order", "total row", "rows", "figures"],
)
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
async def test_files_are_compared_as_tables(bench, name, second, verdict):
    first, other = (
        code(f'rows = read_table("sales.csv")\nwrite_table("{name}", {rows})') for rows in ("rows", second)
    )
    replies = [first, respond("Saved."), other, respond("Saved.")]
    result = await bench.play("Copy sales.csv", replies, verify="full", decide=lambda _: True)
    assert result.verdict == verdict
    assert all(value.differences for value in result.values)


@pytest.mark.parametrize("void", [None, "nan", {"north": 1.5, "south": None}, [None]])
def test_agreeing_on_no_value_confirms_nothing(void):
    assert rate("mean", void, void, Codes("", "")).status == "checked"
