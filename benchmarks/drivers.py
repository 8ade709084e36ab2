"""The Codex and Claude drivers beside `openai-codex` and `claude-agent-sdk`, in one run.

    .ci/setup-drivers --peers && python benchmarks/drivers.py [ROUNDS] [CHATS]

Both sides drive the same pinned binary from the same interpreter, against a loopback model that answers
at once. Each figure is a median over new processes, and the sides take turns. Memory is the summed PSS of
the host's descendants while every chat is in mid-reply; a process for each of 100 chats needs about 3 GB.
"""

import sys
import time

DELTAS = 20_000


async def ours(name, executable, prompt):
    import adaptive_agent as aa

    driver = getattr(aa, name.title())(executable=executable, inherit_env=["*"])
    async with aa.Agent(driver).start(prompt, stream=True, buffer=aa.Buffer(overflow="block")) as run:
        async for event in run:
            if isinstance(event, aa.TextDelta):
                yield event.text


async def codex_sdk(name, executable, prompt):
    from openai_codex import AsyncCodex, CodexConfig

    async with AsyncCodex(CodexConfig(codex_bin=executable)) as codex:
        turn = await (await codex.thread_start(ephemeral=True)).turn(prompt)
        async for event in turn.stream():
            if event.method == "item/agentMessage/delta":
                yield event.payload.delta


async def claude_sdk(name, executable, prompt):
    from claude_agent_sdk import ClaudeAgentOptions, StreamEvent, query

    options = ClaudeAgentOptions(cli_path=executable, include_partial_messages=True)
    async for message in query(prompt=prompt, options=options):
        if isinstance(message, StreamEvent) and message.event["type"] == "content_block_delta":
            yield message.event["delta"]["text"]


def stream(client, name, executable, prompt):
    """Prints the seconds from before any import to the first token, the deltas, and CPU seconds for each."""
    began = time.perf_counter()
    import asyncio

    async def read():
        count = 0
        async for text in globals()[client](name, executable, prompt):
            if not count:
                waited, cpu_first = time.perf_counter() - began, time.process_time()
            count += 1
            if text == "end":
                cpu = time.process_time() - cpu_first
        print(waited, count, cpu / count)

    asyncio.run(read())


def shared_chats(executable, prompt, chats):
    import asyncio
    from contextlib import AsyncExitStack

    from adaptive_agent import Agent, Codex, TextDelta

    async def chat(stack, agent, number):
        run = await stack.enter_async_context(agent.start(prompt, session=str(number), stream=True))
        async for event in run:
            if isinstance(event, TextDelta):
                return
        raise RuntimeError(event)

    async def hold():
        async with Agent(Codex(executable=executable, inherit_env=["*"])) as agent, AsyncExitStack() as stack:
            await asyncio.gather(*(chat(stack, agent, number) for number in range(int(chats))))
            input("ready\n")

    asyncio.run(hold())


def separate_chats(executable, prompt, chats):
    from contextlib import ExitStack

    from openai_codex import Codex, CodexConfig

    with ExitStack() as stack:
        for _ in range(int(chats)):
            turn = stack.enter_context(Codex(CodexConfig(codex_bin=executable))).thread_start().turn(prompt)
            next(event for event in turn.stream() if event.method == "item/agentMessage/delta")
        input("ready\n")


def worker(cli, *arguments):
    import subprocess

    command = [ROOT / ".cache/driver-peers/bin/python", __file__, "--worker", *arguments]
    env = cli.env | {"PYTHONPATH": str(ROOT / "src")}
    return subprocess.Popen(command, env=env, cwd=cli.home / "tmp", stdin=-1, stdout=-1, text=True)


def compare_streams(cli, rounds):
    from statistics import median

    clients = ("ours", f"{cli.name}_sdk")
    for label, deltas, column, unit in (
        ("import to first token", 1, 0, "ms"),
        ("CPU a delta", DELTAS, 2, "µs"),
    ):
        prompt = cli.model.script([{"text": ["word "] * (deltas - 1) + ["end"]}])
        samples = {client: [] for client in clients}
        for _ in range(rounds + 1):  # the first round warms the caches
            for client in clients:
                with worker(cli, "stream", client, cli.name, cli.executable, prompt) as process:
                    figures = process.communicate()[0].split()
                assert int(figures[1]) == deltas, f"{client} saw {figures[1]} of {deltas} deltas"
                samples[client].append(float(figures[column]) * {"ms": 1e3, "µs": 1e6}[unit])
        report(f"{cli.name}: {label}", *(median(samples[client][1:]) for client in clients), unit)


def compare_memory(cli, chats):
    import re
    import threading

    from adaptive_agent.process.keeper import descendants

    megabytes = []
    for way in ("shared_chats", "separate_chats"):
        prompt = cli.model.script([{"text": ["word", held := threading.Event()]}])
        with worker(cli, way, cli.executable, prompt, str(chats)) as process:
            assert process.stdout.readline() == "ready\n"
            maps = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in descendants(process.pid)]
            process.communicate("\n")
        held.set()
        megabytes.append(sum(int(re.search(r"Pss: +(\d+)", text)[1]) for text in maps) / 1024)
    report(f"codex: memory of {chats} chats", *megabytes, "MB")


def report(label, ours, theirs, unit):
    print(
        f"{label:32} ours {ours:7.1f} {unit}   SDK {theirs:7.1f} {unit}   ratio {ours / theirs:.2f}",
        flush=True,
    )


def main(rounds=5, chats=100):
    import tempfile

    sys.path.insert(0, str(ROOT))
    from tests.drivers.real import LoopbackModel, RealCli

    with LoopbackModel() as model, tempfile.TemporaryDirectory() as folder:
        clis = [RealCli(name, model, Path(folder, name)) for name in ("codex", "claude")]
        for cli in clis if rounds else ():
            compare_streams(cli, rounds)
        if chats:
            compare_memory(clis[0], chats)


if __name__ == "__main__" and sys.argv[1:2] == ["--worker"]:
    globals()[sys.argv[2]](*sys.argv[3:])
elif __name__ == "__main__":
    from pathlib import Path  # not above, where it would be a gift to the timed imports

    ROOT = Path(__file__).resolve().parents[1]
    main(*map(int, sys.argv[1:]))
