"""Time the table functions beside the standard library's csv module and, if installed, DuckDB.

    python -m benchmarks.tables [--megabytes 500] [--runs 3]

Each job is a fresh process, so times include start-up and imports. The jobs take turns.
"""

import argparse
import importlib.util
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.report import compare, figure, take_turns

OURS = "from adaptive_agent.tables import profile, read_table, write_table\n"
PEER = "import csv\n"
GROUP = "sums = {{}}\nfor row in {rows}: sums[row['region']] = sums.get(row['region'], 0) + {amount}"
DICT_READER = "csv.DictReader(open('small.csv', newline=''))"
# name: (our code, the peer's name, its code)
JOBS = {
    "Import tables": (OURS, "bare Python", "pass"),
    "Read 10 MB": (OURS + "read_table('small.csv')", "DictReader", f"{PEER}list({DICT_READER})"),
    "Stream and group 10 MB": (
        OURS + GROUP.format(rows="read_table('small.csv', stream=True)", amount="row['amount']"),
        "DictReader",
        PEER + GROUP.format(rows=DICT_READER, amount="float(row['amount'])"),
    ),
    "Read and write 10 MB": (
        OURS + "write_table('out.csv', read_table('small.csv'))",
        "DictWriter",
        f"{PEER}rows = list({DICT_READER})\ncsv.DictWriter(open('out.csv', 'w'), rows[0]).writerows(rows)",
    ),
}
PROFILE = OURS + "profile('large.csv').brief()"
DUCKDB = "import duckdb\nduckdb.sql(\"select region, sum(amount) from 'large.csv' group by 1\").fetchall()"


def make_file(path: Path, megabytes: int) -> None:
    rng = random.Random(0)
    regions = ["north", "south", "east", "west"]
    tails = [
        f",2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02},{rng.choice(regions)},"
        f"customer {rng.randrange(5000)},{rng.randrange(100)},{rng.uniform(0, 5000):.2f}\n"
        for _ in range(20_000)
    ]
    with path.open("w") as file:
        file.write("id,date,region,customer,quantity,amount\n")
        count = 0
        while file.tell() < megabytes * 10**6:
            file.write("".join(f"{number}{tail}" for number, tail in enumerate(tails, count)))
            count += len(tails)


def measure(code: str, folder: str) -> tuple[float, float]:
    """Milliseconds, and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"This job failed:\n{code}")
    return (time.perf_counter() - start) * 1000, usage.ru_maxrss / 1024


def medians(codes: list[str], folder: str, runs: int) -> list[tuple[float, float]]:
    jobs = {code: partial(measure, code, folder) for code in codes}
    return list(take_turns(jobs, runs, warm_up=False).values())


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the table functions.")
    parser.add_argument("--megabytes", type=int, default=500, help="of the large file; the small one has 10")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_file(Path(folder, "large.csv"), args.megabytes)
        make_file(Path(folder, "small.csv"), 10)
        for name, (code, peer, peer_code) in JOBS.items():
            (ours, _), (theirs, _) = medians([code, peer_code], folder, args.runs)
            compare(name, ours, theirs, unit="ms", peer=peer)
        [(elapsed, memory)] = medians([PROFILE], folder, args.runs)
        figure(f"Profile {args.megabytes} MB", elapsed, unit="ms", at_most=1000)
        figure(f"Profile {args.megabytes} MB, peak memory", memory, unit="MB", at_most=100)
        if importlib.util.find_spec("duckdb"):
            [(elapsed, _)] = medians([DUCKDB], folder, args.runs)
            figure(f"Group {args.megabytes} MB in DuckDB", elapsed, unit="ms", at_most=20_000)


if __name__ == "__main__":
    main()
