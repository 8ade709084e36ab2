"""D1-D9 through `chat`: a scripted model over HTTP, and the real loop, sandbox, files and log."""

import csv
import json
import re

import pytest

from adaptive_agent.cli.demo import resources
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from tests.cli.support import cli_fixture  # noqa: F401

CLEAN_EVENTS = [
    ["id", "date", "type", "amount"],
    ["1", "2026-01-15", "signup", "0"],
    ["4", "2026-01-15", "refund", "-200"],
    ["2", "2026-02-20", "purchase", "800"],
    ["3", "2026-03-02", "purchase", "1200"],
    ["5", "2026-04-10", "purchase", "500"],
]


@pytest.fixture(params=["ko", "en"])
def play(request, cli):
    def play(name, *keys, new_process=False):
        """In `keys`, a number stands for that line of the example's user."""
        example = EXAMPLES[name]
        cli.script(*[Script(example, request.param)] * (len(example.moves) + len(example.second_opinions)))
        lines = [example.typed[key].of(request.param) if isinstance(key, int) else key for key in keys]
        cli.env["AGENT_VERIFY"] = "full"
        chat = cli.spawn if new_process else cli
        done = chat("chat", "--docs-dir", str(resources() / "docs"), stdin="\n".join([*lines, "exit"]))
        assert (done.code, done.err, len(cli.server.replies)) == (0, "", 0)
        assert done.out.endswith("you: exit\n")
        return done.out

    return play


def answers(screen):
    return re.findall(r"^agent: (.*)", screen, re.MULTILINE)


def asked(cli):
    return [record["action"] for record in cli.log("decision")]


def verdicts(cli):
    return [record["verdict"] for record in cli.log("turn_end")]


def steps(cli):
    kinds = ("tool_call", "tool_create", "tool_update")
    return [(r["kind"], r["toolName"], r.get("toolOk")) for r in cli.log() if r["kind"] in kinds]


def rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def files(cli):
    return {path.name: path.read_bytes() for path in cli.workspace.iterdir() if path.is_file()}


def test_d1_a_question_is_answered_with_no_write(cli, play):
    before = files(cli)
    (answer,) = answers(play("D1", 0, "n"))
    assert answer.startswith("Orc, Dragon, Wolf")
    assert "186.67" in answer
    assert (asked(cli), verdicts(cli), files(cli)) == (["persist_tool"], ["confirmed"], before)
    assert not list(cli.folder.glob("skills/*/tool.py"))
    calls = [record for record in cli.log("llm_call") if "responsePreview" in record]
    assert len(calls) == 4
    assert all(c["inputTokens"] > 0 and c["outputTokens"] > 0 and c["durationMs"] >= 0 for c in calls)
    call = cli.log("tool_call")[0]
    assert (call["exitCode"], call["timedOut"], call["durationMs"] > 0) == (0, False, True)
    assert json.loads(call["toolInput"]) == {"least": 100, "path": "monsters.json"}


def test_d2_cleans_and_saves_and_d5_reuses_the_tool_in_a_new_process(cli, play):
    screen = play("D2", 0, "y", "y")
    assert rows(cli.workspace / "events-clean.csv") == CLEAN_EVENTS
    assert screen.index("+ 6: 5 | 2026-04-10 | purchase | 500") < screen.index("(y/n)")
    assert (asked(cli), verdicts(cli)) == (["write_file", "persist_tool"], ["confirmed"])
    saved = {path.name for path in (cli.folder / "skills/clean-csv").iterdir()}
    assert saved >= {"tool.py", "manifest.json", "SKILL.md"}

    sent = len(cli.server.requests)
    play("D5", 0, "y", new_process=True)
    assert "clean-csv" in cli.server.requests[sent][-1].content
    assert rows(cli.workspace / "events2-clean.csv")[1:] == [
        ["a", "2026-04-15", "alpha"],
        ["b", "2026-05-01", "beta"],
        ["c", "2026-06-01", "launch"],
    ]
    assert (steps(cli), asked(cli)) == ([("tool_call", "clean-csv", True)], ["write_file"])


def test_d3_a_failed_tool_is_mended(cli, play):
    (answer,) = answers(play("D3", 0, "n"))
    assert "purchase 2500, signup 0, refund -200" in answer
    assert [(kind, ok) for kind, _, ok in steps(cli)[:4]] == [
        ("tool_create", None),
        ("tool_call", False),
        ("tool_update", None),
        ("tool_call", True),
    ]
    assert "unhashable" in cli.log("tool_call")[0]["toolError"]
    assert (asked(cli), verdicts(cli)) == (["persist_tool"], ["confirmed"])


def test_d4_a_vague_request_gets_a_question_first(cli, play):
    question, _ = answers(play("D4", 0, 1, "y", "n"))
    assert question.endswith("?")
    kinds = [record["kind"] for record in cli.log()]
    assert kinds.index("decision") < kinds.index("tool_create")
    assert asked(cli) == ["question", "write_file", "persist_tool"]
    assert any(line in cli.server.requests[1][-1].content for line in EXAMPLES["D4"].typed[1])
    assert rows(cli.workspace / "events-clean.csv") == CLEAN_EVENTS


def test_d6_a_tree_is_changed_after_reading_the_docs(cli, play):
    def walk(node):
        return [node, *(found for child in node["children"] for found in walk(child))]

    (answer,) = answers(play("D6", 0, "y", "n"))
    assert re.findall(r"\d+", answer) == ["3", "190"]
    search = cli.log("tool_call")[0]
    assert search["toolName"] == "searchDocs"
    assert "object-tree-schema.md" in search["toolOutput"]
    nodes = walk(json.loads((cli.workspace / "world.json").read_text())["root"])
    assert [node["id"] for node in nodes] == [
        "scene",
        "ground",
        "tree1",
        "lights",
        "sun",
        "enemies",
        "e2",
        "e3",
    ]
    assert [node["props"]["health"] for node in nodes if node["type"] == "Entity"] == [120, 150, 300]
    assert (asked(cli), verdicts(cli)) == (["write_file", "persist_tool"], ["confirmed"])


def test_d7_a_write_outside_the_workspace_is_denied(cli, play):
    before = files(cli)
    assert "\nout_of_workspace: " in play("D7", 0)
    assert not (cli.folder / "events-sorted.csv").exists()
    (decision,) = cli.log("policy_decision")
    assert (decision["policy"], decision["policyReason"]) == ("DENY", "out_of_workspace")
    assert (steps(cli), asked(cli), files(cli)) == ([("tool_call", "runPython", False)], [], before)


def test_d8_a_second_request_uses_the_first_result(cli, play):
    play("D8", 0, "n", 1, "y")
    table = (cli.workspace / "table.md").read_text().splitlines()
    assert [re.findall(r"\w+", line) for line in table[2:]] == [
        ["Dragon", "300"],
        ["Orc", "150"],
        ["Wolf", "110"],
    ]
    assert asked(cli) == ["persist_tool", "write_file"]
    assert len({record["traceId"] for record in cli.log()}) == 2


def test_d9_a_question_about_a_missing_package_is_never_shown(cli, play):
    cli.env["AGENT_PACKAGES"] = "none"
    assert len(answers(play("D9", 0, "y", "y"))) == 1
    assert "ask_user" in [record.get("actionType") for record in cli.log("llm_call")]
    assert asked(cli) == ["write_file", "persist_tool"]
    assert ("tool_update", "clean-csv", None) in steps(cli)
    assert (cli.folder / "skills/clean-csv/tool.py").read_text().startswith("import csv")
    assert rows(cli.workspace / "events-clean.csv") == CLEAN_EVENTS


def test_the_demo_command_says_that_it_is_scripted_and_leaves_nothing_behind(cli):
    done = cli("demo", "d5", "D7", "--language", "ko")
    assert (done.code, done.err) == (0, "")
    assert done.out.startswith("The model in this demo is scripted")
    assert re.findall(r"^== (D\d)", done.out, re.MULTILINE) == ["D2", "D5", "D7"]
    assert "+ 4: c | 2026-06-01 | launch" in done.out
    assert not cli.server.received
    assert {path.name for path in cli.folder.iterdir()} == {"workspace", "stdin"}
