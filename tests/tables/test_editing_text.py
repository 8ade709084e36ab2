"""An edit of a text table changes the bytes of the cells that differ, and no others."""

import json
import random
from pathlib import Path

import pytest

from adaptive_agent.tables import TableError, drain_notes, read_frame, read_table, write_table

PADDED = "Staff\n\nname;on;n\n Ann ;31.01.2026; 1\nBo  ;01.02.2026;2\n"


def text(path):
    return Path(path).read_bytes().decode()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        "id,item,n,\n1,Tea,2,\n2,@@,3,\n",
        "id, item, n\n1, Tea, 2\n2, @@, 3",
        '"id","item","n"\r\n1,"Tea",2\r\n\r\n2,"@@",3\n',
        "Sales,,\n\nid,item,n\n1,Tea,2\nid,item,n\n2,@@,3\n\n\nSource: us\n",
        'id,item,n\n1,"say \\"hi\\", twice",2\n2,@@,3\n3,"a \\"b\\"",4\n',
        'id,item,n\n1,"two\nlines",2\n2,@@\n3,x,4,spare\n',
        "sep=|\nid|item|n\n1|Tea|02\n2|@@|3\r\n\x1a",
        'id,item,n\n"1"\t,"Tea",2\n"2"\t,"@@",3\n',
    ],
)
def test_one_cell_changes_and_nothing_else(save, content, stream):
    path = save(content.replace("@@", "Old"))
    rows = read_table(path, stream=stream)
    edited = ({**row, "item": "New"} if row["item"] == "Old" else row for row in rows)
    assert text(write_table(path, edited)) == content.replace("@@", "New")


@pytest.mark.parametrize(
    ("cells", "tripled"),
    [
        ("1.10 2.20 0.70", "3.30 6.60 2.10"),
        ("1.1 2 0.125", "3.3 6 0.375"),
        ("1.100,10 2,20 -0,70", "3.300,30 6,60 -2,10"),
        ("$1,100.10 $500.00 ($0.70)", "$3,300.30 $1,500.00 ($2.10)"),
        ("10% 2.5% 1%", "30% 7.5% 3%"),
    ],
)
def test_computed_numbers_follow_their_column(save, cells, tripled):
    def table(column):
        return "a;price\n" + "".join(f"x{n};{cell}\n" for n, cell in enumerate(column.split()))

    rows = read_table(path := save(table(cells)))
    for row in rows:
        row["price"] *= 3
    assert text(write_table(path, rows)) == table(tripled)


def test_real_digits_are_never_rounded_away():
    values = [100.1 - 100, 1 / 3, 1000000000.001, 0.1234567890123, 1e-20]
    lines = text(write_table("o.csv", [{"n": value} for value in values])).split()[1:]
    assert lines == ["0.1", *map(repr, values[1:])]


def test_a_new_row_is_spelled_like_the_others(save):
    rows = read_table(path := save('who,on,n,\n"Ann",31/01/2026,1.50,\n"Bo",13/02/2026,2.00,'))
    write_table(path, [*rows, {"who": "Cy", "on": "2026-03-04", "n": 3}])
    assert text(path).endswith('2.00,\n"Cy",04/03/2026,3.00,')


def test_columns_come_and_go_and_the_rest_stays(save):
    rows = read_table(path := save('Sales\n\nid,"zip",n\n1,"012",5.0\n\n2,"013",7.50\n'))
    write_table(path, [{"code": row["zip"], "n": row["n"], "big": row["n"] > 6} for row in rows])
    assert text(path) == 'Sales\n\n"code",n,big\n"012",5.0,false\n\n"013",7.50,true\n'


def test_a_lone_column_can_gain_another(save):
    rows = read_table(path := save("name\nLee, Ann\nBo\nCy\nDi\n"), separator="\x1f")
    rows[1]["name"] = "x;y"
    assert text(write_table(path, [row | {"n": 1} for row in rows])).startswith(
        'name,n\n"Lee, Ann",1\nx;y,1\n'
    )


def test_rows_can_be_written_twice(save):
    rows = read_table(path := save("a,n\nx,1.0\ny,2.0\nz,3.0\n"))
    write_table(path, rows[1:])
    rows[2]["n"] = 9
    assert text(write_table(path, rows[1:])) == "a,n\ny,2.0\nz,9.0\n"


def test_a_frame_is_written_back_in_place(save):
    frame = read_frame(path := save("Sales\n\nwho;on;n\nAnn;31.01.2026;1\nBo;01.02.2026;\nCy;;3\n"))
    before = text(path)
    frame.loc[0, "n"] = 7
    assert text(write_table(path, frame)) == before.replace(";1\n", ";7\n")


def test_a_frame_keeps_its_spelling_in_a_new_file_but_a_summary_is_plain(save):
    frame = read_frame(
        save("who,on,paid\n Ann,13/10/2026,$152.00\nBo,14/10/2026,$8.50\nBo,15/10/2026,$1.00\n")
    )
    assert text(write_table("a.csv", frame[:1])) == "who,on,paid\nAnn,13/10/2026,$152.00\n"
    assert text(write_table("b.csv", frame[["on", "paid"]][2:])) == "on,paid\n15/10/2026,$1.00\n"
    assert text(write_table("c.csv", frame.groupby("who", as_index=False).paid.sum())).endswith(
        ",152.0\nBo,9.5\n"
    )
    changed = frame.assign(paid=frame.paid * 3, on=frame.on.dt.strftime("%Y-%m-%d"))
    assert text(write_table("d.csv", changed)).endswith("Bo,2026-10-15,$3.00\n")


def test_stripping_each_cell_trims_the_file_at_the_first_try(save):
    rows = read_table(path := save(PADDED))
    for row in rows:
        for key, value in row.items():
            row[key] = value.strip() if isinstance(value, str) else value
    assert text(write_table(path, rows)) == PADDED.replace(" Ann ", "Ann").replace("Bo  ", "Bo")


def test_a_clean_up_that_would_change_nothing_fails_and_names_the_option_that_works(save):
    rows = read_table(path := save(PADDED))
    stripped = [{key: v.strip() if isinstance(v, str) else v for key, v in row.items()} for row in rows]
    with pytest.raises(TableError, match=r"changed nothing.*trim=True"):
        write_table(path, stripped)
    assert text(write_table(path, stripped, trim=True)) == PADDED.replace(" ", "")
    rows = read_table(path)
    for row in rows:
        row["on"] = str(row["on"])
    with pytest.raises(TableError, match=r"changed nothing.*plain=\['on'\]"):
        write_table(path, rows)
    assert text(write_table(path, rows, plain=["on"])).endswith("Ann;2026-01-31;1\nBo;2026-02-01;2\n")


def test_writing_back_says_that_nothing_changed(save):
    write_table(path := save(PADDED), read_table(path))
    assert "the file is unchanged" in drain_notes()[-1]


def test_infinity_is_spelled_out_in_markdown():
    assert text(write_table("o.md", [{"n": float("-inf")}])).endswith("| -inf |\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", '{"v":1.10,"rows":[ {"a" : -0, "b":@@},\n\t{"b":1e2,"a":"\\u00e9", "c":[1,  2]} ]}'),
        ("t.jsonl", '{"a":-0,  "b":@@}\r\n\r\n {"b": 2.50, "a": NaN}'),
    ],
)
def test_one_json_value_changes_and_nothing_else(save, name, content):
    rows = read_table(path := save(content.replace("@@", "1.1"), name))
    rows[0]["b"] *= 3
    assert text(write_table(path, rows)) == content.replace("@@", "3.3")


def test_new_json_records_are_laid_out_like_the_others(save):
    records = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    rows = read_table(path := save(json.dumps(records, indent=3), "t.json"))
    new = [{"a": 0}, records[1] | {"c": True}, {"a": 3, "b": "z"}]
    assert text(write_table(path, [new[0], rows[1] | {"c": True}, new[2]])) == json.dumps(new, indent=3)


def messy(rng):
    """A table as some program or person might have saved it."""
    mark, ends = rng.choice(",;\t|"), rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    kinds = [
        lambda: rng.choice(["Ann", " Bo ", "김", "a,b;c", 'say "hi"', "two\nlines", "", "=1+1", "NA"]),
        lambda: rng.choice(["1", "2.50", "-0", "1e3", "", "n/a", " 7", "1,234.00"]),
        lambda: rng.choice(["31/01/2026", "1/2/2026", ""]),
        lambda: f"{rng.randrange(999):05}",
    ]
    columns = [rng.choice(kinds) for _ in range(rng.randint(1, 4))]

    def line(cells):
        quoted = (rng.random() < 0.2 or any(char in cell for char in ',;"\n') for cell in cells)
        fields = ('"' + c.replace('"', '""') + '"' if q else c for c, q in zip(cells, quoted, strict=True))
        return mark.join(fields) + mark * trailing

    trailing, header = rng.random() < 0.2, ["key", *(f"c{n}" for n in range(len(columns)))]
    lines = [*["Report", ""] * (rng.random() < 0.3), line(header)]
    for n in range(rng.randint(3, 12)):
        lines += [
            line([f"key{n}x", *(cell() for cell in columns)]),
            *rng.choice([[""], [line(header)], *[[]] * 9]),
        ]
    lines += ["", "Source: us"] * (rng.random() < 0.3)
    content = "".join(one + rng.choice(ends) for one in lines)
    return content.rstrip("\r\n") if rng.random() < 0.3 else content, rng.choice(
        ["utf-8", "utf-8-sig", "utf-16"]
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_table_written_back_keeps_its_bytes_and_an_edit_changes_only_its_cell(save, seed):
    rng = random.Random(seed)
    for _ in range(25):
        content, encoding = messy(rng)
        path = save(content.encode(encoding))
        for stream in (False, True):
            write_table(path, read_table(path, stream=stream))
            assert Path(path).read_bytes() == content.encode(encoding)
        rows = read_table(path)
        for row in rows:
            row.update({name: "edited" for name, value in row.items() if value == "key1x"})
        assert Path(write_table(path, rows)).read_bytes() == content.replace("key1x", "edited").encode(
            encoding
        )
