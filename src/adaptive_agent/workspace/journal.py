"""The history on disk: a numbered folder per commit, whose name holds its state.

A rename changes the state, so it is atomic and works on a full disk. Whatever is found half done,
commit or undo, is rolled back. Every change is made under one lock.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..core.changes import Change
from . import darwin
from .baseline import Baseline
from .commit import prepare
from .display import encodable, visible
from .errors import Conflict, NothingToUndo, WorkspaceError
from .hidden import SESSION
from .paths import ancestors, parent
from .plan import Plan
from .records import Author, Commit, Record, Step, decode, encode
from .session import FOLDER, locked, make_folder, make_session
from .shelves import shelves_for
from .steps import Mover, inverted
from .tree import Tree, is_folder
from .undo import ADVICE, UndoPlan

MAX_COMMITS = 100
COMMIT_ADVICE = "Nothing was changed, so that edit is safe. Ask again to work from the files as they are now."

State = Literal["preparing", "committing", "done", "undoing", "dropped"]
_NAME = re.compile(r"([0-9]+)\.([a-z]+)")


class _Entry(NamedTuple):
    number: int
    state: str

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.number}.{self.state}"


class Journal:
    def __init__(self, tree: Tree, history_bytes: int) -> None:
        self._tree = tree
        self._history_bytes = history_bytes

    def recover(self) -> None:
        """Creates nothing, and takes the lock only when something is unfinished."""
        if any(entry.state != "done" for entry in self._entries()):
            with locked(self._tree):
                self._recover()

    def history(self) -> tuple[Commit, ...]:
        self.recover()
        commits = []
        for entry in reversed(self._entries()):
            if entry.state == "done":
                with suppress(FileNotFoundError):  # just undone by another process
                    record = self._read(entry)
                    runs = tuple(author.run_id for author in record.authors if author.run_id)
                    commits.append(
                        Commit(id=entry.number, time=record.time, changes=record.changes, run_ids=runs)
                    )
        return tuple(commits)

    def commit(self, plan: Plan, baseline: Baseline, changes: Sequence[Change], author: Author) -> None:
        with self._transaction():
            _refuse_conflicts(plan, baseline)
            earlier = self._entries()
            if earlier:
                self._read(earlier[-1])  # never add to, or prune, a newer format
            entry = _Entry(earlier[-1].number + 1 if earlier else 1, "preparing")
            steps = self._prepare(entry, plan, changes, author)
            _refuse_conflicts(plan, baseline)  # copying may have taken a while
            entry = self._advance(entry, "committing")
            try:
                Mover(self._tree, entry.folder).apply(steps, COMMIT_ADVICE)
                self._advance(entry, "done")
            except (OSError, WorkspaceError):
                self._recover()
                for step in steps:  # so that the commit can be tried again
                    with suppress(OSError):
                        baseline.excuse_move(step.path, self._tree.stat(step.path))
                raise
            with suppress(OSError):  # the commit stands; the next one prunes again
                self._prune()

    def _prepare(self, entry: _Entry, plan: Plan, changes: Sequence[Change], author: Author) -> list[Step]:
        make_folder(self._tree, entry.folder)
        shelves = shelves_for(plan)
        brief = tuple(
            replace(c, diff=None, table=None, sheets=(), truncated=False, notes=()) for c in changes
        )
        record = Record(
            time=time.time(), changes=brief, steps=(), shelves=tuple(set(shelves.values())), authors=(author,)
        )
        if shelves:
            self._write(entry, record)  # so that they are cleared away if we die while filling them
        for shelf in record.shelves:
            make_session(self._tree, parent(shelf))
            make_folder(self._tree, shelf)
        steps = prepare(plan, entry.folder, shelves)
        self._write(entry, replace(record, steps=tuple(steps)))
        return steps

    def undo(self, only: Commit | None = None) -> tuple[Change, ...]:
        if not self._entries():
            raise NothingToUndo
        with self._transaction():
            if not (entries := self._entries()):
                raise NothingToUndo
            entry = entries[-1]
            record = self._read(entry)
            if only is not None and record.time != only.time:  # numbers are used again after an undo
                paths = (change.path for change in record.changes)
                raise Conflict(paths, "That is no longer the latest change, so nothing was undone.")
            self._check_complete(entry, record)
            plan = UndoPlan(self._tree, record.steps)
            entry = self._advance(entry, "undoing")
            Mover(self._tree, entry.folder).apply(plan.steps, ADVICE)
            self._drop(entry)
            return plan.changes(record.changes)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with locked(self._tree):
            self._recover()
            try:
                yield
            except BaseException:
                self._recover()
                raise

    def _recover(self) -> None:
        for entry in reversed(self._entries()):
            if entry.state in ("preparing", "dropped"):
                self._erase(entry)
            elif entry.state != "done":
                self._roll_back(entry)

    def _roll_back(self, entry: _Entry) -> None:
        record = self._read(entry)
        if absent := [shelf for shelf in record.shelves if not self._tree.stat(shelf)]:
            raise WorkspaceError(f"An unfinished change needs {visible(absent[0])}. Mount its disk again.")
        mover = Mover(self._tree, entry.folder)
        undoing = entry.state == "undoing"
        try:
            blocked = mover.roll_back(inverted(record.steps) if undoing else record.steps)
            advice = self._rescue(mover, blocked, record)
            if not undoing:
                self._drop(entry)
            else:
                if blocked:
                    self._write(entry, _without(record, {step.path for step in blocked}))
                self._advance(entry, "done")
        except OSError as error:
            raise WorkspaceError(
                f"An unfinished change could not be rolled back: {error.strerror}. Nothing is lost: "
                f"any missing files are in {entry.folder}. Mend the cause, and the next run will finish."
            ) from error
        if blocked:
            raise Conflict((step.path for step in blocked), advice)

    def _rescue(self, mover: Mover, blocked: Sequence[Step], record: Record) -> str:
        """Keep the versions whose place an edit has taken. Returns what to tell the user."""
        advice = "An unfinished change was rolled back, but for that edit, which stays."
        shelters = set()
        for step in (step for step in blocked if step.op == "put"):
            shelters.add(shelter := f"{parent(step.shelf) or SESSION}/rescued/{int(record.time * 1000)}")
            target = f"{shelter}/{step.path}"
            for folder in reversed(list(ancestors(target))):
                make_folder(self._tree, folder)
            self._tree.move(mover.slot(step), target)
        return f"{advice} The version before it is in {', '.join(sorted(shelters))}." if shelters else advice

    def _check_complete(self, entry: _Entry, record: Record) -> None:
        mover = Mover(self._tree, entry.folder)
        if any(step.op == "take" and not self._tree.stat(mover.slot(step)) for step in record.steps):
            raise WorkspaceError(
                f"Saved files are missing from {entry.folder}, so nothing was undone. "
                "Delete that folder to go on to the change before it."
            )

    def _prune(self) -> None:
        """Drop the oldest commits beyond the bounds. The newest stays, whatever its size."""
        entries = self._entries()
        sizes = [self._size(entry) for entry in entries]
        while len(entries) > 1 and (len(entries) > MAX_COMMITS or sum(sizes) > self._history_bytes):
            self._drop(entries.pop(0))
            sizes.pop(0)

    def _entries(self) -> list[_Entry]:
        """Oldest first."""
        if not is_folder(self._tree.stat(FOLDER)):
            return []
        found = (_NAME.fullmatch(name) for name in self._tree.names(FOLDER))
        return sorted(_Entry(int(match[1]), match[2]) for match in found if match)

    def _advance(self, entry: _Entry, state: State) -> _Entry:
        advanced = _Entry(entry.number, state)
        self._tree.move(entry.folder, advanced.folder)
        self._tree.sync(FOLDER)
        return advanced

    def _drop(self, entry: _Entry) -> None:
        self._erase(self._advance(entry, "dropped"))

    def _erase(self, entry: _Entry) -> None:
        for folder in self._folders(entry):
            self._tree.erase(folder)

    def _folders(self, entry: _Entry) -> list[str]:
        """Those that hold the entry's files. Its own, which names the others, is last."""
        shelves = self._read(entry).shelves if self._tree.stat(f"{entry.folder}/journal.json") else ()
        return [*filter(self._tree.stat, shelves), entry.folder]

    def _size(self, entry: _Entry) -> int:
        return sum(info.st_size for at in self._folders(entry) for info in self._tree.children(at).values())

    def _read(self, entry: _Entry) -> Record:
        with self._tree.open(f"{entry.folder}/journal.json") as file:
            return decode(file.read(), entry.folder)

    def _write(self, entry: _Entry, record: Record) -> None:
        draft = f"{entry.folder}/journal.tmp"
        self._tree.erase(draft)
        with self._tree.create(draft, 0o644) as file:
            file.write(encode(record))
            file.flush()
            darwin.flush(file.fileno())
        with self._tree.at(draft) as (fd, name):
            os.replace(name, "journal.json", src_dir_fd=fd, dst_dir_fd=fd)
        self._tree.sync(entry.folder)


def _refuse_conflicts(plan: Plan, baseline: Baseline) -> None:
    if paths := plan.conflicts(baseline):
        raise Conflict(paths, COMMIT_ADVICE)


def _without(record: Record, paths: set[str]) -> Record:
    shown = {encodable(path) for path in paths}
    return replace(
        record,
        steps=tuple(step for step in record.steps if step.path not in paths),
        changes=tuple(change for change in record.changes if change.path not in shown),
    )
