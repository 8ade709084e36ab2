"""What an agent must be told: which of its session's changes were undone, or redone, behind its back.

A file in the step's folder says that the session knows the step to be undone.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .display import visible
from .journal import Journal
from .ledger import AT_REST, Page
from .records import Record, covered
from .session import locked
from .undo import opposite

_NAMED_PATHS = 20


class _Item(NamedTuple):
    page: Page
    marker: str
    record: Record


class News:
    def __init__(self, journal: Journal, session: str) -> None:
        self._ledger = journal.ledger
        self._items = list(self._untold(journal, session))
        self.text = "\n".join(map(_told, self._items))

    def _untold(self, journal: Journal, session: str) -> Iterator[_Item]:
        tree = self._ledger.tree
        pages = [
            page
            for page in self._ledger.pages(*AT_REST)
            if page.state != "done" or any(name.startswith("told-") for name in tree.names(page.folder))
        ]
        for page, record in journal.records(pages):
            sessions = [author.session for author in record.authors]
            if session in sessions and covered(record.changes):
                marker = f"told-{sessions.index(session)}"
                if bool(tree.stat(f"{page.folder}/{marker}")) == (page.state == "done"):
                    yield _Item(page, marker, record)

    def delivered(self) -> None:
        """Call once the turn that heard it is part of the session: a failed turn is forgotten."""
        tree = self._ledger.tree
        with locked(tree):
            now = {(page.number, page.turn): page for page in self._ledger.pages()}
            for told, marker, _ in self._items:
                if (page := now.get((told.number, told.turn))) and told.state == "done":
                    tree.erase(f"{page.folder}/{marker}")
                elif page:
                    with suppress(FileExistsError):
                        tree.create(f"{page.folder}/{marker}").close()


def _told(item: _Item) -> str:
    changes, word = covered(item.record.changes), "redo" if item.page.state == "done" else "undo"
    lines = [f"The user has {word}ne what an earlier turn did to the files, with this effect:"]
    for change in changes[:_NAMED_PATHS]:
        done = opposite(change) if word == "undo" else change
        origin = f"{visible(done.old_path)} -> " if done.old_path else ""
        lines.append(f"{word}: {done.kind} {origin}{visible(done.path)}")
    if len(changes) > _NAMED_PATHS:
        lines.append(f"{word}: {len(changes) - _NAMED_PATHS:,} more changes")
    return "\n".join(lines)
