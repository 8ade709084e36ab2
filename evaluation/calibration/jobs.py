"""A job is a request, its files and several attempts at it. Second programs are kept apart from them."""

from __future__ import annotations

import csv
import io
from pathlib import Path

import msgspec
from msgspec import Struct

HOME = Path(__file__).parent
SETS = ("tuned", "fresh")


class Earlier(Struct):
    request: str
    code: str
    answer: str


class Attempt(Struct):
    id: str
    code: list[str]
    answer: str
    fault: str = ""
    about: str = ""
    reads: list[str] = []


class SecondProgram(Struct):
    turns: list[str]  # the attempts that sent the same request for a second program
    code: list[str]
    shares_fault: list[str] = []  # the attempts whose fault it has too, as judged afterwards


class Job(Struct):
    kind: str
    request: str
    files: dict[str, str]  # "book.xlsx#Sheet" is one sheet, as CSV
    turns: list[Attempt]
    earlier: list[Earlier] = []
    name: str = ""
    programs: list[SecondProgram] = []

    def second_for(self, attempt: Attempt) -> SecondProgram | None:
        return next((program for program in self.programs if attempt.id in program.turns), None)


def load(name: str) -> list[Job]:
    jobs = []
    for file in sorted((HOME / name / "jobs").glob("*.toml")):
        second = HOME / name / "seconds" / file.name
        fields = msgspec.toml.decode(file.read_bytes())
        fields |= msgspec.toml.decode(second.read_bytes()) if second.exists() else {}
        jobs.append(msgspec.convert(fields | {"name": file.stem}, Job))
    return jobs


def write_files(job: Job, folder: Path) -> None:
    import openpyxl

    books: dict[str, openpyxl.Workbook] = {}
    for key, text in job.files.items():
        name, _, sheet = key.partition("#")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if sheet:
            page = books.setdefault(name, openpyxl.Workbook(write_only=True)).create_sheet(sheet)
            for row in csv.reader(io.StringIO(text)):
                page.append(list(map(_cell, row)))
        else:
            (folder / name).write_text(text, encoding="utf-8")
    for name, book in books.items():
        book.save(folder / name)


def _cell(text: str) -> object:
    try:
        return msgspec.json.decode(text, type=int | float)
    except msgspec.DecodeError:
        return text or None
