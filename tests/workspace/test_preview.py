"""What the user is shown for files, text and flags."""

import os
import random
import re
import time
import unicodedata

import msgspec
import pytest

from adaptive_agent.core.changes import Change
from adaptive_agent.workspace import preview, text_diff
from adaptive_agent.workspace.display import describe, visible
from tests.workspace.support import build_old, call, change_to, make_new, populate, shown


def test_every_sort_of_change_is_named_and_undo_reports_the_opposite(root, workspace):
    build_old(root)
    with workspace.stage() as stage:
        with call(stage) as copy:
            make_new(copy)
        changes = stage.changes()
        assert stage.commit() == changes
    assert [text for style, text in describe(changes) if style == "heading"] == [
        "changed edit.txt (3 bytes)",
        "deleted gone.txt (3 bytes)",
        "changed keep/",
        "renamed moved.txt -> keep/moved.txt (14 bytes)",
        "changed link",
        "deleted to-file/",
        "created to-file (10 bytes)",
        "deleted to-file/inner.txt (5 bytes)",
        "deleted to-folder (6 bytes)",
        "created to-folder/",
        "created to-folder/deep/",
        "created to-folder/deep/new.txt (7 bytes)",
        "In all: 3 changed, 4 deleted, 1 renamed, 4 created",
    ]
    assert "The permissions change from 755 to 700." in shown(changes)
    undone = shown(workspace.undo())
    assert "renamed keep/moved.txt -> moved.txt" in undone
    assert "created gone.txt" in undone


def test_text_gets_a_unified_diff(workspace):
    old = "".join(f"line {number}\n" for number in range(1, 21))
    change = change_to(workspace, "a.txt", old, old.replace("line 10\n", "ten\n"))
    assert change.diff == (
        "--- a/a.txt\n+++ b/a.txt\n@@ -7,7 +7,7 @@\n"
        " line 7\n line 8\n line 9\n-line 10\n+ten\n line 11\n line 12\n line 13\n"
    )
    assert {("removed", "  -line 10"), ("added", "  +ten")} < set(describe([change]))
    assert not change.truncated


def patched(old, diff):
    result, position = [], 0
    for line in diff.replace("\n\\ No newline at end of file", "\0").split("\n")[2:-1]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            result += old[position:start]
            position = start
            continue
        text = f"{line[1:]}\n".replace("\0\n", "")
        if line[0] != "+":
            assert old[position] == text
            position += 1
        if line[0] != "-":
            result.append(text)
    return "".join(result + old[position:])


@pytest.mark.parametrize("seed", range(25))
def test_a_diff_that_is_not_marked_as_cut_turns_the_old_text_into_the_new(workspace, seed):
    rng = random.Random(seed)
    lines = [f"{rng.randrange(rng.choice([3, 500]))}\n" for _ in range(rng.choice([0, 5, 40, 1500]))]
    old = "".join(lines)[: rng.choice([None, -1])]
    for edit in range(rng.randint(1, 5)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randrange(4)] = [f"new {edit}\n"] * rng.randrange(3)
    lines.insert(rng.randint(0, len(lines)), "--- a/other\n")
    new = "".join(lines)[: rng.choice([None, -1])]
    change = change_to(workspace, "a.txt", old, new)
    assert not change.truncated
    assert patched(old.splitlines(keepends=True), change.diff) == new


def test_a_change_deep_in_a_large_file_has_its_true_line_number(workspace):
    old = "".join(f"{number:0100}\n" for number in range(1, 30_001))
    change = change_to(workspace, "a.log", old, old.replace(f"{29_000:0100}", "changed"))
    assert "@@ -28997,7 +28997,7 @@" in change.diff
    assert not change.truncated


def test_a_change_far_along_a_line_is_in_sight(workspace):
    change = change_to(workspace, "a.js", "x" * 5000 + "old" + "y" * 900, "x" * 5000 + "new" + "y" * 900)
    assert "xold" in change.diff
    assert "xnew" in change.diff
    assert change.truncated


@pytest.mark.parametrize("old", [None, "old\n" * 2000])
def test_a_long_diff_is_cut_and_says_so(workspace, old):
    change = change_to(workspace, "a.txt", old, "new\n" * 2000)
    assert "+new" in change.diff
    assert change.diff.count("\n") < 220
    assert "not all of the change is shown" in shown([change])


def test_giving_up_on_a_comparison_is_not_passed_off_as_no_change(workspace, monkeypatch):
    monkeypatch.setattr(text_diff, "COMPARED_CHARS", 1000)
    change = change_to(workspace, "a.txt", "same\n" * 500 + "old", "same\n" * 500 + "new")
    assert change.truncated
    assert "too large to compare" in shown([change])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"a\r\nb\r\n", b"a\nb\n", "line ends change from CRLF to LF"),
        (b"a\r\nb\nc\n", b"a\nb\r\nc\n", "some line ends change"),
        (b"a\n", b"\xef\xbb\xbfa\n", "to UTF-8 with a byte-order mark"),
        ("이름\n".encode("cp949"), "이름\n".encode(), "from cp949 to UTF-8"),
        ("São João\n".encode("utf-16"), "São João\n".encode("cp1252"), "from UTF-16 to cp1252"),
        (b"a\n", b"a", "No newline at end of file"),
        (b"text", b"\0\1", "is not text"),
    ],
)
def test_a_change_that_lines_do_not_show_is_put_in_words(workspace, old, new, said):
    assert said in shown([change_to(workspace, "a.txt", old, new)])


@pytest.mark.parametrize(
    ("codec", "words"),
    [("gbk", "张三"), ("cp932", "山田\n佐藤"), ("cp1251", "Иванов\nМосква"), ("cp1252", "José")],
)
def test_a_new_file_s_encoding_is_told_from_a_word_or_two(workspace, codec, words):
    with workspace.stage() as stage:
        stage.write("names.txt", f"name\n{words}\n".encode(codec))
        assert stage.changes()[0].diff.splitlines()[4:] == [f"+{word}" for word in words.split()]


@pytest.mark.parametrize("codec", ["utf-16", "cp949"])
def test_other_encodings_are_shown_as_their_text(workspace, codec):
    start = "안녕하세요. 이번 달 회의 내용을 정리한 문서입니다.\n"
    change = change_to(workspace, "a.txt", f"{start}서울\n".encode(codec), f"{start}부산\n".encode(codec))
    assert "-서울\n+부산\n" in change.diff


def test_a_binary_gets_its_sizes(workspace):
    change = change_to(workspace, "a.png", b"\0" * 1500, b"\0" * 2_500_000)
    assert (change.diff, change.old_size, change.size) == (None, 1500, 2_500_000)
    assert "changed a.png (1.5 kB -> 2.5 MB)" in shown([change])


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (".git/hooks/pre-commit", ("vcs_hook",)),
        (".GIT/config", ("vcs_hook",)),
        ("sub/.git", ("vcs_hook",)),
        (".git/modules/lib/hooks/post-merge", ("vcs_hook",)),
        (".hg/hgrc", ("vcs_hook",)),
        (".husky/pre-push", ("vcs_hook",)),
        ("setup.BAT", ("executable",)),
        ("src/hooks/use.js", ()),
        (".gitignore", ()),
    ],
)
def test_names_that_make_a_file_run_are_flagged(workspace, name, flags):
    assert change_to(workspace, name, None, "x").flags == flags


def test_a_file_made_executable_or_moved_into_the_hooks_is_flagged(root, stage):
    populate(root, {"run.sh": "one", "other": "two", ".git/hooks/sample": ""})
    with call(stage) as copy:
        (copy / "run.sh").chmod(0o755)
        (copy / "other").rename(copy / ".git/hooks/pre-commit")
    hook, script = stage.changes()
    assert (hook.kind, hook.flags, script.flags) == ("renamed", ("vcs_hook",), ("executable",))
    assert "from 644 to 755" in shown([script])
    assert ("warning", "  ! This file can be run as a program.") in describe([script])


@pytest.mark.parametrize(
    ("target", "remark"),
    [
        ("a.txt", ""),
        ("../a.txt", " (outside the workspace)"),
        (".env", " (off limits to tools)"),
        ("link", " (which cannot be followed)"),
    ],
)
def test_a_symlink_is_flagged_with_where_it_leads_and_none_of_that_content(root, stage, target, remark):
    populate(root.parent, {"a.txt": "content", "work/a.txt": "content", "work/.env": "content"})
    with call(stage) as copy:
        (copy / "link").symlink_to(target)
    (change,) = stage.changes()
    assert (change.entry, change.flags, change.diff) == ("symlink", ("symlink",), None)
    assert change.notes == (f"It points to {target}{remark}",)


def test_with_too_many_files_all_are_still_named_and_flagged(stage, monkeypatch):
    monkeypatch.setattr(preview, "DETAILED_FILES", 2)
    for name in ("a", "b", "c", "d.exe"):
        stage.write(name, b"text")
    changes = stage.changes()
    assert [change.truncated for change in changes] == [False, False, True, True]
    assert changes[3].flags == ("executable",)
    assert "Content not shown or checked" in shown(changes[2:3])


HOSTILE = "\x1b[2J\x1b]0;title\x07\x9b31m\x08\x7f\u202e\u2028\U000e0041"


def test_escapes_in_names_and_content_are_shown_as_text_and_survive_json(root, stage):
    name = f"{HOSTILE}\r\ncreated other" + os.fsdecode(b"\xff")
    populate(root, {f"old{name}": "moved"})
    with call(stage) as copy:
        populate(copy, {f"{name}.txt": f"a{HOSTILE}\n", f"{name}.csv": f"h{HOSTILE},b\n={HOSTILE},2\n"})
        (copy / f"link{name}").symlink_to(name)
        (copy / f"old{name}").rename(copy / f"new{name}")
    changes = stage.changes()
    assert msgspec.json.decode(msgspec.json.encode(changes), type=tuple[Change, ...]) == changes
    lines = [text for _, text in describe(changes)]
    assert not [char for line in lines for char in line if unicodedata.category(char)[0] == "C"]
    assert r"  +a\x1b[2J\x1b]0;title\x07\x9b31m\x08\x7f\u202e\u2028\U000e0041" in lines
    assert any(r"\r\ncreated other\xff.csv" in line for line in lines)


def test_errors_spell_escapes_out_too(stage):
    for path in (f"../{HOSTILE}", HOSTILE, f"{HOSTILE}/.env"):
        with pytest.raises(Exception, match=r"\\x1b\[2J") as caught:
            stage.read(path)
        assert str(caught.value).isprintable()


@pytest.mark.parametrize("text", ["한글 café", "👩\u200d💻", "می\u200cخواهم", "a\u00a0b"])
def test_ordinary_writing_is_left_alone(text):
    assert visible(text) == text


def test_deleting_a_read_only_file_is_remarked_on(root, stage):
    (root / "kept.txt").touch(0o444)
    stage.absorb(root, [], ["kept.txt"], time.time_ns())
    assert "The file was read-only." in stage.changes()[0].notes
