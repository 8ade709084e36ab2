"""Whole tasks on a large CSV, each beside a bare DuckDB process that totals the same file.

    python -m benchmarks.large [--megabytes 100 1000] [--runs 3]

Ours is `adaptive-agent run` with the default limits, the checks, the log and a second program, and it must
end `confirmed`. The model is scripted and answers at once. The row is appended to the smallest file only.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from adaptive_agent.testing import ScriptedServer

from .report import compare, take_turns
from .startup import PROGRAM
from .tables import make_file, measure

BARE = "import duckdb\nduckdb.sql(\"select sum(amount) from 'workspace/large.csv'\").fetchall()"
TOTAL = "result(total=sql(\"select sum(amount) as total from 'large.csv'\")[0]['total'])"
APPEND = "with open('large.csv', 'a') as file: file.write('0,2026-01-01,north,customer 1,1,1.00\\n')"
TOTAL_TARGETS = {100: 3, 1000: 1.5}


def task(folder, request, code, answer):
    """Milliseconds. Both contexts write `code`, and the first then gives `answer`."""

    def reply(messages):
        return answer if any(one.role == "assistant" for one in messages) else f"```python\n{code}\n```"

    with ScriptedServer([reply] * 4) as server:
        env = {"PATH": os.defpath, "HOME": folder, "AGENT_BASE_URL": server.base_url}
        command = [PROGRAM, "run", request, "--yes", "--json"]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env | {"AGENT_DIALECT": "native"}, capture_output=True)
        seconds = time.perf_counter() - began
    if done.returncode or json.loads(done.stdout.splitlines()[-1])["result"]["verdict"] != "confirmed":
        raise SystemExit(f"{request} failed:\n{(done.stdout + done.stderr).decode()}")
    return seconds * 1e3


def main():
    parser = argparse.ArgumentParser(description="Time whole tasks on a large file.")
    parser.add_argument("--megabytes", type=int, nargs="+", default=list(TOTAL_TARGETS))
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for size in args.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "workspace").mkdir()
            make_file(Path(folder, "workspace", "large.csv"), size)
            jobs = {
                "bare": lambda: measure(BARE, folder)[0],
                "total": partial(task, folder, "Total the amounts in large.csv.", TOTAL, "It is {total}."),
            }
            if size == min(args.megabytes):
                jobs["append"] = partial(task, folder, "Add a sale to large.csv.", APPEND, "It is added.")
            took = take_turns(jobs, args.runs, warm_up=False)
        beside = partial(compare, theirs=took["bare"], unit="ms", peer="duckdb")
        beside(f"A confirmed total of {size:,} MB", took["total"], target=TOTAL_TARGETS.get(size))
        if "append" in took:
            beside(f"Append a row to {size:,} MB, checked and saved", took["append"], target=4)


if __name__ == "__main__":
    main()
