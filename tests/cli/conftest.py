from tests.cli.support import cli_fixture  # noqa: F401
