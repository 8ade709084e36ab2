"""The journal's stored format. `docs/changes.md` describes it."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from ..core.changes import Change
from .errors import WorkspaceError
from .paths import checked

VERSION = 1

Mode = Annotated[int, Meta(ge=0, le=0o7777)]
Op = Literal["take", "put", "mkdir", "rmdir", "chmod"]


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One system call on one path. The other fields say what is, or will be, at that path."""

    op: Op
    path: str
    slot: str = ""  # take, put: where the entry lies while it is not at `path`
    kind: Literal["file", "folder", "symlink", "special"]
    mode: Mode
    old_mode: Mode = 0  # chmod
    size: int = 0
    mtime_ns: int | None = None
    sha256: str | None = None  # files that the commit wrote
    target: str | None = None  # symlinks
    owner: tuple[int, int] | None = None  # folders that the commit removed


class Record(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    time: float
    changes: tuple[Change, ...]
    steps: tuple[Step, ...]


class Commit(Struct, frozen=True, kw_only=True):
    """One step of the history. Its changes carry no diffs or rows."""

    id: int
    time: float  # seconds since the epoch
    changes: tuple[Change, ...]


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
            for step in record.steps:
                checked(step.path)
                if step.op in ("take", "put") and not (step.slot.isascii() and step.slot.isdigit()):
                    raise ValueError(f"bad slot {step.slot!r}")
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
