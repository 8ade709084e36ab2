"""What a path may name, whether it comes from the model or from a call's effects."""

import os

import pytest

from adaptive_agent.workspace import HiddenPath, OutOfWorkspace, Workspace, WorkspaceError
from tests.workspace.support import call, populate, snapshot

OPERATIONS = {
    "read": lambda stage, path: stage.read(path),
    "write": lambda stage, path: stage.write(path, b"x"),
    "append": lambda stage, path: stage.write(path, b"x", append=True),
    "list": lambda stage, path: stage.list(path),
    "locate": lambda stage, path: stage.locate(path),
}


@pytest.fixture
def outside(root):
    """A folder beside the workspace, whose name begins like it. It must not change."""
    folder = root.with_name("work-other")
    populate(folder, {"canary.txt": "canary"})
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def refused(stage, path, error):
    for operation in OPERATIONS.values():
        with pytest.raises(error):
            operation(stage, path)
    assert stage.commit() == ()


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "../work-other/canary.txt",
        "sub/../../work-other/canary.txt",
        "missing/../../work-other/canary.txt",
        "{outside}/canary.txt",
        "{root}/../work-other/canary.txt",
        "~",
        "~/notes.txt",
        "~someone/notes.txt",
        "absolute/canary.txt",
        "relative/canary.txt",
        "sub/chain",
        "dangling",
    ],
)
def test_a_path_that_leads_outside_is_refused(root, outside, stage, path):
    (root / "sub").mkdir()
    (root / "absolute").symlink_to(outside)
    (root / "relative").symlink_to("../work-other")
    (root / "sub/chain").symlink_to("../relative/canary.txt")
    (root / "dangling").symlink_to(outside / "new.txt")
    refused(stage, path.format(outside=outside, root=root), OutOfWorkspace)


@pytest.mark.parametrize(
    "path", ["sub/a.txt", "./sub//a.txt", "sub/../sub/a.txt", "{root}/sub/a.txt", "folder/a.txt", "file"]
)
def test_each_spelling_of_an_inside_path_names_the_same_file(root, stage, path):
    populate(root, {"sub/a.txt": "old"})
    (root / "folder").symlink_to("sub")
    (root / "file").symlink_to(root / "folder/a.txt")
    path = path.format(root=root)
    assert stage.read(path) == b"old"
    stage.write(path, b"new")
    assert [(change.kind, change.path) for change in stage.commit()] == [("changed", "sub/a.txt")]
    assert (root / "file").is_symlink()
    assert (root / "file").read_text() == "new"


@pytest.mark.parametrize(
    "name",
    ["~$book.xlsx", "~draft", "..a", "a b ", "back\\slash", "-rf", "한글.txt", "environment", "x" * 255],
)
def test_an_odd_name_is_only_a_name(root, workspace, stage, name):
    stage.write(name, b"x")
    stage.commit()
    assert (root / name).read_bytes() == b"x"
    workspace.undo()
    assert snapshot(root) == {}


@pytest.mark.parametrize(
    "path", [".env", ".ENV", "app/.env.local", ".ssh/config", "id_ed25519", "tls/site.pem", ".session/x"]
)
def test_secrets_cannot_be_read_written_listed_or_reached_by_a_link(root, workspace, stage, path):
    populate(root, {path: "secret"})
    (root / "link").symlink_to(path)
    refused(stage, path, HiddenPath)
    refused(stage, "link", HiddenPath)
    assert workspace.is_hidden(f"./{path}")
    assert not [entry for entry in stage.list(recursive=True) if entry.type == "file"]


def test_a_relative_hidden_path_is_hidden_however_it_was_meant(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    for given in ("private", f"{root.name}/private"):
        assert Workspace(root, hidden=[given]).is_hidden("private/a")
    with pytest.raises(TypeError, match="list of paths"):
        Workspace(root, hidden="private")


def test_further_hidden_paths_cover_their_content_and_a_link_s_target(root, outside):
    populate(root, {"logs/run.jsonl": "", "logs-old/a": "", "real-skills/s.py": ""})
    (root / "skills").symlink_to("real-skills")
    with Workspace(root, hidden=[root / "logs", root / "skills", outside, root]).stage() as stage:
        assert [entry.path for entry in stage.list(recursive=True)] == ["logs-old", "logs-old/a"]
        for path in ("logs/run.jsonl", "logs/new", "skills/s.py", "real-skills/s.py"):
            refused(stage, path, HiddenPath)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("", "does not name a file"),
        ("new/", "does not name a file"),
        ("folder", "does not name a file"),
        ("pipe", "does not name a file"),
        ("a.txt/below", "a.txt is a file"),
        ("locked.txt", "read-only"),
        ("a\0b", "not a valid path"),
        ("a\ud800", "not a valid path"),
        ("loop", "loop of symlinks"),
        ("x" * 300, "too long"),
        ("d/" * 101 + "x", "folders deep"),
    ],
)
def test_a_write_that_cannot_work_says_why_and_stages_nothing(root, stage, path, message):
    populate(root, {"a.txt": "", "locked.txt": "", "folder/x": ""})
    (root / "locked.txt").chmod(0o444)
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    with pytest.raises(WorkspaceError, match=message):
        stage.write(path, b"x")
    assert stage.changes() == ()


@pytest.mark.parametrize(
    ("path", "message"), [("missing", "No such file"), ("pipe", "not a regular file"), (".", "is a folder")]
)
def test_a_read_that_cannot_work_says_why(root, stage, path, message):
    os.mkfifo(root / "pipe")
    with pytest.raises(WorkspaceError, match=message):
        stage.read(path)


@pytest.mark.parametrize("path", ["../work-other/canary.txt", "/x", ".env", "new/.env", "a//b", ""])
@pytest.mark.parametrize("how", ["written", "removed"])
def test_a_call_with_one_bad_path_joins_nothing(root, outside, tmp_path, stage, path, how):
    populate(root, {"old.txt": "old"})
    populate(tmp_path / "call", {"good.txt": "", ".env": "", "new/.env": ""})
    effects = {"written": ["good.txt"], "removed": ["old.txt"]}
    effects[how].append(path)
    with pytest.raises(WorkspaceError):
        stage.absorb(tmp_path / "call", since_ns=2**62, **effects)
    assert stage.changes() == ()


def test_a_staged_link_to_the_outside_is_not_followed(outside, stage):
    with call(stage) as copy:
        (copy / "door").symlink_to(outside)
    for operation in OPERATIONS.values():
        with pytest.raises(OutOfWorkspace):
            operation(stage, "door/canary.txt")


def test_deleting_or_replacing_a_link_leaves_its_target(root, outside, workspace):
    for name in ("deleted", "replaced"):
        (root / name).symlink_to(outside)
    before = snapshot(root)
    with workspace.stage() as stage:  # only now, or the links would count as edits made meanwhile
        with call(stage) as copy:
            for name in ("deleted", "replaced"):
                (copy / name).unlink()
            populate(copy, {"replaced/canary.txt": "inside"})
        stage.commit()
    assert sorted(snapshot(root)) == ["replaced", "replaced/canary.txt"]
    workspace.undo()
    assert snapshot(root) == before


@pytest.mark.parametrize("operation", ["commit", "undo"])
def test_a_folder_swapped_for_a_link_does_not_lead_outside(root, outside, workspace, stage, operation):
    populate(root, {"sub/canary.txt": "old"})
    assert stage.read("sub/canary.txt") == b"old"
    stage.write("sub/canary.txt", b"canary")
    stage.write("sub/new.txt", b"new")
    stage.commit() if operation == "undo" else stage.changes()
    (root / "sub").rename(root / "aside")
    (root / "sub").symlink_to(outside)
    with pytest.raises(WorkspaceError, match="changed in the meantime"):
        workspace.undo() if operation == "undo" else stage.commit()


@pytest.mark.parametrize("link", [".session", ".session/undo", ".session/undo/lock"])
def test_the_journal_is_not_written_through_a_link(root, outside, stage, link):
    (root / link).parent.mkdir(parents=True, exist_ok=True)
    (root / link).symlink_to(outside / "new" if link.endswith("lock") else outside)
    stage.write("a.txt", b"x")
    with pytest.raises(WorkspaceError):
        stage.commit()
    assert not (root / "a.txt").exists()


def test_deleting_a_folder_keeps_the_secrets_in_it_and_says_so(root, workspace):
    populate(root, {"app/.env": "secret", "app/main.py": "code"})
    with workspace.stage() as stage:
        stage.absorb(root, [], ["app"], 2**62)
        (change,) = stage.commit()
    assert (change.kind, change.path) == ("deleted", "app/main.py")
    assert "app stays" in change.notes[0]
    assert sorted(snapshot(root)) == ["app", "app/.env"]
