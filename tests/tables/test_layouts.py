import json
from urllib.parse import unquote

import pytest

from adaptive_agent.tables import TableError, drain_notes, raw_rows, read_table

CLEAN = "id,name,amount\n1,Ann,10.5\n2,Bo Li,-3\n3,Cy,\n"
ROWS = [
    {"id": 1, "name": "Ann", "amount": 10.5},
    {"id": 2, "name": "Bo Li", "amount": -3},
    {"id": 3, "name": "Cy", "amount": None},
]
SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows only": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "space before quotes": CLEAN.replace(",Ann", ', "Ann"'),
    "space after quotes": CLEAN.replace(",Ann", ',"Ann" '),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "end-of-file mark": CLEAN + "\x1a",
    "utf-32": CLEAN.encode("utf-32"),
}
NOTED = [
    ("Sales 2026\n" + CLEAN, "header is line 2"),
    ("Sales 2026,,\n,,\n" + CLEAN, "header is line 3"),
    ("Sales, by person\n\n" + CLEAN, "header is line 3"),
    ("Exported:,2026-01-05\nBy:,Ann\n" + CLEAN, "header is line 3"),
    ("# one\n# two, three\n" + CLEAN, "header is line 3"),
    ("a\nb\nc\nd\ne\nf\n" + CLEAN.replace(",", ";"), "header is line 7"),
    ("Sales, north, 2026\n\n" + CLEAN.replace(",", ";"), "header is line 3"),
    (CLEAN + "\nSource: the books\n", "below the table"),
    ("```csv\n" + CLEAN + "```\n", "below the table"),
    (CLEAN + "Total,,7.5\n", "total row (line 5) is already left out"),
    (CLEAN + ",,7.5\n", "(line 5) is already left out, though it has no such label"),
    (CLEAN + ",합계,7.5\n", "total row (line 5) is already left out"),
    (CLEAN.replace("2,Bo", "id,name,amount\n2,Bo"), "Line 3 repeats the header"),
    (CLEAN.replace("Cy,", "Cy"), "Line 4 is ragged"),
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_saved_another_way_gives_the_same_rows_and_no_note(read, content, stream):
    assert read(content, stream=stream) == (ROWS, "")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("content", "cause"), NOTED)
def test_what_is_left_out_or_filled_in_is_noted(read, content, cause, stream):
    rows, notes = read(content, stream=stream)
    assert rows == ROWS
    assert cause in notes


@pytest.mark.parametrize(
    ("last", "cause"), [("4,Total,99", "does not add up"), ("4,Totals,1", "does not add up")]
)
def test_a_doubtful_total_is_kept_and_noted(read, last, cause):
    rows, notes = read(CLEAN + last)
    assert len(rows) == 4
    assert cause in notes


def test_totals_can_be_kept_and_subtotals_always_are(read):
    assert read(CLEAN + "Total,,7.5\n", totals=True)[0][-1]["amount"] == 7.5
    rows, notes = read("who,n\na,1\nSubtotal,1\nb,2\n")
    assert len(rows) == 3
    assert "'Subtotal' rows" in notes


def test_extra_cells_are_kept_under_a_made_up_name(read):
    rows, notes = read("a,b\n1,x\n2,y,z\n3,w\n")
    assert rows[1] == {"a": 2, "b": "y", "column_3": "z"}
    assert "Line 3 is ragged" in notes


def test_duplicate_and_blank_names_lose_no_column(read):
    rows, notes = read(",a,a,a_2\n1,2,3,4\n")
    assert rows == [{"column_1": 1, "a": 2, "a_3": 3, "a_2": 4}]
    assert "Duplicate" in notes


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (",n\nx,1\ny,2\n", {"column_1": "x", "n": 1}),
        (",a,b\nx,p,q\ny,r,s\n", {"column_1": "x", "a": "p", "b": "q"}),
        ("Sales\nland,2020,2021\nx,1,2\n", {"land": "x", "2020": 1, "2021": 2}),
        ("amount\n1,5\n2,25\n", {"amount": 1.5}),
        ("name\nAnn\nLi, Bo\nCy\n", {"name": "Ann"}),
        ("a,b\nx;y;z,1\nw;v;u,2\n", {"a": "x;y;z", "b": 1}),
        ('a,b\n"x;y",1\n"w;v",2\n', {"a": "x;y", "b": 1}),
        ("a,b,c\n1\n2\n3,4,5\n", {"a": 1, "b": None, "c": None}),
        ("a,b\nx,y,z\nw,v,u\n", {"a": "x", "b": "y", "column_3": "z"}),
        ("a,b\nx,1,z\nw,2,u\n", {"a": "x", "b": 1, "column_3": "z"}),
        ("Account,123\nOwner,Ann\n\non,n\nx,5\n", {"on": "x", "n": 5}),
        ("Title\na,b\nx,y\n", {"a": "x", "b": "y"}),
    ],
)
def test_the_header_is_found(read, content, first):
    assert read(content)[0][0] == first


def test_a_missing_header_is_noted_and_can_be_declared(read):
    assert "header=False" in read("1,Ann\n2,Bo\n")[1]
    assert read("1,Ann\n", header=False) == ([{"column_1": 1, "column_2": "Ann"}], "")
    assert read("x,y\na,b\n1,2\n", header=2) == ([{"a": 1, "b": 2}], "")
    assert read(CLEAN, header=0) == (ROWS, "")


@pytest.mark.parametrize("cell", ['"Ann', '"Big" Ann'])
def test_a_stray_quote_does_not_swallow_the_rows_after_it(read, cell):
    rows, notes = read(f'a,b\n1,{cell}\n2,x\n3,"y, z"\n')
    assert [row["b"] for row in rows] == [cell, "x", "y, z"]
    assert "Line 2 has a stray" in notes


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(("cp1252", w) for w in ["José", "Müller Größe", "São João", "Åsa Øre"]),
        *(("cp949", w) for w in ["서울", "김철수 이영희", "사과 배", "똠방각하 판매 수량", "A형", "kg당"]),
        *(("gbk", w) for w in ["北京 上海", "张三", "苹果 香蕉", "销售额", "李四 王五"]),
        *(("shift_jis", w) for w in ["東京", "山田 佐藤", "りんご", "コーヒー 売上"]),
        ("cp1251", "Иванов Москва"),
    ],
)
def test_legacy_encodings_are_told_apart_from_a_word_or_two(read, encoding, words):
    content = "n,word\n" + "".join(f"1,{word}\n" for word in words.split())
    rows, notes = read(content.encode(encoding))
    assert [row["word"] for row in rows] == words.split()
    assert "Not UTF-8" in notes


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [("cp1252", "£12 fee"), ("cp1252", "5 € fee"), ("cp1252", "it’s"), ("cp1250", "opłata za usługę Łódź")],
)
def test_one_sign_in_a_statement_is_enough(read, encoding, cell):
    content = f"Date,Description,Amount,Balance\n2026-02-01,{cell},12.50,900.00\n"
    assert read(content.encode(encoding))[0][0]["Description"] == cell


def test_the_only_accent_may_come_late_or_last(read):
    rows, _ = read(("a,b\n" + f"1,{'x' * 100}\n" * 3000 + "2,café").encode("cp1252"))
    assert rows[-1]["b"] == "café"


def test_mixed_encodings_are_refused_by_line(read):
    with pytest.raises(TableError, match="line 4 is not valid utf-8"):
        read("a\nJosé\nZoë\n".encode() + "René\n".encode("cp1252"))


def test_a_guess_can_be_overruled(read):
    assert read("a b\nŁódź 1\n".encode("cp1250"), encoding="cp1250", separator=" ") == (
        [{"a": "Łódź", "b": 1}],
        "",
    )


def test_the_public_suites_parse_as_expected(shared):
    files = sorted((shared / "data/csv").glob("*/*.csv"))
    assert len(files) == 19
    for path in files:
        header, *body = raw_rows(path)
        spelled = [dict(zip(header, cells, strict=True)) for cells in body]
        expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        if isinstance(expected, dict):
            described = (row["describes"][0] for row in expected["tables"][0]["row"])
            expected = [dict.fromkeys(header, "") | {unquote(k): v for k, v in r.items()} for r in described]
        assert spelled == expected, path.name
        for row, cells in zip(read_table(path), expected, strict=True):
            dated = {"10/18/2010": "2010-10-18", "6/2/2010": "2010-06-02"}
            assert {k: "" if v is None else str(v) for k, v in row.items()} == {
                k: dated.get(v, v) for k, v in cells.items()
            }


def test_a_published_table_with_thousands_and_a_total(shared):
    rows = read_table(shared / "data/tasks/wtq/tables/204-149.csv")
    assert sum(row["Total"] for row in rows) == 2_770_000
    assert len(drain_notes()) == 1


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,city\nAnn,Oslo\n\nthing,colour\nPen,red\n", "Line 4 may start another"),
        ("a,b,n\nx,y,1\n,,\nStock,,\nthing,colour,\nPen,red,\n", "Line 4 may start another"),
        ("Sales,January\n\nname,city\nAnn,Oslo\n", "Line 3 may start another"),
        ("a,n,m\nx,1,5\n\nland,2020,2021\nz,3,4\n", "Line 4 starts another"),
        ("a,n,m\nx,1,5\n\nStock\n,2026-01-01,2026-02-01\nz,3,4\n", "Line 5 starts another"),
        ("a,n\nx,10\ny,25\nAverage,17.5\n", "(line 4) may be an average"),
        ("name,mass\n,kg\nA,1\n", "Line 2 ('kg') is a heading"),
        ("name,mass\n,kg\nA,1\nB,2\nC,5\n", "Lines 1 to 2 are the header"),
        ("name,mass,length\ntext,kg,m\nA,1,2\nB,3,\n", "Line 2 has words where"),
        ("land,n\nWorld,60\nA,10\nB,20\nC,30\n", "first row (line 2) may be a total"),
        ("land,n\nA,10\nB,20\nC,30\nAll,60\n", "last row (line 5) may be a total"),
        ("land,n\nA,1\nB,2\nNorth total,3\nC,4\nSouth total,4\n", "'North total' rows"),
        ("land;n\nA;1\nB;2\nGesamtergebnis;3\n", "total row (line 4) is already left out"),
        ("a,b,c,d,e,n\nx,x,x,x,x,1\ny,y,y,y,y,2\nz,,,,Total,9\n", "does not add up"),
        ("land\tn\nA\t1.234\nB\t12.500\nC\t900\n", "decimal=',' gives 1234"),
        ("land,share\nA,45%\nB,0.3\n", "'0.3' (line 3) is not multiplied"),
    ],
)
def test_what_may_not_be_what_it_seems_is_noted(read, content, cause, stream):
    assert cause in read(content, stream=stream)[1]


@pytest.mark.parametrize(
    "content",
    [
        "name,city\n\nAnn,Oslo\n\nBo,Rome\n\nCy,Bern\n",
        "name,n\nAnn,1\n\nBo,2\nCy,4\n",
        "name,year\nAnn,2019\n\nBo,2020\nCy,2021\n",
        "rating,n\nGood,10\nPoor,25\nAverage,12\n",
        "id,name\n0,a\n1,b\n2,c\n3,d\n",
        "film,n\nAlien,5\nTotal Recall,7\nUp,9\n",
        "name,n\nA,1.234\nB,12.5\nC,900\n",
        "name,n\nA,1.234\nB,12.500\nC,900.000\n",
    ],
)
def test_a_near_miss_brings_no_note(read, content):
    assert read(content)[1] == ""


def test_codes_with_a_point_keep_their_leading_zeros(read):
    assert [row["code"] for row in read("code,n\n01.1,1\n01.10,2\n10.2,4\n")[0]] == ["01.1", "01.10", "10.2"]


def test_quoted_lines_are_whole_wherever_the_file_is_cut_into_pieces(read, monkeypatch):
    content = 'sep=;\r\na;b\r\n1;x\r\n2;"y\r\n;z"\r\n3;"w"\r\n4;"open\r\n5;v\r\n6\r\n'
    for size in range(1, len(content)):
        monkeypatch.setattr("adaptive_agent.tables.read.files._PIECE", size)
        rows, notes = read(content)
        assert [row["b"] for row in rows] == ["x", "y\r\n;z", "w", '"open', "v", None]
        assert "Line 7 has a stray" in notes
        assert "Line 9 is ragged" in notes
