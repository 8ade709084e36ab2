import json

import pytest

from .support import child, sql

pytestmark = pytest.mark.slow


async def test_a_hundred_kills_lose_no_finished_turn(tmp_path):
    async with child("tests.stores.killer", tmp_path, 100) as process:
        kills = [json.loads(line) for line in (await process.stdout.read()).splitlines()]
        assert (await process.wait(), len(kills)) == (0, 100)
    for kill in kills:
        for key, finished in kill["finished"].items():
            assert kill["stored"][key] in (finished, finished + 1)  # one may be saved but not yet reported
    assert sum(bool(kill["finished"]) for kill in kills) >= 60
    for path in tmp_path.glob("*.db"):
        assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert not list(tmp_path.glob("*-owners/*"))
