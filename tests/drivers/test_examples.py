"""The examples, as programs, on the pinned binaries."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agui.judge import Thread
from tests.server.support import client_for, refusal

from .real import RealCli, say

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize(("name", "limit"), [("service.py", 100), ("review.py", 50)])
def test_an_example_is_short(name, limit):
    assert len((EXAMPLES / name).read_text().splitlines()) < limit


@pytest.mark.external
@pytest.mark.parametrize("cli", ["codex", "claude"], indirect=True)
async def test_the_service_keeps_its_users_apart_and_within_budget(cli, model, workspace):
    users = {name: {"name": name, "plan": plan} for name, plan in (("ada", "pro"), ("bob", "free"))}
    (workspace / "users.json").write_text(json.dumps(users))
    ada, bob = ({"headers": {"Authorization": f"Bearer {name}"}} for name in users)
    note, price = workspace / "homes/ada/note.txt", [cli.mcp_call("host", "price_of", {"item": "bolt"})]
    read = (
        cli.shell(f"cat {note}")
        if cli.name == "codex"
        else {"tool": "Read", "args": {"file_path": str(note)}}
    )
    hers = model.script(price, [cli.write(note, "Marmalade\n")], [say("Saved")])
    his = model.script([read], price)
    command = [sys.executable, EXAMPLES / "service.py", cli.name, "0"]
    service = await asyncio.create_subprocess_exec(*command, env=cli.env, cwd=workspace, stdout=-1, stderr=-1)
    try:
        async with client_for((await service.stdout.readline()).split()[-1].decode()) as client:
            assert refusal(await client.get("/v1/sessions")) == (401, "unauthorized")
            assert (
                Thread().read(await client.chat({"prompt": hers, "sessionKey": "k"}, **ada)).text == "Saved"
            )
            assert (await client.chat({"prompt": his, "sessionKey": "k"}, **bob))[-1]["code"] == "budget"
            assert (await client.get("/v1/files/note.txt", **ada)).text == "Marmalade\n"
            assert refusal(await client.get("/v1/files/note.txt", **bob)) == (404, "unknown_file")
            assert ((await client.post("/v1/undo", **ada)).status_code, note.exists()) == (200, False)
    finally:
        service.send_signal(signal.SIGINT)
        said = await service.communicate()
    assert said == (b"Stopped.\n", b"")
    assert [word in model.heard(hers) for word in ("0.25", "helping ada")] == [True, True]
    assert [word in model.heard(his) for word in ("Marmalade", "helping ada", "helping bob")] == [
        False,
        False,
        True,
    ]


@pytest.mark.external
@pytest.mark.parametrize("approved", [True, False])
def test_the_reviewer_sends_the_writer_back_and_a_refused_change_is_undone(approved, model, home, workspace):
    codex, claude = RealCli("codex", model, home), RealCli("claude", model, home)
    (workspace / "app.py").write_text("old\n")
    edits, verdicts = iter(["first", "second", "third"]), iter([False, approved, False])

    def reply(body):
        if "messages" in body:
            verdict = {"approved": next(verdicts), "objections": "Too slow"}
            return [{"tool": "StructuredOutput", "args": verdict}]
        if body["input"][-1].get("type") == "function_call_output":
            return [say("Done")]
        return [codex.shell(f"echo {next(edits)} >>app.py")]

    command = [sys.executable, EXAMPLES / "review.py", task := model.script(reply)]
    done = subprocess.run(command, env=codex.env | claude.env, cwd=workspace, capture_output=True, text=True)
    assert done.returncode == (not approved), done.stderr
    assert (workspace / "app.py").read_text() == ("old\nfirst\nsecond\n" if approved else "old\n")
    heard = {"messages" in body: json.dumps(body) for body in model.requests[task]}
    assert ("+second" in heard[True], "objects: Too slow" in heard[False]) == (True, True)
