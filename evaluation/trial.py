"""Runs one task in a workspace of its own, and sums up many."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from adaptive_agent import Agent, Policy, RunFailed, Usage

from .task import Task

_OUTCOMES = ("confirmed", "checked", "unchecked", "disputed", "failed")


@dataclass(frozen=True)
class Trial:
    task: str
    right: bool
    outcome: str  # the verdict, or "failed"
    answer: str
    usage: Usage
    seconds: float


async def attempt(agent: Agent, task: Task, seconds: float | None = None) -> Trial:
    """As under --yes: nobody answers a question or approves a disputed change."""
    usage, began = Usage(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in task.files.items():
            Path(folder, name).write_bytes(content)
        try:
            for prompt in task.prompts:
                result = await agent.run(
                    prompt,
                    workspace=folder,
                    session=task.id,
                    policy=Policy(approvals="allow"),
                    timeout=seconds,
                )
                usage += result.usage
        except RunFailed as failure:
            return Trial(
                task.id, False, "failed", str(failure), usage + failure.result.usage, time.monotonic() - began
            )
        right = task.is_right(result.text, Path(folder))
    return Trial(task.id, right, result.verdict, result.text, usage, time.monotonic() - began)


def recorded(file: Path) -> list[Trial]:
    """Those of an earlier run. A line that it did not finish is dropped."""
    whole, end, _ = file.read_bytes().rpartition(b"\n") if file.exists() else (b"", b"", b"")
    file.write_bytes(whole + end)
    return msgspec.json.Decoder(Trial).decode_lines(whole)


def record(file: Path, trial: Trial) -> None:
    with file.open("ab") as lines:
        lines.write(msgspec.json.encode(trial) + b"\n")


def summary(trials: Sequence[Trial]) -> str:
    usage = sum((trial.usage for trial in trials), Usage())
    lines = [f"Right: {sum(trial.right for trial in trials)} of {len(trials)}", f"{'':10} right wrong"]
    for outcome in _OUTCOMES:
        rights = [trial.right for trial in trials if trial.outcome == outcome]
        lines.append(f"{outcome:10} {sum(rights):5} {len(rights) - sum(rights):5}")
    seconds = [trial.seconds for trial in trials]
    lines.append(
        f"Calls: {usage.model_calls}. Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out."
    )
    lines.append(f"Seconds a task: median {statistics.median(seconds):.0f}, longest {max(seconds):.0f}.")
    return "\n".join(lines)
