import os
import socket
from contextlib import ExitStack

import pytest

from adaptive_agent.models import remote
from adaptive_agent.testing import ScriptedServer


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    """No proxy, token, mirror or cache of the machine reaches a test."""
    for name in set(os.environ) - {"PATH", "CI", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_DELAY", 0.001)


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *replies, **options: servers.enter_context(ScriptedServer(replies, **options))


@pytest.fixture
def closed_url():
    """Bound but not listening, so that nothing else can take the port."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
