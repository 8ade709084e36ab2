"""The skills on disk. Any number of threads and processes may share one library."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..tables.readings import TableRead
from . import records, state
from .errors import BadName, NewerFormat, SkillError, SkillNotFound
from .folder import CODE, DRAFT, MANIFEST, Folder, sync_folder, unreadable
from .lock import locked
from .records import Case, KnownTable, Manifest, Version
from .spec import MAX_NAME, NAME, ToolSpec, signature
from .state import Skill

__all__ = ["Library", "Match", "Skill", "Summary"]

_MAX_FILE_NAME = 255  # format 1 set no limit on names


class Match(Struct, frozen=True):
    name: str
    description: str
    inputs: tuple[str, ...]  # such as "path: string" and "limit?: integer"


class Summary(Struct, frozen=True, kw_only=True):
    """A skill as a list shows it. `versions` are those that `rollback` can go to."""

    name: str
    description: str
    input_schema: dict[str, Any]
    version: int
    versions: tuple[int, ...]
    edited: bool
    uses: int
    failures: int
    last_used_at: str | None


class Library:
    """A folder of skills. Nothing is created until the first save."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).absolute()
        self._warned: set[str] = set()
        self._warnings: list[str] = []

    def search(self, query: str = "", limit: int | None = None) -> list[Match]:
        """The skills that fit the query, best first. An empty query lists all, by name."""
        found = list(self._scan())
        if found and query.strip():
            from .search import best

            found = [found[i] for i in best(query, [(name, m.description) for name, m in found])]
        matches: list[Match] = []
        for name, manifest in found:
            if len(matches) == limit:
                break
            if self._has_code(name):
                matches.append(Match(name, manifest.description, signature(manifest.input_schema)))
        return matches

    def summaries(self, query: str = "") -> list[Summary]:
        """In the order of `search`. A damaged skill is left out, with a warning."""
        found = []
        for match in self.search(query):
            try:
                with self._opened(match.name) as folder:
                    found.append(_summary(folder))
            except SkillError as error:
                self._warn(f"{error} It was skipped.")
        return found

    def manifests(self) -> list[tuple[str, Manifest]]:
        """The name and manifest of each skill that is not damaged, by name."""
        return [(name, manifest) for name, manifest in self._scan() if self._has_code(name)]

    def load(self, name: str) -> Skill:
        with self._opened(name) as folder:
            return state.read(folder)

    def history(self, name: str) -> list[Version]:
        """Every version that can be read, oldest first."""
        with self._opened(name) as folder:
            versions = self._stored(folder)
            with suppress(SkillError):
                versions += state.unrecorded(folder)
            return sorted(versions, key=lambda version: version.version)

    def cases(self, name: str) -> tuple[Case, ...]:
        """The regression cases of the current version."""
        with self._opened(name) as folder:
            return state.cases(folder)

    def save(
        self,
        spec: ToolSpec,
        cases: Sequence[Case] | None = None,
        *,
        tables: Sequence[TableRead] | None = None,
    ) -> Skill:
        """Add a version and make it current. Later runs are held against the shapes of `tables`.

        With no `cases` or no `tables`, it keeps those of the version before.
        """
        from .drift import remembered

        known = None if tables is None else remembered(tables)
        folder = self._folder(spec.name)
        if len(spec.name) > MAX_NAME and not folder.exists():
            raise BadName(f"A skill's name can have at most {MAX_NAME} characters.")
        _check_code(spec)
        with locked(self.root, f"save {spec.name}", write=True, create=True):
            if folder.exists():
                self._add_version(folder, spec, cases, known)
            else:
                self._create(folder, records.version_of(spec, 1, records.now(), cases or (), known or ()))
            return state.read(folder)

    def approve(self, skill: Skill) -> Skill:
        """Accept edited code as a new version, provided that it is still the code that was shown."""
        _check_code(skill.spec)
        with self._opened(skill.spec.name, write=True) as folder:
            current = state.read(folder)
            if current.spec != skill.spec:
                raise SkillError(f"The skill {folder.name} changed again while it was being reviewed.")
            if current.edited:
                self._add_version(folder, skill.spec, None, None)
            return state.read(folder)

    def rollback(self, name: str, version: int | None = None) -> Skill:
        """Make another version current: by default the one before, or the approved code if it was edited."""
        with self._opened(name, write=True) as folder:
            manifest = state.manifest_if_sound(folder)
            numbers = folder.numbers()
            if version is None:
                intact = manifest is not None and state.intact(folder)
                ceiling = manifest.version - intact if manifest else max(numbers, default=0)
                version = max((number for number in numbers if number <= ceiling), default=None)
                if version is None:
                    raise SkillError(f"The skill {name} has no earlier version.")
            if version not in numbers:
                kept = ", ".join(map(str, numbers)) or "none"
                raise SkillError(f"The skill {name} has no version {version}. Its stored versions: {kept}.")
            wanted = folder.version(version)
            folder.make_current(wanted, self._preserve(folder, records.spec_of(name, wanted, wanted.code)))
            return state.read(folder)

    def remove(self, name: str) -> Path:
        """Take a skill out of the library. Returns where its folder now is."""
        with self._opened(name, write=True) as folder:
            target = self.root / ".removed" / str(time.time_ns()) / name
            target.parent.mkdir(parents=True)
            return folder.path.rename(target)

    def record_use(self, name: str, ok: bool) -> None:
        """Count a run. A library that cannot be written to gives a warning, not an error."""
        try:
            with self._opened(name, write=True) as folder:
                manifest = folder.manifest()
                # A skill in format 1 has no hash. It is trusted as first used, and watched from then on.
                pinned = {}
                for version in state.unrecorded(folder):
                    folder.add(version)
                    pinned = {"codeSha256": records.code_hash(version.code), "version": version.version}
                folder.amend(
                    usageCount=manifest.usage_count + 1,
                    failureCount=manifest.failure_count + (not ok),
                    lastUsedAt=records.now(),
                    **pinned,
                )
        except SkillError as error:
            self._warn(f"A use of {name} was not counted. {error}")

    def drain_warnings(self) -> list[str]:
        """What was skipped or set aside since the last call. Each warning is given once."""
        drained, self._warnings = self._warnings, []
        return drained

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warnings.append(text)

    def _has_code(self, name: str) -> bool:
        if not (there := os.path.isfile(f"{self.root}/{name}/{CODE}")):
            self._warn(f"The skill {name} is damaged: it has no {CODE}. It was skipped.")
        return there

    def _scan(self) -> Iterator[tuple[str, Manifest]]:
        """There is no index to go stale, and no lock to wait for: a manifest is replaced in one step."""
        root = str(self.root)
        try:
            names = sorted(os.listdir(root))
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self._warn(f"The skills in {root} cannot be read: {error.strerror}.")
            return
        for name in names:
            if name.startswith("."):
                continue
            try:
                manifest = records.parse_manifest(_read_quickly(f"{root}/{name}/{MANIFEST}"))
            except (FileNotFoundError, NotADirectoryError):
                if Folder(self.root / name, name).numbers():
                    self._warn(f"The skill {name} is damaged: it has no {MANIFEST}. It was skipped.")
                continue
            except (OSError, ValueError, NewerFormat) as error:
                self._warn(f"{unreadable(name, MANIFEST, error)} It was skipped.")
                continue
            if NAME.fullmatch(name):
                yield name, manifest
            else:
                self._warn(f"The folder {name!r} was skipped: that is not a valid name for a skill.")

    def _create(self, folder: Folder, version: Version) -> None:
        if os.path.lexists(folder.path) and not (folder.path.is_dir() and not os.listdir(folder.path)):
            raise SkillError(f"{folder.path} exists and has no {MANIFEST}. Move it, or choose another name.")
        draft = Folder(self.root / DRAFT, folder.name)
        shutil.rmtree(draft.path, ignore_errors=True)
        try:
            draft.path.mkdir()
            draft.add(version)
            draft.make_current(version, None)
            draft.path.rename(folder.path)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
        sync_folder(self.root)

    def _add_version(
        self,
        folder: Folder,
        spec: ToolSpec,
        cases: Sequence[Case] | None,
        tables: Sequence[KnownTable] | None,
    ) -> None:
        old = self._preserve(folder, spec)
        if cases is None:
            try:
                cases = state.cases(folder)
            except SkillError as error:
                self._warn(f"{error} Its regression cases were not carried over.")
        number = max([old.version if old else 0, *folder.numbers()]) + 1
        tables = state.tables(folder, old) if tables is None else tables
        version = records.version_of(spec, number, records.now(), cases or (), tables)
        folder.add(version)
        folder.make_current(version, old)

    def _preserve(self, folder: Folder, new: ToolSpec) -> Manifest | None:
        """Keep all that a new current version would overwrite. Returns the manifest, unless it is corrupt."""
        manifest = state.manifest_if_sound(folder)
        with suppress(SkillError):
            for version in state.unrecorded(folder):
                folder.add(version)
        for file in state.hand_edits(folder, new, self._stored(folder)):
            copy = folder.set_aside(file)
            self._warn(f"The {file} of {folder.name} had been changed by hand. It is kept as {copy}.")
        return manifest

    def _stored(self, folder: Folder) -> list[Version]:
        versions = []
        for number in folder.numbers():
            try:
                versions.append(folder.version(number))
            except SkillError as error:
                self._warn(str(error))
        return versions

    def _folder(self, name: str) -> Folder:
        if not NAME.fullmatch(name) or len(name) > _MAX_FILE_NAME:
            what = "a path, not a skill's name" if "/" in name or "\\" in name else "not a valid skill name"
            raise BadName(
                f"{name[:100]!r} is {what}. Names are lower-case letters and digits joined by hyphens, "
                "such as sum-sales."
            )
        return Folder(self.root / name, name)

    @contextmanager
    def _opened(self, name: str, *, write: bool = False) -> Iterator[Folder]:
        folder = self._folder(name)
        if self.root.is_dir():
            with locked(self.root, f"{'change' if write else 'read'} the skill {name}", write=write):
                if folder.exists():
                    yield folder
                    return
        raise SkillNotFound(f"There is no skill named {name} in {self.root}.")


def _summary(folder: Folder) -> Summary:
    skill = state.read(folder)
    return Summary(
        name=skill.spec.name,
        description=skill.spec.description,
        input_schema=skill.spec.input_schema,
        version=skill.version,
        versions=tuple(sorted(folder.numbers())),
        edited=skill.edited,
        uses=skill.uses,
        failures=skill.failures,
        last_used_at=folder.manifest().last_used_at,
    )


def _read_quickly(path: str) -> bytes:
    """Half the system calls of `open`, which tells when there are thousands of manifests."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        data = chunk = os.read(descriptor, 16384)
        while len(chunk) == 16384:
            data += (chunk := os.read(descriptor, 16384))
        return data
    finally:
        os.close(descriptor)


def _check_code(spec: ToolSpec) -> None:
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(spec.code.encode())
    except (SyntaxError, ValueError, RecursionError) as error:
        raise SkillError(f"The code of {spec.name} is not valid Python: {error}.") from None
