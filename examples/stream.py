"""Stream an agent's answer, token by token.

python examples/stream.py codex "Write a haiku"      # or claude, cursor, builder
"""

import asyncio
import sys

from adaptive_agent import Agent, Builder, Claude, Codex, Cursor, Policy, RunFailed, TextDelta, ToolCalled

DRIVERS = {"codex": Codex, "claude": Claude, "cursor": Cursor, "builder": Builder}


async def main(name: str, prompt: str) -> None:
    # Nobody is here to approve anything, so whatever the agent asks is refused at once.
    agent = Agent(DRIVERS[name](), policy=Policy(decision_timeout=0))
    async with agent.start(prompt, stream=True) as run:
        async for event in run:
            if isinstance(event, TextDelta):
                print(event.text, end="", flush=True)
            elif isinstance(event, ToolCalled):
                print(f"[{event.name}]", file=sys.stderr)
        result = await run.result()
    print(f"\n({result.usage.output_tokens} tokens)")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in DRIVERS:
        sys.exit(f"Usage: stream.py {'|'.join(DRIVERS)} PROMPT")
    try:
        asyncio.run(main(*sys.argv[1:]))
    except RunFailed as failure:
        sys.exit(str(failure))
