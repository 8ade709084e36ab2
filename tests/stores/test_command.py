import asyncio
import json
import sys

import msgspec
import pytest

import adaptive_agent as a
from adaptive_agent.testing import assert_legal
from adaptive_agent.testing.model_server import Hang, HttpFailure
from tests.cli.support import python, respond, write
from tests.server.support import served

from .support import counter, free_port, sql, store_at, until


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
    assert "you: Wait\nfailed: The process that was running this stopped" in cli("sessions", "show", "k").out
    assert sql(cli.folder / ".session/store.db", "SELECT count(*) FROM runs") == [(2,)]  # not the refused one


def test_run_and_chat_keep_their_logs(cli, place):
    cli.env["AGENT_STORE"] = str(place)
    cli.script(respond("One."), respond("Two."))
    printed = cli("run", "First", "--session", "k", "--json").out
    cli("chat", "--session", "k", stdin="Second\n")
    exported = json.loads(cli("sessions", "export", "k").out)
    first, second = exported["runs"]
    assert [first["run_id"], second["run_id"]] == [one["run_id"] for one in exported["exchanges"]]
    assert first["events"] == [json.loads(line) for line in printed.splitlines()]
    assert_legal(msgspec.convert(second["events"], list[a.Event]))
    assert "did not finish" not in cli("sessions", "show", "k").out


def test_a_failed_first_run_can_be_shown_exported_and_deleted(cli, place):
    cli.env["AGENT_STORE"] = str(place)
    cli.script(HttpFailure(400, "No \x1b[2J model"))
    assert cli("run", "Private", "--session", "k").code == 1
    shown = cli("sessions", "show", "k").out
    for part in ("no finished turn", "you: Private", "failed: ", "model"):
        assert part in shown
    assert "\x1b" not in shown
    exported = json.loads(cli("sessions", "export", "k").out)
    assert (exported["exchanges"], exported["runs"][0]["events"][-1]["status"]) == ([], "failed")
    assert [turn["status"] for turn in exported["turns"]] == ["failed"]
    assert cli("sessions", "delete", "k").code == 0
    assert sql(place, "SELECT count(*) FROM batches") == [(0,)]


@pytest.mark.parametrize("approve", [True, False], ids=["approve", "cancel"])
async def test_a_server_reaches_the_open_decision_of_a_chat(cli, place, approve):
    cli.env["AGENT_STORE"] = str(place)
    (cli.workspace / "old.txt").write_text("old")
    cli.script(write("old.txt", "new"), respond("Written."))
    async with store_at(place) as store, served(agent=counter(store)) as server:

        async def waiting():
            return (await server.get("/v1/sessions/k")).json().get("decisions")

        with cli.process("chat", "--session", "k") as chat:
            print("Overwrite old.txt", file=chat.stdin, flush=True)
            [decision] = await until(waiting)
            shown = await asyncio.to_thread(cli.spawn, "sessions", "show", "k")
            assert "still running\nwaiting for a reply: " in shown.out
            path = f"/v1/runs/{decision['runId']}"
            if approve:
                await server.post(f"{path}/decisions/{decision['decisionId']}", json={"approved": True})
            else:
                await server.delete(path)
            assert (await server.replay(decision["runId"]))[-1]["type"] == "RUN_FINISHED"
            out, _ = await asyncio.to_thread(chat.communicate, "exit\n", 60)
    assert (chat.returncode, "Cancelled." in out) == (0, not approve)
    assert (cli.workspace / "old.txt").read_text() == ("new" if approve else "old")


def test_a_run_with_no_session_loads_no_database(cli):
    cli.script(respond("Hi."))
    done = cli.spawn("run", "Go", command=(sys.executable, "-X", "importtime", "-m", "adaptive_agent"))
    assert (done.out, "stores.sqlite" in done.err) == ("Hi.\n", True)
    assert not [name for name in ("sqlite3", "psycopg", "opentelemetry", "stores.scribe") if name in done.err]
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
    "command", [("sessions",), ("serve", "--port", "0"), ("run", "Go", "--session", "k"), ("doctor",)]
)
def test_a_store_that_cannot_be_opened_stops_the_command(cli, command):
    done = cli(*command, AGENT_STORE=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    said = done.out + done.err
    assert (done.code, "cannot be reached" in said, "hunter2" in said) == (1, True, False)
    sql(cli.folder / "theirs.db", "CREATE TABLE t (a)")
    done = cli(*command, AGENT_STORE="theirs.db")
    assert "is not a store" in done.out + done.err


def store_row(cli, place):
    [row] = [line for line in cli("doctor", AGENT_STORE=str(place)).out.splitlines() if " store  " in line]
    return row.split()[0], row


def test_doctor_checks_the_store_and_makes_none(cli, place):
    for _ in range(2):
        mark, row = store_row(cli, place)
        assert (mark, "made on first use" in row) == ("ok", True)
    cli.script(respond("Hi."))
    cli("run", "Go", "--session", "k", AGENT_STORE=str(place))
    mark, row = store_row(cli, place)
    assert (mark, "made on first use" in row) == ("ok", False)
    sql(place, "UPDATE format SET version = 99" if isinstance(place, str) else "PRAGMA user_version = 99")
    mark, row = store_row(cli, place)
    assert (mark, "newer release" in row) == ("FAIL", True)


@pytest.mark.parametrize("setting", [":memory:", "workspace/events.csv/store.db", "workspace/events.csv"])
def test_doctor_fails_a_place_that_can_hold_no_store(cli, setting):
    assert store_row(cli, setting)[0] == "FAIL"


@pytest.mark.external
def test_doctor_fails_a_user_who_may_not_make_the_store(cli, cluster):
    sql(url := cluster.database(), "CREATE ROLE visitor LOGIN")
    mark, row = store_row(cli, url.replace("test@", "visitor@"))
    assert (mark, "needs CREATE" in row) == ("FAIL", True)


def test_a_number_beyond_a_float_does_not_spoil_the_session(cli):
    cli.script(python("[float('inf'), float('nan'), 10**400]"), *[respond("Big.")] * 3)
    assert cli("run", f"Is 1e999 or {'9' * 400} big?", "--session", "k").code == 0
    assert cli("run", "Sure?", "--session", "k").out == "Big.\n"
