import pytest

from adaptive_agent.builder.verify.compare import compare_documents, compare_results, compare_tables
from adaptive_agent.builder.verify.figures import Known, stated_figures, values_in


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
        ([["id", "n"], ["a", "1"], ["b", "3"], ["c", "2"]], "different"),
    ],
)
def test_tables_may_differ_only_in_spelling_and_ties(second, finding):
    assert compare_tables([["id", "n"], ["a", "1"], ["b", "1"], ["c", "2"]], second) == finding


def test_documents_are_compared_by_their_data():
    assert compare_documents('{"a": [1, 2]}', '{\n "a": [1,2]\n}') == "same"
    assert compare_documents("Total: 247", "# Report\nThe total is 127.") == "different"
    assert compare_documents("Hello", "Hi") == "unclear"
