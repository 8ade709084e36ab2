import pytest

from adaptive_agent.sandbox import sandbox, tiers
from tests.sandbox.support import Bench

TIERS = {tier.name: tier for tier in (*tiers.candidates("auto"), tiers.OFF)}


@pytest.fixture(params=["namespaces", "landlock", "landlock-copy"])
def tier(request, monkeypatch):
    """Each test runs on every Linux tier, unless it names others. Choosing a tier has tests of its own."""
    monkeypatch.setattr(sandbox, "_proven", {"auto": TIERS[request.param]})
    return request.param


@pytest.fixture
async def bench(tier, tmp_path):
    made = Bench(tmp_path)
    async with made.stack:
        yield made
    assert made.box is None or made.box._tier in (None, TIERS[tier])
