import asyncio
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import quote

import pytest

import adaptive_agent as a
from adaptive_agent.testing import ScriptedDriver, ScriptedModel
from adaptive_agent.workspace import Workspace
from tests.process.support import until
from tests.workspace.test_checkpoints import HOST, Shell

from .support import refusal, served


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work" / "logs").mkdir(parents=True)
    return tmp_path / "work"


@pytest.fixture
async def client(folder):
    agent = a.Agent(ScriptedDriver([]), workspace=folder)
    async with served(agent=agent, files=True, hidden=[folder / "logs"], max_upload_bytes=100_000) as client:
        yield client


async def test_upload_list_download_and_undo(client, folder):
    name, data = 'new/판매 "1" #?%.html\n', b"<script>1</script>" + bytes(range(256))
    url = f"/v1/files/{quote(name)}"
    assert (await client.put(url, content=data)).status_code == 201
    listing = (await client.get("/v1/files")).json()
    assert [(entry["path"], entry["size"]) for entry in listing["files"]] == [(name, len(data))]
    response = await client.get(url)
    assert (response.content, response.headers["content-type"]) == (data, "application/octet-stream")
    assert response.headers["content-disposition"] == f"attachment; filename*=UTF-8''{quote(name[4:])}"
    assert (await client.post("/v1/undo", json={"id": listing["undo"]["id"]})).status_code == 200
    assert not (folder / "new").exists()
    assert refusal(await client.post("/v1/undo")) == (409, "nothing_to_undo")


async def test_replacing_a_file_must_be_asked_for_and_can_be_undone(client, folder):
    (file := folder / "a.txt").write_text("mine")
    file.chmod(0o640)
    assert refusal(await client.put("/v1/files/a.txt", content=b"new")) == (409, "exists")
    assert (await client.put("/v1/files/a.txt?overwrite=true", content=b"new")).status_code == 200
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)
    assert refusal(await client.post("/v1/undo", json={"id": 99})) == (409, "conflict")
    await client.post("/v1/undo")
    assert file.read_text() == "mine"


async def test_undo_keeps_a_later_edit(client, folder):
    await client.put("/v1/files/a.txt", content=b"uploaded")
    (folder / "a.txt").write_text("edited by hand")
    assert refusal(await client.post("/v1/undo")) == (409, "conflict")
    assert (folder / "a.txt").read_text() == "edited by hand"


async def test_an_oversized_upload_changes_nothing(client, folder):
    async def chunks():
        for _ in range(11):
            yield b"x" * 10_000

    (folder / "a.txt").write_text("mine")
    assert refusal(await client.put("/v1/files/a.txt?overwrite=true", content=chunks())) == (413, "too_large")
    assert (folder / "a.txt").read_text() == "mine"


async def test_nothing_outside_or_hidden_is_reachable(client, folder):
    private = [folder.parent / "outside.txt", folder / ".env", folder / "logs" / "x"]
    for path in private:
        path.write_text("private")
    (folder / "link").symlink_to(private[0])
    for name in ("../outside.txt", str(private[0]), "link", ".env", "logs/x", ".session/x"):
        for method in ("GET", "PUT"):
            response = await client.request(method, f"/v1/files/{quote(name, safe='')}?overwrite=true")
            assert refusal(response) == (403, "out_of_workspace"), name
    for name in ("", "a%00b", "x" * 300, "dir/"):
        assert (await client.put(f"/v1/files/{name}", content=b"x")).status_code in (409, 422), name
    assert (await client.get("/v1/files")).json()["files"] == []
    assert {path.read_text() for path in private} == {"private"}


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.csv", b"n,m\n" + b"007,<b>\n" * 300, {"columns": ["n", "m"], "rows": [["007", "<b>"]] * 200}),
        ("a.log", "한".encode() * 30_000, {"text": "한" * 21845}),
    ],
    ids=["table", "text"],
)
async def test_a_preview_is_the_files_beginning(client, folder, name, data, expected):
    (folder / name).write_bytes(data)
    shown = (await client.get(f"/v1/files/{name}?preview")).json()
    assert shown.items() >= (expected | {"truncated": True}).items()


async def test_markdown_becomes_a_tree_in_which_html_is_text(client):
    response = await client.post("/v1/markdown", json={"text": "**a** <b>x</b> [l](javascript:x)"})
    (paragraph,) = response.json()["nodes"]
    assert [node for node in paragraph["children"] if node] == [
        {"tag": "strong", "children": ["a"]},
        " <b>x</b> [l](javascript:x)",
    ]


async def tree(client, text):
    return (await client.post("/v1/markdown", json={"text": text})).json()["nodes"]


async def test_markdown_hides_and_alters_nothing(client):
    for text in (
        "2*3*4 or 2**3**4, 1~~2~~3",
        "__init__.py, data/*.csv and logs/*.txt",
        r"C:\data\.env holds &amp;",
        "[total]: 42",
        "| a |\n|---|\n| 1 | 2 |",
    ):
        (block,) = await tree(client, text)
        assert "".join(block["children"]) == text


async def test_markdown_keeps_list_markers_that_may_be_figures(client):
    lists = await tree(client, "2019. low\n2024. high\n\n- 200\n- ![chart](%20그림.png)")
    assert [item.get("marker") for one in lists for item in one["children"]] == ["2019.", "2024.", "-", None]


@pytest.mark.parametrize(("old", "new"), [(b"", b"new"), (b"old", b""), (b"", b""), (b"same", b"same")])
async def test_empty_and_identical_files_can_be_replaced(client, folder, old, new):
    (folder / "a.txt").write_bytes(old)
    assert (await client.put("/v1/files/a.txt?overwrite=true", content=new)).status_code == 200
    assert (folder / "a.txt").read_bytes() == new


async def test_an_undo_id_never_fits_a_later_change(client, folder):
    await client.put("/v1/files/a.txt", content=b"a")
    stale = {"id": (await client.get("/v1/files")).json()["undo"]["id"]}
    await client.post("/v1/undo", json=stale)
    await client.put("/v1/files/b.txt", content=b"b")
    assert refusal(await client.post("/v1/undo", json=stale)) == (409, "conflict")
    assert (folder / "b.txt").exists()


async def test_an_undo_sent_several_times_at_once_takes_back_one_change(client, folder, monkeypatch):
    def on_a_slow_disk(workspace, undo=Workspace.undo, **options):
        time.sleep(0.3)
        return undo(workspace, **options)

    monkeypatch.setattr(Workspace, "undo", on_a_slow_disk)
    for name in "ab":
        await client.put(f"/v1/files/{name}", content=b"x")
    newest = {"id": (await client.get("/v1/files")).json()["undo"]["id"]}
    answers = await asyncio.gather(*(client.post("/v1/undo", json=newest) for _ in range(4)))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    assert (folder / "a").exists()


async def test_an_unclear_undo_takes_back_nothing(client, folder):
    await client.put("/v1/files/a.txt", content=b"a")
    for body in ({"id": None}, {"id": True}, {"id": "1"}, {"commit": 7}, [1]):
        assert refusal(await client.post("/v1/undo", json=body)) == (400, "bad_request"), body
    assert (folder / "a.txt").exists()


async def test_undo_neither_shows_nor_touches_a_hidden_path(client, folder):
    with Workspace(folder).stage() as stage:
        stage.write("logs/x", b"private")
        stage.commit()
    assert (await client.get("/v1/files")).json()["undo"] is None
    assert refusal(await client.post("/v1/undo")) == (403, "out_of_workspace")
    assert (folder / "logs" / "x").exists()


async def test_the_store_and_what_the_builder_hides_are_hidden_unasked(folder):
    for name in ("logs/x", "skills/x", "open.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("text")
    builder = a.Builder(ScriptedModel([]), hidden=["logs"], skills_dir=folder / "skills")
    async with (
        a.SqliteStore(folder / "chats.db") as store,
        served(agent=a.Agent(builder, workspace=folder, store=store), files=True) as client,
    ):
        assert [one["path"] for one in (await client.get("/v1/files")).json()["files"]] == ["open.txt"]
        for name in ("chats.db", "chats.db-wal", "logs/x", "skills/x"):
            for method in ("GET", "PUT"):
                response = await client.request(method, f"/v1/files/{name}?overwrite=true")
                assert refusal(response) == (403, "out_of_workspace"), name


async def test_an_upload_cannot_write_the_settings_of_git_or_an_agent(client, folder):
    (folder / ".git").mkdir()
    (folder / "link").symlink_to(".git")
    for name in (".git/config", "link/config", "sub/.claude/settings.json", ".mcp.json"):
        response = await client.put(f"/v1/files/{name}", content=b"x")
        assert refusal(response) == (403, "out_of_workspace"), name
    assert sorted(path.name for path in folder.rglob("*")) == [".git", "link", "logs"]


async def test_the_history_is_listed_and_a_step_is_undone_and_redone_by_its_id(client, folder):
    for name in ("a.txt", "b.txt"):
        await client.put(f"/v1/files/{name}", content=b"x")
    assert refusal(await client.post("/v1/redo")) == (409, "nothing_to_redo")
    _, older = (await client.get("/v1/history")).json()["undo"]
    assert refusal(await client.post("/v1/undo", json={"id": older["id"]})) == (409, "conflict")
    assert (await client.post("/v1/undo", json={"id": older["id"], "in_order": "no"})).status_code == 400
    assert (await client.post("/v1/undo", json={"id": older["id"], "in_order": False})).status_code == 200
    assert [path.name for path in folder.glob("*.txt")] == ["b.txt"]
    assert (await client.get("/v1/history")).json()["redo"] == [older]
    assert (await client.get("/v1/files")).json()["redo"] == older
    (change,) = (await client.post("/v1/redo", json={"id": older["id"]})).json()["changes"]
    assert (change["kind"], (folder / "a.txt").read_text()) == ("created", "x")


async def test_undo_takes_back_a_hosted_agents_turn_and_keeps_the_upload(folder):
    agent = a.Agent(Shell(), workspace=folder, checkpoints=True)
    async with served(agent=agent, files=True) as client:
        await client.put("/v1/files/a.txt", content=b"mine")
        await agent.run("echo more >> a.txt; echo KEY=1 > .env")
        undone = (await client.post("/v1/undo")).json()
        assert (await client.get("/v1/history")).json()["undone_runs"] == undone["run_ids"] != []
    assert ((folder / "a.txt").read_text(), (folder / ".env").exists()) == ("mine", False)


async def test_a_killed_turn_has_its_changes_in_the_chat(folder):
    prompt = "echo new > a.txt; touch ../began # never"
    with subprocess.Popen([sys.executable, "-c", HOST, folder, prompt]) as host:
        await until((folder.parent / "began").exists)
        host.kill()
    with closing(a.SqliteStore(folder.parent / "store.db")) as store:
        async with served(agent=a.Agent(Shell(), workspace=folder, store=store)) as client:
            (turn,) = (await client.get("/v1/sessions/chat")).json()["turns"]
    assert (turn["reason"], turn["result"]["changes"][0]["diff"][-5:]) == ("server_lost", "+new\n")
