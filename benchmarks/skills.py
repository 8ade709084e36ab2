"""What a library of 1,000 and of 10,000 skills costs a request, beside an empty one in the same run.

    python -m benchmarks.skills [--rounds 7] [--sizes 1000 10000]

Start-up is the time from starting `adaptive-agent run` to its first request at a scripted model on loopback.
Rounds are interleaved, the disk cache is warm, and medians are printed. The skills are synthetic, in English,
Korean and Chinese, and drawn from so few words that many fit the request: a hard case for the search.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from adaptive_agent.skills import Library, ToolSpec
from adaptive_agent.testing import ScriptedServer

from .report import compare, figure, take_turns

REQUEST = "Sum the sales amounts by region in sales.csv"
CODE = "def run(input):\n    return sum(row['amount'] for row in read_table(input['path']))\n"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
VERBS = "sum count sort filter merge split rank average dedupe pivot"
THINGS = "sales orders invoices users events stock refunds visits tickets payments staff trips"
KEYS = "region month week customer product status team city channel supplier"
SENTENCES = (
    "{0} the {1} in a table by {2} and return the result for each {2}",
    "{1} 표를 {2} 기준으로 {0} 처리하고 결과를 저장한다",
    "按 {2} 对 {1} 表进行 {0} 并返回结果",
)
COMMAND = [sys.executable, "-m", "adaptive_agent"]


def stock(root, size):
    """One real save, then copies of it under other names, since each save waits for the disk."""
    if not size:
        return
    Library(root).save(ToolSpec("total", "Add up the amounts", CODE, SCHEMA))
    manifest, choose = json.loads((root / "total" / "manifest.json").read_text()), random.Random(0).choice
    for number in range(size - 1):
        words = [choose(some.split()) for some in (VERBS, THINGS, KEYS)]
        name = "{}-{}-by-{}-{}".format(*words, number)
        fields = manifest | {"name": name, "description": choose(SENTENCES).format(*words)}
        (root / name).mkdir()
        (root / name / "manifest.json").write_text(json.dumps(fields, ensure_ascii=False, indent=2))
        (root / name / "tool.py").write_text(CODE)


def timed(home, arguments, **settings):
    began = time.perf_counter()
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), **settings}
    subprocess.run(arguments, cwd=home, env=environment, check=True, capture_output=True)
    return began, time.perf_counter()


def first_request(home, skills):
    """Milliseconds until the model is asked, and the messages that it is sent."""
    asked = []

    def answer(messages):
        asked.append(time.perf_counter())
        return {"action": "respond", "text": "Done."}

    with ScriptedServer([answer]) as server:
        settings = {"AGENT_BASE_URL": server.base_url, "AGENT_MODEL": "scripted"}
        began, _ = timed(home, [*COMMAND, "run", REQUEST], AGENT_SKILLS_DIR=str(skills), **settings)
    return (asked[0] - began) * 1000, [message.content.encode() for message in server.requests[0]]


def measure(home, size):
    """Milliseconds to start, to search and to run a skill; bytes of the system and first prompts."""
    skills = home / f"skills-{size}"
    start_up, messages = first_request(home, skills)
    began = time.process_time()
    Library(skills).search(REQUEST, 3)
    search, run = (time.process_time() - began) * 1000, 0
    if size:
        arguments = [*COMMAND, "skills", "run", "total", "--input", '{"path": "sales.csv"}']
        began, ended = timed(home, arguments, AGENT_SKILLS_DIR=str(skills))
        run = (ended - began) * 1000
    return start_up, search, run, len(messages[0]), sum(map(len, messages))


def show(size, medians, empty):
    name = f"{size:,} skills"
    compare(f"{name}: start-up", medians[0], empty[0], unit="ms", peer="no skills")
    start_up, search, run, system, prompt = (ours - base for ours, base in zip(medians, empty, strict=True))
    figure(f"{name}: start-up added", start_up, unit="ms", at_most=50 if size <= 1000 else None)
    figure(f"{name}: CPU of one search", search, unit="ms")
    figure(f"{name}: `skills run`", run, unit="ms")
    figure(f"{name}: system prompt added", round(system), unit="B", at_most=0)
    figure(f"{name}: first prompt added", round(prompt), unit="B", at_most=1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10000])
    args = parser.parse_args()
    sizes = [0, *args.sizes]
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "workspace").mkdir()
        (home / "workspace" / "sales.csv").write_text("region,amount\nnorth,120\nsouth,45\n")
        for size in sizes:
            stock(home / f"skills-{size}", size)
        medians = take_turns({size: partial(measure, home, size) for size in sizes}, args.rounds)
    for size in args.sizes:
        show(size, medians[size], medians[0])


if __name__ == "__main__":
    main()
