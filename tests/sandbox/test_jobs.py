"""How code is run and what comes back. None of this depends on the tier."""

import pytest

from tests.sandbox.support import on, put

pytestmark = on("namespaces")


async def test_an_entrypoint_gets_its_input_and_its_main_block_stays_idle(bench):
    code = """
        import dataclasses
        @dataclasses.dataclass
        class Answer:
            text: "str"
        async def main(input):
            print("working")
            return Answer(input["name"] * 2)
        if __name__ == "__main__":
            raise SystemExit(9)
    """
    execution = await bench.run(code, entrypoint="main", input={"name": "한"})
    assert (execution.ok, execution.value, execution.stdout) == (True, {"text": "한한"}, "working\n")


async def test_a_script_has_arguments_input_and_a_last_value(bench):
    found = await bench.value("import sys\n__name__, sys.argv[1:], input()", args=["a b"], stdin="é\nrest")
    assert found == ["__main__", ["a b"], "é"]
    assert await bench.value("object()") is None
    assert await bench.value("") is None


async def test_run_is_called_only_if_the_script_does_not_call_it(bench):
    tool = "def run(input):\n    print('ran')\n    return {'got': input}\n"
    assert (await bench.run(tool)).stdout == 'ran\n{"got": {}}\n'
    assert (await bench.run(tool + "def main():\n    run(1)\nmain()")).stdout == "ran\n"
    assert await bench.value("def run(): return 5") == 5


async def test_common_values_become_json(bench):
    assert await bench.value("""
        import collections, datetime, decimal, pathlib
        day = datetime.date(2024, 1, 2)
        [{day: {10, 9}, 1: None}, decimal.Decimal("1.5"), decimal.Decimal(10**20 + 1), pathlib.Path("a/b"),
         collections.Counter("aa").items(), (n for n in range(2)), "\\ud800"]
    """) == [{"2024-01-02": [9, 10], "1": None}, 1.5, 10**20 + 1, "a/b", [["a", 2]], [0, 1], "?"]


async def test_each_kind_of_failure_is_explained(bench):
    for body, exit_code, words in [
        ("return object()", 1, "no JSON form"),
        ("return {1: 0, '1': 0}", 1, "two keys"),
        ("a = []; a.append(a); return a", 1, "holds itself"),
        ("return run(0)", 1, "RecursionError"),
        ("return 10**5000", 1, "Return it as text"),
        ("return (", 1, "SyntaxError"),
        ("return '\0'", 1, "null bytes"),
        ("exit(0)", 1, "exited before run() returned"),
        ("exit(7)", 7, ""),
        ("exit('bad row')", 1, "bad row"),
        ("import os; os._exit(0)", 1, "ended before it gave a result"),
        ("import ctypes; ctypes.string_at(0)", 139, "crashed (Segmentation fault)"),
        ("pass\nrun = 1", 1, "top-level function run(input)"),
    ]:
        execution = await bench.run(f"def run(input):\n    open('x', 'w'); {body}", entrypoint="run")
        assert (execution.ok, execution.exit_code, execution.written) == (False, exit_code, ()), body
        assert words in execution.stderr
    assert bench.stage.changes() == ()


async def test_a_traceback_shows_only_the_tools_own_lines(bench):
    execution = await bench.run("import json\ndef load():\n    return json.loads('{')\nload()")
    assert "line 3, in load\n    return json.loads('{')" in execution.stderr
    assert "JSONDecodeError" in execution.stderr
    assert ".py" not in execution.stderr


async def test_only_the_offered_packages_can_be_imported(bench):
    for code, missing in ("import no_such.part", "no_such"), ("from msgspec import json", "msgspec"):
        assert (await bench.run(code)).missing_module == missing
    put(bench.root, {"helper.py": "answer = 42"})
    execution = await bench.run("import sys; sys.path.append('.'); import helper; helper.answer")
    assert (execution.value, execution.written) == (42, ())


async def test_unclosed_files_and_running_threads_lose_nothing(bench):
    await bench.value("""
        import atexit, gzip, threading, time, zipfile
        plain = open("plain.txt", "w"); plain.write("plain")
        cycle = [open("cycle.txt", "w")]; cycle.append(cycle); cycle[0].write("cycle"); del cycle
        packed = gzip.open("a.gz", "wt"); packed.write("packed")
        archive = zipfile.ZipFile("a.zip", "w"); archive.writestr("in", "zipped")
        threading.Thread(target=lambda: (time.sleep(0.02), open("late.txt", "w").write("late"))).start()
        atexit.register(lambda: open("last.txt", "w").write("last"))
    """)
    assert await bench.value("""
        import gzip, zipfile
        texts = [open(f"{name}.txt").read() for name in ("plain", "cycle", "late", "last")]
        [*texts, gzip.open("a.gz", "rt").read(), zipfile.ZipFile("a.zip").read("in").decode()]
    """) == ["plain", "cycle", "late", "last", "packed", "zipped"]


async def test_the_table_helpers_are_in_scope(bench):
    put(bench.root, {"in.csv": "name,n\na,1\nb,\n"})
    execution = await bench.run("write_table('out/t.csv', read_table('in.csv'))\nread_table('out/t.csv')")
    assert execution.value == [{"name": "a", "n": 1}, {"name": "b", "n": None}], execution.stderr
    assert (execution.read, execution.written) == (("in.csv",), ("out", "out/t.csv"))


async def test_large_code_and_input_arrive_whole(bench):
    assert await bench.value(f"#{'x' * 10**6}\nrun = len", entrypoint="run", input="y" * 10**6) == 10**6


async def test_input_that_is_not_json_is_the_callers_error(bench):
    with pytest.raises(TypeError):
        await bench.run("run = len", entrypoint="run", input=object())
