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
from adaptive_agent.cli.providers import build_model, second_model
from adaptive_agent.cli.settings import load_settings
from adaptive_agent.models import Model
from adaptive_agent.workspace.display import visible

from .cache import Cached
from .outside import held_out, load_tasks
from .own import own_tasks
from .script import Script
from .task import Task
from .trial import attempt, record, recorded, summary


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
    model = Cached(model, args.cache) if args.cache else model
    options = {"verify": settings.verify, "dialect": settings.dialect, "second_model": second_model(settings)}
    driver = Script(model) if args.script else Builder(model, **options)
    earlier = {trial.task: trial for trial in (recorded(args.results) if args.results else ())}
    trials, console = [earlier[task.id] for task in tasks if task.id in earlier], Console(stderr=True)
    tasks = [task for task in tasks if task.id not in earlier]
    async with Agent(driver, observers=[_show_step] if args.steps else []) as agent:
        for task in track(tasks, "Tasks", console=console, disable=not console.is_terminal):
            trials.append(trial := await attempt(agent, task, args.time_limit))
            if args.results:
                record(args.results, trial)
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
    parser.add_argument("--part", choices=("held-out", "tuning"), help="the seeded draw of 24, or the rest")
    parser.add_argument("--script", action="store_true", help="run the one-prompt script, not the builder")
    parser.add_argument("--time-limit", type=float, default=300, metavar="SECONDS", help="for each turn")
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="add each result to it, and resume from it"
    )
    args = parser.parse_args()
    try:
        tasks = load_tasks(args.folder) if args.folder else own_tasks()
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"the tasks cannot be read: {error!r}")
    if args.part:
        drawn = held_out(tasks)
        tasks = drawn if args.part == "held-out" else [task for task in tasks if task not in drawn]
    if not (tasks := [task for task in tasks if not args.only or task.id in args.only]):
        parser.error("no task was found")
    try:
        asyncio.run(_evaluate(tasks, args))
    except (AgentError, UsageError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
