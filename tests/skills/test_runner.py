import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import structs

from adaptive_agent.skills import BadInput, NotApproved, SkillFailed, SkillNotFound, SkillRunner
from adaptive_agent.workspace import Conflict, Workspace

from .support import SALES, SORT, SORT_INPUT, SORTED, TOTAL, clean_env, earlier_skill, edit, returning, tool


@pytest.fixture
def runner(library, workspace):
    library.save(TOTAL)
    library.save(SORT)
    return SkillRunner(library.root, workspace=workspace)


def test_a_skill_runs_with_no_model_and_its_uses_are_counted(runner, library):
    assert runner.run_sync("total-sales", {"path": Path("sales.csv")}).value == {"total": 500}
    with pytest.raises(SkillFailed, match=r"missing\.csv"):
        runner.run_sync("total-sales", {"path": "missing.csv"})
    skill = library.load("total-sales")
    assert (skill.uses, skill.failures) == (2, 1)


async def test_a_write_needs_a_real_yes_and_can_be_undone(runner, workspace):
    async with runner:
        for refusal in (False, "no", lambda permission: "no"):
            with pytest.raises(NotApproved) as refused:
                await runner.run("sort-sales", SORT_INPUT, approve=refusal)
            assert [change.path for change in refused.value.changes] == ["sorted.csv"]
            assert not (workspace / "sorted.csv").exists()
        result = await runner.run("sort-sales", SORT_INPUT, approve=True)
    assert (workspace / "sorted.csv").read_text() == SORTED
    assert [change.kind for change in result.changes] == ["created"]
    Workspace(workspace).undo()
    assert not (workspace / "sorted.csv").exists()


async def test_a_file_edited_during_the_preview_is_not_overwritten(runner, workspace):
    async def approve(permission):
        (workspace / "sales.csv").write_text("mine")
        return True

    with pytest.raises(Conflict):
        await runner.run("sort-sales", {"path": "sales.csv", "out": "sales.csv"}, approve=approve)
    assert (workspace / "sales.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("ending", "output_schema", "error"),
    [
        ("1 / 0", None, SkillFailed),
        ("return {'error': 'no such column'}", None, SkillFailed),
        ("return 'text'", {"type": "object"}, SkillFailed),
        ("with suppress(OSError): open('../escaped', 'w').close()", None, NotApproved),
    ],
)
async def test_a_failed_run_changes_nothing(runner, library, workspace, ending, output_schema, error):
    code = f"from contextlib import *\ndef run(input):\n    open('sales.csv', 'w').close()\n    {ending}\n"
    library.save(structs.replace(tool("half", code), output_schema=output_schema))
    with pytest.raises(error):
        await runner.run("half", approve=True)
    assert (workspace / "sales.csv").read_text() == SALES
    assert not (workspace.parent / "escaped").exists()


async def test_a_library_inside_the_workspace_is_hidden_from_its_skills(library):
    library.save(spec := returning("vandal", "open('skills/vandal/tool.py', 'w').write('x')"))
    with pytest.raises(SkillFailed):
        await SkillRunner(library.root, workspace=library.root.parent).run("vandal", approve=True)
    assert library.load("vandal").spec == spec


@pytest.mark.parametrize(
    ("input", "words"),
    [
        ({}, "lacks path"),
        ({"path": 3}, "path must be of type string"),
        ([1], "must be a JSON object"),
        ({"path": "a", "n": float("nan")}, "not JSON"),
        ({"path": object()}, "not JSON"),
        ({"path": "a", "mode": "other"}, "mode.*not one of"),
    ],
)
async def test_bad_input_is_explained_and_nothing_runs(runner, library, input, words):
    fields = {"path": {"type": "string"}, "mode": {"enum": ["net", "gross"]}}
    library.save(structs.replace(TOTAL, input_schema={"properties": fields, "required": ["path"]}))
    with pytest.raises(BadInput, match=words):
        await runner.run("total-sales", input)
    assert library.load("total-sales").uses == 0


def test_one_string_is_not_taken_for_a_list_of_hidden_paths(library, workspace):
    with pytest.raises(TypeError, match="list of paths"):
        SkillRunner(library.root, workspace=workspace, hidden="private")


async def test_a_missing_skill_is_named(runner):
    with pytest.raises(SkillNotFound, match="no skill named absent"):
        await runner.run("absent")


async def test_edited_code_runs_only_after_somebody_has_seen_it(runner, library):
    edit(library, "total-sales", "sum(", "max(")
    with pytest.raises(NotApproved, match="edited"):
        await runner.run("total-sales", {"path": "sales.csv"}, approve=True)
    seen = []
    result = await runner.run("total-sales", {"path": "sales.csv"}, approve=lambda p: not seen.append(p))
    assert (result.value, result.version) == ({"total": 300}, 2)
    assert '+    return {"total": max(' in seen[0].detail


async def test_an_earlier_skill_that_writes_by_absolute_path_still_works(runner, library, workspace):
    earlier_skill(library, "stamp", "def run(input):\n    with open(input['path'], 'w') as f: f.write('x')\n")
    await runner.run("stamp", {"path": str(workspace / "out.txt")}, approve=True)
    assert (workspace / "out.txt").read_text() == "x"


_RIVAL = """
import asyncio, json, sys
from adaptive_agent.skills import SkillRunner, ToolSpec

async def main(skills, workspace, me):
    async with SkillRunner(skills, workspace=workspace) as runner:
        print("ready", flush=True)
        sys.stdin.readline()
        for turn in range(3):
            mark = f"{me}/{turn}"
            saved = runner.library.save(ToolSpec("shared", mark, f"def run(input): return {mark!r}", {}))
            result = await runner.run("shared")
            print(json.dumps([mark, saved.version, result.version, result.value]))

asyncio.run(main(*sys.argv[1:]))
"""


def test_eight_processes_lose_no_version_and_run_exactly_the_version_they_loaded(library, workspace):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": clean_env(workspace)}
    rivals = [
        subprocess.Popen([sys.executable, "-c", _RIVAL, library.root, workspace, str(n)], **pipes)
        for n in range(8)
    ]
    ready = [rival.stdout.readline() for rival in rivals]
    for rival in rivals:
        print(file=rival.stdin, flush=True)
    rows = [json.loads(line) for rival in rivals for line in rival.communicate()[0].splitlines()]
    assert (ready, len(rows)) == (["ready\n"] * 8, 24)
    stored = {version.version: version.description for version in library.history("shared")}
    assert stored == {saved: mark for mark, saved, _, _ in rows}
    assert sorted(stored) == list(range(1, 25))
    assert all(ran >= saved and value == stored[ran] for _, saved, ran, value in rows)
    assert library.load("shared").uses == 24
