import json
import os

import pytest
from msgspec import structs
from skills_ref import read_properties, validate

from adaptive_agent.skills import Library, SkillError, SkillNotFound
from adaptive_agent.skills.records import Case

from .support import TOTAL, earlier_skill, edit, returning

ONE, TWO, THREE = (returning("pick", number) for number in (1, 2, 3))


def test_saving_again_adds_a_version_and_rollback_loses_none(library):
    assert [library.save(spec).version for spec in (ONE, TWO, THREE)] == [1, 2, 3]
    assert library.rollback("pick").spec == TWO
    assert library.rollback("pick").spec == ONE
    with pytest.raises(SkillError, match="no earlier version"):
        library.rollback("pick")
    assert library.rollback("pick", 3).spec == THREE
    with pytest.raises(SkillError, match=r"no version 9.*1, 2, 3"):
        library.rollback("pick", 9)
    library.rollback("pick", 1)
    assert library.save(TWO).version == 4
    assert [v.code for v in library.history("pick")] == [ONE.code, TWO.code, THREE.code, TWO.code]


def test_cases_belong_to_their_version(library):
    first, second = Case(input={}, files={"a": b"\xff\0"}, value=1), Case(input={}, value=2)
    library.save(ONE, [first])
    library.save(TWO, [second])
    assert library.cases("pick") == (second,)
    library.rollback("pick")
    assert library.cases("pick") == (first,)


def test_a_removed_skill_is_gone_but_can_be_fetched_back(library):
    library.save(ONE)
    kept = library.remove("pick")
    assert library.search() == []
    with pytest.raises(SkillNotFound):
        library.load("pick")
    kept.rename(library.root / "pick")
    assert library.load("pick").spec == ONE


@pytest.mark.parametrize(
    "name", ["../x", "/etc", "a/b", "a\\b", "", "A", "a--b", "-a", ".removed", "a\n", "a\0"]
)
def test_a_bad_name_is_refused_by_every_operation(library, tmp_path, name):
    library.save(ONE)
    before = sorted(tmp_path.rglob("*"))
    saving = lambda name: library.save(structs.replace(ONE, name=name))  # noqa: E731
    for operation in (library.load, library.remove, library.rollback, library.history, saving):
        with pytest.raises(SkillNotFound, match="a path" if "/" in name or "\\" in name else "not a valid"):
            operation(name)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_save_never_takes_over_somebody_elses_folder(library):
    (library.root / "pick").mkdir(parents=True)
    (library.root / "pick" / "SKILL.md").write_text("mine")
    with pytest.raises(SkillError, match="another name"):
        library.save(ONE)
    assert (library.root / "pick" / "SKILL.md").read_text() == "mine"


def test_an_edit_is_noticed_and_approval_covers_only_the_code_shown(library):
    library.save(ONE)
    edit(library, "pick", "1", "7")
    shown = library.load("pick")
    assert shown.edited
    edit(library, "pick", "7", "8")
    with pytest.raises(SkillError, match="changed again"):
        library.approve(shown)
    approved = library.approve(library.load("pick"))
    assert (approved.version, approved.edited, "8" in approved.spec.code) == (2, False, True)


@pytest.mark.parametrize("replace", [lambda lib: lib.rollback("pick"), lambda lib: lib.save(TWO)])
def test_an_edit_that_is_replaced_is_kept_aside(library, replace):
    library.save(ONE)
    edit(library, "pick", "1", "'by hand'")
    assert not replace(library).edited
    [copy] = (library.root / "pick").glob("*.bak")
    assert "by hand" in copy.read_text()
    assert copy.name in library.drain_warnings()[0]


@pytest.mark.parametrize("replace", [lambda lib: lib.rollback("pick", 1), lambda lib: lib.save(THREE)])
@pytest.mark.parametrize("file", ["manifest.json", "SKILL.md"])
def test_words_written_by_hand_are_kept_aside_too(library, replace, file):
    folder = earlier_skill(library, "pick", ONE.code)
    library.save(TWO)
    (folder / file).write_text((folder / file).read_text().replace("A tool", "My own words"))
    replace(library)
    library.save(ONE)
    [copy] = folder.glob("*.bak")
    assert (copy.name.startswith(file), "My own words" in copy.read_text()) == (True, True)


def test_code_whose_version_is_corrupt_is_kept_aside(library):
    library.save(ONE)
    (library.root / "pick" / "versions" / "1.json").write_text("{")
    library.save(TWO)
    assert [copy.read_text() for copy in (library.root / "pick").glob("tool.py.*.bak")] == [ONE.code]


def test_a_lost_manifest_is_reported_and_rebuilt(library):
    library.save(ONE)
    (library.root / "pick" / "manifest.json").unlink()
    assert library.search() == []
    assert "pick is damaged" in library.drain_warnings()[0]
    assert library.rollback("pick").spec == ONE


def test_a_use_or_a_save_by_somebody_else_keeps_permissions_and_owner(library):
    folder = earlier_skill(library, "pick", ONE.code)
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    modes = {"manifest.json": 0o664, "tool.py": 0o444, "SKILL.md": 0o640, ".": 0o755}
    for file, mode in modes.items():
        (folder / file).chmod(mode)
        os.chown(folder / file, owner, -1)
    library.record_use("pick", True)
    library.save(TWO)
    assert {file: (folder / file).stat().st_mode & 0o777 for file in modes} == modes
    assert {path.stat().st_uid for path in folder.rglob("*")} == {owner}


def test_a_save_leaves_the_users_own_drafts_alone(library):
    folder = earlier_skill(library, ".draft", ONE.code)
    library.save(ONE)
    assert (folder / "tool.py").read_text() == ONE.code


def test_line_ends_and_a_byte_order_mark_are_not_an_edit(library):
    library.save(ONE)
    (library.root / "pick" / "tool.py").write_bytes(ONE.code.replace("\n", "\r\n").encode("utf-8-sig"))
    skill = library.load("pick")
    assert (skill.edited, skill.spec.code[:3]) == (False, "def")


@pytest.mark.parametrize(
    "junk", [b"", b"{", b"[]", b"\xff\xfe\0", b'{"name": 1}', b"[" * 10**5], ids=range(6)
)
def test_a_corrupt_skill_is_skipped_with_one_warning_and_can_be_restored(library, junk):
    library.save(ONE)
    library.save(TOTAL)
    (library.root / "pick" / "manifest.json").write_bytes(junk)
    for _ in range(2):
        assert [match.name for match in library.search()] == ["total-sales"]
    [warning] = library.drain_warnings()
    assert "pick is damaged" in warning
    assert library.rollback("pick").spec == ONE


def test_a_skill_from_a_later_release_is_left_alone(library):
    library.save(ONE)
    manifest = library.root / "pick" / "manifest.json"
    manifest.write_text(later := json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    for operation in (lambda: library.load("pick"), lambda: library.save(TWO)):
        with pytest.raises(SkillError, match="Upgrade"):
            operation()
    assert manifest.read_text() == later


def test_the_earlier_format_loads_unchanged_and_keeps_its_history(library):
    folder = earlier_skill(library, "pick", ONE.code, version=3, theirs="kept")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert (library.load("pick").version, library.load("pick").edited) == (3, False)
    assert [match.inputs for match in library.search("pick")] == [("path: string",)]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert library.save(TWO).version == 4
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["createdAt"], manifest["theirs"]) == ("2026-03-01T10:00:00+00:00", "kept")
    assert library.rollback("pick").spec.code == ONE.code
    assert validate(folder) == []


def test_snake_case_keys_are_read(library):
    manifest = earlier_skill(library, "pick", ONE.code, usageCount=4) / "manifest.json"
    text = manifest.read_text().replace("inputSchema", "input_schema").replace("usageCount", "usage_count")
    manifest.write_text(text)
    assert library.load("pick").uses == 4


def test_an_earlier_skill_is_watched_for_edits_once_used(library):
    earlier_skill(library, "pick", ONE.code)
    library.record_use("pick", True)
    edit(library, "pick", "1", "7")
    assert library.load("pick").edited
    assert library.rollback("pick").spec.code == ONE.code


def test_a_save_cut_short_at_any_step_leaves_one_whole_approved_version(tmp_path, monkeypatch):
    real, seen = os.replace, set()
    for steps in range(8):
        library = Library(tmp_path / str(steps))
        library.save(ONE)
        left = iter(range(steps))

        def replace(source, target, left=left):
            if next(left, None) is None:
                raise OSError(28, "No space left on device")
            real(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace)
            try:
                library.save(TWO)
            except SkillError as error:
                seen.add(str(error).rpartition(": ")[2])
        skill = library.load("pick")
        assert (skill.version, skill.spec, skill.edited) in [(1, ONE, False), (2, TWO, False)]
        assert library.save(THREE).spec == THREE
        seen.add(skill.version)
    assert seen == {1, 2, "No space left on device."}


@pytest.mark.parametrize(
    "description",
    [
        "Sums: all # of them",
        "a --- b\n---\nname: other\n---",
        "\"quoted\" \\ {a: b} [c] &d *e !f %g @h `i` 'j'",
        "매출 합계 销售总额 🙂",
        "\x00\x1b[31m\x85\u2028\ufeff\ud800",
        "x" * 5000,
        "-" * 1100,
        " \n ",
        "null",
    ],
    ids=range(9),
)
def test_every_folder_is_a_valid_agent_skill(library, description):
    library.save(structs.replace(TOTAL, description=description))
    folder = library.root / TOTAL.name
    assert validate(folder) == []
    assert library.load(TOTAL.name).spec.description == description
    if description.isprintable():
        assert read_properties(folder).description == description[:1024]
