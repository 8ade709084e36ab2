"""The history on disk: a numbered folder per step, whose name holds its state.

A rename changes the state, so it is atomic and works on a full disk. Whoever changes one holds the lock.
"""

import os
import re
from typing import Literal, NamedTuple

from . import darwin
from .records import Record, decode, encode
from .session import FOLDER
from .tree import Tree, is_folder

State = Literal[
    "preparing", "committing", "fetching", "done", "undoing", "undone", "redoing", "lapsed", "dropped"
]
AT_REST = ("done", "undone", "lapsed")  # "lapsed" is undone for good: only its record is left
RECORD = "journal.json"
_NAME = re.compile(r"([0-9]+)(-turn)?\.([a-z]+)")


class Page(NamedTuple):
    """One step's place in the ledger. That of a hosted agent's turn is made when the turn is first undone."""

    number: int
    turn: bool
    state: str

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.number}{'-turn' if self.turn else ''}.{self.state}"


class Ledger:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def pages(self, *states: str) -> list[Page]:
        """Oldest first; all of them if no state is named."""
        if not is_folder(self.tree.stat(FOLDER)):
            return []
        found = filter(None, map(_NAME.fullmatch, self.tree.names(FOLDER)))
        pages = (Page(int(match[1]), bool(match[2]), match[3]) for match in found)
        return sorted(page for page in pages if not states or page.state in states)

    def advance(self, page: Page, state: State) -> Page:
        advanced = page._replace(state=state)
        self.tree.move(page.folder, advanced.folder)
        self.tree.sync(FOLDER)
        return advanced

    def drop(self, page: Page) -> None:
        self.erase(self.advance(page, "dropped"))

    def erase(self, page: Page) -> None:
        for folder in self._folders(page):
            self.tree.erase(folder)

    def empty(self, page: Page) -> None:
        """Delete the versions of files that the page holds."""
        for folder in self._folders(page)[:-1]:
            self.tree.erase(folder)
        for name in filter(str.isdecimal, self.tree.names(page.folder)):
            self.tree.erase(f"{page.folder}/{name}")

    def _folders(self, page: Page) -> list[str]:
        """Those that hold the page's files. Its own, which names the others, is last."""
        shelves = self.read(page).shelves if self.tree.stat(f"{page.folder}/{RECORD}") else ()
        return [*filter(self.tree.stat, shelves), page.folder]

    def size(self, page: Page) -> int:
        return sum(info.st_size for at in self._folders(page) for info in self.tree.children(at).values())

    def read(self, page: Page) -> Record:
        with self.tree.open(f"{page.folder}/{RECORD}") as file:
            return decode(file.read(), page.folder)

    def write(self, page: Page, record: Record) -> None:
        draft = f"{page.folder}/journal.tmp"
        self.tree.erase(draft)
        with self.tree.create(draft, 0o644) as file:
            file.write(encode(record))
            file.flush()
            darwin.flush(file.fileno())
        with self.tree.at(draft) as (fd, name):
            os.replace(name, RECORD, src_dir_fd=fd, dst_dir_fd=fd)
        self.tree.sync(page.folder)
