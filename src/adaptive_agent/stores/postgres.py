"""The store in PostgreSQL, which several machines may share."""

from __future__ import annotations

from importlib.util import find_spec

from ..core.errors import MissingExtra
from .store import KEEP_RUNS, KEEP_SECONDS, SqlStore


class PostgresStore(SqlStore):
    """Sessions and run logs in the schema `adaptive_agent` of the database at `url`.

    A process that is silent for `lease_seconds` is given up for dead.
    """

    def __init__(
        self,
        url: str,
        *,
        keep_runs: int = KEEP_RUNS,
        keep_seconds: float = KEEP_SECONDS,
        lease_seconds: float = 10.0,
    ) -> None:
        if not 0 < lease_seconds <= 3600:
            raise ValueError("lease_seconds must be above 0, and at most 3600.")
        if find_spec("psycopg") is None:
            raise MissingExtra("postgres", "A PostgreSQL store")
        from .postgres_database import Postgres

        super().__init__(Postgres(url, lease_seconds), keep_runs=keep_runs, keep_seconds=keep_seconds)
