import pytest

from adaptive_agent.builder.verify.compare import compare_documents, compare_results, compare_tables
from adaptive_agent.builder.verify.figures import Known, stated_figures, values_in
from adaptive_agent.builder.verify.names import swapped, wrong_name


def unknown(answer, source):
    known = Known(values_in(source))
    return [figure.text for figure in stated_figures(answer) if not known.holds(figure)]


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("The mean is 186.67.", "186.66666666666666"),
        ("about 187", "186.666"),
        ("1,234,567 or 1.234.567 or 1 234 567", "1234567"),
        ("186,67 €", "186.666"),
        ("12.5%", "0.125"),
        ("1.2 million, 123만", "1234567"),
        ("a refund of 200, so -200", "-200"),
        ("1. Orc\n2. Wolf\n3) Dragon", ""),
        ("Saved to events2.csv and 2015.csv; e1 is the 3rd", ""),
        ("ids 1,4,2", "[1, 4, 2]"),
        ("on 2026-01-15", "2026-01-15"),
        ("평균은 186.67입니다", "186.6667"),
        ("3e-05", "0.00003"),
        ("1억 2,350만 247원, 약 1억 2천만", "123500247"),
        ("12만 3,500원, 3천5백", "123500 3 5"),
        ("3천500만", "35000000"),
        ("1위 Orc, 2번째 Wolf", ""),
        ("```python\nround(x, 2)\n```", ""),
    ],
)
def test_a_true_figure_raises_no_alarm(answer, source):
    assert unknown(answer, source) == []


@pytest.mark.parametrize(
    ("answer", "source", "figure"),
    [
        ("186.76", "186.666", "186.76"),
        ("It is 200.", "186.666", "200"),
        ("-200", "200", "-200"),
        ("평균은 190입니다", "186.67", "190"),
        ("1. Orc has 151", "150", "151"),
        ("2,600", "2500", "2,600"),
        ("+78", "-78", "+78"),
        ("12만 3,600원", "123500", "12만 3,600"),
    ],
)
def test_a_wrong_figure_is_found(answer, source, figure):
    assert unknown(answer, source) == [figure]


@pytest.mark.parametrize(
    ("first", "second", "answer", "finding"),
    [
        ("mean: 186.67", "186.66666", "186.67", "same"),
        ({"names": ["Orc", "Wolf"], "mean": 130}, "['Wolf', 'Orc']\nmean: 130.0", "Orc, Wolf: 130", "same"),
        ("country: Peru", "The top country is Peru", "Peru", "same"),
        ("mean: 186.67", "mean: 136.0", "186.67", "different"),
        ("mean: 5\nmedian: 7", "mean: 7\nmedian: 5", "mean 5, median 7", "different"),
        ({"names": ["Orc", "Wolf"]}, "['Orc', 'Wolf', 'Dragon']", "Orc and Wolf", "different"),
        ("country: Peru", "country: Chad", "Peru", "different"),
        ("std: 49.67", "std: 49.69", "49.67", "different"),
        ("7", "\n".join(map(str, range(50))), "7", "unclear"),
        ("7", "", "7", "unclear"),
        ("std: 35.24", "std: 35.2", "35.24", "unclear"),
        ("std: 35.24", "std: 35.2", "35.2", "same"),
        ("share: 61.9%", "share: 0.619433", "61.9%", "same"),
        ("share: 61.9%", "share: 0.609433", "61.9%", "different"),
        ("mean: 62", "mean: 61.75", "62", "unclear"),
        ("mean: 61", "mean: 61.75", "61", "different"),
        ("p: 4e-12", "p: 3.6e-10", "4e-12", "different"),
        ("x " + "9" * 290 + "e99", "1.5", "1", "unclear"),
        (["Wolf", "Elf", "Orc"], ["Orc", "Elf", "Wolf"], "Wolf, Elf, Orc", "unclear"),
        ("r: 0", "r: 0.04", "0", "different"),
        ("low: 75\nhigh: 153", "75 153", "75 to 153", "same"),
        ("month: 2026-03\n153", "2026-03 153", "2026년 3월: 153", "same"),
        ("2026-03-04 153", "2026-05-01 153", "March 4: 153", "unclear"),
        ("By region\nnorth: 153", "Result\nnorth: 153", "By region: north 153", "unclear"),
        ("more: yes\n153", "more: True\n153", "Yes, 153", "same"),
        ("more: True\n153", "more: False\n153", "Yes, 153", "different"),
        ([("a", 1), ("b", 2)], {"a": 2, "b": 1}, "a 1, b 2", "different"),
        ("total: 153", "best: 153\ntotal: 247", "153", "unclear"),
        ("all: ['a', 'b', 'c']\nsum: 9", "big: ['a', 'b']\nsum: 9", "9", "unclear"),
    ],
)
def test_results_are_compared_by_what_they_say(first, second, answer, finding):
    assert compare_results(first, second, answer) == finding


@pytest.mark.parametrize(
    ("second", "finding"),
    [
        ([["n", "id"], ["1.0", "a"], ["1", "b"], ["2", "c"]], "same"),
        ([["id", "n"], ["b", "1"], ["a", "1"], ["c", "2"]], "same"),
        ([["id", "n"], ["c", "2"], ["a", "1"], ["b", "1"]], "different"),
        ([["id", "n"], ["a", "1"], ["c", "2"]], "different"),
        ([["count", "ID"], ["1", "a"], ["1", "b"], ["2", "c"]], "same"),
        ([["id", "n"], ["a", "1"], ["c", "2"], ["b", "1"]], "unclear"),
        ([["id", "n"], ["a", "001"], ["b", "1"], ["c", "2"]], "different"),
        ([["id", "n", "x"], ["a", "1", ""], ["b", "1", ""], ["c", "2", ""]], "unclear"),
        ([["id", "n", "x"], ["a", "1", ""], ["b", "1", ""], ["c", "3", ""]], "different"),
        ([["id", "n"], ["a", "1"], ["b", "3"], ["c", "2"]], "different"),
    ],
)
def test_tables_may_differ_only_in_spelling_and_ties(second, finding):
    assert compare_tables([["id", "n"], ["a", "1"], ["b", "1"], ["c", "2"]], second) == finding


def test_documents_are_compared_by_their_data():
    assert compare_documents('{"a": [1, 2]}', '{\n "a": [1,2]\n}') == "same"
    assert compare_documents("Total: 247", "# Report\nThe total is 127.") == "different"
    assert compare_documents("Hello", "Hi") == "unclear"
    assert compare_documents("Total 247 from 4 rows", "Total 247 in 3 regions") == "unclear"
    assert compare_documents("south: 153 units\nnorth: 75 units", "north = 153\nsouth = 75") == "different"
    records = '[{{"r": "{}", "n": 153}}, {{"r": "{}", "n": 75}}]'
    assert compare_documents(records.format("a", "b"), records.format("b", "a")) == "different"


def test_a_row_count_on_one_side_disputes_nothing():
    assert compare_results("rows: 4\nsum: 247", "247", "247 in 4 rows", {4}) == "same"
    assert compare_results("rows: 4\nsum: 247", "247\nregions: 3", "247 in 4 rows", {4}) == "unclear"


def test_a_value_too_large_to_store_is_left_out():
    assert values_in("123456789012e300") == []


@pytest.mark.parametrize(
    ("answer", "is_swapped"),
    [
        ("| south | 153 |\n| north | 75 |", True),
        ("north는 75, south는 153입니다.", True),
        ("75 in north and 153 in south", True),
        ("153 in north, 75 in south and 19 in east.", False),
        ("South and north have 75 and 153.", False),
        ("1. **North**: 153 (62%)\n2. **South**: 75 (30%)", False),
        ("The winner beat south, with 153.", False),
        ("North has 153. That 153 is double what south sold.", False),
    ],
)
@pytest.mark.parametrize(
    "result", ["north: 153\nsouth: 75\neast: 19", [{"r": "north", "n": 153}, {"r": "south", "n": 75}]]
)
def test_figures_beside_each_others_labels_are_found(answer, result, is_swapped):
    assert bool(swapped(answer, [result])) == is_swapped


@pytest.mark.parametrize(
    ("answer", "is_wrong"),
    [
        ("Goblin.", True),
        ("Orc and Goblin", True),
        ("Orc and Wolf, but not Goblin", False),
        ("오크와 늑대", False),
        ("Two are stronger than Slime.", False),
    ],
)
def test_a_name_in_place_of_the_results_is_found(answer, is_wrong):
    column = frozenset({"orc", "wolf", "goblin", "slime"})
    assert bool(wrong_name(answer, "['Orc', 'Wolf']", "Which beat Slime?", "", [column])) == is_wrong
