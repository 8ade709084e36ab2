"""The store in one SQLite file, which any process on this machine may share.

Each owner holds a lock on a file of its own. The kernel drops it when the process dies, however it dies,
so no clock is involved.
"""

from __future__ import annotations

import errno
import fcntl
import os
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..core.errors import StoreError
from ..workspace.hidden import SESSION
from . import schema
from .database import Connection, Database, transaction
from .store import KEEP_RUNS, KEEP_SECONDS, SqlStore
from .workers import Mode, Unreachable

APPLICATION_ID = 0x41414754  # "AAGT"
_OLDEST_SQLITE = (3, 35)
_BUSY_SECONDS = 10.0
_creating = threading.Lock()  # closing a file drops the locks that SQLite holds on it, in any thread


class SqliteStore(SqlStore):
    """Sessions, and a server's run logs, in the file at `path`. It must be on a local disk."""

    def __init__(
        self, path: str | os.PathLike[str], *, keep_runs: int = KEEP_RUNS, keep_seconds: float = KEEP_SECONDS
    ) -> None:
        self.path = Path(os.path.realpath(path))
        super().__init__(_Sqlite(self.path), keep_runs=keep_runs, keep_seconds=keep_seconds)

    @property
    def files(self) -> tuple[Path, ...]:
        """All that it keeps on disk. If that is inside a workspace, pass them as `hidden`."""
        return store_files(self.path)


def store_files(path: Path) -> tuple[Path, ...]:
    real = os.path.realpath(path)
    return tuple(Path(real + end) for end in ("", "-wal", "-shm", "-journal", "-owners"))


class _Connection:
    def __init__(self, path: Path) -> None:
        import sqlite3  # a run with no session never pays for it

        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            message = f"Sessions need SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}."
            raise StoreError("store_unavailable", message)
        self._owners = _owners(path)
        self._sqlite = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._durable: bool | None = None

    def begin(self, mode: Mode) -> None:
        if mode != "read" and self._durable != (durable := mode == "durable"):
            self._sqlite.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self._sqlite.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")

    def execute(self, statement: str, *values: object) -> list[Any]:
        return self._sqlite.execute(statement.removesuffix("FOR UPDATE"), values).fetchall()

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self._sqlite.executemany(statement, rows)

    def is_alive(self, owner: str) -> bool:
        try:
            with open(self._owners / owner, "rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def ring(self, *topics: str) -> None:
        """SQLite cannot wake another process."""

    def close(self) -> None:
        self._sqlite.close()


class _Sqlite(Database):
    poll_seconds = 0.1

    def __init__(self, path: Path) -> None:
        super().__init__(threads=1, writes_per_commit=64)
        self._path, self._name = path, f"The store {path}"
        self._sign_of_life = -1

    def _connect(self) -> Connection:
        with _creating:
            if not self._path.exists():
                _create(self._path)
        connection = _Connection(self._path)
        try:
            self._version(connection)
            _use_wal(connection)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _version(self, connection: Connection) -> int:
        """Refuses a file that is not ours to change."""
        [(application, version, tables)] = connection.execute(
            """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
            FROM pragma_application_id, pragma_user_version"""
        )
        if application != APPLICATION_ID and (application or version or tables):
            raise self._foreign()
        schema.require_known(version, self._name)
        return int(version)

    def _examine(self) -> str:
        if not self._path.exists():
            return f"{self._path} (made on first use)"
        if not os.access(self._path, os.R_OK | os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with closing(_Connection(self._path)) as connection:
            self._version(connection)
        return str(self._path)

    def _enlist(self, connection: Connection) -> None:
        # The write lock also keeps a sweep from meeting a file that is made but not yet locked.
        with transaction(connection, "durable"):
            if (version := self._version(connection)) < schema.current_version():
                schema.upgrade(connection, version, serial="INTEGER PRIMARY KEY")
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {schema.current_version()}")
            owners = _owners(self._path)
            owners.mkdir(mode=0o700, exist_ok=True)
            for owner in os.listdir(owners):
                if not connection.is_alive(owner):
                    (owners / owner).unlink(missing_ok=True)
            if self._sign_of_life < 0:
                self._sign_of_life = os.open(owners / self.owner, os.O_CREAT | os.O_WRONLY, 0o600)
                fcntl.flock(self._sign_of_life, fcntl.LOCK_EX)

    def _retire(self) -> None:
        with suppress(OSError):
            (_owners(self._path) / self.owner).unlink()
        os.close(self._sign_of_life)

    def _explain(self, error: Exception) -> StoreError | None:
        import sqlite3

        if isinstance(error, OSError):
            advice = "Choose another place for it (on the command line, with AGENT_STORE)."
            return StoreError("store_unavailable", f"{self._name} cannot be used: {error.strerror}. {advice}")
        if not isinstance(error, sqlite3.Error):
            return None
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                return Unreachable(f"{self._name} is locked by another program.")
            case sqlite3.SQLITE_NOTADB:
                return self._foreign()
            case sqlite3.SQLITE_CORRUPT:
                return StoreError("store_format", f"{self._name} is damaged. Restore it, or move it away.")
        reason = "it is a folder, not a file" if self._path.is_dir() else error
        return StoreError("store_unavailable", f"{self._name} cannot be used: {reason}.")

    def _foreign(self) -> StoreError:
        message = f"{self._path} is not a store of adaptive-agent, and was left as it is. Name another file."
        return StoreError("store_format", message)


def _create(path: Path) -> None:
    """Made here, as SQLite would let everyone read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    if path.parent.name == SESSION:
        with suppress(FileExistsError), open(path.parent / ".gitignore", "x") as file:
            file.write("*\n")


def _owners(path: Path) -> Path:
    return Path(f"{path}-owners")


def _use_wal(connection: Connection) -> None:
    """SQLite does not wait for this lock itself, and two processes may make the file at once."""
    import sqlite3

    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
