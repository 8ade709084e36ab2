import pytest

from .real import LoopbackModel, RealCli


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "home").mkdir()
    return folder


@pytest.fixture
def model():
    with LoopbackModel() as running:
        yield running


@pytest.fixture
def cli(request, model, home, tmp_path_factory):
    """Parametrize it indirectly with a CLI's name. OpenCode is slow to set a home up, so it keeps one."""
    kept = tmp_path_factory.getbasetemp() / "opencode-home"
    return RealCli(request.param, model, kept if request.param == "opencode" else home)
