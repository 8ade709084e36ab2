"""Reads a folder of outside tasks: each `tasks.jsonl` below it, with its files in `tables/` beside it."""

import json
import random
from pathlib import Path

from .task import Task

_HELD_OUT = 8  # of each level
_SEED = 2026


def load_tasks(folder: Path) -> list[Task]:
    tasks = []
    for listing in sorted(folder.rglob("tasks.jsonl")):
        for line in filter(str.strip, listing.read_text(encoding="utf-8").splitlines()):
            given = json.loads(line)
            name = Path(given["file_name"]).name
            form = given.get("format") and f"Answer in this format:\n{given['format']}"
            parts = [given["question"], given.get("constraints"), form]
            tasks.append(
                Task(
                    f"{listing.parent.name}-{given['id']}",
                    ["\n".join([f"Use {name}.", *filter(None, parts)])],
                    {name: (listing.parent / "tables" / name).read_bytes()},
                    given.get("answers") or {"answer": given["answer"]},
                    level=given.get("level", ""),
                )
            )
    return tasks


def held_out(tasks: list[Task]) -> list[Task]:
    """A seeded draw that nothing is tuned on. The levels take turns, so that part of a run is a fair part."""
    rng = random.Random(_SEED)
    levels = [
        [task for task in tasks if task.level == level] for level in sorted({one.level for one in tasks})
    ]
    draws = [rng.sample(level, min(_HELD_OUT, len(level))) for level in levels]
    return [draw[at] for at in range(_HELD_OUT) for draw in draws if at < len(draw)]
