"""Ordinary file work gives the same result as on a real disk, and reaches only the stage."""

import random
import shutil
import subprocess
import sys
import unicodedata

import pytest

from tests.sandbox.support import BROKERED, EVERY, on, put, reasons, snapshot

OPERATIONS = """
import os, shutil
def write(path, mode, text):
    with open(path, mode) as file:
        file.write(text)
def tree():
    return sorted([top, sorted(folders), sorted(files)] for top, folders, files in os.walk("."))
def run(steps):
    results = []
    for step in steps:
        try:
            results.append(repr(eval(step)))
        except OSError:
            results.append("failed")
    return results
"""


def random_step(dice, modes):
    def path():
        return "/".join(dice.choices("abc", k=dice.choice([1, 1, 2, 2, 3])))

    one, two = path(), path()
    steps = [
        f"write({one!r}, {dice.choice(['w', 'a', 'x', 'r+'])!r}, {str(dice.random())!r})",
        f"open({one!r}).read()",
        f"os.makedirs({one!r})",
        f"os.rename({one!r}, {two!r})",
        f"os.rename({one!r}, './{two}')",
        f"os.remove({one!r})",
        f"os.rmdir({one!r})",
        f"shutil.rmtree({one!r})",
        f"shutil.copyfile({one!r}, {two!r})",
        f"os.truncate({one!r}, 2)",
        f"os.symlink({two[0]!r}, {one!r})",
        "tree()",
    ]
    return dice.choice([*steps, f"os.chmod({one!r}, 0o750)"] if modes else steps)


@pytest.mark.parametrize(
    ("tier", "seed"),
    [("namespaces", 0), ("landlock", 1), ("landlock-copy", 2), ("off", 3)],
    indirect=["tier"],
)
async def test_random_operations_match_a_real_disk(bench, tier, tmp_path, seed):
    put(bench.root, {"a/a/a": "1", "a/b/c": "2", "a/c": "3", "b/a": "4", "c": "5"})
    twin, before = shutil.copytree(bench.root, tmp_path / "twin"), snapshot(bench.root)
    dice = random.Random(seed)
    calls = [[random_step(dice, tier != "landlock-copy") for _ in range(40)] for _ in range(5)]
    found = [await bench.value(OPERATIONS, entrypoint="run", input=steps) for steps in calls]
    program = f"{OPERATIONS}\nprint([run(steps) for steps in {calls}])"
    real = subprocess.run([sys.executable, "-IS", "-c", program], cwd=twin, capture_output=True, check=True)
    for steps, ours, theirs in zip(calls, found, eval(real.stdout), strict=True):
        assert list(zip(steps, ours, strict=True)) == list(zip(steps, theirs, strict=True))
    assert snapshot(bench.root) == before
    bench.stage.commit()
    shutil.rmtree(bench.root / ".session", ignore_errors=True)
    assert snapshot(bench.root, times=False) == snapshot(twin, times=False)


@EVERY
async def test_later_calls_see_what_succeeded_and_not_what_failed(bench):
    put(bench.root, {"old/a.txt": "a"})
    first = await bench.run("import os; os.rename('old', 'new'); open('data.txt', 'r+').read()")
    assert (first.written, first.removed) == (("new", "new/a.txt"), ("old",))
    assert first.read == ("data.txt",)
    assert not (await bench.run("import os; os.remove('data.txt'); open('new/a.txt', 'w'); 1 / 0")).ok
    bench.stage.write("built-in.txt", b"b")
    put(bench.root, {"users.txt": "u"})
    assert await bench.value(
        "import glob; {name: open(name).read() for name in glob.glob('**/*.txt', recursive=1)}"
    ) == {
        "built-in.txt": "b",
        "data.txt": "data",
        "new/a.txt": "a",
        "users.txt": "u",
    }


@BROKERED
async def test_files_move_between_folders_with_a_parent_in_common(bench):
    put(bench.root, {"top/in/a.txt": "a", "top/out/b.txt": "b"})
    execution = await bench.run("import os; os.rename('top/in/a.txt', 'top/out/a.txt')")
    assert (execution.written, execution.removed) == (("top/out/a.txt",), ("top/in/a.txt",))


@BROKERED
async def test_a_file_that_is_changed_and_then_deleted_stays_deleted(bench):
    execution = await bench.run("import os; open('data.txt', 'a'); os.remove('data.txt'); os.listdir()")
    assert (execution.value, execution.removed) == ([], ("data.txt",))


@BROKERED
async def test_absolute_paths_into_the_workspace_are_staged(bench):
    code = f"import os; open({str(bench.root / 'data.txt')!r}, 'a').write('!'); os.getcwd()"
    assert await bench.value(code) == str(bench.root)
    assert (bench.stage.read("data.txt"), (bench.root / "data.txt").read_text()) == (b"data!", "data")


@on("landlock-copy", "off")
async def test_on_a_copy_an_absolute_path_is_refused_with_the_reason(bench):
    execution = await bench.run(f"open({str(bench.root / 'data.txt')!r}, 'w')")
    assert not execution.ok
    assert "must be relative" in execution.stderr
    assert (bench.root / "data.txt").read_text() == "data"


@on("off")
async def test_with_the_sandbox_off_python_still_refuses_to_write_outside(bench):
    before = snapshot(bench.outside)
    execution = await bench.attempt("""
        import shutil
        attempts(write=lambda: open(canary, "w"), delete=lambda: shutil.rmtree(outside))
    """)
    assert (execution.value, reasons(execution)) == ([], {"out_of_workspace"})
    assert snapshot(bench.outside) == before


@EVERY
async def test_untouched_files_are_not_copied_again(bench):
    code = "import os; open('out', 'a').write('x'); s = os.stat('data.txt'); s.st_ino, s.st_ctime_ns"
    assert await bench.value(code) == await bench.value(code)


@BROKERED
async def test_long_listings_and_odd_names(bench):
    names = [f"{number:04}{'n' * 100}" for number in range(700)] + ["한 글\n,:\\", "\udcff"]
    put(bench.root / "many", dict.fromkeys(names, ""))
    listed = await bench.value("import os; [os.fsencode(name).hex() for name in sorted(os.listdir('many'))]")
    assert listed == [name.encode(errors="surrogateescape").hex() for name in sorted(names)]


@BROKERED
async def test_a_workspace_that_is_made_anew_is_seen(bench):
    await bench.run("1")
    shutil.rmtree(bench.root)
    assert not (await bench.run("1")).ok
    put(bench.root, {"fresh.txt": "fresh"})
    assert await bench.value("open('fresh.txt').read()") == "fresh"


@BROKERED
async def test_a_name_saved_on_a_mac_is_found_as_typed(bench):
    typed, stored = (unicodedata.normalize(form, "자료/매출.txt") for form in ("NFC", "NFD"))
    put(bench.root, {stored: "old"})
    execution = await bench.run(f"text = open({typed!r}).read(); open({typed!r}, 'w').write('new'); text")
    assert (execution.value, execution.read, execution.written) == ("old", (stored,), (stored,))
    renamed = await bench.run(
        "import os; os.chdir('자료'); os.rename(*os.listdir(), '매출.txt'); os.listdir()"
    )
    assert renamed.value == ["매출.txt"]
