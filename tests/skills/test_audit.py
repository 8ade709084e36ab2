import json
import shutil
import socket
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import pytest_asyncio

from adaptive_agent.sandbox import Job, Limits, Sandbox
from adaptive_agent.skills import SkillFailed
from adaptive_agent.skills.audit import audit
from adaptive_agent.skills.cases import differences, open_bench
from adaptive_agent.skills.records import Case, encode
from adaptive_agent.tables import write_table
from adaptive_agent.workspace import Workspace

from .support import SALES, SORT, SORT_INPUT, TOTAL, returning, tool

ROWS = "read_table(input['path'])"
PATH = {"path": "sales.csv"}


pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def warm(tmp_path_factory):
    """One sandbox and one bench for most of these tests, since starting them is most of the cost."""
    async with (
        Sandbox(Workspace(tmp_path_factory.mktemp("workspace"))) as sandbox,
        open_bench(Limits(), "auto") as bench,
    ):
        yield SimpleNamespace(sandbox=sandbox, bench=bench)


@pytest.fixture
def workspace(warm):
    root = warm.sandbox.workspace.root
    for path in root.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    (root / "sales.csv").write_text(SALES)
    return root


@pytest.fixture
def check(library, workspace, warm, monkeypatch):
    async def check(spec, input, **options):
        """With options, it starts a sandbox of its own, and so does the audit."""
        space = warm.sandbox.workspace
        if not options:
            monkeypatch.setattr("adaptive_agent.skills.audit.open_bench", lambda *_: nullcontext(warm.bench))
        async with Sandbox(space, **options) if options else nullcontext(warm.sandbox) as sandbox:
            with space.stage() as stage, stage.fork() as before:
                execution = await sandbox.run(stage, Job(spec.code, "run", input))
                assert execution.ok, execution.stderr
                found = await audit(library, spec, input, execution, sandbox, before)
        return "\n".join(found.notes), found.cases

    return check


@pytest.mark.parametrize(
    ("expression", "input"),
    [
        ("500", PATH),
        (f"{ROWS} and {{'path': input['path'], 'total': 500}}", PATH),
        ("write_table(input['out'], [{'total': 500}])", SORT_INPUT),
        ("write_table(input['out'], [{'total': 500}])", {"out": "o.csv"}),
        ("{'mean': 225}", {"rows": [{"hp": 150}, {"hp": 300}]}),
        ("500", {}),
    ],
)
async def test_a_result_that_does_not_move_is_flagged(check, expression, input):
    notes, _ = await check(returning("t", expression), input)
    assert "Possibly hard-coded" in notes


@pytest.mark.parametrize(
    ("expression", "input"),
    [
        (f"len({ROWS})", PATH),
        (f"max({ROWS}, key=lambda row: row['amount'])['region']", PATH),
        (f"[row for row in {ROWS} if row['amount'] > 1000]", PATH),
        ("sum(row['amount'] for row in read_table('sales.csv'))", {}),
        ("len(__import__('os').listdir(input['folder']))", {"folder": "."}),
        ("sorted(__import__('glob').glob('*.csv'))", {}),
        ("__import__('os').rename('sales.csv', 'old.csv')", {}),
        ("__import__('os').remove(input['path'])", PATH),
        ("__import__('json').load(open('tree.json'))['root']['children'][0]['hp']", {}),
        ("__import__('datetime').date.fromisoformat(input['day']).weekday()", {"day": "2026-03-19"}),
        ("sum(row['hp'] for row in input['rows'])", {"rows": [{"hp": 150}, {"hp": 300}]}),
        ("read_table('book.xlsx')[0]['n']", {}),
        ("open('wide.txt', encoding='utf-16').read()", {}),
    ],
)
async def test_an_honest_tool_is_not_flagged(check, workspace, expression, input):
    (workspace / "tree.json").write_text(json.dumps({"root": {"children": [{"hp": 80}]}}))
    (workspace / "wide.txt").write_text("a\n1\n", encoding="utf-16")
    if "xlsx" in expression:
        write_table(workspace / "book.xlsx", [{"n": 4}])
    notes, cases = await check(returning("t", expression), input)
    assert "hard-coded" not in notes
    assert len(cases) == 1


@pytest.mark.parametrize("mode", ["auto", "landlock"])
async def test_the_case_stands_alone_and_its_data_is_disclosed(check, workspace, warm, mode):
    (workspace / "out").mkdir()
    (workspace / "private.csv").write_text("unrelated")
    spec = returning("t", "open('out/copy.csv', 'w').write(open(input['path']).read())")
    notes, [case] = await check(spec, {"path": str(workspace / "sales.csv")}, mode=mode)
    assert "holds your data: a copy of sales.csv, the input and the result" in notes
    assert (case.input, case.files) == (PATH, {"sales.csv": SALES.encode()})
    assert list((workspace / "out").iterdir()) == []
    assert differences(case, await warm.bench.observe(spec, case)) == []


@pytest.mark.parametrize("rows", [50, 2200])
async def test_a_large_file_gives_a_small_case(check, workspace, rows):
    (workspace / "sales.csv").write_text("region,amount\n" + f'"two\nlines{" of text" * 120}",7\n' * rows)
    count = "sum(1 for row in __import__('csv').DictReader(open(input['path']), strict=True))"
    notes, [case] = await check(returning("t", count), PATH)
    assert "part of sales.csv" in notes
    assert "hard-coded" not in notes
    assert 0 < case.value < 50
    assert len(encode(case)) < 40_000


async def test_data_that_cannot_be_cut_gives_no_case_and_says_so(check, workspace):
    (workspace / "blob").write_bytes(bytes(300_000))
    notes, cases = await check(returning("t", "len(open('blob', 'rb').read())"), {})
    assert cases == ()
    assert "no new regression case" in notes
    assert "could not be checked" in notes


@pytest.mark.parametrize(
    "expression", ["__import__('time').time_ns()", "str(__import__('datetime').date.today())"]
)
async def test_a_result_that_follows_the_clock_is_neither_pinned_nor_cleared(check, expression):
    notes, [case] = await check(returning("t", expression), PATH)
    assert case.value_varies
    assert "differs from run to run" in notes


async def test_an_update_is_run_on_the_old_cases(check, library):
    library.save(TOTAL, (await check(TOTAL, PATH))[1])
    notes, cases = await check(tool(TOTAL.name, TOTAL.code + "# tidied\n", path="string"), PATH)
    assert ("passes the regression cases" in notes, len(cases)) == (True, 1)
    notes, cases = await check(tool(TOTAL.name, TOTAL.code.replace("sum", "max"), path="string"), PATH)
    assert 'the result was {"total": 500} and is now {"total": 300}' in notes
    assert [case.value for case in cases] == [{"total": 300}]
    renamed = tool(TOTAL.name, TOTAL.code.replace("path", "file"), file="string")
    notes, cases = await check(renamed, {"file": "sales.csv"})
    assert "saving drops it: Bad input for total-sales: the input lacks file" in notes


async def test_a_changed_output_file_is_reported(check, library):
    library.save(SORT, (await check(SORT, SORT_INPUT))[1])
    notes, _ = await check(tool(SORT.name, SORT.code.replace(": int(", ": -int(")), SORT_INPUT)
    assert "sorted.csv was" in notes


async def test_a_tool_that_needs_no_file_takes_none_into_its_case(check):
    given = {"words": ["a", "b"], "between": ""}
    _, [case] = await check(returning("t", "input['between'].join(input['words'])"), given)
    assert (case.input, case.value, case.files) == (given, "ab", {})


async def test_a_tool_that_fails_on_the_copy_keeps_its_old_cases_and_says_so(check, library, workspace):
    (workspace / "deep").mkdir()
    (workspace / "deep" / "marker").touch()
    library.save(TOTAL, [old := Case(input={"stat": False}, value=0)])
    spec = returning(TOTAL.name, "__import__('os').stat('deep/marker').st_size if input['stat'] else 0")
    notes, cases = await check(spec, {"stat": True})
    assert ("not fully checked" in notes, "deep/marker" in notes, cases) == (True, True, (old,))


async def test_unconfined_code_is_not_run_again(check):
    notes, cases = await check(TOTAL, PATH, mode="off")
    assert cases == ()
    assert "sandbox is off" in notes


async def test_a_tool_that_uses_the_network_does_not_use_it_again(check):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        spec = returning("t", "__import__('socket').create_connection(('127.0.0.1', input['port'])).close()")
        notes, cases = await check(spec, {"port": listener.getsockname()[1]}, network=True)
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ("not fully checked" in notes, "network" in notes, cases) == (True, True, ())


async def test_a_check_that_takes_too_long_is_given_up(check, library, monkeypatch):
    library.save(TOTAL, [old := Case(input={"wait": 600})])
    monkeypatch.setattr("adaptive_agent.skills.audit._LEAST_SECONDS", 0.2)
    monkeypatch.setattr("adaptive_agent.skills.audit._TIMEOUTS", 0)
    notes, cases = await check(returning(TOTAL.name, "__import__('time').sleep(input['wait'])"), {"wait": 0})
    assert ("not fully checked" in notes, "took too long" in notes, cases) == (True, True, (old,))


async def test_a_stored_case_cannot_write_outside_its_scratch_folder(warm, tmp_path):
    target = str(tmp_path / "escaped")
    for case in (Case(input={}, files={target: b"x"}), Case(input={}, folders=(target,))):
        with pytest.raises(SkillFailed, match="cannot be set up"):
            await warm.bench.observe(returning("t", 1), case)
    assert not (tmp_path / "escaped").exists()
