"""Time the table functions beside the standard library's csv module and, if installed, DuckDB.

    python benchmarks/tables.py [--megabytes 500] [--runs 3]

Each job is a fresh process, so times include start-up and imports. The jobs take turns.
"""

import argparse
import importlib.util
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OURS = "from adaptive_agent.tables import profile, read_table, write_table\n"
PEER = "import csv\n"
GROUP = "sums = {{}}\nfor row in {rows}: sums[row['region']] = sums.get(row['region'], 0) + {amount}"
DICT_READER = "csv.DictReader(open('small.csv', newline=''))"
# name: (our code, the peer's name, its code)
JOBS = {
    "import": (OURS, "bare Python", "pass"),
    "profile the large file": (OURS + "profile('large.csv').brief()", "bare Python", "pass"),
    "read the small file": (OURS + "read_table('small.csv')", "DictReader", f"{PEER}list({DICT_READER})"),
    "stream and group the small file": (
        OURS + GROUP.format(rows="read_table('small.csv', stream=True)", amount="row['amount']"),
        "DictReader",
        PEER + GROUP.format(rows=DICT_READER, amount="float(row['amount'])"),
    ),
    "copy the small file": (
        OURS + "write_table('out.csv', read_table('small.csv'))",
        "DictWriter",
        f"{PEER}rows = list({DICT_READER})\ncsv.DictWriter(open('out.csv', 'w'), rows[0]).writerows(rows)",
    ),
}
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
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"This job failed:\n{code}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def medians(codes: list[str], folder: str, runs: int) -> list[tuple[float, float]]:
    rounds = [[measure(code, folder) for code in codes] for _ in range(runs)]
    return [
        (statistics.median(seconds for seconds, _ in job), max(memory for _, memory in job))
        for job in zip(*rounds, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the table functions.")
    parser.add_argument("--megabytes", type=int, default=500, help="of the large file; the small one has 20")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_file(Path(folder, "large.csv"), args.megabytes)
        make_file(Path(folder, "small.csv"), 20)
        for name, (code, peer, peer_code) in JOBS.items():
            (ours, memory), (theirs, _) = medians([code, peer_code], folder, args.runs)
            print(f"{name:32}{ours:7.3f} s {memory:5.0f} MB {ours / theirs:6.1f} x {peer} ({theirs:.3f} s)")
        if importlib.util.find_spec("duckdb"):
            [(seconds, memory)] = medians([DUCKDB], folder, args.runs)
            print(f"{'group the large file in DuckDB':32}{seconds:7.3f} s {memory:5.0f} MB")


if __name__ == "__main__":
    main()
