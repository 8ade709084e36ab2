"""Images and files that come with a prompt. A file reaches every driver the same way: in its workspace."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath

from .content import File, Image
from .errors import AgentError

StrPath = str | os.PathLike[str]
FOLDER = "attachments"
MAX_IMAGE_BYTES = 20 << 20
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"WEBP": "image/webp",  # after a RIFF header
}


def image_of(given: Image | StrPath, workspace: Path) -> Image:
    """Its type is read from its bytes, since providers refuse one that is mislabelled."""
    if not isinstance(given, Image):
        with _existing(given, workspace).open("rb") as file:
            given = Image(file.read(MAX_IMAGE_BYTES + 1), name=PurePath(given).name)
    name = given.name or "An image"
    if len(given.data) > MAX_IMAGE_BYTES:
        raise ValueError(f"{name} is larger than {MAX_IMAGE_BYTES >> 20} MiB. Send a smaller copy.")
    start = given.data[8:12] if given.data.startswith(b"RIFF") else given.data[:8]
    for signature, media_type in _SIGNATURES.items():
        if start.startswith(signature):
            return Image(given.data, media_type, given.name)
    raise ValueError(f"{name} is not a PNG, JPEG, GIF or WebP picture. Send it as a file instead.")


def checked_file(given: File | StrPath, workspace: Path) -> File | Path:
    if not isinstance(given, File):
        return _existing(given, workspace)
    name = given.name
    if not name.isprintable() or "/" in name or not name.strip(". ") or len(name.encode()) > 200:
        raise ValueError(f"{name[:80]!r} cannot be a file's name. Give a short name with no folder.")
    return given


def place(files: Sequence[File | Path], workspace: Path) -> tuple[str, ...]:
    """Their paths in the workspace. One that is not there yet is saved in FOLDER, and replaces nothing."""
    paths = []
    for file in files:
        if isinstance(file, Path) and file.is_relative_to(workspace):
            paths.append(str(file.relative_to(workspace)))
            continue
        try:
            whole = File(file.name, file.read_bytes()) if isinstance(file, Path) else file
            paths.append(f"{FOLDER}/{_save(whole, workspace / FOLDER)}")
        except OSError as error:
            raise AgentError(f"{file.name} could not be saved in {FOLDER}/: {error.strerror}.") from error
    return tuple(paths)


def _existing(given: StrPath, workspace: Path) -> Path:
    path = (workspace / given).resolve()
    if not path.is_file():
        raise ValueError(f"There is no file {os.fspath(given)!r}. A relative path starts at the workspace.")
    return path


def _save(file: File, folder: Path) -> str:
    """An agent can leave links in its workspace, so none is followed."""
    with suppress(FileExistsError):
        folder.mkdir()
    held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def inside(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=held)

    stem, dot, suffixes = file.name.partition(".")
    try:
        for number in count(1):
            name = file.name if number == 1 else f"{stem}-{number}{dot}{suffixes}"
            with suppress(FileExistsError), open(name, "xb", opener=inside) as new:
                new.write(file.data)
                break
            with suppress(OSError), open(name, "rb", opener=inside) as old:
                if old.read(len(file.data) + 1) == file.data:
                    break
    finally:
        os.close(held)
    return name
