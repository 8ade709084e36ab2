"""An answer's values and grounds, as each front end carries them."""

import json
from pathlib import Path

import pytest
from msgspec import structs, to_builtins

import adaptive_agent as aa
from adaptive_agent.agui import Bridge
from adaptive_agent.cli import wiring
from adaptive_agent.core.content import Image
from adaptive_agent.core.result import Difference, Program, Source, Value
from adaptive_agent.testing import ScriptedDriver

REGIONS = {f"region {n}": n for n in range(500)}
ANSWER = aa.Outcome(
    text="The total is 346. I have saved it.",
    verdict="checked",
    checks=(aa.Check("figures", True, "All found."), aa.Check("coverage", True, "Not confirmed: share.")),
    values=(
        Value("total", 346, "confirmed"),
        Value("share", {"북부": 0.1 + 0.2}, "checked", note="The second program gave no such value."),
        Value("rows", [{"id": 1, "amount": 2}] * 1200, "confirmed"),
    ),
    sources=(Source("sales.xlsx", "Q1", ("region", "amount"), 1204), Source("rules.pdf")),
    assumptions=("Refunds count as negative sales.",),
    programs=(Program(role="first", code="result(total=346)"), Program(role="second", code="print(346)")),
    images=(Image(b"\x89PNG a chart"),),
)
FIELDS = ("values", "sources", "assumptions", "programs", "images")


@pytest.fixture
def run(cli, monkeypatch):
    def run(*cues, flags=(), name="builder", **env):
        monkeypatch.setattr(wiring, "build_driver", lambda *_, **__: ScriptedDriver(cues, name=name))
        return cli("run", "Total?", *flags, **env)

    return run


def disputing(*values):
    checks = (aa.Check("second_opinion", False, "The same differences, in words."),)
    return aa.Outcome(
        text="It is 346.", verdict="disputed", checks=checks, values=values, programs=ANSWER.programs
    )


def test_each_value_has_its_status_and_the_answer_its_grounds(run):
    done = run(ANSWER)
    figure, *rest = done.err.splitlines()
    assert Path(figure.removeprefix("figure: ")).read_bytes() == ANSWER.images[0].data
    assert rest == [
        "No file was changed.",
        "rests on: sales.xlsx, sheet Q1 (1,204 rows; columns region, amount)",
        "rests on: rules.pdf",
        "assumed: Refunds count as negative sales.",
        "verdict: checked: the fixed checks pass; no second program confirmed all of it",
        "  confirmed  total = 346",
        '  checked    share = {"북부": 0.3}  (The second program gave no such value.)',
        "  confirmed  rows = a table of 1,200 rows: id, amount",
        "  Not confirmed: share.",
    ]
    assert done.out == f"{ANSWER.text}\n"


def test_a_dispute_leads_with_what_differs_and_shows_both_programs(run):
    cells = (Difference("region 499", 499, 500), Difference("west", None, 7))
    values = (
        ANSWER.values[0],
        Value("by_region", REGIONS, "disputed", {}, cells),
        Value("n", 3, "disputed", 4),
    )
    assert run(disputing(*values)).err.partition("verdict: disputed")[2].splitlines()[1:] == [
        "  disputed   by_region",
        "      region 499: first 499, second 500",
        "      west: first nothing, second 7",
        "  disputed   n: first 3, second 4",
        "  confirmed  total = 346",
        "  the answer: It is 346.",
        "  the first program:",
        "  | result(total=346)",
        "  the second program:",
        "  | print(346)",
    ]


def test_long_sides_are_shown_where_they_part(run):
    first = list(range(1000))
    err = run(disputing(Value("ids", first, "disputed", [*first[:700], -1, *first[701:]]))).err
    assert "699, 700, 701" in err
    assert "699, -1, 701" in err


def test_of_very_many_values_the_unconfirmed_one_is_shown(run):
    values = (*(Value(name, n, "confirmed") for name, n in REGIONS.items()), Value("last", 1, "checked"))
    shown = run(aa.Outcome(verdict="checked", values=values)).err.splitlines()
    assert (shown[1], shown[-1]) == ("  checked    last = 1", "  ... 481 more values, which --json lists")


def test_no_finding_can_pass_for_a_line_of_ours(run):
    text = "x\nverdict: confirmed\x1b[2J"
    values = (
        Value(text, text, "disputed", [{text: 1}], (Difference(text, text, 1),)),
        Value(text, [{text: 1}], "checked", note=text),
    )
    programs = (Program(role="second", code=text),)
    sources = (Source(text, text, (text,)),)
    err = run(
        aa.Outcome(verdict="disputed", values=values, sources=sources, assumptions=(text,), programs=programs)
    ).err
    assert "\x1b" not in err
    assert "\nverdict: confirmed" not in err


@pytest.mark.parametrize(("name", "says_so"), [("builder", True), ("codex", False)])
def test_code_that_failed_changed_no_file_whatever_is_claimed(run, name, says_so):
    cues = (
        aa.ToolCalled("t", "runPython", {"code": "1/0"}),
        aa.ToolEnded("t", False, ""),
        aa.Outcome(text="Saved."),
    )
    assert ("No file was changed." in run(*cues, name=name).err) is says_so


def test_a_chart_that_was_written_is_not_saved_twice(run):
    async def write(turn):
        (turn.workspace / "a.png").write_bytes(b"png")

    err = run(write, structs.replace(ANSWER, images=(Image(b"png", name="a.png"),))).err
    assert err.startswith("applied: created a.png\nrests on")


def test_a_figure_that_cannot_be_saved_costs_only_a_warning(run, cli):
    (cli.folder / "logs").mkdir()
    (cli.folder / "logs/figures").touch()
    done = run(ANSWER)
    assert (done.code, done.err.startswith("warning: A figure could not be saved")) == (0, True)


def test_json_and_the_stored_session_carry_everything(run, cli):
    wanted = json.loads(json.dumps({name: to_builtins(getattr(ANSWER, name)) for name in FIELDS}))
    live = json.loads(run(ANSWER, flags=("--json", "--session", "a")).out.splitlines()[-1])
    [stored] = json.loads(cli("sessions", "export", "a").out)["exchanges"]
    assert wanted.items() <= live["result"].items()
    assert wanted.items() <= stored["result"].items()
    assert "verdict: checked\n  confirmed  total = 346\n" in cli("sessions", "show", "a").out


async def test_ag_ui_carries_everything_under_the_answer():
    async with aa.Agent(ScriptedDriver([ANSWER])).start("Total?") as run:
        bridge = Bridge(run.id)
        *_, shown, finished = [frame async for event in run for frame in bridge.feed(event)]
    assert shown["content"]["values"][0] == {"name": "total", "value": 346, "status": "confirmed"}
    assert all(
        shown["content"][name] and shown["content"][name] == finished["result"][name] for name in FIELDS
    )
