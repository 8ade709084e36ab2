"""What the page reads: files a page at a time, Markdown, and which model is in use."""

import sqlite3
import tracemalloc
from contextlib import closing

import pytest

import adaptive_agent as a
from adaptive_agent import models
from adaptive_agent.server import previews
from adaptive_agent.testing import ScriptedModel
from tests.tables.test_formats import pdf, word

from .support import refusal, served
from .test_files import client, folder, tree  # noqa: F401

# ruff: noqa: F811


async def lines(client, name, **query):
    return (await client.get(f"/v1/files/{name}", params={"preview": "", "offset": 0, **query})).json()


async def test_any_page_is_exact_and_follows_an_edit(client, folder, monkeypatch):
    monkeypatch.setattr(previews, "_BLOCK", 7)
    rows = [["n", "text"], *([str(n), f"a\n{n}"] for n in range(69))]
    (folder / "a.csv").write_text("".join(f'{n},"{text}"\n' for n, text in rows))
    assert not (await lines(client, "a.csv", limit=3))["complete"]
    for offset, limit in ((66, 10), (0, 7), (6, 2), (13, 30), (70, 5), (10**12, 0)):
        page = await lines(client, "a.csv", offset=offset, limit=limit)
        assert (page["rows"], page["count"], page["complete"]) == (rows[offset : offset + limit], 70, True)
    (folder / "a.csv").write_text(",".join(map(str, range(130))))
    assert (await lines(client, "a.csv", column=128))["rows"] == [["128", "129"]]


@pytest.mark.parametrize("journal", ["delete", "wal"])
async def test_a_database_is_shown_by_table_and_never_left_locked(client, folder, monkeypatch, journal):
    monkeypatch.setattr(previews, "_DATABASE_ROWS", 600)
    with closing(sqlite3.connect(folder / "a.db", timeout=0, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE few (a); CREATE TABLE many (n)")
        db.execute("INSERT INTO many VALUES " + ",".join(f"({n})" for n in range(3000)))
        page = await lines(client, "a.db", sheet="many", offset=700, limit=1)
        assert (page["sheets"], page["rows"]) == (["few", "many"], [["699"]])
        assert page["fault"] == "Only the first 1,000 rows are shown."
        for rows in (1, 2):
            db.execute("INSERT INTO few VALUES ('x')")
            assert (await lines(client, "a.db"))["rows"] == [["a"], *[["x"]] * rows]


@pytest.mark.parametrize("make", [pdf, word])
async def test_a_document_is_shown_as_its_text(client, folder, monkeypatch, make):
    monkeypatch.chdir(folder)
    page = await lines(client, make())
    assert page["kind"] == "document"
    assert "Refunds count as sales." in page["text"]
    assert "Bree" in page["text"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.xlsx", b"PK\x03\x04broken"),
        ("a.csv", b"<html>Sign in"),
        ("a.pdf", b"%PDF-1.4 broken"),
        ("a.docx", b"PK\x03\x04broken"),
        ("a.db", b"SQLite format 3\0broken"),
    ],
)
async def test_a_file_that_is_no_table_says_why(client, folder, name, data):
    (folder / name).write_bytes(data)
    assert name in (await lines(client, name))["fault"]


async def test_renaming_and_deleting_reach_only_plain_files_in_sight(client, folder):
    for name in ("a.txt", "b.txt", ".gitconfig", "logs/x"):
        (folder / name).write_text(name)
    (folder / "dir").mkdir()
    for target, status in {"b.txt": 409, "dir": 409, "../c": 403, ".c": 403, "logs/c": 403, " ": 400}.items():
        assert refusal(await client.patch("/v1/files/a.txt", json={"path": target}))[0] == status, target
    for name, status in {"gone": 404, "dir": 404, ".gitconfig": 403, "logs/x": 403}.items():
        assert refusal(await client.delete(f"/v1/files/{name}"))[0] == status, name
    assert (await client.patch("/v1/files/a.txt", json={"path": "dir/c.txt"})).is_success
    assert ((folder / "dir/c.txt").read_text(), (folder / "a.txt").exists()) == ("a.txt", False)


def _table(prefix="", newline="\n"):
    rows = ["|" + "a|" * 250, "|" + "-|" * 250, *["b"] * 250]
    return newline.join(prefix + row for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        _table(),
        _table("> "),
        _table(newline="\r"),
        "\n\n".join([_table()] * 50),
        "- a\n" * 50_000,
        "*a* " * 60_000,
    ],
    ids=["table", "quoted", "carriage returns", "tables", "list", "emphasis"],
)
async def test_markdown_that_would_cost_far_more_than_its_size_is_shown_as_written(client, text):
    tracemalloc.start()
    try:
        nodes = await tree(client, text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (nodes, peak < 20e6) == ([{"tag": "pre", "children": [text]}], True)


async def test_an_ordinary_long_table_is_still_a_table_and_a_number_sign_stays(client):
    assert (await tree(client, "|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 300))[0]["tag"] == "table"
    for text in ("# of rows: many", "# of rows: 3\n\nMore.", "# 3 is the best"):
        assert "".join((await tree(client, text))[0]["children"]) == text.partition("\n")[0]
    assert (await tree(client, "# Report\n\nMore."))[0]["tag"] == "h1"


@pytest.mark.parametrize(
    ("model", "hosts"),
    [
        (models.OpenAI("m", base_url="https://user:key@models.example/v1"), ["models.example"]),
        (models.OpenAI("m", base_url="http://127.0.0.1:1/v1"), []),
        (ScriptedModel([], name="m"), None),
    ],
)
async def test_the_capabilities_say_where_requests_would_go(model, hosts):
    async with served(agent=a.Agent(a.Builder(model))) as client:
        assert (await client.get("/v1/capabilities")).json()["model"] == {"name": "m", "hosts": hosts}
