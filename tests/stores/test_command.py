import json
import sys

import pytest

from adaptive_agent.testing.model_server import Hang
from tests.cli.support import python, respond

from .support import free_port, sql


def test_run_and_chat_go_on_in_a_new_process(cli, place):
    cli.env["AGENT_STORE"] = str(place)
    cli.script(respond("Noted."), respond("It is 42."))
    assert cli.spawn("run", "Remember 42", "--session", "team/1").out == "Noted.\n"
    assert "It is 42." in cli("chat", "--session", "team/1", stdin="Which number?\n").out
    earlier, later = cli.server.requests
    assert later[: len(earlier)] == earlier
    assert json.loads(cli("sessions", "list", "--json").out)["turns"] == 2


def test_sessions_lists_shows_exports_and_deletes(cli):
    assert "No sessions yet" in cli("sessions").out
    assert not (cli.folder / ".session").exists()
    cli.script(respond("Red \x1b[31m"))
    cli("run", "Two\nlines", "--session", "k\x1b[2J")
    listed, shown = cli("sessions").out, cli("sessions", "show", "k\x1b[2J").out
    assert (len(listed.splitlines()), "Two lines" in listed, "agent: Red" in shown) == (2, True, True)
    assert "\x1b" not in listed + shown
    exported = json.loads(cli("sessions", "export", "k\x1b[2J").out)
    assert (exported["version"], exported["exchanges"][0]["result"]["text"]) == (1, "Red \x1b[31m")
    assert cli("sessions", "delete", "k\x1b[2J").code == 0
    for action in ("show", "export", "delete"):
        done = cli("sessions", action, "k\x1b[2J")
        assert (done.code, "There is no session" in done.err) == (2, True)
    assert (cli.folder / ".session/.gitignore").read_text() == "*\n"


def test_a_busy_key_is_refused_and_a_kill_frees_it_at_once(cli):
    cli.script(Hang(), respond("Free."))
    with cli.process("run", "Wait", "--session", "k") as holder:
        assert cli.server.hanging.wait(60)
        for command in (("run", "Go", "--session", "k"), ("sessions", "delete", "k")):
            done = cli(*command)
            assert (done.code, "run in progress" in done.err) == (1, True)
        holder.kill()
        holder.wait()
    assert cli("run", "Go", "--session", "k").out == "Free.\n"


def test_a_run_with_no_session_loads_no_database(cli):
    cli.script(respond("Hi."))
    done = cli.spawn("run", "Go", command=(sys.executable, "-X", "importtime", "-m", "adaptive_agent"))
    assert (done.out, "stores.sqlite" in done.err) == ("Hi.\n", True)
    assert not [name for name in ("sqlite3", "psycopg", "opentelemetry") if name in done.err]
    assert not (cli.folder / ".session").exists()


def test_tools_cannot_see_a_store_in_the_workspace(cli):
    cli.script(python("import os\nprint('found', sorted(os.listdir('.')))"), *[respond("Done.")] * 2)
    assert cli("run", "List", "--session", "k", AGENT_STORE="workspace/kept.db").code == 0
    [call] = cli.log("tool_call")
    assert ("found" in call["toolOutput"], "kept.db" in call["toolOutput"]) == (True, False)
    assert (cli.workspace / "kept.db").exists()


@pytest.mark.parametrize(
    "setting",
    [
        "mysql://me:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
        "postgresql://me:hunter2%zz@127.0.0.1/db",
        "postgresql://me:a@hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/x@127.0.0.1/db",
        ":memory:",
        "workspace",
    ],
)
def test_a_wrong_setting_is_named_but_not_quoted(cli, setting):
    done = cli("run", "Go", AGENT_STORE=setting)  # with no session, so nothing is connected to
    assert (done.code, "AGENT_STORE" in done.err, "hunter2" in done.err) == (2, True, False)


@pytest.mark.parametrize(
    "command", [("sessions",), ("serve", "--port", "0"), ("run", "Go", "--session", "k")]
)
def test_a_store_that_cannot_be_opened_stops_the_command(cli, command):
    done = cli(*command, AGENT_STORE=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    assert (done.code, "cannot be reached" in done.err, "hunter2" in done.err) == (1, True, False)
    sql(cli.folder / "theirs.db", "CREATE TABLE t (a)")
    assert "is not a store" in cli(*command, AGENT_STORE="theirs.db").err


def test_a_number_beyond_a_float_does_not_spoil_the_session(cli):
    cli.script(python("[float('inf'), float('nan'), 10**400]"), *[respond("Big.")] * 3)
    assert cli("run", f"Is 1e999 or {'9' * 400} big?", "--session", "k").code == 0
    assert cli("run", "Sure?", "--session", "k").out == "Big.\n"
