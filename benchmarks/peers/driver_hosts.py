"""The hosts that benchmarks/drivers.py measures. Each imports for itself, as its imports are timed."""

import sys
import time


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


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
