"""One workspace's checkpoints, in one SQLite file, so that each scan is stored whole or not at all.

Every stored version has one owner: the index (NULL), the turns now at work (0), or a numbered step.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...tables.stopping import check_stop
from ..errors import WorkspaceError
from ..records import MAX_STEPS, Record, decode, encode
from ..tree import CHUNK, Kind, Tree, kind_of_mode

VERSION = 1
_FILE = "checkpoints.db"
_WAIT_SECONDS = 600  # for another run's first scan
_UNUSED_SECONDS = 30 * 86400
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY, stamp INTEGER, names, below, skipped);
CREATE TABLE IF NOT EXISTS listings (path BLOB PRIMARY KEY, items TEXT);
CREATE TABLE IF NOT EXISTS versions (id INTEGER PRIMARY KEY AUTOINCREMENT, size, ignored, owner);
CREATE INDEX IF NOT EXISTS by_owner ON versions (owner, ignored, size);
CREATE TABLE IF NOT EXISTS parts (version INTEGER, number INTEGER, data BLOB, PRIMARY KEY (version, number));
CREATE TRIGGER IF NOT EXISTS with_parts AFTER DELETE ON versions
    BEGIN DELETE FROM parts WHERE version = old.id; END;
CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, session TEXT, began_ns INTEGER, state TEXT);
CREATE TABLE IF NOT EXISTS earlier (run TEXT, path BLOB, item TEXT, PRIMARY KEY (run, path));
CREATE TABLE IF NOT EXISTS steps (number INTEGER PRIMARY KEY, undone INTEGER, record BLOB);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Item(NamedTuple):
    """What a scan found at one path."""

    mode: int
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    uid: int
    gid: int
    version: int = 0  # of a file whose bytes are kept
    content: str = ""  # that file's SHA-256, or a symlink's target
    gap: str = ""  # why its content is not kept: a key of `coverage.GAPS`
    racy: bool = False  # so new that the next write may leave its times as they are
    ignored: bool = False  # which budget it counts against

    @property
    def kind(self) -> Kind:
        return kind_of_mode(self.mode)


class Contents:
    """The vault while it is open."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def setting(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def set(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def listing(self, folder: str) -> dict[str, Item]:
        row = self.db.execute("SELECT items FROM listings WHERE path = ?", (os.fsencode(folder),)).fetchone()
        return {name: Item(*fields) for name, fields in json.loads(row[0]).items()} if row else {}

    def keep(self, file: BinaryIO, size: int, ignored: bool) -> tuple[int, int, str]:
        """Store the file's first `size` bytes. Returns the version, its real size and its digest."""
        version = self.db.execute("INSERT INTO versions VALUES (NULL, ?, ?, NULL)", (size, ignored)).lastrowid
        assert version
        digest, done = hashlib.sha256(), 0
        while chunk := file.read(min(CHUNK, size - done)):
            check_stop()
            self.db.execute("INSERT INTO parts VALUES (?, ?, ?)", (version, done, chunk))
            digest.update(chunk)
            done += len(chunk)
        return version, done, digest.hexdigest()

    def copy(self, version: int, target: BinaryIO) -> None:
        for (data,) in self.db.execute(
            "SELECT data FROM parts WHERE version = ? ORDER BY number", (version,)
        ):
            target.write(data)

    def hand_over(self, versions: Iterable[int], owner: int) -> None:
        self.db.executemany("UPDATE versions SET owner = ? WHERE id = ?", ((owner, v) for v in versions))

    def release(self, owner: int) -> None:
        """Delete a step, if that is what the owner is, and its versions."""
        self.db.execute("DELETE FROM versions WHERE owner = ?", (owner,))
        self.db.execute("DELETE FROM steps WHERE number = ?", (owner,))

    def add_step(self, after: int, record: Record, most_bytes: int) -> None:
        """Undone steps go, and the oldest beyond the bounds. The newest stays, whatever its size."""
        (top,) = self.db.execute("SELECT max(number) FROM steps").fetchone()
        number = max(after, top or 0) + 1
        for (undone,) in self.db.execute("SELECT number FROM steps WHERE undone").fetchall():
            self.release(undone)
        self.db.execute("INSERT INTO steps VALUES (?, 0, ?)", (number, encode(record)))
        self.hand_over((step.version for step in (*record.steps, *record.spared) if step.version), number)
        sizes = "SELECT number, (SELECT total(size) FROM versions WHERE owner = number) FROM steps"
        total = 0
        for count, (step, size) in enumerate(self.db.execute(f"{sizes} ORDER BY number DESC").fetchall()):
            total += size
            if count and (count >= MAX_STEPS or total > most_bytes):
                self.release(step)


class Vault:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "runs"

    def make(self) -> None:
        if not self.runs.is_dir():
            self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            _sweep(self.folder.parent)
            self.folder.mkdir(0o700, exist_ok=True)
            self.runs.mkdir(exist_ok=True)

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Contents]:
        """One transaction."""
        try:
            with closing(sqlite3.connect(self.folder / _FILE, _WAIT_SECONDS, isolation_level=None)) as db:
                self._prepare(db)
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield Contents(db)
                db.execute("COMMIT")
        except sqlite3.OperationalError as error:
            raise OSError(f"{error} ({self.folder})") from error
        except sqlite3.DatabaseError as error:
            raise WorkspaceError(
                f"The checkpoints in {self.folder} are damaged. Delete that folder to go on without them."
            ) from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise WorkspaceError(
                f"The checkpoints in {self.folder} have format {version}, and this version of "
                f"adaptive-agent reads up to {VERSION}. Upgrade it. Nothing was changed."
            )
        db.execute("PRAGMA synchronous = NORMAL")
        if not version:
            db.executescript(_SCHEMA)

    def numbers(self) -> dict[int, bool]:
        """Each step, and whether it is undone."""
        with self.open() as contents:
            return {
                number: bool(undone)
                for number, undone in contents.db.execute("SELECT number, undone FROM steps")
            }

    def record(self, number: int) -> Record:
        with self.open() as contents:
            row = contents.db.execute("SELECT record FROM steps WHERE number = ?", (number,)).fetchone()
        if row is None:
            raise FileNotFoundError(f"step {number} is no longer kept")
        return decode(row[0], str(self.folder))

    def follow(self, states: Mapping[int, str]) -> None:
        """Take over the states that the ledger has for some of the steps."""
        known = {number: "undone" if undone else "done" for number, undone in self.numbers().items()}
        if news := {number: state for number, state in states.items() if known.get(number, state) != state}:
            with self.open(write=True) as contents:
                for number, state in news.items():
                    contents.db.execute(
                        "UPDATE steps SET undone = ? WHERE number = ?", (state != "done", number)
                    )
                    if state == "lapsed":
                        contents.release(number)


def _sweep(vaults: Path) -> None:
    """Delete the copies of workspaces in which no agent has worked for a month."""
    for folder in vaults.iterdir():
        with suppress(OSError):
            if time.time() - (folder / "runs").stat().st_mtime > _UNUSED_SECONDS:
                Tree(vaults).erase(folder.name)
