import pytest

from adaptive_agent.skills import Library

from .support import SALES


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "skills")


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    (folder / "sales.csv").write_text(SALES)
    return folder
