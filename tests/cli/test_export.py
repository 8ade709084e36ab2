"""A conversation whose programs ran in the real sandbox gives the same values when exported and run."""

import asyncio
import json
import subprocess
import sys

import pytest
from msgspec import structs

import adaptive_agent as aa
from adaptive_agent.analysis.export import export
from adaptive_agent.cli import wiring
from adaptive_agent.core.result import Program, Source, Value
from adaptive_agent.core.sessions import Exchange
from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.workspace import Workspace
from tests.server.support import refusal, served

SALES = 'Report\n\nregion;amount\nnorth;"1.200,50"\nsouth;3\n'
TOTAL = 'rows = read_table("sales.csv")\nresult(total=sum(row["amount"] for row in rows))'
DOUBLE = 'write_table("sales.csv", [row | {"amount": row["amount"] * 2} for row in read_table("sales.csv")])'
TURNS = [  # each with whether its changes are approved
    (Program(role="first", code=f"{TOTAL}\nsum = result = 0"), False),
    (Program(role="first", code=DOUBLE), False),
    (Program(role="first", code=f'{DOUBLE}\nlog = open("out/log.txt", "w")\nlog.write("한 번")'), True),
    (
        Program(
            role="first", code=f"from __future__ import annotations\nimport sys\n{TOTAL} # '''\\\nsys.exit(0)"
        ),
        False,
    ),
    (
        Program(
            role="first",
            code='def run(input):\n    return {"log": open(input["path"]).read()}\n'
            'if __name__ == "__main__":\n    1 / 0',
            entrypoint="run",
            input={"path": "out/log.txt", "unused": [None, True]},
        ),
        False,
    ),
    (
        Program(role="first", code='def run(input):\n    return {"regions": len(read_table("sales.csv"))}'),
        False,
    ),
    (Program(role="first", code='assume("All count.")\n"é", 6 * 7  # the last value'), False),
]
PRINTED = [
    "total: 1203.5",
    "total: 2407.0",
    '{"log": "한 번"}',
    '{"regions": 2}',
    "Assumed: All count.",
    "('é', 42)",
]
AWKWARD = 'Total?\nraise SystemExit(9)\r1 / 0\x0c""" <img src=x> ![a](http://x.invalid)'


def fill(folder):
    (folder / "out").mkdir(parents=True)
    (folder / "sales.csv").write_text(SALES)
    return folder


@pytest.fixture(scope="module")
def exchanges(tmp_path_factory):
    async def hold():
        workspace = Workspace(fill(tmp_path_factory.mktemp("agent")))
        async with Sandbox(workspace) as sandbox:
            return [await turn(workspace, sandbox, *one) for one in TURNS]

    async def turn(workspace, sandbox, program, approved):
        with workspace.stage() as stage:
            ran = await sandbox.run(stage, Job(program.code, program.entrypoint, program.input))
            assert ran.ok, ran.stderr
            changes = stage.commit() if approved else ()
        found = ran.values or (ran.value if isinstance(ran.value, dict) else {})
        result = aa.Result(
            text=AWKWARD,
            changes=tuple(changes),
            values=tuple(Value(name, value, "checked") for name, value in found.items()),
            sources=tuple(map(Source, ran.read)),
            programs=(program, Program(role="second", code="1 / 0")),
        )
        return Exchange("run", AWKWARD, result)

    return asyncio.run(hold())


def run_script(text, folder):
    (folder.parent / "export.py").write_text(text, "utf-8")
    command = [sys.executable, "-X", "utf8", folder.parent / "export.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=100)


def test_the_script_gives_the_same_values_and_leaves_the_users_files_alone(exchanges, tmp_path):
    folder = fill(tmp_path / "data")
    done = run_script(export(exchanges, "script"), folder)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stdout.splitlines() if line in PRINTED] == PRINTED
    assert "in the conversation" not in done.stderr
    assert ((folder / "sales.csv").read_text(), list((folder / "out").iterdir())) == (SALES, [])
    [output] = folder.glob("output-*")
    assert (output / "out/log.txt").read_text("utf-8") == "한 번"
    assert "south;6" in (output / "sales.csv").read_text()


def test_on_other_data_the_script_says_which_values_have_moved(exchanges, tmp_path):
    (fill(tmp_path / "data") / "sales.csv").write_text("region,amount\nnorth,5\n")
    done = run_script(export(exchanges[:1], "script"), tmp_path / "data")
    assert (done.stdout, done.stderr) == ("total: 5\n", "note: total was 1203.5 in the conversation.\n")


def test_in_the_wrong_folder_the_script_says_what_is_missing(exchanges, tmp_path):
    (tmp_path / "empty").mkdir()
    assert (
        "has no sales.csv. Set FOLDER" in run_script(export(exchanges, "script"), tmp_path / "empty").stderr
    )


def test_the_export_warns_that_the_conversation_changed_its_own_input(exchanges):
    assert "The conversation changed sales.csv" in export(exchanges, "script")
    assert "The conversation changed" not in export(exchanges[:2], "script")


def test_pandas_sql_and_charts_work_in_the_script(tmp_path):
    chart = 'import pylab\nframe = read_frame("sales.csv")\nframe.plot()\nresult(n=len(frame))\npylab.show()'
    query = Program(role="first", code="select sum(amount) as total from 'sales.csv'", language="sql")
    result = aa.Result(sources=(Source("sales.csv"),), programs=(Program(role="first", code=chart), query))
    done = run_script(export([Exchange("run", "Chart", result)], "script"), folder := fill(tmp_path / "data"))
    assert (done.stdout.startswith("n: 2\n"), "1203.5" in done.stdout) == (True, True), done.stderr
    assert next(folder.glob("output-*/figure-1.png")).read_bytes().startswith(b"\x89PNG")


def test_jupyter_runs_the_notebook_to_the_same_values(exchanges, tmp_path):
    import nbformat

    folder = fill(tmp_path / "data")
    (folder / "a.ipynb").write_text(text := export(exchanges, "notebook"), "utf-8")
    nbformat.validate(json.loads(text))
    # IPython, Jupyter's own interpreter, runs the cells. It needs no server for that.
    command = [sys.executable, "-X", "utf8", "-m", "IPython", "a.ipynb"]
    done = subprocess.run(command, cwd=folder, env={"HOME": tmp_path}, capture_output=True, encoding="utf-8")
    assert [line for line in done.stdout.splitlines() if line in PRINTED] == PRINTED, done.stdout
    prose = "".join(
        line for cell in json.loads(text)["cells"] for line in cell["source"] if "outputs" not in cell
    )
    assert "![" not in prose
    assert " <img" not in prose


ANSWER = aa.Outcome(text="42", programs=(Program(role="first", code="result(answer=6 * 7)"),))


def test_chat_and_the_sessions_command_export_the_same(cli, monkeypatch):
    driver = ScriptedDriver([ANSWER])
    monkeypatch.setattr(wiring, "build_driver", lambda *_, **__: driver)
    typed = "/export\nAsk\n/export\n/export\n/export Notebook\n"
    typed += "/export 'my chat.py'\n/export my chat.py\n/export a.txt\n"
    done = cli("chat", "--agent", "scripted", "--session", "a", stdin=typed)
    assert [line.split()[1] for line in done.err.splitlines()] == ["No", f"{cli.folder}/my", "After"]
    script = cli("sessions", "export", "a", "--format", "script").out
    for name in ("conversation.py", "conversation-2.py", "my chat.py"):
        assert (cli.folder / name).read_text() == script
    assert (cli.folder / "conversation.ipynb").read_text() == cli(
        "sessions", "export", "a", "--format", "notebook"
    ).out
    assert run_script(script, cli.workspace).stdout == "answer: 42\n"


async def test_the_route_gives_an_attachment_and_leaves_other_keys_alone():
    async with served(ANSWER) as client:
        for key in ("a/b", "c/export"):
            await client.agent.run("Ask", session=key)
        held = (await client.agent.store.get("a/b")).exchanges
        for query, format in (("", "script"), ("?format=notebook", "notebook")):
            response = await client.get(f"/v1/sessions/a/b/export{query}")
            assert response.text == export(held, format)
            assert response.headers["content-disposition"].startswith("attachment")
        assert (await client.get("/v1/sessions/c/export")).json()["key"] == "c/export"
        assert refusal(await client.get("/v1/sessions/x/export")) == (404, "unknown_session")
        assert refusal(await client.get("/v1/sessions/a/b/export?format=pdf")) == (400, "bad_request")
    async with served(structs.replace(ANSWER, programs=())) as client:
        await client.agent.run("Hello", session="a")
        assert refusal(await client.get("/v1/sessions/a/export")) == (409, "nothing_to_export")
