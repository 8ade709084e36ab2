"""Exports as banks, shops, surveys and statistics offices write them; and how a reading is overruled."""

import random

import openpyxl
import pytest

from adaptive_agent.tables import TableError, drain_reads, profile, read_frame, read_table, sql

CASES = {
    "total-label.csv": ("Amount", [-300, 12.5, 500], "total"),
    "total-label-2.csv": ("Market Value", [1000, 3000, 500], "total"),
    "ga4-total.csv": ("Active users", [500, 310, 95, 40], "total?"),
    "openquote.tsv": ("year", [1999, 2001, 2004, 2010], "quote?"),
    "tab-after-quote.csv": ("Amount", [-1020, -35, 4000], None),
    "backslash.csv": ("note", ['he said "go", then left', "plain", 'a "b" c'], None),
    "versions.csv": ("release", ["3.9", "3.10", "3.11", "3.12"], "version?"),
    "birth.csv": ("date_of_birth", ["1991-04-23", "1958-07-16", "1964-10-30"], "year?"),
    "yymmdd.csv": ("거래일자", ["26.01.05", "26.01.17", "26.02.03"], "order?"),
    "currencies.xlsx": ("client", ["Ada", "Bo", "Cy"], "units?"),
    "percent.xlsx": ("product", ["A", "B", "C"], "unit"),
    "offsets.csv": ("at", [f"2026-03-02T{hour:02}:00:00+00:00" for hour in (7, 9, 11)], "offsets"),
    "spaced-sign.csv": ("amount", [40, -9.5, -1200, 300], "unit"),
    "eq.csv": ("ISBN", ["0123456789", None, "0987654321"], "wrapped"),
    "qualtrics.csv": ("Q1", [21, 22, 23, 24, 25, 26], "headers"),
    "tworow.xlsx": ("2026 Sales", [44, 66, 22], "headers"),
    "sidetables.xlsx": ("cost", [4, 60, 25], "tables?"),
    "footnote.csv": ("students", [120, 85, 40], "footer"),
    "wb.csv": ("2024 [YR2024]", [None, None, 3.5], "missing"),
    "root-parts.xlsx": ("id", [1, 2], None),
}


@pytest.mark.parametrize("name", CASES)
def test_each_shared_case_is_read_right_and_alike_by_every_reader(shared, causes, name):
    (column, values, cause), path = CASES[name], str(shared / "cases/files" / name)
    assert [row[column] for row in read_table(path)] == values
    notes = drain_reads()[0].notes
    assert cause in [note.cause + "?" * note.doubt for note in notes] if cause else not notes
    assert len(read_frame(path)) == len(values)
    assert drain_reads()[0].notes == notes
    assert sql(f"select count(*) from '{path}'").fetchone() == (len(values),)
    assert drain_reads()[0].notes == notes == profile(path, name=path).remarks


def test_clean_public_tables_raise_only_real_doubts(shared, causes):
    doubted = {}
    for path in sorted(shared.glob("data/tasks*/*/tables/*.csv")):
        read_table(path)
        if doubts := [cause for cause in causes() if cause.endswith("?")]:
            doubted[path.name] = doubts
    assert doubted == {
        "0020200722.csv": ["stray?"],  # TIE among the margins
        "2014_q4.csv": ["stray?"],  # two figures in one cell
        "cost_data_with_errors.csv": ["label_variants?"],
        "fb_articles_20180822_20180829_df.csv": ["label_variants?"],
    }


def bare_table(rng):
    makers = {
        "day": lambda: f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "shop": lambda: rng.choice(["Ayr", "Bo Li", "Çeşme", "서울", "Dee; Ltd", 'The "Inn"', "a, b"]),
        "units": lambda: str(rng.randint(1, 900)),
        "code": lambda: f"0{rng.randrange(1000):03}",
    }
    names = [rng.choice(["day", "shop"]), *rng.sample(["units", "code"], rng.randint(0, 2)), "amount"]
    makers["amount"] = lambda: f"{rng.randint(1000, 900_000) / 100:.2f}"
    return names, [[makers[name]() for name in names] for _ in range(rng.randint(4, 40))]


def as_text(rows, separator):
    def spelled(cell):
        return '"' + cell.replace('"', '""') + '"' if {separator, '"'} & set(cell) else cell

    return "".join(separator.join(map(spelled, row)) + "\n" for row in rows)


@pytest.mark.parametrize("seed", range(8))
def test_a_table_reads_as_the_bare_one_whatever_stands_around_it(read, seed):
    rng = random.Random(seed)
    for _ in range(25):
        names, body = bare_table(rng)
        bare = read(as_text([names, *body], ","))[0]
        assert len(bare) == len(body)
        amount = f"{sum(float(row[-1]) for row in body):.2f}"
        label = rng.choice(["Total", "TOTAL:", "Account total", "합계", "Yhteensä", "Σύνολο", ""])
        title = rng.choice([[], [["Sales 2026"]], [["Sales, by shop"], []], [["Account:", "12-34"], []]])
        total = rng.choice([[], [[label, *[""] * (len(names) - 2), amount]]])
        notes = [[], [["Source: the books"]], [[], ["* Figures for the last month may still be revised"]]]
        rows = [*title, names, *body, *total, *rng.choice(notes)]
        if rng.random() < 0.5:  # as a spreadsheet saves it
            rows = [row + [""] * (len(names) - len(row)) for row in rows]
        text = as_text(rows, rng.choice(",;\t|")).replace("\n", rng.choice(["\n", "\r\n"]))
        content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert read(content, stream=rng.random() < 0.3)[0] == bare, text


@pytest.mark.parametrize(
    ("content", "amounts", "expected"),
    [
        ("k,n\nA,120\nB,35\nC,48\nYhteensä,203\n", [120, 35, 48], ["total?"]),
        ("k,n,m\nA,120,7.5\nB,35,2.25\nC,48,1\nKaikki,203,10.75\n", [120, 35, 48], ["total"]),
        ("k,x,n\nA,p,10\nB,q,30\nSubtotal,,40\nVAT,,8\nTotal,,48\n", [10, 30], ["total"]),
        (
            "k,n\nA,11\nB,22\nX,33\nC,40\nD,51\nY,91\nZ,124\n",
            [11, 22, 33, 40, 51, 91],
            ["subtotal?", "total?"],
        ),
        (
            "on,n\n2026-01-01,120\n2026-01-02,35\n2026-01-03,48\n2026-01-04,203\n",
            [120, 35, 48, 203],
            ["total?"],
        ),
        ("id,k,n\n1,Alien,5\n2,Up,9\n3,Total Recall,7\n", [5, 9, 7], []),
        ("id,k,n\n1,a,5\n2,b,9\n3,,\n", [5, 9, None], []),
        ("on,k,n\nPosted\n2026-01-01,a,1\nPending\n2026-01-02,b,2\n", [1, 2], ["heading"]),
        ("on,k,n\n2026-01-01,a,1\n2026-01-02,b,2\n\nClosing balance,77\n", [1, 2], ["footer"]),
        ("on,k,n\n" + "2026-01-01,a,1\n" * 9 + "End,of,file\n", [1] * 9, ["footer?"]),
        ("k,n\nA,2026-01-05 10:00:00 +0100\n", ["2026-01-05 10:00:00+0100"], []),
        ("k,n\nA,1\nB,2\nCy,\n", [1, 2, None], []),
        ("k,n,m\nA,1,2\n\nStock\nthing,left,sold\nPen,5,6\n", [1], ["second?"]),
        ("k,n,,j,m\nA,1,,x,5\nB,2,,y,6\n,,,z,7\n", [1, 2, None], ["beside?"]),
        ("k,n,,m,j\nA,1,,4,5\nB,2,,5,6\n", [1, 2], []),
        ("k,n,m\nA,pending,pending\nB,1,2\nC,3,4\n", ["pending", 1, 3], ["stray?"]),
        ('k,t,n\n1,"12 High St,\nAyr, UK",5\n2,x,6\n', [5, 6], []),
        ('k,t,n\n"1","C:\\dir\\","5"\n', [5], []),
        ("k;n\nA;555 123 456\nB;555 987 654\n", ["555 123 456", "555 987 654"], ["code"]),
        ("k;n\nA;192.168.100.200\nB;10.0.0.1\n", ["192.168.100.200", "10.0.0.1"], ["code"]),
        ("k;n\nA;555 123 456\nB;12 500\n", [555123456, 12500], []),
        ("k,n\nA,3.9\nB,3.10\nC,2.05\n", [3.9, 3.1, 2.05], []),
        ("n\nAyr\nBo\nCy\nDee\nAYR\n", ["Ayr", "Bo", "Cy", "Dee", "AYR"], ["label_variants?"]),
        ("k,n\nA,:\nB,2\n", [None, 2], ["missing"]),
        ("k,n\nA,99.12.31\nB,98.01.02\n", ["1999-12-31", "1998-01-02"], ["year"]),
        ("k,n\nA,13/01/26\nB,20/02/26\n", ["2026-01-13", "2026-02-20"], ["year"]),
        ("n\nNorth\nnorth \nSouth\nSouth\n", ["North", "north", "South", "South"], ["label_variants?"]),
    ],
)
def test_structure_decides(read, causes, content, amounts, expected):
    assert [row["n"] for row in read(content)[0]] == amounts
    assert causes() == expected


@pytest.mark.parametrize(
    "head",
    [
        "Region,2025,,2026,\n,Q1,Q2,Q1,Q2\n",
        "Sales\n\n,2025,,2026,\nRegion,Q1,Q2,Q1,Q2\n",
        "Region,2025,2025,2026,2026\n,Q1,Q2,Q1,Q2\n",
    ],
)
def test_a_header_of_two_rows_is_joined(read, head):
    rows = read(head + "N,1,2,3,4\nS,5,6,7,8\n")[0]
    assert rows[0] == {"Region": "N", "2025 Q1": 1, "2025 Q2": 2, "2026 Q1": 3, "2026 Q2": 4}


@pytest.mark.parametrize(
    ("first", "name"),
    [("Tea,-3.50,4", "column_1"), ("7,8,9", "column_1"), ("size,8,10", "size"), ("land,2020,2021", "land")],
)
def test_a_first_row_like_the_others_is_no_header(read, first, name):
    rows = read(f"{first}\n" + f"{'5' if first[0] == '7' else 'Jam'},1.5,2\n" * 2)[0]
    assert (next(iter(rows[0])), len(rows)) == (name, 2 + (name == "column_1"))


MESSY = "k,v,,j\nunit,text,,x\nA,03/04/58,,1\nB,05/06/07,,n/a\na,oops,,3\n"


@pytest.mark.parametrize(
    ("options", "column", "values"),
    [
        ({"header": [1, 2]}, "k unit", ["A", "B", "a"]),
        ({"skip": 1}, "unit", ["A", "B", "a"]),
        ({"skip": [2, 5]}, "j", [1, None]),
        ({"range": "D2:D4"}, "x", [1, None]),
        ({"range": "A3:B4", "header": False}, "column_1", ["A", "B"]),
        ({"header": 2, "types": {"unit": "label", "x": str}}, "unit", ["A", "B", "A"]),
        ({"header": 2, "types": str}, "x", ["1", "n/a", "3"]),
        (
            {"header": 2, "types": {"text": "date"}, "dates": "mdy", "century": 2000},
            "text",
            ["2058-03-04", "2007-05-06", None],
        ),
    ],
)
def test_every_reader_takes_the_same_overruling(save, options, column, values):
    def plain(cells):
        return [None if cell is None or cell != cell else str(cell).removesuffix(".0")[:10] for cell in cells]

    path = save(MESSY)
    assert list(read_table(path, **options)[column]) == values
    assert plain(read_frame(path, **options)[column]) == plain(values)
    assert plain(row[column] for row in sql("from 't.csv'", **options)) == plain(values)
    assert sql("from 't.csv'", files={"t.csv": options}) == sql("from 't.csv'", **options)
    found = profile(path, **options)
    assert (found.rows, column in [one.name for one in found.columns]) == (len(values), True)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("k,n\nA,120\nB,35\nC,48\nAll,203\n", {"skip": [5]}),
        ("k,n\nA,120\nB,35\nC,48\nAll,203\n", {"totals": True}),
        ("k,n\nA,1\nB,2\nC,x\n", {"types": {"n": "number"}}),
        ("k,n\nA,3.9\nB,3.10\n", {"types": {"n": "text"}}),
        ("k,n\nA,26.01.05\nB,26.01.17\n", {"dates": "ymd"}),
        ("k,n\nA,16/07/58\n", {"century": 1900}),
        ("k,n,m\nA,1\nB,2,3\n", {"range": "A:C"}),
        ("k,n,m\nA,1,2\n\nStock\nthing,left,sold\nPen,5,6\n", {"range": "A1:3"}),
        ("k,n\nA,1\na,2\nA,3\n", {"types": {"k": "label"}}),
        ("k,date\nA,46037\n", {"types": {"date": "date"}}),
    ],
)
def test_the_option_that_a_doubt_names_settles_it(read, content, options):
    read(content)
    (doubt,) = (note for note in drain_reads()[0].notes if note.doubt)
    assert f"{next(iter(options))}=" in doubt.advice
    assert doubt.line
    assert "=" not in doubt.text
    read(content, **options)
    assert not [note for note in drain_reads()[0].notes if note.doubt]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"types": {"amount": "number"}}, "no column 'amount'"),
        ({"types": {"k": "money"}}, "types takes 'text'"),
        ({"range": "here"}, "such as 'A3:D20'"),
        ({"skip": ["x"]}, "line numbers"),
        ({"dates": "%d/%m"}, "'dmy', 'mdy', 'ymd'"),
    ],
)
def test_a_wrong_option_says_what_is_right(read, options, advice):
    with pytest.raises(TableError, match=advice):
        read(MESSY, **options)


def test_a_read_tells_its_types_and_the_labels_of_small_categories(read):
    read("id,kind,price\n1,a,2\n2,b,2.5\n3,a,\n")
    (found,) = drain_reads()
    assert found.rows == 3
    assert found.columns == (("id", "int", None), ("kind", "str", ("a", "b")), ("price", "float", None))


ROWS = "A,120\nB,35\nC,48\n"


@pytest.mark.parametrize(
    ("content", "amounts", "expected"),
    [
        (f"Sales report, January 2026\nk,n\n{ROWS}", [120, 35, 48], ["title"]),
        (f"Sales report, January, all shops\n\nk,n\n{ROWS}", [120, 35, 48], ["title"]),
        (f"first name, n\n{ROWS}", [120, 35, 48], []),
        (f"k,n\n{ROWS}* provisional, see notes\nSource: ONS, 2025, table 4\n", [120, 35, 48], ["footer"]),
        ("k,n\nA,x\nB,y\n\nFigures are rounded, and may not add up\n", ["x", "y"], ["footer"]),
        (f"k,n\n{ROWS}\nMary Ann, 31\n", [120, 35, 48, 31], []),
        ("k, n\nAl Bo, x\nCy Di, y\n\nEd Fay, z\n", ["x", "y", "z"], []),
        (f"k,n\n--,----\n{ROWS}\n(3 rows affected)\n", [120, 35, 48], ["footer"]),
        ("k,n\n#1001,1\n#1002,\n#1003,4\n", [1, None, 4], []),
        ("k,n\n1001,1\nA100,\n1003,4\n", [1, None, 4], ["stray?"]),
        ("k,n\nAlien,8\nHeat,7\nThe Lord of the Rings,\n", [8, 7], ["footer?"]),
        ("k,n,,j,m\nA,1,,x,5\nB,2,,y,6\nC,3,,,\n", [1, 2, 3], ["beside?"]),
        ("k,n\nA,1.2\nB,1.10\nC,2.0\n", ["1.2", "1.10", "2.0"], ["version?"]),
        ("k,n\nA,1.5\nB,2.25\nC,3.10\n", [1.5, 2.25, 3.1], []),
        (
            "on,k,n\n2026-01-02,a,12.5\n2026-01-03,b,30.1\n2026-01-05,c,8.2\n2026-01-09,Total Gym,50.8\n",
            [12.5, 30.1, 8.2],
            ["total?"],
        ),
    ],
)
def test_records_are_told_from_what_stands_around_them(read, causes, content, amounts, expected):
    assert [row["n"] for row in read(content)[0]] == amounts
    assert causes() == expected


def test_a_first_record_without_its_number_is_no_row_of_units(read):
    rows = read("id,k,n,due\n,Walk-in,TBD,TBC\n" + "2,b,25,2026-01-02\n" * 4)[0]
    assert [row["k"] for row in rows] == ["Walk-in", *"bbbb"]


@pytest.mark.parametrize(
    ("more", "options", "amounts", "expected"),
    [
        ([["Kokku", "=SUM(B2:B3)"]], {}, [1, 2], ["total"]),
        ([["c", 9], ["Keskiarvo", "=AVERAGE(B2:B4)"]], {}, [1, 2, 9, 4], ["subtotal?"]),
        ([["North", "=SUBTOTAL(9,B2:B3)"], ["c", 9]], {}, [1, 2, 3, 9], ["subtotal?"]),
        ([["North", "=SUM(B2:B3)"], ["c", 9]], {"skip": [4]}, [1, 2, 9], []),
    ],
)
def test_a_formula_over_its_own_column_marks_a_total(causes, more, options, amounts, expected):
    book = openpyxl.Workbook()
    for row in [["k", "n"], ["a", 1], ["b", 2], *more]:
        book.active.append(row)
    book.save("t.xlsx")
    assert read_table("t.xlsx", **options)["n"] == amounts
    assert causes() == expected
