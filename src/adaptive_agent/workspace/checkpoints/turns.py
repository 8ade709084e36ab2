"""Open and close the turns of hosted agents in one workspace.

Nothing tells which of two agents wrote a file. So turns that overlap each report all that changed while
they ran, and become one step of the history when the last of them ends.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import msgspec

from ...core.changes import Change
from ..errors import WorkspaceError
from ..ledger import Ledger
from ..paths import ancestors, within
from ..records import Author, Record, Step, brief
from .coverage import Scope, touched
from .difference import Difference, differences, spared, steps_of
from .place import vault_folder
from .pulse import Pulse, died_ns
from .report import Previews, outlines
from .scan import Scan
from .vault import Contents, Item, Vault

_ALL = ""  # stands for a run that lasts as long as any is at work


class Ending(NamedTuple):
    changes: tuple[Change, ...]
    recorded: bool  # the history has a new step
    shared: bool  # another run was at work meanwhile


class Turns:
    def __init__(self, ledger: Ledger, history_bytes: int) -> None:
        self._ledger, self._tree, self._history_bytes = ledger, ledger.tree, history_bytes
        if (folder := vault_folder(self._tree.root)) is None:
            raise WorkspaceError("There is no home folder to keep checkpoints in. Set XDG_STATE_HOME.")
        self.vault = Vault(folder)

    def begin(self, run_id: str, session: str | None, scope: Scope, attached: Sequence[str]) -> Pulse:
        """`attached` came with the prompt, so no turn that is at work made them."""
        self.vault.make()
        with self.vault.open(write=True) as contents:
            if _working(contents):
                scope = scope.joined(_scope(contents))
            if (wanted := json.dumps(msgspec.to_builtins(scope))) != contents.setting("scope"):
                contents.set("scope", wanted)
                contents.db.execute("UPDATE folders SET stamp = NULL")
            began_ns = self._scan(contents).began_ns
            new = [(os.fsencode(path),) for one in attached for path in (one, *ancestors(one))]
            contents.db.executemany("DELETE FROM earlier WHERE path = ? AND item = 'null'", new)
            if not _working(contents):
                contents.release(0)
            rows = [(_ALL, None, began_ns), (run_id, session, began_ns)]
            contents.db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, 'working')", rows)
            return Pulse(self.vault.runs / run_id)

    def end(self, run_id: str) -> Ending:
        with self.vault.open(write=True) as contents:
            scan = self._scan(contents)
            shared = contents.db.execute("SELECT count(*) FROM runs").fetchone()[0] > 2
            found = self._leave(contents, scan, run_id)
            previews = Previews(self._tree.root, contents, found, _scope(contents))
            recorded = False
            contents.set("ended_ns", str(time.time_ns()))
            if not _working(contents):
                whole = self._differences(contents, scan, _ALL) if shared else found
                recorded = self._record(contents, whole, brief(outlines(whole)))
        (self.vault.runs / run_id).unlink(missing_ok=True)
        return Ending(previews.changes(), recorded, shared)

    def note_commit(self, steps: Sequence[Step]) -> None:
        """What a commit has just left, such as an upload, is what an undo of the turns at work returns to."""
        if not self.at_work():
            return
        first = {step.path: step for step in reversed(steps)}
        with self.vault.open(write=True) as contents:
            self._scan(contents)
            for run, raw, stored in contents.db.execute("SELECT run, path, item FROM earlier").fetchall():
                step, fields = first.get(os.fsdecode(raw)), json.loads(stored)
                if step and (fields is None or _was_found(step, Item(*fields))):
                    contents.db.execute("DELETE FROM earlier WHERE run = ? AND path = ?", (run, raw))

    def at_work(self) -> bool:
        return None in self._deaths().values()

    def _deaths(self) -> dict[str, int | None]:
        if not any(self.vault.runs.glob("*")):
            return {}
        with self.vault.open() as contents:
            return {run: died_ns(self.vault.runs / run) for run in _working(contents)}

    def close_abandoned(self) -> bool:
        """End the turns whose process is gone. True if the history has a new step."""
        if all(died is None for died in self._deaths().values()):
            return False
        recorded = False
        with self.vault.open(write=True) as contents:
            deaths = {run: died_ns(self.vault.runs / run) for run in _working(contents)}
            if not (dead := {run: died for run, died in deaths.items() if died is not None}):
                return False
            scan = self._scan(contents)
            for run in dead:
                self._leave(contents, scan, run)
            if not _working(contents):
                ended_ns = int(contents.setting("ended_ns") or 0)  # of the last run that outlived them
                late_ns = max(*dead.values(), ended_ns) if all(dead.values()) else None
                found = self._differences(contents, scan, _ALL, late_ns)
                # No result will ever show these previews, so the history does.
                previews = Previews(self._tree.root, contents, found, _scope(contents))
                recorded = self._record(contents, found, previews.changes())
        for run in dead:
            (self.vault.runs / run).unlink(missing_ok=True)
        return recorded

    def _scan(self, contents: Contents) -> Scan:
        (scan := Scan(self._tree, contents, _scope(contents))).run()
        for (run,) in contents.db.execute("SELECT id FROM runs WHERE state = 'working'").fetchall():
            rows = ((run, os.fsencode(path), json.dumps(old)) for path, old in scan.displaced.items())
            contents.db.executemany("INSERT OR IGNORE INTO earlier VALUES (?, ?, ?)", rows)
        return scan

    def _leave(self, contents: Contents, scan: Scan, run: str) -> list[Difference]:
        found = self._differences(contents, scan, run)
        contents.db.execute("UPDATE runs SET state = ? WHERE id = ?", ("wrote" if found else "idle", run))
        contents.db.execute("DELETE FROM earlier WHERE run = ?", (run,))
        return found

    def _differences(
        self, contents: Contents, scan: Scan, run: str, late_ns: int | None = None
    ) -> list[Difference]:
        """Between the run's beginning and the index, but for what our own commits did meanwhile."""
        row = contents.db.execute("SELECT began_ns FROM runs WHERE id = ?", (run,)).fetchone()
        if row is None:
            raise WorkspaceError(f"The checkpoint in {self.vault.folder} was deleted during the turn.")
        listing = cache(contents.listing)

        def now(path: str) -> Item | None:
            folder, _, name = path.rpartition("/")
            return listing(folder).get(name)

        pairs = {}
        for raw, stored in contents.db.execute("SELECT path, item FROM earlier WHERE run = ?", (run,)):
            path, fields = os.fsdecode(raw), json.loads(stored)
            pairs[path] = Difference(path, fields and Item(*fields), now(path))
        for path in scan.skipped:
            if (item := now(path)) and touched(self._tree, path, row[0]):
                pairs[path] = pairs.get(path, Difference(path, item, item))._replace(gap=item.gap)
        newest = {step.path: step for step in reversed([*self._committed(row[0])])}
        for path in newest.keys() & pairs.keys():
            old, step = pairs[path].old, newest[path]
            if old and old.version and not _is_outcome(step, old):
                # The agent had changed it first, so only we have the version from before the turn.
                pairs[path] = pairs[path]._replace(gap="replaced")
            elif _is_outcome(step, pairs[path].new):
                del pairs[path]
        excluded = _scope(contents).excluded
        return differences((one for path, one in pairs.items() if not within(path, excluded)), late_ns)

    def _committed(self, since_ns: int) -> Iterator[Step]:
        """The last step at each path, of the commits since then, such as an upload."""
        for page in reversed(self._ledger.pages("done")):
            with suppress(OSError, WorkspaceError):  # the agent may have done anything to the ledger
                if page.turn:
                    continue
                if (record := self._ledger.read(page)).time * 1e9 < since_ns:
                    return
                yield from {step.path: step for step in record.steps}.values()

    def _record(self, contents: Contents, found: Sequence[Difference], changes: tuple[Change, ...]) -> bool:
        """A turn that only touched caches or ran git is no step."""
        counts = any(one.gap not in ("rebuilt", "history") for one in found)
        if counts:
            writers = contents.db.execute("SELECT id, session FROM runs WHERE state = 'wrote' ORDER BY rowid")
            record = Record(
                time=time.time(),
                changes=changes,
                steps=steps_of(found),
                spared=spared(found),
                authors=tuple(Author(*row) for row in writers),
            )
            after = 0
            with suppress(OSError):
                after = max((page.number for page in self._ledger.pages()), default=0)
            contents.add_step(after, record, self._history_bytes)
        contents.release(0)
        contents.db.execute("DELETE FROM runs")
        contents.db.execute("DELETE FROM earlier")
        return counts


def _working(contents: Contents) -> list[str]:
    return [
        run for (run,) in contents.db.execute("SELECT id FROM runs WHERE state = 'working'") if run != _ALL
    ]


def _scope(contents: Contents) -> Scope:
    return msgspec.convert(json.loads(contents.setting("scope")), Scope)


def _is_outcome(step: Step, item: Item | None) -> bool:
    if item is None:
        return step.op in ("take", "rmdir")
    if step.op == "put":
        same_file = (step.size, step.mtime_ns) == (item.size, item.mtime_ns)
        return same_file if item.gap else item.content == (step.sha256 or step.target)
    return step.op in ("mkdir", "chmod") and item.kind == "folder"


def _was_found(step: Step, item: Item) -> bool:
    """Is this what the commit found at the path, so that the agent had not changed it?"""
    if step.op == "take":
        return (step.size, step.mtime_ns) == (item.size, item.mtime_ns)
    return step.op in ("rmdir", "chmod") and item.kind == "folder"
