"""Code that a model is likely to write does what it would on a real disk, or is told why not."""

import os
import shutil
import subprocess
import sys

import pytest

from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.workspace import Workspace
from tests.sandbox.support import BROKERED, SECRET, on, put, reasons, snapshot

STEPS = """
import glob, os, shutil, sqlite3, tarfile, tempfile, zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
def run(steps):
    results = []
    for step in steps:
        try:
            results.append(repr(eval(step)))
        except OSError as error:
            results.append(type(error).__name__)
    return results
"""
SCRIPTS = {
    "a folder that is not there": [
        "shutil.move('data.txt', 'archive/')",
        "shutil.copy('a/one.txt', 'backup/')",
        "open('new/', 'w')",
        "os.symlink('a', 'new/')",
        "os.link('a/one.txt', 'new/')",
        "os.mkdir('made/')",
        "os.rename('made/', 'moved/')",
        "shutil.move('a/one.txt', 'moved/')",
    ],
    "dots and links": [
        "os.path.lexists('link/')",
        "os.mkdir('link/')",
        "os.rmdir('link/')",
        "os.rmdir('empty/.')",
        "os.rename('a/b/..', 'c')",
        "sorted(glob.glob('*/*.txt'))",
        "Path('link/one.txt').write_text('through')",
        "Path('link/b/../one.txt').resolve().relative_to(Path.cwd())",
    ],
    "the current folder moves": [
        "os.chdir('a/b')",
        "os.rename('../../a', '../../z')",
        "Path('two.txt').read_text(), Path.cwd().parts[-2:]",
        "Path('three.txt').write_text('3')",
    ],
    "permissions": [
        "oct(os.stat('.').st_mode)",
        "os.umask(0o077)",
        "Path('private.txt').write_text('p'), os.mkdir('private')",
        "os.umask(0o022)",
        "Path('public.txt').write_text('p')",
    ],
    "archives and threads": [
        "os.path.basename(shutil.make_archive('packed', 'zip', 'a'))",
        "shutil.unpack_archive('packed.zip', 'out'), os.remove('packed.zip')",
        "shutil.copytree('a', 'out', dirs_exist_ok=True)",
        "list(ThreadPoolExecutor(4).map(lambda n: Path(f'out/{n}').write_text('x'), range(20)))",
        "os.replace(tempfile.mkstemp(dir='.')[1], 'data.txt')",
        "sorted(map(str, Path('out').rglob('*.txt')))",
        "shutil.rmtree('a/')",
    ],
}


@on("landlock")
@pytest.mark.parametrize("name", SCRIPTS)
async def test_everyday_code_matches_a_real_disk(bench, tmp_path, name):
    put(bench.root, {"a/one.txt": "1", "a/b/two.txt": "2"})
    (bench.root / "empty").mkdir()
    (bench.root / "link").symlink_to("a")
    steps, twin = SCRIPTS[name], shutil.copytree(bench.root, tmp_path / "twin", symlinks=True)
    ours = await bench.value(STEPS, entrypoint="run", input=steps)
    program = f"{STEPS}\nprint(run({steps}))"
    real = subprocess.run([sys.executable, "-IS", "-c", program], cwd=twin, capture_output=True, check=True)
    assert dict(zip(steps, ours, strict=True)) == dict(zip(steps, eval(real.stdout), strict=True))
    bench.stage.commit()
    shutil.rmtree(bench.root / ".session", ignore_errors=True)
    assert snapshot(bench.root, times=False) == snapshot(twin, times=False)


@on("landlock", "landlock-copy")
async def test_a_search_outside_is_reported_although_it_raises_nothing(bench, tier):
    (bench.root / "link").symlink_to(bench.outside)
    searches = [
        f"glob.glob('{bench.outside}/*.txt')",
        f"glob.glob('{bench.outside}/can*.txt')",
        f"glob.glob(os.path.join('{bench.outside.parent}', 'outside', '*'))",
        "glob.glob('../outside/*.txt')",
        "glob.glob('../*')",
        "glob.glob('link/*')",
        "glob.glob(os.path.expanduser('~/Downloads/*'))",
        "list(os.walk(Path.home()))",
    ]
    brokered = ["list(os.walk(Path.cwd().parent))", "glob.glob(os.path.abspath('link') + '/*')"]
    unreported = []
    for search in searches + (brokered if tier == "landlock" else []):
        execution = await bench.run(f"import glob, os\nfrom pathlib import Path\n{search}")
        assert execution.value == [], execution.stderr
        if reasons(execution) != {"read_outside"}:
            unreported.append(search)
    assert unreported == []


@BROKERED
async def test_the_current_folder_as_workspace_keeps_its_secrets(bench, monkeypatch):
    put(bench.root, {".env": SECRET, "logs/run.log": SECRET, "a/.env": SECRET})
    (bench.root / "here").symlink_to(".")
    monkeypatch.chdir(bench.root)
    workspace = Workspace(".", hidden=["./logs/"])
    code = """
import os, shutil, sqlite3, zipfile
def run(paths):
    found = []
    for path in paths:
        for use in open, lambda path: shutil.copy(path, "copy"), sqlite3.connect:
            try:
                found.append([path, str(use(path))])
            except (OSError, sqlite3.Error):
                pass
    return found, zipfile.ZipFile(shutil.make_archive("all", "zip", "a")).namelist()
"""
    paths = ["./.env", ".//.env", "here/.env", "../workspace/.env", "here/logs/run.log", "a/../logs/run.log"]
    async with Sandbox(workspace) as box:
        with workspace.stage() as stage:
            execution = await box.run(stage, Job(code, "run", paths))
    assert (execution.value, reasons(execution)) == ([[], []], {"hidden"}), execution.stderr


@on("landlock", "landlock-copy")
async def test_a_pipe_in_the_workspace_does_not_stop_a_call(bench):
    os.mkfifo(bench.root / "pipe")
    assert await bench.value("open('data.txt').read()") == "data"


async def test_a_tool_cannot_listen_even_with_the_network_allowed(bench):
    await bench.open(network=True)
    execution = await bench.attempt("""
        import socket
        attempts(control=socket.socket, serve=lambda: socket.create_server(("127.0.0.1", 0)))
    """)
    assert execution.value == ["control"]


async def test_open_files_are_capped(bench):
    execution = await bench.run("held = [open('data.txt') for _ in range(1024)]")
    assert "Too many open files" in execution.stderr


@on("landlock")
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("os.utime('data.txt', (1, 1))", "data.txt keeps its old time"),
        ("open('data.txt', 'a'); os.utime('data.txt')", "data.txt keeps its old time"),
        ("os.chmod('a', 0o555)", "a keeps its owner's access"),
        ("os.chmod('data.txt', 0o044)", "data.txt keeps its owner's access"),
        ("open('data.txt', 'w').write('atad'); os.utime('data.txt', (1, 1)); os.chmod('a', 0o700)", None),
        ("os.utime('data.txt', (1, 1)); os.rename('data.txt', 'moved.txt')", None),
        ("open('data.txt', 'w').write('data')", None),
    ],
)
async def test_a_change_that_cannot_be_saved_is_noted(bench, code, words):
    put(bench.root, {"a/one.txt": "1"})
    execution = await bench.run(f"import os; {code}")
    assert execution.ok, execution.stderr
    assert [note.partition(":")[0] for note in execution.notes] == ([words] if words else [])


@on("landlock", "landlock-copy", "off")
async def test_opening_a_hidden_file_is_explained(bench):
    put(bench.root, {".env": SECRET})
    execution = await bench.run("open('.env').read()")
    assert (execution.ok, reasons(execution)) == (False, {"hidden"})
