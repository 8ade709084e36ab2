"""The journal's stored format. `docs/changes.md` describes it."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from ..core.changes import Change
from .errors import WorkspaceError
from .hidden import HiddenRule
from .paths import checked

VERSION = 1

Mode = Annotated[int, Meta(ge=0, le=0o7777)]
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
    sha256: str | None = None  # files that the commit wrote
    target: str | None = None  # symlinks
    owner: tuple[int, int] | None = None  # folders that the commit removed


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


class Commit(Struct, frozen=True, kw_only=True):
    """One step of the history. Its changes carry no diffs or rows."""

    id: int
    time: float  # seconds since the epoch
    changes: tuple[Change, ...]
    run_ids: tuple[str, ...] = ()  # several if hosted agents worked at the same time; none for an upload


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
        raise WorkspaceError(
            f"The undo journal in {folder} is damaged. Its numbered files are versions of your files: "
            "save any that you need, then delete that folder."
        ) from error
    raise WorkspaceError(
        f"The undo journal in {folder} has format {version}, and this version of adaptive-agent reads "
        f"up to {VERSION}. Upgrade it. Nothing was changed."
    )


def _check_places(record: Record) -> None:
    """A journal may have come with a downloaded folder, so it gets no more reach than a tool."""
    is_hidden = HiddenRule()
    for shelf in record.shelves:
        if not re.fullmatch(r"(?s).+/\.session/slots-[0-9a-f]+", checked(shelf)):
            raise ValueError(shelf)
    for step in record.steps:
        has_slot = re.fullmatch(r"[0-9]+", step.slot) and step.shelf in ("", *record.shelves)
        if is_hidden(checked(step.path)) or (step.op in ("take", "put") and not has_slot):
            raise ValueError(step.path)
