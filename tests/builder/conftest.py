import pytest

from tests.builder.support import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
