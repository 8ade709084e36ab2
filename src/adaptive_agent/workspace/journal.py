"""Every change to the history, each under one lock. Whatever is found half done is first rolled back.

The history has two parts, numbered as one: commits, which are in the ledger, and the turns of hosted agents,
which are in a vault outside the workspace. To undo a turn, it is fetched into the ledger as if it had been
a commit, and from then on that page stands for it.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..core.changes import NOT_COVERED, Change
from .baseline import Baseline
from .checkpoints.place import vault_folder
from .commit import prepare, refuse_clashes
from .errors import Conflict, NothingToRedo, NothingToUndo, WorkspaceBusy, WorkspaceError
from .ledger import AT_REST, Ledger, Page
from .plan import Plan
from .records import MAX_STEPS, Author, Commit, Direction, Record, Reversal, brief, check_reach
from .recovery import roll_back
from .session import locked, make_folder
from .shelves import make_shelves, shelves_for
from .steps import Mover
from .tree import Tree, is_folder
from .undo import UndoPlan, left_behind

if TYPE_CHECKING:
    from .checkpoints.turns import Turns

COMMIT_ADVICE = "Nothing was changed, so that edit is safe. Ask again to work from the files as they are now."
ROLLED_BACK = "The last change was cut short, and is now rolled back. Undo again for the one before it."


class Journal:
    def __init__(self, tree: Tree, history_bytes: int) -> None:
        self._tree = tree
        self._history_bytes = history_bytes
        self.ledger = Ledger(tree)

    def turns(self) -> Turns:
        from .checkpoints.turns import Turns

        return Turns(self.ledger, self._history_bytes)

    def _kept_turns(self) -> Turns | None:
        """None if no hosted agent has worked here, which spares most callers the import."""
        return self.turns() if (folder := vault_folder(self._tree.root)) and os.path.isdir(folder) else None

    def recover(self) -> None:
        """Creates nothing, and takes the lock only when something is unfinished."""
        if any(page.state not in AT_REST for page in self.ledger.pages()):
            with locked(self._tree):
                self._recover()
        if (turns := self._kept_turns()) and turns.close_abandoned():
            self.forget_redo()

    def pages(self, *states: str) -> list[Page]:
        """Those of the ledger and of the vault, oldest first."""
        pages = {(page.number, page.turn): page for page in self.ledger.pages()}
        if turns := self._kept_turns():
            for number, undone in turns.vault.numbers().items():
                pages.setdefault((number, True), Page(number, True, "lapsed" if undone else "done"))
        return sorted(page for page in pages.values() if not states or page.state in states)

    def records(self, pages: Sequence[Page]) -> Iterator[tuple[Page, Record]]:
        for page in pages:
            with suppress(FileNotFoundError):  # another process has just moved it on
                yield page, self._record(page)

    def _record(self, page: Page) -> Record:
        if page.turn and not self._tree.stat(page.folder):
            return self.turns().vault.record(page.number)
        return self.ledger.read(page)

    def queue(self, direction: Direction) -> list[Page]:
        """In the order in which they would be undone, or redone."""
        return self.pages("done")[::-1] if direction == "undo" else self.pages("undone")

    def commit(
        self, plan: Plan, baseline: Baseline, changes: Sequence[Change], author: Author, check_inputs: bool
    ) -> None:
        self.recover()
        with self._transaction():
            refuse_clashes(plan, baseline, COMMIT_ADVICE, check_inputs)
            if earlier := self.ledger.pages():
                self.ledger.read(earlier[-1])  # never add to, or prune, a newer format
            page = Page(max((page.number for page in self.pages()), default=0) + 1, False, "preparing")
            record = Record(time=time.time(), changes=brief(changes), steps=(), authors=(author,))
            shelves = self._open(page, record, [e.path for e in plan.edits if not is_folder(e.old or e.new)])
            steps = prepare(plan, page.folder, shelves)
            self.ledger.write(page, replace(record, steps=tuple(steps), shelves=_distinct(shelves)))
            refuse_clashes(plan, baseline, COMMIT_ADVICE, check_inputs)  # copying may have taken a while
            page = self.ledger.advance(page, "committing")
            try:
                Mover(self._tree, page.folder).apply(steps, COMMIT_ADVICE)
                self.ledger.advance(page, "done")
            except (OSError, WorkspaceError):
                self._recover()
                for step in steps:  # so that the commit can be tried again
                    with suppress(OSError):
                        baseline.excuse_move(step.path, self._tree.stat(step.path))
                raise
            with suppress(OSError):  # the commit stands; the next one prunes again
                self._prune()
        if turns := self._kept_turns():
            with suppress(OSError, WorkspaceError):  # the turn's end also looks for commits
                turns.note_commit(steps)

    def _open(self, page: Page, record: Record, files: Sequence[str]) -> dict[str, str]:
        """Make the page's folders. Returns the shelf of each file that needs one."""
        make_folder(self._tree, page.folder)
        if shelves := shelves_for(self._tree, files):
            # Named first, so that they are cleared away if we die while filling them.
            self.ledger.write(page, replace(record, steps=(), shelves=_distinct(shelves)))
            make_shelves(self._tree, _distinct(shelves))
        return shelves

    def reverse(
        self, direction: Direction, stamp: int | None, in_order: bool, vet: Callable[[Commit], None]
    ) -> Reversal:
        """Undo or redo one step: that with this stamp, or else the next."""
        turns = self._kept_turns()
        if turns and turns.close_abandoned():
            self.forget_redo()
        if turns and turns.at_work():
            raise WorkspaceBusy
        if stamp is None and not self.pages():
            raise NothingToUndo if direction == "undo" else NothingToRedo
        with self._transaction() as rolled_back:
            if rolled_back and direction == "undo" and stamp is None:
                return Reversal(message=ROLLED_BACK)
            page, record = self._choose(direction, stamp, in_order)
            vet(commit := record.as_commit(page.number, page.turn))
            if not self._tree.stat(page.folder):
                record = self._fetch(page, record)
            self._check_reach(page, record)
            plan = UndoPlan(self._tree, page.folder, record, direction)
            if direction == "redo" and plan.steps != list(record.steps):
                missed = tuple(change for change in record.changes if NOT_COVERED in change.flags)
                self.ledger.write(
                    page, replace(record, steps=tuple(plan.steps), changes=plan.changes() + missed)
                )
            page = self.ledger.advance(page, "undoing" if direction == "undo" else "redoing")
            Mover(self._tree, page.folder).apply(plan.steps, plan.advice)
            self.ledger.advance(page, "undone" if direction == "undo" else "done")
            self._tell_vault()
            message = left_behind(record) if direction == "undo" else ""
            return Reversal(changes=plan.changes(), run_ids=commit.run_ids, message=message)

    def _choose(self, direction: Direction, stamp: int | None, in_order: bool) -> tuple[Page, Record]:
        ahead: set[str] | None = None  # the files of the steps that would come first
        for page, record in self.records(self.queue(direction)):
            files = {step.path for step in record.steps if step.kind != "folder"}
            if stamp in (None, record.stamp):
                if shared := files.intersection(ahead or ()):
                    raise Conflict(shared, f"Another step changed that too, so {direction} it first.")
                return page, record
            ahead = files.union(ahead or ())
            if in_order:
                break
        if ahead is None and stamp is None:
            raise NothingToUndo if direction == "undo" else NothingToRedo
        which = "latest change" if direction == "undo" else "latest undo"
        raise Conflict(ahead or (), f"That is no longer the {which}, so nothing was {direction}ne.")

    def _fetch(self, page: Page, record: Record) -> Record:
        from .checkpoints.fetch import fetch

        draft = page._replace(state="fetching")
        shelves = self._open(draft, record, [step.path for step in record.steps if step.slot])
        steps = tuple(replace(step, shelf=shelves.get(step.path, "")) for step in record.steps)
        record = replace(record, steps=steps, shelves=_distinct(shelves))
        fetch(self.turns().vault, self._tree, draft.folder, record)
        self.ledger.write(draft, record)
        self.ledger.advance(draft, "done")
        return record

    def _check_reach(self, page: Page, record: Record) -> None:
        """Only our own vault can vouch that a step may touch a secret."""
        vouched: set[str] = set()
        if page.turn and (turns := self._kept_turns()):
            with suppress(FileNotFoundError):
                vouched = {step.path for step in turns.vault.record(page.number).steps}
        check_reach(record, vouched, page.folder)

    def forget_redo(self) -> None:
        """A hosted agent's turn has become the newest step."""
        if self.ledger.pages("undone"):
            with self._transaction():
                self._prune()

    @contextmanager
    def _transaction(self) -> Iterator[bool]:
        """Yields whether a commit or a redo had to be rolled back."""
        with locked(self._tree):
            rolled_back = self._recover()
            try:
                yield rolled_back
            except BaseException:
                self._recover()
                raise

    def _recover(self) -> bool:
        unfinished = [page for page in reversed(self.ledger.pages()) if page.state not in AT_REST]
        for page in unfinished:
            if page.state in ("preparing", "fetching", "dropped"):
                self.ledger.erase(page)
            else:
                self._check_reach(page, record := self.ledger.read(page))
                roll_back(self.ledger, page, record)
        self._tell_vault()
        return any(page.state in ("preparing", "committing", "redoing") for page in unfinished)

    def _tell_vault(self) -> None:
        """So that it knows which turns are undone even if the next one empties the workspace."""
        states = {page.number: page.state for page in self.ledger.pages(*AT_REST) if page.turn}
        if states and (turns := self._kept_turns()):
            with suppress(OSError):  # the ledger has the last word, and we tell it again next time
                turns.vault.follow(states)

    def _prune(self) -> None:
        """End redo, and drop the oldest steps beyond the bounds. The newest stays, whatever its size."""
        ledger = self.ledger
        for page in ledger.pages("undone"):
            ledger.empty(page := ledger.advance(page, "lapsed"))
            ledger.write(page, ledger.read(page).as_lapsed())
        self._tell_vault()
        for page in ledger.pages("lapsed")[:-MAX_STEPS]:
            ledger.drop(page)
        pages = ledger.pages("done")
        sizes = [ledger.size(page) for page in pages]
        while len(pages) > 1 and (len(pages) > MAX_STEPS or sum(sizes) > self._history_bytes):
            ledger.drop(pages.pop(0))
            sizes.pop(0)


def _distinct(shelves: dict[str, str]) -> tuple[str, ...]:
    return tuple(sorted(set(shelves.values())))
