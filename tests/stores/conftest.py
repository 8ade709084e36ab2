import pytest

from tests.cli.support import cli_fixture  # noqa: F401

from .support import running_cluster


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def place(request, tmp_path):
    """Where a new store may be made: a path or a URL."""
    return (
        tmp_path / "store.db" if request.param == "sqlite" else request.getfixturevalue("cluster").database()
    )
