"""Ten times the usual history, reply, file and number of streams: does the cost grow faster than that?

Each sample is a whole `adaptive-agent` process with the builder, against a scripted model on loopback.
It counts the CPU time of the process and its children, and the peak memory of the largest. What the same job
costs at the least size is taken off, so that start-up cannot hide the growth. A cost too small to measure is
raised to 50 ms or 2 MB. Linear growth gives 10, and the target of 12 leaves room for noise.

The reply starts at five times its usual 20 kB. One of that size costs less than start-up varies by, and
is over before a terminal has redrawn it more than once or twice.
"""

import argparse
import asyncio
import json
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path

from adaptive_agent import Agent, Builder, SqliteStore
from adaptive_agent.testing import ScriptedModel, ScriptedServer

from .report import compare, take_turns

TARGET = 12
FLOORS = {"ms": 50, "MB": 2}
SENTENCE = "The **north** region sold more than the south, and `sales.csv` shows why. "
METERED = """
import re, resource, sys
from adaptive_agent.cli import main
code = main()
own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
with open("cost", "w") as file:
    print(sum(own[:2] + children[:2]) * 1e3, max(peak, children.ru_maxrss) / 1024, file=file)
sys.exit(code)
"""


def answer(kilobytes):
    """Paragraphs of Markdown."""
    return {"action": "respond", "text": (SENTENCE * 7 + "\n\n") * 2 * kilobytes + "The end."}


@contextmanager
def process(home, replies, *arguments, **streams):
    with ScriptedServer(replies, chunk=4) as model, open(home / "errors", "w") as errors:
        env = {"HOME": str(home), "TERM": "xterm", "AGENT_BASE_URL": model.base_url, "AGENT_VERIFY": "checks"}
        env |= {"AGENT_TOOL_TIMEOUT_SEC": "300", "AGENT_SERVER_TOKEN": "benchmark"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors} | streams
        with subprocess.Popen(
            [sys.executable, "-c", METERED, *arguments], cwd=home, env=env, **pipes
        ) as child:
            yield child
    if child.returncode not in (0, 128 + signal.SIGINT):
        raise RuntimeError((home / "errors").read_text()[-2000:])


def run(home, replies, *arguments):
    with process(home, replies, "run", *arguments) as child:
        require_end(child.communicate()[0])


@contextmanager
def serving(home, replies):
    """Gives a function that makes one request."""

    def request(path, body=None):
        client = HTTPConnection(address)
        headers = {"Authorization": "Bearer benchmark", "Content-Type": "application/json"}
        client.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        content = client.getresponse().read()
        require_end(b"".join(re.findall(rb'"delta":"(.*?)"', content)) if body else content)

    with process(home, replies, "serve", "--port", "0") as server:
        address = re.search(r"http://([\d.:]+)", server.stdout.readline().decode())[1]
        try:
            yield request
        finally:
            server.send_signal(signal.SIGINT)


def require_end(output):
    if b"The end." not in output:
        raise RuntimeError(f"The answer did not arrive whole: {output[-500:]!r}")


@cache
def stored_conversation(turns):
    async def converse(home):
        store = SqliteStore(home / "store.db")
        async with Agent(Builder(ScriptedModel([answer(1)] * (turns + 1), chunk=2000)), store=store) as agent:
            for _ in range(turns + 1):
                await agent.run(SENTENCE, session="talk", workspace=home)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(converse(Path(folder)))
        return {path.name: path.read_bytes() for path in Path(folder).glob("store.db*") if path.is_file()}


def history(home, turns):
    """A stored conversation is read, and continued ten times by an AG-UI client, which sends all of it."""
    (home / ".session").mkdir()
    for name, content in stored_conversation(turns).items():
        (home / ".session" / name).write_bytes(content)
    said = [("user", SENTENCE), ("assistant", answer(1)["text"])] * turns + [("user", SENTENCE)]
    messages = [{"id": str(n), "role": role, "content": text} for n, (role, text) in enumerate(said)]
    with serving(home, [answer(0)] * 10) as request:
        for number in range(10):
            request("/v1/sessions/talk")
            fields = {"threadId": "talk", "runId": str(number), "tools": [], "context": []}
            request("/v1/chat", {**fields, "messages": messages})


def reply_over_http(home, kilobytes):
    with serving(home, [answer(kilobytes)]) as request:
        request("/v1/chat", {"prompt": "Explain"})


def reply_in_a_terminal(home, kilobytes):
    ours, theirs = pty.openpty()
    with process(home, [answer(kilobytes)], "chat", stdout=theirs) as child, open(ours, "rb", 0) as screen:
        os.close(theirs)
        child.stdin.write(b"Explain\n")
        child.stdin.close()
        shown = bytearray()
        with suppress(OSError):  # how a terminal says that its program has gone
            while part := screen.read(1 << 16):
                shown += part
    require_end(shown)


def file(home, thousands):
    """Profiled, read, edited in one row of ten, checked, previewed and committed."""
    rows = (
        f"{n},2026-01-{n % 28 + 1:02},customer {n % 997},{n % 5000}.25\n" for n in range(thousands * 1000)
    )
    (home / "workspace/sales.csv").write_text("id,date,customer,amount\n" + "".join(rows) + "-1,,,0.25\n")
    code = "rows = read_table('sales.csv')\nfor row in rows[::10]: row['amount'] += 1\n"
    replies = [f"```python\n{code}write_table('sales.csv', rows)\n```", answer(0)]
    run(home, replies, "Raise some amounts in sales.csv", "--yes")


def streams(home, count):
    with serving(home, [answer(3)] * (count + 1)) as request, ThreadPoolExecutor(count + 1) as clients:
        bodies = [{"prompt": "Explain", "sessionKey": str(number)} for number in range(count + 1)]
        list(clients.map(partial(request, "/v1/chat"), bodies))


# name: the job, its usual size, and that in words
CASES = {
    "history": (history, 50, "50 turns"),
    "reply": (reply_over_http, 100, "100 kB"),
    "terminal": (reply_in_a_terminal, 100, "a reply of 100 kB"),
    "file": (file, 20, "20,000 rows"),
    "streams": (streams, 20, "20 at once"),
}


def cost(job, size):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "workspace").mkdir()
        job(Path(folder), size)
        return tuple(map(float, Path(folder, "cost").read_text().split()))


def main(names, rounds):
    for name in names:
        job, usual, words = CASES[name]
        jobs = {size: partial(cost, job, size) for size in (0, usual, 10 * usual)}
        costs = zip(*take_turns(jobs, rounds, warm_up=False).values(), strict=True)
        for what, unit, (least, small, large) in zip(("CPU", "memory"), FLOORS, costs, strict=True):
            added = (max(amount - least, FLOORS[unit]) for amount in (large, small))
            compare(f"{name}, ten times: {what} added", *added, unit=unit, peer=words, target=TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    main(options.only, options.rounds)
