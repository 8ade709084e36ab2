"""Reads a folder of outside tasks: each `tasks.jsonl` below it, with its files in `tables/` beside it."""

import json
from pathlib import Path

from .task import Task


def load_tasks(folder: Path) -> list[Task]:
    tasks = []
    for listing in sorted(folder.rglob("tasks.jsonl")):
        for line in filter(str.strip, listing.read_text(encoding="utf-8").splitlines()):
            given = json.loads(line)
            name = Path(given["file_name"]).name
            parts = [given["question"], given.get("constraints"), given.get("format")]
            tasks.append(
                Task(
                    f"{listing.parent.name}-{given['id']}",
                    ["\n".join([f"Use {name}.", *filter(None, parts)])],
                    {name: (listing.parent / "tables" / name).read_bytes()},
                    given.get("answers") or {"answer": given["answer"]},
                )
            )
    return tasks
