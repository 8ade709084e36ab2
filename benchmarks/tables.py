"""Time the table functions beside the csv module and, if installed, DuckDB and pandas.

    python -m benchmarks.tables [--megabytes 100] [--runs 3]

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

OURS = "from adaptive_agent.tables import read_table, write_table\n"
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
TARGETS = {"Read 10 MB": 1.5}
PROFILE = "from adaptive_agent.tables import profile\nprofile('large.csv').brief(full=True)"
QUERY = "select region, sum(amount) from 'large.csv' group by 1"
LARGE_JOBS = {
    "sql": (f'sql("{QUERY}")', "duckdb", f'duckdb.sql("{QUERY}").fetchall()'),
    "read_frame": ("read_frame('large.csv')", "pandas", "pandas.read_csv('large.csv')"),
}
# name: the text of a table at some scale, and the file's name
SHAPES = {
    "long": (
        lambda n: "id,name,amount\n" + "".join(f"{i},n{i % 99},{i % 977}.5\n" for i in range(n * 30_000)),
        "t.csv",
    ),
    "wide": (
        lambda n: "\n".join(",".join(f"{'c' * (not r)}{c + r}" for c in range(n * 500)) for r in range(50)),
        "t.csv",
    ),
    "sparse": (lambda n: "".join(f'{{"k{i}": {i}}}\n' for i in range(n * 1500)), "t.jsonl"),
}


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


def ten_times(folder: str, runs: int) -> None:
    """Reading and profiling may grow no faster than the data."""
    for shape, (text, name) in SHAPES.items():
        for scale in (1, 10):
            Path(folder, f"{scale}{name}").write_text(text(scale))
        code = "from adaptive_agent.tables import profile, read_table\nprofile({0!r}), read_table({0!r})"
        small, large = medians([code.format(f"{scale}{name}") for scale in (1, 10)], folder, runs)
        for unit, ours, theirs in zip(("ms", "MB"), large, small, strict=True):
            compare(
                f"A {shape} table at ten times the size",
                ours,
                theirs,
                unit=unit,
                peer="the usual size",
                target=10,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the table functions.")
    parser.add_argument("--megabytes", type=int, default=100, help="of the large file; the small one has 10")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_file(Path(folder, "large.csv"), args.megabytes)
        make_file(Path(folder, "small.csv"), 10)
        for name, (code, peer, peer_code) in JOBS.items():
            (ours, _), (theirs, _) = medians([code, peer_code], folder, args.runs)
            compare(name, ours, theirs, unit="ms", peer=peer, target=TARGETS.get(name))
        [(elapsed, memory)] = medians([PROFILE], folder, args.runs)
        figure(f"Profile {args.megabytes} MB", elapsed, unit="ms", at_most=1000)
        figure(f"Profile {args.megabytes} MB, peak memory", memory, unit="MB", at_most=100)
        for name, (code, peer, peer_code) in LARGE_JOBS.items():
            if importlib.util.find_spec(peer):
                codes = [f"from adaptive_agent.tables import {name}\n{code}", f"import {peer}\n{peer_code}"]
                (ours, _), (theirs, _) = medians(codes, folder, args.runs)
                compare(f"{name} on {args.megabytes} MB", ours, theirs, unit="ms", peer=peer, target=1.3)
        ten_times(folder, args.runs)


if __name__ == "__main__":
    main()
