"""The command line as a whole process: `version` beside bare Python, and D1 beside smolagents.

Both agents talk to the same scripted model on loopback, which answers at once. Ours takes three replies, with
the sandbox, the checks and the log on. smolagents takes two, and runs the code in its own process.
CPU time includes child processes. Prompt bytes are the UTF-8 text of every message of every request.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from adaptive_agent.cli.demo import fill_workspace
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from adaptive_agent.testing import ScriptedServer
from adaptive_agent.testing.model_server import RawReply

from .peers import ROOT, peer_python
from .report import claim, compare, figure, take_turns

PROGRAM = Path(sys.executable).with_name("adaptive-agent")
REQUEST, ANSWER = EXAMPLES["D1"].typed[0].ko, "186.67"
PROMPT_BYTES = 9000
SMOLAGENTS_STEPS = (
    """\
import json, pathlib
monsters = json.loads(pathlib.Path("workspace/monsters.json").read_text(encoding="utf-8"))["monsters"]
strong = [m for m in monsters if m["hp"] >= 100]
names, mean = [m["name"] for m in strong], round(sum(m["hp"] for m in strong) / len(strong), 2)
print(names, mean)""",
    "final_answer(f'{names}: {mean}')",
)


class Sample(NamedTuple):
    ms: float
    cpu_ms: float
    requests: list


def sample(command, expected, replies=(), **settings):
    """One process in a new folder. `command` makes its arguments from the model's URL."""
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(replies) as server:
        fill_workspace(Path(folder, "workspace"))
        env = {"PATH": os.defpath, "HOME": folder, "AGENT_BASE_URL": server.base_url, **settings}
        cpu, began = _children_cpu(), time.perf_counter()
        done = subprocess.run(command(server.base_url), cwd=folder, env=env, capture_output=True)
        seconds = time.perf_counter() - began
    if done.returncode or expected.encode() not in done.stdout:
        raise RuntimeError(f"{done.args} failed:\n{(done.stdout + done.stderr).decode()}")
    return Sample(seconds * 1e3, (_children_cpu() - cpu) * 1e3, server.requests)


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def d1(verify="checks", *flags):
    replies = [Script(EXAMPLES["D1"], "ko")] * 4
    return sample(lambda _: [PROGRAM, "run", REQUEST, *flags], ANSWER, replies, AGENT_VERIFY=verify)


def smolagents_d1():
    command = [peer_python("startup"), ROOT / "benchmarks/peers/smolagents_d1.py"]
    replies = [_whole_reply(f"Thought: the next step.\n<code>\n{code}\n</code>") for code in SMOLAGENTS_STEPS]
    return sample(lambda url: [*command, url, REQUEST], ANSWER, replies)


def _whole_reply(text):
    """smolagents does not stream unless asked to, and is quicker so."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    body = {"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
    return RawReply(json.dumps(body).encode(), headers={"content-type": "application/json"})


def prompt_bytes(requests):
    return sum(len(message.content.encode()) for messages in requests for message in messages)


def each_extends_the_last(requests):
    return all(later[: len(earlier)] == earlier for earlier, later in pairwise(requests))


def main(rounds):
    jobs = {
        "python": partial(sample, lambda _: [sys.executable, "-c", "print('ready')"], "ready"),
        "version": partial(sample, lambda _: [PROGRAM, "version"], "."),
        "smolagents": smolagents_d1,
        "D1": d1,
        "D1, stored in a session": partial(d1, "checks", "--session", "one"),
        "D1, with a second opinion": partial(d1, "full"),
    }
    took = take_turns({name: lambda job=job: job()[:2] for name, job in jobs.items()}, rounds)
    compare("version", took["version"][0], took["python"][0], unit="ms", peer="bare Python", target=5)
    beside = partial(compare, peer="smolagents")
    beside("D1", took["D1"][0], took["smolagents"][0], unit="ms", target=0.3)
    beside("D1, CPU", took["D1"][1], took["smolagents"][1], unit="ms")
    for name, target in (("D1, stored in a session", 0.3), ("D1, with a second opinion", None)):
        beside(name, took[name][0], took["smolagents"][0], unit="ms", target=target)
    ours, theirs = d1().requests, smolagents_d1().requests
    beside("D1, prompt bytes", prompt_bytes(ours), prompt_bytes(theirs), unit="B")
    figure("D1, prompt bytes", prompt_bytes(ours), unit="B", at_most=PROMPT_BYTES)
    claim("D1, each request a prefix of the next", each_extends_the_last(ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    main(parser.parse_args().rounds)
