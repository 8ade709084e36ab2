"""What a skill's files add up to: which code is current, and whether it is the code that was approved."""

from collections.abc import Sequence

from msgspec import Struct

from . import records
from .errors import NewerFormat, SkillError
from .folder import CODE, MANIFEST, PAGE, Folder
from .records import Case, KnownTable, Manifest, Version
from .spec import ToolSpec


class Skill(Struct, frozen=True):
    """A skill as it was when loaded. `edited` says that its code is not what was last approved."""

    spec: ToolSpec
    version: int
    edited: bool = False
    uses: int = 0
    failures: int = 0
    tables: tuple[KnownTable, ...] = ()  # those that it was saved on


def read(folder: Folder) -> Skill:
    manifest = folder.manifest()
    code = folder.code(manifest)
    edited = not _unpinned(manifest) and records.code_hash(code) != manifest.code_sha256
    spec = records.spec_of(folder.name, manifest, code)
    return Skill(
        spec, manifest.version, edited, manifest.usage_count, manifest.failure_count, tables(folder, manifest)
    )


def tables(folder: Folder, manifest: Manifest | None) -> tuple[KnownTable, ...]:
    """Empty if the current version's file is missing or damaged, which does not stop the skill."""
    try:
        return folder.version(manifest.version).tables if manifest else ()
    except SkillError:
        return ()


def _unpinned(manifest: Manifest) -> bool:
    return manifest.format == 1 and manifest.code_sha256 is None


def intact(folder: Folder) -> bool:
    try:
        return not read(folder).edited
    except SkillError:
        return False


def manifest_if_sound(folder: Folder) -> Manifest | None:
    try:
        return folder.manifest()
    except NewerFormat:
        raise
    except SkillError:
        return None


def unrecorded(folder: Folder) -> list[Version]:
    """The current state as a version, if it is approved and no file in versions/ holds it."""
    skill, numbers, manifest = read(folder), folder.numbers(), folder.manifest()
    number = skill.version
    if skill.edited or (number in numbers and not _unpinned(manifest)):
        return []
    if number in numbers:  # a program that knows only format 1 saved over it
        number = max(numbers) + 1
    return [records.version_of(skill.spec, number, manifest.updated_at)]


def hand_edits(folder: Folder, new: ToolSpec, versions: Sequence[Version]) -> list[str]:
    """The files that hold something which is in none of `versions`, nor in `new`."""
    from .skill_md import is_generated

    stored = [(records.spec_of(folder.name, v, v.code), v.version) for v in reversed(versions)]
    specs = [new, *(spec for spec, _ in stored)]
    manifest, code, page = manifest_if_sound(folder), folder.text(CODE), folder.text(PAGE)
    described = manifest and any(records.spec_of(spec.name, manifest, spec.code) == spec for spec in specs)
    kept = {
        CODE: code is None or records.code_hash(code) in (records.code_hash(spec.code) for spec in specs),
        MANIFEST: described or folder.text(MANIFEST) is None,
        PAGE: page is None or any(is_generated(page, *version) for version in stored),
    }
    return [file for file, safe in kept.items() if not safe]


def cases(folder: Folder) -> tuple[Case, ...]:
    number = folder.manifest().version
    return folder.version(number).cases if number in folder.numbers() else ()
