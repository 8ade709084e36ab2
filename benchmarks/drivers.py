"""The Codex and Claude drivers beside `openai-codex` and `claude-agent-sdk`.

Both sides drive the same pinned binary from the same interpreter, against a loopback model that answers
at once. Every sample is a new process. CPU is the host's own, from a reply's first delta to its last.
Memory is the summed PSS of the host's descendants while every chat is in mid-reply; a process for each of
100 chats needs about 3 GB.
"""

import argparse
import re
import subprocess
import tempfile
import threading
from functools import partial
from pathlib import Path

from adaptive_agent.process.keeper import descendants
from tests.drivers.real import LoopbackModel, RealCli, say

from .peers import ROOT, peer_python
from .report import compare, take_turns

DELTAS = 10_000
PEERS = {"codex": "openai-codex", "claude": "claude-agent-sdk"}


def host(cli, *arguments):
    command = [peer_python("drivers"), "-P", ROOT / "benchmarks/peers/driver_hosts.py", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=cli.env, cwd=cli.home / "tmp", **pipes)


def stream(cli, client, deltas):
    """Milliseconds to the first token, and microseconds of CPU for each delta."""
    prompt = cli.model.script([say(*["word "] * (deltas - 1), "end")])
    with host(cli, "stream", client, cli.name, cli.executable, prompt) as process:
        waited, seen, cpu = process.communicate()[0].split()
    assert int(seen) == deltas, f"{client} saw {seen} of {deltas} deltas"
    return float(waited) * 1e3, float(cpu) * 1e6


def compare_streams(cli, rounds):
    def sides(deltas, column, warm_up):
        jobs = {client: partial(stream, cli, client, deltas) for client in ("ours", f"{cli.name}_sdk")}
        return [figures[column] for figures in take_turns(jobs, rounds, warm_up=warm_up).values()]

    name, peer = cli.name.title(), PEERS[cli.name]
    compare(f"{name}: import to first token", *sides(1, 0, True), unit="ms", peer=peer, target=0.4)
    compare(f"{name}: CPU a delta", *sides(DELTAS, 1, False), unit="µs", peer=peer, target=1)


def memory(cli, way, chats):
    prompt = cli.model.script([say("word", held := threading.Event())])
    with host(cli, way, cli.executable, prompt, str(chats)) as process:
        assert process.stdout.readline() == "ready\n"
        maps = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in descendants(process.pid)]
        process.communicate("\n")
    held.set()
    return sum(int(re.search(r"Pss: +(\d+)", text)[1]) for text in maps) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chats", type=int, default=100)
    args = parser.parse_args()
    subprocess.run(["bash", ROOT / ".ci/setup-drivers"], check=True)
    with LoopbackModel() as model, tempfile.TemporaryDirectory() as folder:
        codex, claude = (RealCli(name, model, Path(folder, name)) for name in PEERS)
        compare_streams(codex, args.rounds)
        compare_streams(claude, args.rounds)
        sizes = [memory(codex, way, args.chats) for way in ("shared_chats", "separate_chats")]
        compare(f"Codex: memory of {args.chats} chats", *sizes, unit="MB", peer="a process each", target=0.2)


if __name__ == "__main__":
    main()
