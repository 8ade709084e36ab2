import pytest

from adaptive_agent.tables import drain_notes, read_table


@pytest.fixture
def column(read):
    def column(cells, separator=",", name="v", **options):
        lines = [f"k{separator}{name}", *(f'x{separator}"{cell}"' for cell in cells)]
        rows, notes = read("\n".join(lines), **options)
        return [row[name] for row in rows], notes

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "", "3504.", ".5", "+4", "1.5e3"], [1, -2.5, None, 3504.0, 0.5, 4, 1500.0]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["1'234.50", "1 000", "1\u202f000"], [1234.5, 1000, 1000]),
        (["−5", "１２", "7-"], [-5, 12, -7]),
        (["14.891", "106.025"], [14.891, 106.025]),
        (["TRUE", "false"], [True, False]),
        (["NA", "DE", "None"], ["NA", "DE", "None"]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["12345678901234567.0", "1.0"], ["12345678901234567.0", "1.0"]),
        (["2026-01", "2026-02"], ["2026-01", "2026-02"]),
        (["8/10", "3/12"], ["8/10", "3/12"]),
        (["+4915112345678", "+15551234567"], ["+4915112345678", "+15551234567"]),
        (["12E3", "10²", "1_000"], ["12E3", "10²", "1_000"]),
        (["1.2.10", "2.0.11"], ["1.2.10", "2.0.11"]),
        (["31/01/2026", "03/04/2026"], ["2026-01-31", "2026-04-03"]),
        (["1/31/2026", "3/4/2026 1:05 PM"], ["2026-01-31", "2026-03-04 13:05"]),
        (["03.04.2026"], ["2026-04-03"]),
        (["2026/4/3", "2026. 4. 3.", "2026년 4월 3일", "2026年4月3日"], ["2026-04-03"] * 4),
        (["3 Apr 2026", "03-APR-2026", "April 3rd, 2026", "3. April 2026"], ["2026-04-03"] * 4),
        (["2026-04-03T10:00:00Z"], ["2026-04-03T10:00:00Z"]),
    ],
)
def test_clear_spellings_need_no_note(column, cells, values):
    assert repr(column(cells)) == repr((values, ""))


@pytest.mark.parametrize(
    ("cells", "separator", "values", "cause"),
    [
        (["1,234"], ",", [1234], "decimal=',' gives 1.234"),
        (["1,234"], ";", [1.234], "decimal='.' gives 1234"),
        (["1.234"], ";", [1.234], "decimal=',' gives 1234"),
        (["1,2", "3,4"], ",", [1.2, 3.4], "decimal commas"),
        (["1,5", "2.5"], ";", [1.5, 2.5], "mixes decimal points and commas"),
        (["$1,200.50", "-$3"], ",", [1200.5, -3], "is in $"),
        (["45%", "7.5 %"], ",", [45, 7.5], "is in %"),
        (["(200)", "5"], ",", [-200, 5], "read as -200"),
        ([" $  7.50 ", " $ (8.00)", " $ -   "], ",", [7.5, -8, None], "read as -8"),
        (["2026.09", "2026.10"], ",", ["2026.09", "2026.10"], "may hold months"),
        (["Jan-26", "Feb 2026", "03/2026"], ",", ["Jan-26", "Feb 2026", "03/2026"], "not sort as dates"),
        (["1/31/2026 10:00 EST"], ",", ["1/31/2026 10:00 EST"], "not sort as dates"),
        (["$5", "€5"], ",", ["$5", "€5"], "mixes the units"),
        (["1", "n/a", "#DIV/0!"], ",", [1, None, None], "read as None"),
        (["1", "2", "about 3"], ",", [1, 2, "about 3"], "'about 3'"),
        (["1", "b", "c"], ",", ["1", "b", "c"], "some cells are numbers"),
        (["1.23E+15"], ",", [1.23e15], "has rounded it"),
        (["1.1", "1.10"], ",", ["1.1", "1.10"], "would lose its zero"),
        (["03/04/2026"], ",", ["03/04/2026"], "dates='dmy' or 'mdy'"),
        (["13/04/2026", "04/13/2026"], ",", ["13/04/2026", "04/13/2026"], "mixes day-first"),
        (["13/04/26"], ",", ["2026-04-13"], "two-digit years"),
        (
            ["2026-01-01", "2026-01-02", "2026-02-30"],
            ",",
            ["2026-01-01", "2026-01-02", "2026-02-30"],
            "02-30",
        ),
    ],
)
def test_doubtful_spellings_name_their_cause(column, cells, separator, values, cause):
    found, notes = column(cells, separator)
    assert found == values
    assert cause in notes


def test_options_settle_a_doubt(column):
    assert column(["1.234"], decimal=",") == ([1234], "")
    assert column(["03/04/2026"], dayfirst=True) == (["2026-04-03"], "")
    assert column(["03/04/2026"], dayfirst=False) == (["2026-03-04"], "")


def test_other_columns_settle_a_doubt_and_say_so(read):
    rows, notes = read("a;b;c;d\n1.200;2,5;03/04/2026;25/04/2026\n")
    assert rows == [{"a": 1200, "b": 2.5, "c": "2026-04-03", "d": "2026-04-25"}]
    assert "'1.200' (line 2) is read as 1200" in notes
    assert "follows the file's other dates" in notes


@pytest.mark.parametrize("name", ["order_date", "Day"])
def test_day_counts_under_a_date_heading_are_noted(column, name):
    assert "spreadsheet dates" in column(["46037"], name=name)[1]


def test_a_stream_notes_what_contradicts_its_sample(save):
    filler = "x" * 200
    path = save("a;b;c\n" + f"1;2;{filler}\n" * 6000 + "007;1,234;y\nTotal;12001;\n")
    rows = read_table(path, stream=True)
    last = list(rows)[-1]
    notes = "\n".join(drain_notes())
    assert last["a"] == "007"
    assert "'007'" in notes
    assert "'1,234'" in notes
    assert "does not add up" in notes


def test_a_stream_drops_a_true_total_and_can_be_read_twice(save):
    rows = read_table(save("a,b\n" + f"{'x' * 200},2\n" * 6000 + "Total,12000\n"), stream=True)
    assert [sum(row["b"] for row in rows) for _ in range(2)] == [12000, 12000]
