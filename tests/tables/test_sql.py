import sqlite3

import pytest

from adaptive_agent.tables import profile
from adaptive_agent.tables.sqlite import identifier, query, schema

ORDERS = "Order;Unit Price;지점;id\na;1,5;서울;007\nb;2,5;부산;008\nc;;서울;009\nd;8,0;x';010\n"


@pytest.fixture
def orders(tmp_path):
    (path := tmp_path / "orders.csv").write_text(ORDERS, encoding="utf-8")
    return path


def test_names_need_no_quotes():
    names = {"Unit Price": "unit_price", "Order": "_order", "1940/41": "_1940_41", "2015": "_2015", "%": "_"}
    names |= {"지점": "지점", "x`); DROP": "x_drop", "current_date": "_current_date"}
    assert {name: identifier(name) for name in names} == names


def test_the_schema_names_what_a_query_can_use(orders):
    lines = schema("orders", profile(orders)).splitlines()
    assert lines[0] == "Table orders: 4 rows"
    assert lines[2] == "unit_price REAL or NULL: 1.5"
    names = ", ".join(line.split()[0] for line in lines[1:])
    assert query(f"SELECT {names} FROM orders LIMIT 1", {"orders": str(orders)}) == [
        {"_order": "a", "unit_price": 1.5, "지점": "서울", "id": "007"}
    ]


@pytest.mark.parametrize(
    ("script", "values"),
    [
        ("SELECT MEDIAN(unit_price), STDDEV_SAMP(unit_price), VAR_POP(unit_price)", [2.5, 3.5, 49 / 6]),
        ("SELECT STDDEV_POP(unit_price) OVER () * SQRT(1.5)", [3.5] * 4),
        ('SELECT AVG("Unit Price") AS "Mean Price"', [4]),
        ("SELECT ROUND(32.125, 2), ROUND(2.5), SUM(unit_price = '1.5')", [32.12, 2, 1]),
        ("SELECT COUNT(*) AS n, SUM(unit_price) AS n", [4, 12]),
        ("SELECT SUM(지점 = \"서울\"), SUM(지점 = 'x'''), '\"; \"'", [2, 1, '"; "']),
        ("-- two; not one\nSELECT 1;\nSELECT MAX(id)", [1, "010"]),
    ],
)
def test_a_query_sees_the_cells_that_read_table_gives(orders, script, values):
    rows = query(f"{script} FROM orders; -- end", {"orders": str(orders)})
    assert [value for row in rows for value in row.values()] == pytest.approx(values)


@pytest.mark.parametrize(
    ("script", "error"), [('SELECT AVG("Price Range")', "no such column"), ("DELETE", "readonly")]
)
def test_an_unknown_quoted_name_or_a_change_is_an_error(orders, script, error):
    with pytest.raises(sqlite3.OperationalError, match=error):
        query(f"{script} FROM orders", {"orders": str(orders)})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"rate": 2, "rows": [{"n": 1}]}'),
        ("a.jsonl", '{"n": [1]}\n{"n": [2]}\n'),
        ("a.csv", "Title\n\nname,n\na,1\nb,2\n"),
        ("a.jsonl", '{"room": 101}\n{"room": "lobby"}\n'),
        ("a.csv", "Margin %,Margin $\n1,2\n"),
        ("a.md", "words"),
    ],
)
def test_what_is_not_plainly_one_table_has_no_schema(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert schema("a", profile(path)) is None
