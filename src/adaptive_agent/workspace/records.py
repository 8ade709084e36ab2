"""The journal's stored format. `docs/changes.md` describes it."""

import re
from collections.abc import Container, Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..core.changes import NOT_COVERED, Change
from .errors import WorkspaceError
from .hidden import HiddenRule
from .paths import checked

VERSION = 2  # 1 had no authors, and kept nothing that was undone
MAX_STEPS = 100

Mode = Annotated[int, Meta(ge=0, le=0o7777)]
Direction = Literal["undo", "redo"]
Op = Literal["take", "put", "mkdir", "rmdir", "chmod"]


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One system call on one path. The other fields say what is, or will be, at that path."""

    op: Op
    path: str
    slot: str = ""  # take, put: where the entry lies while it is not at `path`
    shelf: str = ""  # the slot's folder, if not the journal's own
    kind: Literal["file", "folder", "symlink", "special"]
    mode: Mode
    old_mode: Mode = 0  # chmod
    size: int = 0
    mtime_ns: int | None = None
    sha256: str | None = None
    target: str | None = None  # symlinks
    owner: tuple[int, int] | None = None  # of what cannot be moved back, but is made anew
    version: int = 0  # a turn's take: the file's number in the vault


class Author(Struct, frozen=True):
    """The run that made a change."""

    run_id: str | None = None
    session: str | None = None


class Record(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    time: float
    changes: tuple[Change, ...]
    steps: tuple[Step, ...]
    shelves: tuple[str, ...] = ()
    authors: tuple[Author, ...] = ()
    spared: tuple[Step, ...] = ()  # earlier versions of what undoing a turn leaves as it is

    @property
    def stamp(self) -> int:
        return stamp_of(self.time)

    def as_commit(self, number: int, checkpoint: bool) -> "Commit":
        runs = tuple(author.run_id for author in self.authors if author.run_id)
        return Commit(id=number, time=self.time, changes=self.changes, run_ids=runs, checkpoint=checkpoint)

    def as_lapsed(self) -> "Record":
        return Record(time=self.time, changes=brief(self.changes), steps=(), authors=self.authors)


class Commit(Struct, frozen=True, kw_only=True):
    """One step of the history. Its changes carry no diffs or rows, but for those of a killed turn."""

    id: int
    time: float  # seconds since the epoch
    changes: tuple[Change, ...]
    run_ids: tuple[str, ...] = ()  # several if hosted agents worked at the same time; none for an upload
    checkpoint: bool = False  # a hosted agent wrote the files itself


class Reversal(Struct, frozen=True, kw_only=True):
    """What an undo or a redo did."""

    changes: tuple[Change, ...] = ()
    run_ids: tuple[str, ...] = ()
    message: str = ""  # what the user must know besides


def stamp_of(time: float) -> int:
    """Names a step for good: its number is used again if the history is deleted."""
    return int(time * 1e6)


def brief(changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(
        replace(c, diff=None, table=None, sheets=(), truncated=False, notes=(), losses=()) for c in changes
    )


def covered(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if NOT_COVERED not in change.flags]


# Both use the standard library's JSON, since msgspec's refuses file names that are not Unicode.
def encode(record: Record) -> bytes:
    import json

    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode()


def decode(data: bytes, folder: str) -> Record:
    import json

    try:
        fields = json.loads(data)
        version = fields["version"]
        if version <= VERSION:
            record = msgspec.convert(fields, Record)
            _check_places(record)
            return record
    except (ValueError, LookupError, TypeError, msgspec.ValidationError, WorkspaceError) as error:
        raise _damaged(folder) from error
    raise WorkspaceError(
        f"The undo journal in {folder} has format {version}, and this version of adaptive-agent reads "
        f"up to {VERSION}. Upgrade it. Nothing was changed."
    )


def _damaged(folder: str) -> WorkspaceError:
    return WorkspaceError(
        f"The undo journal in {folder} is damaged. Its numbered files are versions of your files: "
        "save any that you need, then delete that folder."
    )


def check_reach(record: Record, vouched: Container[str], folder: str) -> None:
    """A journal may have come with a downloaded folder, so it gets no more reach than a tool."""
    is_hidden = HiddenRule(["!*"])  # any of those may have been allowed
    if any(is_hidden(step.path) and step.path not in vouched for step in record.steps):
        raise _damaged(folder)


def _check_places(record: Record) -> None:
    for shelf in record.shelves:
        if not re.fullmatch(r"(?s).+/\.session/slots-[0-9a-f]+", checked(shelf)):
            raise ValueError(shelf)
    for step in record.steps:
        has_slot = re.fullmatch(r"[0-9]+", step.slot) and step.shelf in ("", *record.shelves)
        checked(step.path)
        if step.op in ("take", "put") and not has_slot:
            raise ValueError(step.path)
