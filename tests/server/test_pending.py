"""All of a change, and its files, can be fetched while its approval waits."""

from contextlib import asynccontextmanager

import pytest

from adaptive_agent.workspace import Workspace, pending
from adaptive_agent.workspace.approval import settle

from .support import refusal, served

OLD = "id,note\n" + "".join(f"{n},{'x' * 300}\n" for n in range(29))
NEW = OLD.replace("x\n", "y\n")
PICTURE = b"\x89PNG\r\n\x1a\n\0\0"


@pytest.fixture
def waiting(tmp_path):
    (tmp_path / "t.csv").write_text(OLD)
    (tmp_path / "other.txt").write_text("not in the change")

    async def change(turn):
        with Workspace(tmp_path).stage() as stage:
            stage.write("t.csv", NEW.encode())
            stage.write("out/chart.png", PICTURE)
            stage.write("notes.txt", "".join(f"line {n}\n" for n in range(500)).encode())
            await settle(stage, turn.ask)

    @asynccontextmanager
    async def waiting(**options):
        async with served(change, decisions="custom", **options) as client, client.chatting() as stream:
            asked = (await stream.until("CUSTOM"))["value"]
            yield client, f"/v1/runs/{asked['runId']}/decisions/decision-1"

    return waiting


async def everything(client, route, key):
    found, offset = [], 0
    while offset is not None:
        page = (await client.get(route, params={"offset": offset, "limit": 13})).json()
        found, offset = found + page[key], page["next"]
    return found


async def test_every_row_and_line_can_be_paged_through_uncut(waiting):
    async with waiting() as (client, route):
        rows = await everything(client, f"{route}/changes/t.csv", "rows")
        lines = await everything(client, f"{route}/changes/notes.txt", "lines")
    assert [(cell["address"], cell["new"]) for row in rows for cell in row["cells"]] == [
        (f"B{n}", "x" * 299 + "y") for n in range(2, 31)
    ]
    assert [line for line in lines if not line.startswith("@@")] == [f"+line {n}" for n in range(500)]


async def test_a_staged_file_can_be_opened_until_it_is_decided(waiting, tmp_path):
    async with waiting(files=True) as (client, route):
        picture = await client.get(f"{route}/files/out/chart.png")
        assert (picture.content, picture.headers["content-type"]) == (PICTURE, "application/octet-stream")
        assert (await client.get(f"{route}/files/t.csv?old")).text == OLD
        assert "line 3" in (await client.get(f"{route}/files/notes.txt?preview")).json()["text"]
        assert not (tmp_path / "out").exists()
        await client.post(route, json={"approved": False})
        assert refusal(await client.get(f"{route}/files/t.csv")) == (404, "unknown_decision")


async def test_nothing_else_is_reached_that_way(waiting, monkeypatch):
    async with waiting(files=True) as (client, route):
        for path in ("files/other.txt", "files/notes.txt?old", "changes/other.txt", "changes/t.csv?sheet=x"):
            assert refusal(await client.get(f"{route}/{path}")) == (404, "unknown_file")
        for query in ("offset=-1", "limit=0", "limit=1001", "offset=x"):
            assert refusal(await client.get(f"{route}/changes/t.csv?{query}")) == (400, "bad_request")
        with monkeypatch.context() as patch:
            patch.setattr(pending, "_waiting", {})
            assert refusal(await client.get(f"{route}/changes/t.csv")) == (409, "held_elsewhere")
