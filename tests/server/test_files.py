from urllib.parse import quote

import pytest

import adaptive_agent as a
from adaptive_agent.testing import ScriptedDriver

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


async def test_markdown_leaves_arithmetic_alone(client):
    (paragraph,) = (await client.post("/v1/markdown", json={"text": "2*3*4 or 2**3**4"})).json()["nodes"]
    assert "".join(paragraph["children"]) == "2*3*4 or 2**3**4"
