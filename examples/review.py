"""Codex writes and Claude Code reviews, until the change is approved. Otherwise it is taken back.

python examples/review.py "Add a --verbose flag"      # in the folder to work on
"""

import asyncio
import sys
from dataclasses import dataclass

from adaptive_agent import Agent, Claude, Codex, Policy
from adaptive_agent.workspace import Workspace

ROUNDS = 3


@dataclass
class Review:
    approved: bool
    objections: str = ""


async def main(task: str) -> str | None:
    writer = Agent(Codex(), policy=Policy(sandbox="workspace_write"), checkpoints=True)
    reviewer = Agent(Claude(), policy=Policy(sandbox="read_only"), instructions="Review strictly.")
    request, workspace = task, Workspace(writer.workspace)
    earlier = {step.id for step in workspace.history()}
    async with writer, reviewer:
        for _ in range(ROUNDS):
            changes = (await writer.run(request, session="work")).changes  # those of commands too
            diffs = "\n".join(f"{change.kind} {change.path}\n{change.diff}" for change in changes)
            asked = f"Does the workspace now do this? {task}"
            review = (await reviewer.run(asked, session="review", context=diffs, output_schema=Review)).output
            if review.approved:
                print("Approved. `adaptive-agent undo --workspace .` takes a round back.")
                return None
            request = f"The reviewer objects: {review.objections}"
    while {step.id for step in workspace.history()} - earlier:
        workspace.undo()
    return f"Not approved, so the changes were taken back. {request}"


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1])) if len(sys.argv) == 2 else "Usage: review.py TASK")
