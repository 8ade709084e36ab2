"""Read, write and describe tables. Also runs inside the sandbox, so it imports nothing else of ours."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

__all__ = [
    "Profile",
    "TableError",
    "check_file",
    "drain_notes",
    "is_formula",
    "is_table_name",
    "profile",
    "raw_rows",
    "read_table",
    "write_table",
]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_notes: list[str] = []


class TableError(ValueError):
    """A file cannot be read or written as a table."""


def drain_notes() -> list[str]:
    notes = _notes[:]
    _notes.clear()
    return notes


def is_table_name(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".jsonl"))


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)


def raw_rows(path: str | os.PathLike[str], *, name: str | None = None) -> Iterator[list[str]]:
    separator = "\t" if (name or str(path)).endswith(".tsv") else ","
    with open(path, newline="", encoding="utf-8-sig") as file:
        yield from filter(None, csv.reader(file, delimiter=separator))


def _load(path: str | os.PathLike[str], name: str) -> list[dict[str, Any]]:
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in Path(path).read_text().splitlines() if line]
    if name.endswith(".json"):
        data = json.loads(Path(path).read_text())
        if not isinstance(data, list):
            raise TableError(f"{name} is not a list of objects")
        return data
    header, *body = raw_rows(path, name=name)
    rows: list[dict[str, Any]] = [
        dict(zip(header, (cell.strip() or None for cell in cells), strict=False)) for cells in body
    ]
    for column in header:
        filled = [row for row in rows if row.get(column) is not None]
        if all(_NUMBER.fullmatch(row[column]) for row in filled):
            for row in filled:
                row[column] = json.loads(row[column])
    return rows


def read_table(path: str | os.PathLike[str], *, stream: bool = False) -> Any:
    rows = _load(path, str(path))
    return iter(rows) if stream else rows


def write_table(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> str:
    target, data = Path(path), list(rows)
    columns = list(dict.fromkeys(key for row in data for key in row))
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w", newline="", encoding="utf-8") as file:
        if target.suffix == ".json":
            json.dump(data, file, ensure_ascii=False, indent=2)
        elif target.suffix == ".jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in data)
        elif target.suffix == ".md":
            lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in data)]
            file.writelines("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
        else:
            separator = "\t" if target.suffix == ".tsv" else ","
            writer = csv.DictWriter(file, columns, delimiter=separator, lineterminator="\n")
            writer.writeheader()
            writer.writerows(data)
    return str(path)


@dataclass(frozen=True)
class Profile:
    name: str
    summary: str
    notes: tuple[str, ...] = ()

    def brief(self) -> str:
        return f"{self.name}: {self.summary}"

    def report(self) -> str:
        return self.brief()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def profile(path: str | os.PathLike[str], *, name: str | None = None) -> Profile:
    name = name or Path(path).name
    if is_table_name(name):
        rows = _load(path, name)
        return Profile(name, f"{len(rows)} rows. First row: {rows[0] if rows else None}")
    with open(path, errors="replace") as file:
        return Profile(name, file.read(400))


def check_file(path: str | os.PathLike[str], *, name: str | None = None) -> str | None:
    name = name or Path(path).name
    if not os.path.getsize(path):
        return f"{name} is empty"
    try:
        if name.endswith(".json"):
            json.loads(Path(path).read_text())
        elif is_table_name(name):
            _load(path, name)
    except ValueError as error:
        return f"{name} cannot be read: {error}"
    return None
