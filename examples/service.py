"""A service for many users, each with a workspace, instructions and a budget of their own.

echo '{"a-long-random-token": {"name": "ada", "plan": "pro"}}' > users.json
python examples/service.py codex 8080      # or claude; open http://127.0.0.1:8080/#token=a-long-random-token
"""

import asyncio
import hmac
import json
import sys
from pathlib import Path

from starlette.requests import Request

from adaptive_agent import Agent, Budget, Claude, Codex, Policy, SqliteStore, Tool
from adaptive_agent.server import App, Caller, create_app, serving

DRIVERS = {"codex": Codex, "claude": Claude}
BUDGETS = {"free": Budget(tokens=200_000, steps=10), "pro": Budget(tokens=5_000_000, steps=200)}
PRICES = {"bolt": 0.25, "nut": 0.10}


def price_of(item: str) -> float:
    """The list price of an item, in dollars."""
    return PRICES[item]


def identify(request: Request) -> Caller | None:
    """Put your own sign-in here. None is answered with 401."""
    given = request.headers.get("authorization", "").removeprefix("Bearer ").encode()
    for token, user in json.loads(Path("users.json").read_text()).items():
        if hmac.compare_digest(given, token.encode()):
            (home := Path("homes", user["name"])).mkdir(parents=True, exist_ok=True)
            instructions = f"You are helping {user['name']}."
            return Caller(user["name"], home, instructions=instructions, budget=BUDGETS[user["plan"]])
    return None


def service(driver: str) -> App:
    agent = Agent(
        DRIVERS[driver](),
        # It edits a user's files unasked, and can read no other user's, nor the provider's key.
        policy=Policy(sandbox="workspace_write", isolated=True, approvals="allow"),
        store=SqliteStore("sessions.db"),
        tools=[Tool.of(price_of, needs_approval=False)],
        timeout=600,
        checkpoints=True,  # so that POST /v1/undo takes a turn back
    )
    return create_app(agent, identify=identify, files=True, hosts=["127.0.0.1", "localhost"])


async def main(driver: str, port: str) -> None:
    async with serving(service(driver), port=int(port)) as url:
        print(f"Serving at {url}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in DRIVERS:
        sys.exit(f"Usage: service.py {'|'.join(DRIVERS)} PORT")
    try:
        asyncio.run(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        print("Stopped.")
