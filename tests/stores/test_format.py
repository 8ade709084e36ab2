import asyncio
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import adaptive_agent as a
from adaptive_agent.stores import schema
from adaptive_agent.stores.workers import Unreachable

from .support import counter, save, sql, store_at


def version(place):
    return sql(place, "PRAGMA user_version" if isinstance(place, Path) else "SELECT version FROM format")[0][
        0
    ]


async def refusal(store):
    with pytest.raises(a.StoreError) as caught:
        await counter(store).run("Go", session="k")
    store.close()
    return caught.value


async def test_a_file_in_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(Path(__file__).with_name("format-1.sql").read_text())
    async with a.SqliteStore(tmp_path / "old.db") as store:
        assert (await counter(store).run("again", session="팀/1")).text == "turn 2"
        assert [one.prompt for one in (await store.get("팀/1")).exchanges] == ["first", "again"]


async def test_a_migration_keeps_the_data_and_the_older_release_then_refuses(place, monkeypatch):
    async with store_at(place) as store:
        await save(store, "k", 1)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "ALTER TABLE sessions ADD note TEXT"))
        stores = [store_at(place) for _ in range(4)]
        assert {one.state for one in await asyncio.gather(*(store.get("k") for store in stores))} == {1}
        for store in stores:
            store.close()
    before = place.read_bytes() if isinstance(place, Path) else None
    error = await refusal(store_at(place))
    assert (error.reason, "newer release" in str(error)) == ("store_format", True)
    assert before is None or place.read_bytes() == before
    assert (version(place), sql(place, "SELECT turns, note FROM sessions")) == (3, [(1, None)])


async def test_a_migration_that_fails_changes_nothing(place, monkeypatch):
    async with store_at(place) as store:
        await save(store, "k", 1)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "DELETE FROM sessions; DROP TABLE absent"))
        await refusal(store_at(place))
    async with store_at(place) as store:
        assert ((await store.get("k")).state, version(place)) == (1, 2)


async def test_many_may_make_the_store_at_once(place):
    stores = [store_at(place) for _ in range(6)]
    await asyncio.gather(*(save(store, str(number)) for number, store in enumerate(stores)))
    assert len(await stores[0].sessions()) == 6
    for store in stores:
        store.close()


async def test_a_transaction_whose_reply_is_lost_takes_effect_once(place, monkeypatch):
    async with store_at(place) as store:
        run, seen = store.database._run, []

        def lose_first_reply(mode, work):
            value = run(mode, work)
            if work not in seen:
                seen.append(work)
                raise Unreachable("The reply was lost.")
            return value

        monkeypatch.setattr(store.database, "_run", lose_first_reply)
        for _ in range(2):
            await counter(store).run("Go", session="k")
        assert [one.result.text for one in (await store.get("k")).exchanges] == ["turn 1", "turn 2"]


@pytest.mark.parametrize("kind", ["text", "database"])
async def test_someone_elses_file_is_left_alone(tmp_path, kind):
    path = tmp_path / "theirs"
    path.write_text("a,b\n1,2\n") if kind == "text" else sql(path, "CREATE TABLE sessions (a)")
    before = path.read_bytes()
    assert "is not a store" in str(await refusal(a.SqliteStore(path)))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


async def test_a_place_that_cannot_hold_a_store_is_named(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "store.db"):
        assert f"{path} cannot be used" in str(await refusal(a.SqliteStore(path)))


async def test_a_full_disk_fails_the_turn_and_keeps_the_last(tmp_path):
    async with a.SqliteStore(tmp_path / "store.db") as store:
        await counter(store).run("Go", session="k")

        async def fill(turn):
            await store.database.transact("read", lambda db: db.execute("PRAGMA max_page_count = 1"))

        with pytest.raises(a.RunFailed, match=r"could not be saved.*full") as caught:
            await counter(store, fill).run("x" * 100_000, session="k")
        assert (caught.value.reason, caught.value.result.text) == ("store_unavailable", "turn 2")
        assert (await counter(store).run("Go", session="k")).text == "turn 2"


async def test_only_its_user_may_read_the_files_and_all_are_listed(tmp_path):
    store = a.SqliteStore(tmp_path / "store.db")
    await counter(store).run("No session")
    assert not list(tmp_path.iterdir())
    await save(store, "k")
    assert set(tmp_path.iterdir()) <= set(store.files)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.iterdir()} == {0}
    store.close()
    assert "closed" in str(await refusal(store))


@pytest.mark.external
async def test_a_database_that_cannot_hold_any_text_is_refused(cluster):
    sql(cluster.database(), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "LATIN1" in str(await refusal(a.PostgresStore(cluster.url("latin"))))


@pytest.mark.external
async def test_owning_an_empty_schema_is_right_enough(cluster):
    url = cluster.database()
    sql(url, "CREATE ROLE plain LOGIN")
    assert "permission denied" in str(await refusal(a.PostgresStore(url.replace("test@", "plain@"))))
    sql(url, "CREATE SCHEMA adaptive_agent AUTHORIZATION plain")
    async with a.PostgresStore(url.replace("test@", "plain@")) as store:
        assert (await counter(store).run("Go", session="k")).text == "turn 1"
