"""A file whose writing failed part-way is not staged, wherever the error went."""

import pytest

from tests.sandbox.support import on, put

PRELUDE = """\
import asyncio, concurrent.futures, contextlib, csv, json, os, pathlib, sys, tempfile, threading
rows = ["1", "x", "3"]
def fill(name="d.csv"):
    with open(name, "w") as file:
        for row in rows:
            file.write(f"{int(row)}\\n")
def careless():
    file = open("d.csv", "w")
    file.write("1")
    raise ValueError("lost")
quietly = contextlib.suppress(Exception)
"""
CUT_SHORT = [
    "thread = threading.Thread(target=fill); thread.start(); thread.join()",
    "concurrent.futures.ThreadPoolExecutor().submit(fill)",
    "concurrent.futures.ThreadPoolExecutor().submit(careless)",
    "async def main(): await asyncio.wait([asyncio.create_task(asyncio.to_thread(fill))])\n"
    "asyncio.run(main())",
    "try: fill()\nexcept ValueError: pass",
    "with quietly:\n for row in rows:\n  n = int(row)\n"
    "  with open('d.csv', 'a') as file: print(n, file=file)",
    "with quietly: fill('new.tmp')\nos.replace('new.tmp', 'd.csv')",
    "with quietly: pathlib.Path('d.csv').write_text('é', 'ascii')",
    "with quietly, open('d.csv', 'a') as file: json.dump([1, object()], file)",
    "file = open('d.csv', 'w')\ntry:\n for row in rows: print(int(row), file=file)\n"
    "except: pass\nfile.close()",
    "with open('d.csv', 'w') as file:\n for row in '1', 2:\n  try: file.write(row)\n  except TypeError: pass",
    "with open('d.csv', 'w') as file:\n with quietly: csv.writer(file).writerows([int(r)] for r in rows)",
    "begun = threading.Event()\n"
    "def slow():\n file = open('d.csv', 'w'); begun.set(); threading.Event().wait()\n"
    "threading.Thread(target=slow, daemon=True).start(); begun.wait()",
]
FINISHED = [
    "import zipfile\nwith open('d.csv', 'w') as file, zipfile.ZipFile(tempfile.mktemp(), 'w') as archive:\n"
    " with quietly: archive.write('absent')\n file.write('13')",
    "with open('d.csv', 'w') as file:\n for row in rows:\n"
    "  try: file.write(str(int(row)))\n  except: continue",
    "with open('d.csv', 'w') as file:\n for row in '1', 3:\n"
    "  try: file.write(row)\n  except: file.write(str(row))",
    "try: fill()\nexcept ValueError: open('d.csv', 'w').write('13')",
    "try: fill('new.tmp')\nexcept ValueError: os.remove('new.tmp')\nopen('d.csv', 'w').write('13')",
    "with open('d.csv', 'w') as file: file.write('13'); sys.exit()",
    "with open('d.csv', 'w') as file, quietly:\n it = iter('13')\n while True: file.write(next(it))",
    "with open('d.csv', 'w') as file:\n try: open('absent')\n except OSError: file.write('13')",
    "with quietly: fill(tempfile.mktemp())\n"
    "with quietly, open('data.txt', 'a'): 1 / 0\nopen('d.csv', 'w').write('13')",
]


@on("landlock")
async def test_a_half_written_file_fails_the_call(bench):
    put(bench.root, {"d.csv": "old"})
    for code in CUT_SHORT:
        execution = await bench.run(f"{PRELUDE}{code}\nprint('ok')")
        assert (execution.ok, execution.stdout, bench.stage.changes()) == (False, "ok\n", ()), code
        assert "half written" in execution.stderr or "threading.Thread(target=fill)" in code


@on("landlock")
@pytest.mark.parametrize("code", FINISHED)
async def test_an_error_that_is_handled_leaves_a_finished_file(bench, code):
    execution = await bench.run(PRELUDE + code)
    assert (execution.ok, execution.written) == (True, ("d.csv",)), execution.stderr
    assert bench.stage.read("d.csv") == b"13"


@on("landlock")
async def test_a_table_whose_rows_fail_to_come_leaves_the_old_file(bench):
    put(bench.root, {"d.csv": "n\n7\n"})
    await bench.run(PRELUDE + "with quietly: write_table('d.csv', ({'n': int(row)} for row in rows))")
    assert bench.stage.changes() == ()


@on("landlock")
async def test_the_message_has_the_swallowed_error_at_the_tool_s_own_line(bench):
    code = PRELUDE + "def run(input):\n    with quietly: fill()"
    stderr = (await bench.run(code, entrypoint="run", input={})).stderr
    assert 'line 6, in fill\n    file.write(f"{int(row)}\\n")' in stderr
    assert "ValueError: invalid literal for int() with base 10: 'x'\nd.csv was left half written" in stderr


@on("landlock")
async def test_an_uncaught_error_in_a_thread_fails_a_question_too(bench):
    execution = await bench.run(
        "import threading; threading.Thread(target=lambda: 1 / 0).start(); result(n=0)"
    )
    assert (execution.ok, execution.values) == (False, {})
    assert "ZeroDivisionError" in execution.stderr


@on("landlock")
async def test_a_failed_export_of_pandas_is_not_staged(bench):
    execution = await bench.run("""
        import pandas
        try:
            pandas.DataFrame({"name": ["a", "é"]}).to_csv("d.csv", encoding="ascii")
        except UnicodeError:
            pass
    """)
    assert (execution.ok, "d.csv was left half written" in execution.stderr) == (False, True)
