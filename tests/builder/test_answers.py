"""Whether an answer says what its values say. Every answer here has right values behind it."""

import pytest

from adaptive_agent.builder.answers.citations import fill, unfinished
from adaptive_agent.builder.answers.reading import Given, read_answer

REGIONS = {"by_region": {"north": 153, "south": 116, "east": 19}}
ROWS = {"rows": [{"r": "north", "n": 153, "mean": 51.0}, {"r": "south", "n": 75, "mean": 37.5}]}


def cautions(answer, values, **given):
    return read_answer(fill(answer, values), values, Given(**given)).cautions


@pytest.mark.parametrize(
    ("answer", "values"),
    [
        ("The mean is 186.67, or about 187.", {"mean": 186.66666}),
        ("1,234,567, 1.234.567, 1 234 567, 1.2 million or 123만", {"total": 1234567}),
        ("186,67 €", {"total": 186.666}),
        ("평균은 186.67입니다", {"mean": 186.666}),
        ("North has 44.2% of sales.", {"share": 0.4422}),
        ("North has {share_pct:.1f}%.", {"share_pct": 0.4422}),
        ("Sales fell {size:.1f}%.", {"change_pct": -7.9, "size": 7.9}),
        ("All three regions are counted, from two files: {by_region}.", REGIONS),
        ("It is 346 across all four quarters.", {"total": 346}),
        ("Sales fell by 79.", {"change": -79}),
        ("It had the biggest fall, at 650 kg.", {"change_kg": -650}),
        ("Amy is over by {amy_over} in total.", {"amy_over": 18.5, "total_over": 58.4}),
        ("p = 3e-05, below the 5% level.", {"p": 0.00003}),
        ("It is 346. I read the file as UTF-8 and rounded to 2 decimals.", {"total": 346}),
        ("57.67, with a 95% interval of ±38.04.", {"mean": 57.667, "margin": 38.04}),
        ("1. Orc\n2. Wolf", {"names": ["Orc", "Wolf"]}),
        ("On 15 January 2026.", {"day": "2026-01-15"}),
        ("153 in north, 116 in south and 19 in east.", REGIONS),
        ("1. **North**: 153\n2. **South**: 116", REGIONS),
        ("North sold the most (153), and east the least.", REGIONS),
        ("| region | n | mean |\n|---|---|---|\n| north | 153 | 51 |\n| south | 75 | 37.5 |", ROWS),
        ("By region:\n\n{rows}", ROWS),
    ],
)
def test_a_faithful_answer_raises_no_caution(answer, values):
    assert cautions(answer, values) == []


@pytest.mark.parametrize(
    ("answer", "values", "says"),
    [
        ("186.76", {"mean": 186.666}, "not one of the values"),
        ("North leads south by 37.", REGIONS, "37 is not one"),
        ("South sold 153.", REGIONS, "belongs to north"),
        ("South sold {by_region.north}.", REGIONS, "belongs to north"),
        ("north는 116, south는 153입니다.", REGIONS, "belongs to"),
        ("| south | 153 |\n| north | 75 |", ROWS, "belongs to"),
        ("| region | mean | n |\n|---|---|---|\n| north | 153 | 51 |", ROWS, "belongs to"),
        ("The total is 4 and the rows are 247.", {"total": 247, "rows": 4}, "belongs to"),
        ("East sold the most, with 19.", REGIONS, "east alone to be the highest"),
        ("Sales rose {size:.1f}%.", {"change_pct": -7.9, "size": 7.9}, "other sign"),
        ("Sales rose by 79.", {"change": -79.004, "size": 79.0}, "other sign"),
        ("Of 3 in all, three orders were late.", {"total": 3, "late_orders": 5}, "three is not one"),
        ("Six tools are late, and owe 818.", {"late": 5, "owed": 818}, "six is not one"),
        ("Two are late, and owe 818.", {"late": 5, "owed": 818}, "two is not one"),
        ("Sales rose by 79.", {"change": -79}, "other sign"),
        ("Sales fell by {change}.", {"change": 79}, "other sign"),
        ("The total is 346 million.", {"total": 346}, "another scale"),
        ("North has 0.44% of sales.", {"share": 0.4422}, "another scale"),
        ("It takes {wait_minutes} hours.", {"wait_minutes": 12}, "another unit"),
        ("In tonnes per acre, wheat gave 8.2.", {"tonnes_per_ha": 8.19}, "another unit"),
        ("It was {drop_kg} kg higher.", {"drop_kg": 1090}, "other sign"),
        ("On 2026-04-03.", {"day": "2026-03-04"}, "not one of the values"),
        ("Yes, it is.", {"is_over": False}, "says yes"),
        ("Orc did.", {"winners": ["Orc", "Wolf"]}, "does not name Wolf"),
    ],
)
def test_an_answer_that_misstates_a_value_is_caught(answer, values, says):
    assert says in " ".join(cautions(answer, values))


def test_another_label_of_the_same_column_is_caught():
    given = {"asked": "Total for Leeds?", "categories": [["Leeds", "York"]]}
    assert cautions("Leeds sold 12, more than York.", {"total": 12}, **given) == []
    assert cautions("York sold 12.", {"total": 12}, **given)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{total} {total:,.2f} {{total}}", "1234.5 1,234.50 1234.5"),
        ("{by.a} {by['b c']} {rows[0].n} {flag}", "1 2 3 yes"),
        ("{other} {} {total!r} {total.__class__}", "{other} {} {total!r} {total.__class__}"),
        ("{rows}", "| n | t |\n| --- | --- |\n| 3 | a\\|b |"),
        ("{text}", "{total}"),
    ],
)
def test_citations_are_filled_and_other_braces_stay(text, filled):
    values = {"total": 1234.5, "by": {"a": 1, "b c": 2}, "rows": [{"n": 3, "t": "a|b"}], "flag": True}
    assert fill(text, values | {"text": "{total}"}).text == filled


def test_a_citation_in_json_stays_json():
    filled = fill('{"n": {total}, "who": "{name}"}', {"total": 5, "name": 'A "B"'}, as_json=True)
    assert filled.text == '{"n": 5, "who": "A \\"B\\""}'


def test_only_an_open_citation_is_held_back_from_the_stream():
    assert [unfinished(text) for text in ("a {to", "a {total}", "a {\nb")] == [2, 9, 5]
