from tests.tables.conftest import fresh  # noqa: F401
