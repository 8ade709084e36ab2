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

MANIFEST = "manifest.json"


class Folder:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._manifest, self._code, self._next = path / MANIFEST, path / "tool.py", path / ".tool.py.next"

    def exists(self) -> bool:
        return os.path.lexists(self._manifest)

    def manifest(self) -> Manifest:
        try:
            return records.parse_manifest(self._manifest.read_bytes())
        except (OSError, ValueError, NewerFormat) as error:
            raise unreadable(self.name, MANIFEST, error) from None

    def code(self, manifest: Manifest) -> str:
        try:
            return (self._next if self._cut_short(manifest) else self._code).read_bytes().decode()
        except (OSError, ValueError) as error:
            raise unreadable(self.name, "tool.py", error) from None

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
        (self.path / "versions").mkdir(exist_ok=True)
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
        _replace(self._next, spec.code.encode())
        _replace(self._manifest, records.encode(fields))
        _replace(self.path / "SKILL.md", render(spec, version.version).encode())
        self._next.replace(self._code)

    def amend(self, **fields: object) -> None:
        """Change some keys of the manifest, and keep the rest."""
        _replace(self._manifest, records.encode(self._fields() | fields))

    def set_aside(self, file: str) -> Path | None:
        """Keep a copy of a file that is about to be replaced and that no version holds."""
        try:
            data = (self.path / file).read_bytes()
        except FileNotFoundError:
            return None
        copy = self.path / f"{file}.{hashlib.sha256(data).hexdigest()[:8]}.bak"
        _replace(copy, data)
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


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(".draft")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(OSError):  # some file systems cannot
        os.fsync(descriptor)
    os.close(descriptor)
