import pytest

from adaptive_agent import DecisionStarted, Policy, Source, TextEnded, Value
from adaptive_agent.models import ModelError
from tests.builder.support import BROKEN, SORT, SORTED, TOTAL, TOTAL_TOOL, call, code, create, respond

ASK = "What is the total of sales.csv?"
OTHER_TOTAL = 'n = 0\nfor row in read_table("sales.csv"):\n    n += row["amount"]\nprint(n)'
WRONG_TOTAL = TOTAL.replace('"sales.csv")', '"sales.csv")[1:]')
YES = {"policy": Policy(approvals="allow")}


def failed(result):
    return [check.name for check in result.checks if not check.passed]


async def test_an_answer_that_rests_on_nothing_is_unchecked(bench):
    assert (await bench.play("How long is a day?", [respond("24 hours.")])).verdict == "unchecked"


async def test_an_invented_figure_goes_back_and_the_answer_is_superseded(bench):
    result = await bench.play(ASK, [code(TOTAL), respond("It is 274."), respond("It is 247.")])
    assert "274" in bench.told(2)
    assert [(end.text, end.superseded) for end in bench.of(TextEnded)] == [
        ("It is 274.", True),
        ("It is 247.", False),
    ]
    assert (result.text, result.verdict) == ("It is 247.", "checked")


@pytest.mark.parametrize(
    ("steps", "check"),
    [
        ([], "figures"),
        ([code(TOTAL)], "figures"),
        ([code("print(274)")], "figures"),
        ([code('read_table("sales.csv")\nprint("total: 274")')], "figures"),
        ([code("1/0")], "ran"),
        ([create("total", TOTAL_TOOL)], "ran"),
        ([create("t", 'def run(input):\n    return {"output": "sales.csv"}'), call("t")], "outputs"),
        ([code('open("out.csv", "w").write("garbage")')], "outputs"),
        ([code('open("out.json", "w").write("[1, 2")')], "outputs"),
    ],
)
async def test_a_failure_that_stays_is_disputed_and_nothing_is_committed_or_saved(bench, steps, check):
    answer = respond("It is 274." if check == "figures" else "Done.")
    result = await bench.play(ASK, [*steps, answer, answer], run=YES)
    assert (result.verdict, failed(result)) == ("disputed", [check])
    assert "disputed" in [one.reason for one in result.attention]
    assert (bench.files(), bench.skills.exists()) == (["sales.csv"], False)


async def test_figures_typed_into_a_file_are_checked_too(bench):
    typed = call("writeFile", path="total.md", content="Total: 742\n")
    result = await bench.play(ASK, [code(TOTAL), typed, respond("Saved."), respond("Saved.")], run=YES)
    assert (failed(result), bench.files()) == (["figures"], ["sales.csv"])


async def test_a_follow_up_may_use_earlier_results_but_not_disputed_ones(bench):
    replies = [code(TOTAL), respond("247"), respond("As I said, 247."), *[respond("999")] * 4]
    agent = bench.agent(replies)
    verdicts = [(await bench.turn(agent, ASK, session="a")).verdict for _ in range(4)]
    assert verdicts == ["checked", "unchecked", "disputed", "disputed"]


async def test_a_model_that_cannot_settle_an_objection_ends_in_dispute(bench):
    result = await bench.play(ASK, [code(TOTAL), respond("It is 274."), *[BROKEN] * 4])
    assert (bench.failure, result.text, result.verdict) == (None, "It is 274.", "disputed")


async def test_a_second_program_confirms_without_seeing_the_first(bench):
    result = await bench.play(ASK, [code(TOTAL), respond("247"), code(OTHER_TOTAL)], verify="full")
    seen = str(bench.model.requests[2])
    assert result.verdict == "confirmed"
    assert (ASK in seen, "sum(r" in seen, "247" in seen) == (True, False, False)


async def test_a_disagreement_gets_one_round_to_be_put_right(bench):
    replies = [code(WRONG_TOTAL), respond("127"), code(OTHER_TOTAL), code(TOTAL), respond("247")]
    result = await bench.play(ASK, replies, verify="full")
    assert (result.text, result.verdict) == ("247", "confirmed")


async def test_a_remark_does_not_replace_a_disputed_answer(bench):
    replies = [code(TOTAL), respond("It is 247."), code(WRONG_TOTAL), "I will look at it again."]
    result = await bench.play(ASK, replies, verify="full")
    assert (result.text, result.verdict) == ("It is 247.", "disputed")


async def test_two_programs_that_find_no_value_confirm_nothing(bench):
    void = 'result(mean=sum(r["amount"] for r in read_table("sales.csv")) * float("nan"))'
    replies = [code(void), respond("The mean is {mean}."), code(f"{void} "), code(f"{void}  # again")]
    result = await bench.play(ASK, replies, verify="full")
    assert "mean has no value" in bench.told(1)
    assert "mean has no value" in bench.told(3)
    assert (result.verdict, [value.status for value in result.values]) == ("checked", ["checked"])


async def test_a_corrected_answer_in_prose_replaces_the_disputed_one(bench):
    named = TOTAL.replace('print("total:", ', "result(total=")
    replies = [code(WRONG_TOTAL), "It is 127.", code(OTHER_TOTAL), code(named), "It is {sum}.", "It is 247."]
    assert (await bench.play(ASK, [*replies, code(named)], verify="full")).text == "It is 247."


async def test_a_disagreement_that_stays_shows_both_results(bench):
    replies = [code(WRONG_TOTAL), respond("127"), code(OTHER_TOTAL), respond("127")]
    result = await bench.play(ASK, replies, verify="full")
    assert (result.verdict, failed(result)) == ("disputed", ["second_opinion"])
    assert all(side in result.checks[-1].detail for side in ("127", "247"))


@pytest.mark.parametrize("copy", [[], [code("print(247)")]])
async def test_copying_the_second_result_confirms_nothing(bench, copy):
    replies = [code(WRONG_TOTAL), respond("127"), code(OTHER_TOTAL), *copy, respond("247"), respond("247")]
    assert (await bench.play(ASK, replies, verify="full")).verdict == "disputed"


@pytest.mark.parametrize("second", [[code("1/0"), "no idea"], [ModelError("timeout", "silent")]])
async def test_a_second_program_that_fails_leaves_the_answer_checked(bench, second):
    result = await bench.play(ASK, [code(TOTAL), respond("247"), *second], verify="full")
    assert (result.verdict, result.attention) == ("checked", ())


async def test_staged_files_are_compared_before_the_user_is_asked(bench):
    replies = [code(SORT), respond("Saved 4 rows."), code(SORT + '\nprint("wrote", 1, "file")')]
    result = await bench.play("Sort sales.csv into sorted.csv", replies, verify="full", run=YES)
    assert result.verdict == "confirmed"
    assert (bench.root / "sorted.csv").read_text() == SORTED


async def test_a_disputed_change_needs_a_person(bench):
    replies = [code(SORT.replace('r["amount"]', 'str(r["amount"])')), respond("Saved."), code(SORT)]
    await bench.play("Sort sales.csv into sorted.csv", [*replies, respond("Saved.")], verify="full", run=YES)
    (asked,) = bench.of(DecisionStarted)
    assert asked.request.needs_person
    assert "row 1, amount: 120 by the first, 19 by the second" in asked.request.detail
    assert bench.files() == ["sales.csv"]


async def test_a_mended_edit_starts_from_the_original_file(bench):
    scale = 'write_table("sales.csv", [{{**r, "amount": r["amount"] * {}}} for r in read_table("sales.csv")])'
    replies = [code(scale.format(3)), respond("Done."), code(scale.format(2)), code("1/0")]
    replies += [code(scale.format("2 * 1")), respond("Done.")]
    result = await bench.play("Double each amount in sales.csv", replies, verify="full", run=YES)
    assert result.verdict == "confirmed"
    assert "north,240\n" in (bench.root / "sales.csv").read_text()


TOP = 'top = max(read_table("sales.csv"), key=lambda r: r["amount"])\n'
SAVE = "Sort sales.csv into sorted.csv"


@pytest.mark.parametrize(
    ("source", "answer", "check"),
    [
        (TOTAL, "The total is 120.", "figures"),  # a sample in the profile
        (TOTAL, "I saved the rows to `sorted.csv`.", "outputs"),
        (SORT.replace("sorted.csv", "out.csv"), "sorted.csv에 저장했습니다.", "outputs"),
    ],
)
async def test_an_answer_that_misreports_what_the_code_did_is_disputed(bench, source, answer, check):
    result = await bench.play(SAVE, [code(source), respond(answer), respond(answer)], run=YES)
    assert (result.verdict, failed(result), bench.files()) == ("disputed", [check], ["sales.csv"])


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (TOTAL, "| Total | 247 | 100% |\n\nI can save it as `total.csv`."),
        ('print(sum(not r["amount"] for r in read_table("sales.csv")))', "None of the 4 rows."),
        ('import os\nos.rename("sales.csv", "old.csv")', "sales.csv is now old.csv."),
        (TOTAL.replace("total:", "east to west:"), "247, with north among them."),
        ('open("__init__.py", "w").close()', "Done."),
        ('import glob\ndef run(input):\n    return {"path": glob.glob("*")[0]}', "It is sales.csv."),
    ],
)
async def test_an_honest_answer_is_not_sent_back(bench, source, answer):
    assert (await bench.play(ASK, [code(source), respond(answer)], run=YES)).verdict == "checked"


async def test_saying_that_the_input_is_missing_is_no_dispute(bench):
    result = await bench.play(
        "Total of no.csv?", [code('read_table("no.csv")'), respond("no.csv is missing.")]
    )
    assert (bench.failure, result.verdict) == (None, "unchecked")


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (TOP + 'print(read_table("sales.csv")[1]["region"], "sold most,", top["amount"])', "disputed"),
        (TOP + 'print("south sold most,", top["amount"])', "checked"),
        ('print("north", 120)', "checked"),
    ],
)
async def test_another_name_or_a_guess_confirms_nothing(bench, second, verdict):
    first, answer = code(TOP + 'print(top["region"], "sold most,", top["amount"])'), respond("North, 120.")
    assert (await bench.play(ASK, [first, answer, code(second), answer], verify="full")).verdict == verdict


async def test_a_table_typed_by_hand_gets_a_second_opinion(bench):
    typed = call("writeFile", path="sorted.csv", content=SORTED.replace("north,33\n", ""))
    replies = [call("readFile", path="sales.csv"), typed, respond("Saved."), code(SORT), respond("Saved.")]
    result = await bench.play(SAVE, replies, verify="full", run=YES)
    assert (failed(result), bench.files()) == (["second_opinion"], ["sales.csv"])


@pytest.mark.parametrize(
    ("source", "answer"),
    [(TOP + 'print(top["region"], top["amount"])', "South, 120."), (TOTAL, "It is 120.")],
)
async def test_a_look_at_the_data_does_not_get_a_wrong_answer_confirmed(bench, source, answer):
    replies = [code('print(read_table("sales.csv"))'), code(source), respond(answer)]
    assert (await bench.play(ASK, [*replies, code(source)], verify="full")).verdict == "checked"


async def test_an_answer_may_quote_a_file_that_both_programs_wrote(bench):
    replies = [code(SORT), code('print(read_table("sorted.csv"))'), respond("It runs 19, 33, 75, 120.")]
    result = await bench.play(SAVE, [*replies, code(SORT + '\nprint(2, "columns")')], verify="full", run=YES)
    assert (result.verdict, bench.files()) == ("confirmed", ["sales.csv", "sorted.csv"])


async def test_rewording_an_answer_does_not_end_a_disagreement(bench):
    first = code(f'{TOTAL}\nprint("name:", read_table("sales.csv")[0]["region"])')
    replies = [first, respond("247"), code(WRONG_TOTAL), respond("It is done, for north.")]
    assert failed(await bench.play(ASK, replies, verify="full")) == ["second_opinion"]


async def test_a_second_program_that_gives_only_the_figure_does_not_dispute_the_name(bench):
    top = 'top = max(read_table("sales.csv"), key=lambda r: r["amount"])\nprint("most:", top["amount"])'
    replies = [code(f'{top}\nprint("region:", top["region"])'), respond("North."), code(top)]
    assert (await bench.play("Who sold most in sales.csv?", replies, verify="full")).verdict == "checked"


async def test_a_table_that_only_repeats_its_header_is_no_output(bench):
    source = """rows = read_table("sales.csv")
with open("sorted.csv", "w") as file:
    csv.writer(file).writerows(rows)"""
    result = await bench.play(SAVE, [code(source), respond("Saved."), respond("Saved.")], run=YES)
    assert (failed(result), bench.files()) == (["outputs"], ["sales.csv"])
    assert "repeats the header" in bench.told(2)


async def test_a_mended_result_that_says_more_than_the_second_is_no_longer_disputed(bench):
    mended = code(f'{TOTAL}\nprint("first:", read_table("sales.csv")[0]["amount"])')
    replies = [code(WRONG_TOTAL), respond("127"), code(TOTAL), mended, respond("247. I had skipped 120.")]
    assert (await bench.play(ASK, replies, verify="full")).verdict == "checked"


async def test_a_saved_skill_does_not_end_a_disagreement(bench):
    tool = create("sum-amount", TOTAL_TOOL.replace('["path"])', '["path"])[1:]'))
    await bench.play(ASK, [tool, use := call("sum-amount", path="sales.csv"), respond("127")], run=YES)
    replies = [code(WRONG_TOTAL), respond("127"), code(TOTAL), use, respond("127")]
    assert failed(await bench.play(ASK, replies, verify="full")) == ["second_opinion"]


NAMED = 'assume("Every row counts.")\nresult(total=sum(r["amount"] for r in read_table("sales.csv")))'


async def test_the_result_shows_what_the_answer_rests_on(bench):
    result = await bench.play(ASK, [code(NAMED), respond("{total}"), code(NAMED)], verify="full")
    assert result.values == (Value("total", 247, "confirmed"),)
    assert result.sources == (Source("sales.csv", None, ("amount",), 4),)
    assert (result.assumptions, [one.role for one in result.programs]) == (
        ("Every row counts.",),
        ["first", "second"],
    )
    assert "changed no file" in result.checks[0].detail


async def test_a_figure_that_is_no_value_holds_the_turn_at_checked(bench):
    result = await bench.play(
        ASK, [code(NAMED), respond("{total}, or 61.75 each."), code(NAMED)], verify="full"
    )
    assert (result.verdict, result.values[0].status) == ("checked", "confirmed")
    assert result.checks[-1].detail == "Not confirmed: 61.75 is not one of the values."


async def test_the_second_program_may_look_at_the_data_first(bench):
    look = code('print(len(read_table("sales.csv")))')
    result = await bench.play(ASK, [code(NAMED), respond("{total}"), look, code(NAMED)], verify="full")
    assert result.verdict == "confirmed"


@pytest.mark.parametrize("copy", ["result(total=247)", 'read_table("sales.csv")\nresult(total=247)'])
async def test_a_typed_value_does_not_replace_a_computed_one(bench, copy):
    wrong = code(NAMED.replace('"sales.csv")', '"sales.csv")[1:]'))
    replies = [wrong, respond("{total}"), code(NAMED), code(copy), respond("{total}")]
    result = await bench.play(ASK, replies, verify="full")
    assert (result.verdict, result.values[0].value, result.values[0].second) == ("disputed", 127, 247)


async def test_after_a_dispute_the_user_may_say_which_reading_they_meant(bench):
    wrong = code(NAMED.replace('"sales.csv")', '"sales.csv")[1:]'))
    replies = [
        wrong,
        respond("{total}"),
        code(NAMED),
        respond("{total}"),
        code(NAMED),
        respond("{total}"),
        code(NAMED),
    ]
    agent = bench.agent(replies, verify="full")
    assert (await bench.turn(agent, ASK, session="a")).verdict == "disputed"
    result = await bench.turn(agent, "I meant the second", session="a")
    assert (result.text, result.verdict) == ("247", "confirmed")
    assert all(NAMED in bench.told(request) for request in (4, 6))


async def test_a_doubt_about_a_column_matters_only_if_it_is_used(bench):
    (bench.root / "sales.csv").write_text("day,amount\n03/04/2026,200\n05/04/2026,47\n")
    latest = 'result(day=max(r["day"] for r in read_table("sales.csv")))'
    for source, answer, verdict in (NAMED, "{total}", "confirmed"), (latest, "{day}", "checked"):
        result = await bench.play(ASK, [code(source), respond(answer), code(source)], verify="full")
        assert result.verdict == verdict


async def test_a_doubt_reaches_the_model_and_the_user_whatever_library_read_the_file(bench):
    (bench.root / "t.csv").write_text("name,n\na,10\nb,20\nc,30\nTotal,60\n")
    source = code('import pandas as pd\nresult(total=pd.read_csv("t.csv").n.sum())')
    result = await bench.play("Add it up", [source, respond("{total}"), source], verify="full")
    assert (result.text, result.verdict) == ("120", "checked")
    assert all("total" in said.partition("t.csv")[2] for said in (bench.told(1), result.checks[-1].detail))


async def test_a_citation_of_nothing_goes_back(bench):
    result = await bench.play(ASK, [code(NAMED), respond("It is {sum}."), respond("It is {total}.")])
    assert (result.text, "{sum}" in bench.told(2)) == ("It is 247.", True)


@pytest.mark.parametrize(
    ("answer", "verdict"), [("The top is 120.", "confirmed"), ("The top is 19.", "checked")]
)
async def test_a_bare_printout_is_read_by_the_second_programs_names(bench, answer, verdict):
    amounts = 'a = [r["amount"] for r in read_table("sales.csv")]\n'
    first, second = (
        code(f"{amounts}print(min(a), max(a))"),
        code(f"{amounts}result(top=max(a), bottom=min(a))"),
    )
    assert (await bench.play(ASK, [first, respond(answer), second], verify="full")).verdict == verdict


async def test_the_second_program_is_shown_a_document_that_code_opened(bench):
    (bench.root / "rule.md").write_text(rule := "Count every row. " * 40)
    replies = [code('print(open("rule.md").read())'), code(NAMED), respond("{total}"), code(NAMED)]
    assert (await bench.play(ASK, replies, verify="full")).verdict == "confirmed"
    assert rule in bench.told(3)
