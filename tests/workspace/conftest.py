import tempfile

import pytest

from adaptive_agent.workspace import Workspace


@pytest.fixture(autouse=True)
def temp(tmp_path, monkeypatch):
    """Where stages go, so that those of killed processes are cleared with the test's files."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def workspace(root):
    return Workspace(root)


@pytest.fixture
def stage(workspace):
    with workspace.stage() as stage:
        yield stage
