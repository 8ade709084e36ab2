"""Run tasks through the configured model: our own, or those of a folder."""

from __future__ import annotations

import argparse
import asyncio
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import track

from adaptive_agent import Agent, AgentError, Builder, Event, Run, ToolEnded, Trace
from adaptive_agent.cli.exits import UsageError
from adaptive_agent.cli.providers import build_model
from adaptive_agent.cli.settings import load_settings
from adaptive_agent.models import Model
from adaptive_agent.workspace.display import visible

from .cache import Cached
from .outside import load_tasks
from .own import own_tasks
from .task import Task
from .trial import attempt, summary


def _show_step(run: Run, record: Event | Trace) -> None:
    if isinstance(record, ToolEnded):
        print(visible(f"--> {record.output}", keep="\n"), flush=True)
    elif isinstance(record, Trace) and "response" in record.fields:
        print(visible(record.fields["response"], keep="\n"), flush=True)
    elif isinstance(record, Trace) and record.fields.get("verifyPassed") is False:
        print(visible(f"--> {record.fields['verifyReason']}", keep="\n"), flush=True)


async def _evaluate(tasks: list[Task], args: argparse.Namespace) -> None:
    settings = load_settings()
    model: Model = build_model(settings)
    builder = Builder(Cached(model, args.cache) if args.cache else model, verify=settings.verify)
    trials, console = [], Console(stderr=True)
    async with Agent(builder, observers=[_show_step] if args.steps else []) as agent:
        for task in track(tasks, "Tasks", console=console, disable=not console.is_terminal):
            trials.append(trial := await attempt(agent, task))
            mark, answer = "right" if trial.right else "WRONG", visible(trial.answer[:200])
            print(f"{task.id:16} {mark} {trial.outcome:10} {trial.seconds:4.0f} s  {answer}", flush=True)
    print(f"\nModel: {model.name}. AGENT_VERIFY={settings.verify}.\n{summary(trials)}")
    if args.cache:
        print("Cached replies took no time, so these times say nothing.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="outside tasks, in place of our own")
    parser.add_argument("--only", nargs="+", metavar="ID", help="run these tasks alone")
    parser.add_argument("--steps", action="store_true", help="print each reply and result")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="reuse the replies kept in this folder")
    args = parser.parse_args()
    try:
        tasks = load_tasks(args.folder) if args.folder else own_tasks()
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"the tasks cannot be read: {error!r}")
    if not (tasks := [task for task in tasks if not args.only or task.id in args.only]):
        parser.error("no task was found")
    try:
        asyncio.run(_evaluate(tasks, args))
    except (AgentError, UsageError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
