import json
import re

from adaptive_agent.sandbox import probe


def marks(done):
    return {name: mark for mark, name in re.findall(r"^(ok|WARN|FAIL|--) +(\w+)", done.out, re.MULTILINE)}


def test_doctor_passes_without_the_optional_agents_and_creates_nothing(cli):
    done = cli("doctor")
    assert done.code == 0
    assert marks(done) == {
        **dict.fromkeys(("workspace", "logs", "skills", "store", "model", "sandbox"), "ok"),
        **dict.fromkeys(("codex", "claude", "cursor", "extras"), "--"),
    }
    assert probe("auto").description in done.out
    assert not cli.server.requests
    assert {path.name for path in cli.folder.iterdir()} == {"workspace", "stdin"}


def test_doctor_reports_every_fault_at_once(cli):
    done = cli("doctor", AGENT_SKILLS_DIR="workspace/events.csv", AGENT_LOG_DIR="workspace/events.csv/logs")
    assert done.code == 1
    assert [name for name, mark in marks(done).items() if mark == "FAIL"] == ["logs", "skills"]


def test_a_model_that_is_not_listed_may_be_an_alias_so_it_only_warns(cli):
    done = cli("doctor", AGENT_SECOND_MODEL="scriptd")
    assert (done.code, marks(done)["model"], marks(done)["2nd"]) == (0, "ok", "WARN")
    assert "Nearest: scripted" in done.out


def test_doctor_fails_for_a_chosen_agent_that_is_missing(cli):
    done = cli("doctor", "--agent", "codex")
    assert (done.code, marks(done)["codex"], "model" in marks(done)) == (1, "FAIL", False)


def test_doctor_warns_when_nothing_confines_tools(cli):
    assert re.search(
        r"^WARN +sandbox +off \(no confinement", cli("doctor", AGENT_SANDBOX="off").out, re.MULTILINE
    )


def test_inspect_finds_a_file_here_or_in_the_workspace(cli):
    for name in ("events.csv", "workspace/events.csv"):
        done = cli("inspect", name)
        assert (done.code, "7 rows" in done.out, "amount" in done.out) == (0, True, True)
    assert json.loads(cli("inspect", "events.csv", "--json").out)["name"] == "events.csv"
    assert not cli.server.received


def test_inspect_takes_the_options_that_overrule_a_reading(cli):
    (cli.folder / "t.csv").write_text("x,y\non,n\n03/04/2026,1\nlater,2\n05/06/2026,3\n")
    flags = "--header 2 --skip 4 --dates mdy --type n=text --json"
    on, n = json.loads(cli("inspect", "t.csv", *flags.split()).out)["columns"]
    assert (on["maximum"], n["samples"]) == ("2026-05-06", ["1", "3"])


def test_inspect_spells_out_escapes(cli):
    (cli.folder / "odd.csv").write_text("name,n\x1b[2J\n\x1b]0;x\x07,1\n")
    done = cli("inspect", "odd.csv")
    assert "[2J" in done.out
    assert done.out.replace("\n", "").isprintable()
