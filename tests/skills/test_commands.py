import json
import os
import signal
import subprocess
from types import SimpleNamespace

import pytest

from adaptive_agent.cli import main
from adaptive_agent.cli.settings import VARIABLES
from adaptive_agent.skills.records import Case

from .support import COMMAND, SALES, SORT, SORT_INPUT, SORTED, TOTAL, clean_env, command, edit, returning

CASE = Case(input={"path": "a.csv"}, files={"a.csv": SALES.encode()}, value={"total": 500})


@pytest.fixture
def skills(library, workspace, tmp_path, monkeypatch, capsys):
    """`adaptive-agent skills ...` in this process, with nobody at a terminal."""
    library.save(TOTAL, [CASE])
    library.save(SORT)
    monkeypatch.chdir(tmp_path)
    for name in (*VARIABLES, "AGENT_DEBUG"):
        monkeypatch.delenv(name, raising=False)

    def skills(*args):
        code = main(["skills", *(json.dumps(arg) if isinstance(arg, dict) else arg for arg in args)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return skills


def test_run_prints_only_json_on_stdout(library, workspace, tmp_path):
    library.save(returning("chatty", "print('working') or {'받음': input}"))
    done = command(tmp_path, "skills", "run", "chatty", "--input", "-", input='{"a": "합계"}')
    assert (done.returncode, json.loads(done.stdout)) == (0, {"받음": {"a": "합계"}})
    assert "working" in done.stderr


def test_a_write_is_previewed_then_applied_with_yes_then_undone(skills, workspace):
    refused = skills("run", "sort-sales", "--input", SORT_INPUT)
    assert (refused.code, refused.out, "created sorted.csv" in refused.err) == (3, "", True)
    assert not (workspace / "sorted.csv").exists()
    assert skills("run", "sort-sales", "--input", SORT_INPUT, "--yes").code == 0
    assert (workspace / "sorted.csv").read_text() == SORTED
    assert main(["undo"]) == 0
    assert not (workspace / "sorted.csv").exists()


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["run", "Bad Name"], 2, "not a valid skill name"),
        (["run", "../skills/total-sales"], 2, "a path, not a skill's name"),
        (["remove", ".."], 2, "not a valid skill name"),
        (["show", "absent"], 2, "no skill named absent"),
        (["test", "absent"], 2, "no skill named absent"),
        (["run", "total-sales"], 2, "lacks path. It takes path: string"),
        (["run", "total-sales", "--input", {"path": 1}], 2, "must be of type string"),
        (["run", "total-sales", "--input", "{path"], 2, "not valid JSON"),
        (["run", "total-sales", "--input", "[]"], 2, "must be a JSON object"),
        (["run", "total-sales", "--input", {"path": "no.csv"}], 1, "no.csv"),
        (["run", "sort-sales", "-y", "--input", SORT_INPUT | {"out": "../x.csv"}], 3, "out_of_workspace"),
        (["rollback", "total-sales"], 1, "no earlier version"),
    ],
)
def test_each_mistake_gets_a_clear_error(skills, args, code, words):
    done = skills(*args)
    assert (done.code, done.out) == (code, "")
    assert words in done.err


def test_list_show_rollback_and_remove(skills, library):
    library.save(returning("total-sales", "'\\x1b[2J'", "Clear \x1b[2J"))
    assert json.loads(skills("list", "--json", "sort").out)["name"] == "sort-sales"
    assert "total-sales  (version 2, uses 0, failures 0)" in skills("list").out
    shown = skills("show", "total-sales").out
    assert all(part in shown for part in ("version 2 (current)", "version 1,", '-    return {"total"'))
    assert "\x1b" not in shown + skills("list").out
    assert "version 1" in skills("rollback", "total-sales").out
    assert skills("remove", "total-sales").code == 0
    assert "total-sales" not in skills("list").out


def test_the_cases_pass_until_the_code_changes_its_answer(skills, library):
    done = skills("test")
    assert (done.code, done.out) == (0, "sort-sales: no regression cases\ntotal-sales: 1 of 1 passed\n")
    edit(library, "total-sales", "sum(", "max(")
    assert skills("test").code == skills("run", "total-sales", "-y", "--input", CASE.input).code == 3
    library.approve(library.load("total-sales"))
    done = skills("test", "total-sales")
    assert (done.code, 'was {"total": 500} and is now {"total": 300}' in done.out) == (1, True)


def test_a_corrupt_skill_is_a_warning_in_a_list_and_a_failure_in_a_test(skills, library):
    (library.root / "sort-sales" / "manifest.json").write_text("{")
    listed = skills("list")
    assert (listed.code, "total-sales" in listed.out, "sort-sales is damaged" in listed.err) == (
        0,
        True,
        True,
    )
    assert skills("test").code == 1


def test_the_command_in_skill_md_runs(library, workspace):
    library.save(TOTAL)
    page = (library.root / "total-sales" / "SKILL.md").read_text()
    line = page.split("```sh\n")[1].split("\n")[0].replace("SKILLS", str(library.root))
    line = line.replace("...", "sales.csv").replace("adaptive-agent", " ".join(COMMAND), 1)
    done = subprocess.run(line, shell=True, cwd=workspace, env=clean_env(workspace), capture_output=True)
    assert json.loads(done.stdout) == {"total": 500}


@pytest.mark.parametrize(("key", "code"), [(b"y\n", 0), (b"\n", 3), (None, 130)])
def test_at_a_terminal_it_asks(library, workspace, tmp_path, key, code):
    library.save(SORT)
    ours, theirs = os.openpty()
    arguments = [*COMMAND, "skills", "run", "sort-sales", "--input", json.dumps(SORT_INPUT)]
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=clean_env(tmp_path), stdin=theirs, stdout=theirs, stderr=theirs
    ) as child:
        os.close(theirs)
        seen = b""
        while b"(y/n)" not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, key) if key else child.send_signal(signal.SIGINT)
    os.close(ours)
    assert (child.returncode, (workspace / "sorted.csv").exists()) == (code, code == 0)
