import json
import os
import signal
import socket
import sys
from functools import partialmethod

import pytest

from adaptive_agent import __version__, models
from adaptive_agent.cli.screen import width
from adaptive_agent.testing import ScriptedServer
from adaptive_agent.testing.model_server import Hang, HttpFailure
from tests.cli.support import python, respond, write


def one_error(done, code, *causes):
    assert (done.code, done.out) == (code, "")
    assert done.err.count("error: ") == 1
    assert "Traceback" not in done.err
    assert "This is a bug" not in done.err
    for cause in causes:
        assert cause in done.err.partition("error: ")[2]


def test_the_answer_goes_to_stdout_and_the_work_to_stderr(cli):
    cli.script(python("len(read_table('events.csv'))"), respond("7행입니다."))
    done = cli("run", "events.csv는 몇 행?")
    assert (done.code, done.out) == (0, "7행입니다.\n")
    assert "| len(read_table('events.csv'))" in done.err
    assert "verdict: checked" in done.err


def test_json_gives_every_event_on_a_line_and_loses_none(cli):
    text = "한\u2028\x1b\x9b" * 9000
    cli.script(respond(text))
    done = cli("run", "Talk", "--json")
    events = [json.loads(line) for line in done.out.splitlines()]
    assert (done.code, done.err) == (0, "")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert "".join(event["text"] for event in events if event["type"] == "text_delta") == text
    assert (events[-1]["type"], events[-1]["result"]["verdict"]) == ("run_ended", "unchecked")
    assert events[-1]["result"]["text"] == text
    assert "\x9b" not in done.out


def test_a_write_needs_yes_and_can_be_undone(cli):
    original = (cli.workspace / "events.csv").read_bytes()
    cli.script(*[write("events.csv", "id\n1\n"), respond("Replaced.")] * 2)
    refused = cli("run", "Replace the events")
    assert (refused.code, (cli.workspace / "events.csv").read_bytes()) == (3, original)
    assert "Replaced." not in refused.out
    assert "pass --yes" in refused.err
    assert cli("run", "Replace the events", "-y").code == 0
    assert (cli.workspace / "events.csv").read_text() == "id\n1\n"
    undone = cli("undo")
    assert (undone.code, undone.out) == (0, "undo: changed events.csv\n")
    assert (cli.workspace / "events.csv").read_bytes() == original
    one_error(cli("undo"), 1, "nothing to undo")


def test_undo_keeps_a_later_edit(cli):
    cli.script(write("a.txt", "agent"), respond("Done."))
    cli("run", "Write", "--yes")
    (cli.workspace / "a.txt").write_text("mine")
    one_error(cli("undo"), 1, "a.txt")
    assert (cli.workspace / "a.txt").read_text() == "mine"


def test_yes_does_not_reach_outside_the_workspace(cli):
    cli.script(write("../out.txt", "x"), respond("I could not."))
    done = cli("run", "Write", "--yes")
    assert (done.code, (cli.folder / "out.txt").exists()) == (3, False)
    assert "out_of_workspace" in done.err


def test_a_question_ends_the_run(cli):
    cli.script({"action": "ask_user", "question": "Which file?"})
    done = cli("run", "Tidy", "--yes")
    assert (done.code, done.out) == (3, "HITL, the agent needs an answer: Which file?\n")


def test_a_second_program_that_disagrees_is_shown_beside_the_first(cli):
    cli.script(python("3 + 4"), respond("It is 7."), "```python\nprint(2 + 3)\n```", respond("It is 7."))
    done = cli("run", "Count", AGENT_VERIFY="full")
    assert (done.code, done.out) == (3, "It is 7.\n")
    dispute = done.err.partition("verdict: disputed")[2]
    assert "first 7, second 5" in dispute


def test_a_session_is_continued_only_under_its_key(cli):
    cli.script(respond("Noted."), respond("Blue."), respond("No idea."))
    for task, key in (("I like blue", "팀/a"), ("Which colour?", "팀/a"), ("Which colour?", "b")):
        assert cli("run", task, "--session", key).code == 0
    assert ["I like blue" in str(request) for request in cli.server.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("argv", "env", "cause"),
    [
        (["run", " \n"], {}, "The task is empty"),
        (["run", "x", "--agent", "gemini"], {}, "Use builder, codex"),
        (["run", "x", "--agent", "acp:'open"], {}, "cannot be read"),
        (["run", "x", "--agent", "codex", "--max-iterations", "2"], {}, "is for the builder"),
        (["run", "x", "--workspace", "nowhere"], {}, "does not exist"),
        (["run", "x", "--docs-dir", "workspace/events.csv"], {}, "is not a folder"),
        (["run", "x", "--max-iterations", "0"], {}, "1 or more"),
        (["run", "x", "--session", ""], {}, "not empty"),
        (["run", "x"], {"AGENT_TOOL_TIMEOUT_SEC": "soon"}, "AGENT_TOOL_TIMEOUT_SEC"),
        (["run", "x"], {"AGENT_WORKSPACE_DIR": "workspace/events.csv"}, "is not a folder"),
        (["chat"], {"AGENT_SANDBOX": "none"}, "AGENT_SANDBOX"),
        (["undo"], {"AGENT_WORKSPACE_DIR": "nowhere"}, "does not exist"),
        (["inspect", "missing.csv"], {}, "There is no missing.csv"),
        (["inspect", "workspace"], {}, "is not a regular file"),
        (["demo", "D10"], {}, "no example D10"),
    ],
)
def test_bad_usage_names_its_cause_and_asks_no_model(cli, argv, env, cause):
    one_error(cli(*argv, **env), 2, cause)
    assert not cli.server.received


@pytest.mark.parametrize("agent", ["codex", "claude", "cursor", "acp:some-agent --stdio"])
def test_an_agent_that_is_not_installed_is_named(cli, agent):
    one_error(cli("run", "x", "--agent", agent), 2, "PATH")


def test_an_unreachable_server_is_named(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        one_error(cli("run", "x", AGENT_BASE_URL=f"http://{address}/v1"), 1, address)


def test_a_refused_key_is_quoted_nowhere(cli):
    key = "wrong-key-12345"
    cli.script(HttpFailure(401, f"Incorrect API key provided: {key}"))
    done = cli("run", "x", AGENT_API_KEY=key)
    one_error(done, 1, "Incorrect API key provided")
    assert cli.log("error")
    assert key not in done.err + json.dumps(cli.log())


@pytest.mark.parametrize("argv", [["run", "x"], ["chat"]])
def test_with_no_model_the_ways_to_get_one_are_listed(cli, monkeypatch, argv):
    monkeypatch.setattr("adaptive_agent.models.local.is_installed", lambda: False)
    with ScriptedServer([HttpFailure(404)] * 4) as no_ollama:
        on_loopback = partialmethod(models.Auto.__init__, ollama_url=no_ollama.base_url)
        monkeypatch.setattr(models.Auto, "__init__", on_loopback)
        one_error(cli(*argv, AGENT_BASE_URL="", AGENT_MODEL=""), 2, "ollama pull", "[local]", "pip install")


def test_a_model_that_talks_nonsense_is_stopped(cli):
    cli.script(*['{"action": 7, ]]'] * 2)
    one_error(cli("run", "x", AGENT_MAX_FIX_RETRIES="1"), 1)
    assert cli.log("error")[-1]["errorKind"] == "parse_failures"


def test_a_missing_file_is_named_without_a_traceback(cli):
    cli.script(python("read_table('missing.csv')"), *[respond("There is no such file.")] * 2)
    done = cli("run", "Total missing.csv")
    assert done.out == "There is no such file.\n"
    assert "FileNotFoundError" in done.err
    assert "Traceback" not in done.err
    assert "Traceback" in cli.log("tool_call")[0]["toolError"]


@pytest.mark.parametrize("argv", [["run", "x"], ["skills", "run", "x"], ["skills", "test"], ["demo", "D1"]])
def test_running_without_a_sandbox_is_never_silent(cli, argv):
    cli.script(respond("Hello."))
    (cli.folder / ".env").write_text("AGENT_SANDBOX=off")
    assert cli(*argv).err.startswith("warning: AGENT_SANDBOX is off")


@pytest.mark.parametrize("argv", [["run", "Total sales.csv"], ["chat"]])
def test_an_empty_default_workspace_earns_a_hint(cli, argv):
    cli.script(*[respond("Hello.")] * 3)
    assert "pass --workspace" in cli(*argv, AGENT_WORKSPACE_DIR="new").err
    assert "--workspace" not in cli(*argv, "--workspace", "new").err + cli(*argv).err


def test_a_stray_argument_gets_the_usage_of_its_command(cli):
    done = cli("run", "Total", "the", "sales")
    one_error(done, 2, "the sales", "quotes")
    assert done.err.startswith("usage: adaptive-agent run ")
    assert "quotes" not in cli("run", "x", "--wrkspace", ".").err


def test_a_skills_input_has_a_limit(cli, monkeypatch):
    monkeypatch.setattr("adaptive_agent.cli.skills_run._LARGEST_INPUT", 1 << 20)
    one_error(cli("skills", "run", "x", "--input", "-", stdin=b" " * (1 << 20) + b"{}"), 2, "over 1 MiB")


def test_the_list_of_sessions_lines_up_around_wide_characters(cli):
    cli.script(respond("One."), respond("Two."))
    for key in ("팀/가나", "team"):
        cli("run", "x", "--session", key)
    rows = cli("sessions").out.splitlines()[1:]
    assert [width(row.partition("builder")[0]) for row in rows] == [9, 9]


def test_the_flag_beats_the_setting_for_max_iterations(cli):
    cli.script(*[write(f"{n}.txt", "x") for n in range(5)])
    one_error(cli("run", "x", "--yes", "--max-iterations", "2", AGENT_MAX_ITERATIONS="5"), 1)
    assert cli.log("error")[-1]["errorKind"] == "max_iterations"
    assert cli.server.replies
    assert not list(cli.workspace.glob("*.txt"))


def test_a_log_folder_that_cannot_be_made_does_not_cost_the_answer(cli):
    cli.script(respond("Hello."))
    done = cli("run", "x", AGENT_LOG_DIR="workspace/events.csv/logs")
    assert (done.code, done.out) == (0, "Hello.\n")
    assert "warning: Logging stopped" in done.err


def test_an_answer_that_a_full_disk_refuses_is_shown_on_stderr(cli):
    cli.script(respond("Hello."))
    with open("/dev/full", "w") as full:
        done = cli.spawn("run", "x", stdout=full)
    assert (done.code, done.err) == (1, "agent: Hello.\nerror: The disk is full.\n")


def test_a_reader_that_has_left_ends_the_run_quietly(cli):
    cli.script(Hang())
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = cli.spawn("run", "x", "--json", stdout=pipe)
    assert (done.code, done.err) == (141, "")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_the_run_and_writes_nothing(cli, number, code):
    cli.script(write("a.txt", "x"), Hang())
    with cli.process("run", "x", "--yes", "--json") as child:
        assert cli.server.hanging.wait(60)
        child.send_signal(number)
        out, err = child.communicate(timeout=60)
    assert (child.returncode, err, json.loads(out.splitlines()[-1])["status"]) == (code, "", "cancelled")
    assert not (cli.workspace / "a.txt").exists()


def test_commands_import_only_what_they_need(cli):
    def imported(*argv):
        done = cli.spawn(*argv, command=(sys.executable, "-X", "importtime", "-m", "adaptive_agent"))
        return done.out, {line.rpartition("|")[2].strip() for line in done.err.splitlines()}

    out, modules = imported("version")
    assert (out, modules & {"asyncio", "msgspec", "argparse"}) == (f"{__version__}\n", {"argparse"})
    cli.script(respond("Hello."))
    out, modules = imported("run", "x")
    assert (out, modules & {"asyncio", "rich", "prompt_toolkit", "sqlite3"}) == ("Hello.\n", {"asyncio"})
