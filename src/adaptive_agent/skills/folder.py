"""One skill's files. The caller holds the library's lock.

Replacing `manifest.json` is the single step that makes a version current. Its code waits in
`.tool.py.next` until then, so a save that is cut short leaves the old version or the new, never a mix.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from . import records
from .errors import NewerFormat, SkillError
from .records import Manifest, Version

MANIFEST, CODE, PAGE = "manifest.json", "tool.py", "SKILL.md"
DRAFT = ".adaptive-agent-draft"  # deleted without a look, so it is a name that nobody else would choose


class Folder:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._manifest, self._code, self._next = path / MANIFEST, path / CODE, path / ".tool.py.next"

    def exists(self) -> bool:
        """A skill that has lost its manifest is still known by its versions."""
        return os.path.lexists(self._manifest) or bool(self.numbers())

    def manifest(self) -> Manifest:
        try:
            return records.parse_manifest(self._manifest.read_bytes())
        except (OSError, ValueError, NewerFormat) as error:
            raise unreadable(self.name, MANIFEST, error) from None

    def code(self, manifest: Manifest) -> str:
        try:
            file = self._next if self._cut_short(manifest) else self._code
            return file.read_bytes().decode().removeprefix(records.BYTE_ORDER_MARK)
        except (OSError, ValueError) as error:
            raise unreadable(self.name, CODE, error) from None

    def numbers(self) -> list[int]:
        stems = (path.stem for path in self.path.glob("versions/*.json"))
        return sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())

    def version(self, number: int) -> Version:
        file = f"versions/{number}.json"
        try:
            return records.parse_version((self.path / file).read_bytes())
        except (OSError, ValueError, NewerFormat) as error:
            raise unreadable(self.name, file, error) from None

    def add(self, version: Version) -> None:
        with suppress(FileExistsError):
            (self.path / "versions").mkdir()
            _give(self.path / "versions", self.path.stat())
        _replace(self.path / "versions" / f"{version.version}.json", records.encode(version))

    def make_current(self, version: Version, old: Manifest | None) -> None:
        from .skill_md import render

        if old and self._cut_short(old):
            self._next.replace(self._code)
        spec, now = records.spec_of(self.name, version, version.code), records.now()
        known = old or Manifest(name=self.name, description="", input_schema={}, created_at=now)
        manifest = msgspec.structs.replace(
            known,
            format=records.FORMAT,
            name=self.name,
            description=spec.description,
            input_schema=spec.input_schema,
            output_schema=spec.output_schema,
            entrypoint=spec.entrypoint,
            version=version.version,
            code_sha256=records.code_hash(spec.code),
            updated_at=now,
        )
        fields = (self._fields() if old else {}) | msgspec.to_builtins(manifest)
        _replace(self._next, spec.code.encode(), like=self._code)
        _replace(self._manifest, records.encode(fields))
        _replace(self.path / PAGE, render(spec, version.version).encode())
        self._next.replace(self._code)

    def amend(self, **fields: object) -> None:
        """Change some keys of the manifest, and keep the rest."""
        _replace(self._manifest, records.encode(self._fields() | fields))

    def text(self, file: str) -> str | None:
        """None if there is no such file."""
        try:
            return (self.path / file).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return None

    def set_aside(self, file: str) -> Path:
        """Keep a copy of a file that is about to be replaced and that no version holds."""
        data = (self.path / file).read_bytes()
        copy = self.path / f"{file}.{hashlib.sha256(data).hexdigest()[:8]}.bak"
        _replace(copy, data, like=self.path / file)
        return copy

    def _fields(self) -> dict[str, Any]:
        return records.manifest_fields(self._manifest.read_bytes())

    def _cut_short(self, manifest: Manifest) -> bool:
        try:
            return records.code_hash(self._next.read_bytes().decode()) == manifest.code_sha256
        except (FileNotFoundError, ValueError):
            return False


def unreadable(name: str, file: str, error: Exception) -> SkillError:
    if isinstance(error, NewerFormat):
        return NewerFormat(f"The skill {name} {error}")
    reason = error.strerror if isinstance(error, OSError) else error
    return SkillError(f"The skill {name} is damaged: {file} cannot be read ({reason}).")


def _replace(path: Path, data: bytes, like: Path | None = None) -> None:
    """The file keeps its permissions and owner, or takes those of `like`."""
    draft, model = path.with_name(DRAFT), like or path
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            if model.exists():
                with suppress(PermissionError):  # a disk without permissions
                    os.fchmod(file.fileno(), model.stat().st_mode & 0o777)
            _give(draft, (model if model.exists() else path.parent).stat())
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _give(path: Path, owner: os.stat_result) -> None:
    """One run as root, from cron say, must not lock the library's owner out."""
    with suppress(OSError):  # only root may
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(OSError):  # some file systems cannot
        os.fsync(descriptor)
    os.close(descriptor)
