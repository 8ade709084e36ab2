"""Whatever an earlier release stored opens whole, and what we write still has all that it wrote."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from adaptive_agent import Event
from tests.cli.support import cli_fixture, respond  # noqa: F401

from . import samples

KEY = "팀/1"


@pytest.fixture(params=sorted(samples.SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def sample(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


@pytest.fixture
def old(sample, cli):
    """The command line, in a folder that the earlier release left behind."""
    samples.unpack(sample, cli.folder)
    return cli


@pytest.fixture(scope="module")
def written_now(tmp_path_factory):
    return samples.make(tmp_path_factory.mktemp("now"))


def leaves(value, place=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, item in items for leaf in leaves(item, (*place, key))}
    return {(place, value)}


def test_a_skill_passes_its_case_and_runs(old):
    tested = old("skills", "test", "clean-csv")
    assert (tested.code, tested.err) == (0, "")
    given = json.dumps({"source": "events.csv", "target": "again.csv", "by": "date"})
    done = old("skills", "run", "clean-csv", "--input", given, "--yes")
    assert json.loads(done.out) == {"path": "again.csv", "rows": 5, "removed": 2}


def test_the_store_gives_back_every_turn(old, sample):
    assert leaves(sample["export"]) - leaves(json.loads(old("sessions", "export", KEY).out)) == set()


def test_a_session_goes_on_with_its_messages_and_its_unsaved_tool(old):
    with closing(sqlite3.connect(old.folder / samples.STORE)) as store:
        ((state,),) = store.execute("SELECT state FROM sessions")
    messages = [message["content"] for message in json.loads(state)["messages"]]
    call = {
        "action": "call_tool",
        "name": "strong-monsters",
        "input": {"path": "monsters.json", "least": 200},
    }
    old.script(call, respond("Dragon."))
    assert old("run", "And from 200?", "--session", KEY).code == 0
    sent = [message.content for message in old.server.requests[-1]]
    assert len(messages) > 15
    assert sent[-3 - len(messages) : -3] == messages
    assert '["Dragon"]' in sent[-1]


def test_every_step_of_the_history_is_undone(old):
    assert old("undo").code == 0
    restored = {name: (old.workspace / name).read_text(encoding="utf-8") for name in samples.BEFORE}
    assert restored == samples.BEFORE
    assert (old.workspace / "events-clean.csv").exists()
    assert old("undo").code == 0
    assert not (old.workspace / "events-clean.csv").exists()


def test_events_decode_with_nothing_lost(sample):
    events = msgspec.json.decode(json.dumps(sample["events"]), type=list[Event])
    assert leaves(sample["events"]) - leaves(json.loads(msgspec.json.encode(events))) == set()


@pytest.mark.parametrize(("part", "tag"), [("log", "kind"), ("events", "type")])
def test_other_programs_still_find_every_field(sample, written_now, part, tag):
    def fields(lines):
        return {(line[tag], key, type(value).__name__) for line in lines for key, value in line.items()}

    assert fields(sample[part]) - fields(written_now[part]) == set()
