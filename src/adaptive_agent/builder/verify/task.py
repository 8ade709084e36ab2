"""What the second context is told: all that the first was given or read, and nothing that it found."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from ... import tables
from ...workspace import Stage
from ..briefing import profile_of
from ..dialects.base import Dialect
from ..dialects.text.query import suits_sql
from ..history import History, excerpt
from ..ledger import Ledger, Ran
from ..named_files import absent_files
from .compare import key_of
from .files import describe
from .values import UNNAMED, Findings, shape

_PROFILED_FILES = 12
_RANKING = re.compile(r"max|min|sort|rank|largest|smallest|most_common|mode|counts|order by", re.IGNORECASE)


class Task(Struct, frozen=True, kw_only=True):
    request: str
    dialogue: tuple[str, ...]
    documents: tuple[str, ...]
    paths: list[str]  # the inputs
    shapes: dict[str, str]  # by name
    files: dict[str, str]  # what to write, by path
    named: bool  # the first program named its values, and did not merely print them
    reads: bool
    writes: bool
    suits_sql: bool
    may_tie: bool

    def covers(self, other: Task) -> bool:
        has_names = not other.named or other.shapes.items() <= self.shapes.items()
        same_words = (self.request, self.documents) == (other.request, other.documents)
        has_files = other.files.keys() <= self.files.keys() and set(other.paths) <= set(self.paths)
        return same_words and has_names and has_files

    @property
    def wanted(self) -> str:
        tie = {"text": "text, or a list if several tie"} if self.may_tie else {}
        names = [f"{name} ({tie.get(kind, kind)})" for name, kind in self.shapes.items()]
        heading = ["Give result() these values:"] * bool(names)
        return "\n".join(filter(None, [*self.files.values(), *heading, *names]))

    def is_done_by(self, findings: Findings, ran: Ran, *, is_call: bool) -> bool:
        """Otherwise the run was a look at the data."""
        if ran.written or findings.tables or (findings.named and not self.files):
            return True
        if self.named or is_call:
            return not self.files and not set(map(key_of, findings.values)).isdisjoint(
                map(key_of, self.shapes)
            )
        return True


def task_of(first: Findings, ledger: Ledger, history: History, stage: Stage, instructions: str) -> Task:
    looked_at = [str(ran.input["path"]) for ran in ledger.current if ran.name == "readFile"]
    inputs = dict.fromkeys([*ledger.profiles, *ledger.files_read, *filter(tables.is_table_name, looked_at)])
    paths = [path for path in inputs or reversed(history.files) if (stage.root / path).is_file()]
    read = [table for ran in ledger.runs if ran.execution for table in ran.execution.tables]
    columns = {column.name for table in read for column in table.columns}
    labels = {label for table in read for column in table.columns for label in column.labels or ()}
    chosen = (name for name in first.values if name != UNNAMED and name not in first.groups)
    request = "\n".join(filter(None, [instructions, *ledger.given]))
    files, absent = describe(stage, first.code, labels), absent_files(request, stage)
    is_question = not (stage.changes() or absent or ledger.profiles.keys() - ledger.files_read)
    return Task(
        request=request,
        dialogue=tuple(history.dialogue),
        documents=tuple(dict.fromkeys([*history.documents, *ledger.documents])),
        paths=paths,
        shapes={name: shape(first.values[name], first.code, columns) for name in chosen},
        files=files,
        named=first.named,
        reads=bool(ledger.files_read),
        writes=any(map(tables.is_table_name, [*files, *absent])),
        suits_sql=is_question and suits_sql(first.code),
        may_tie=_RANKING.search(first.code) is not None,
    )


def python_message(task: Task, stage: Stage, dialect: Dialect) -> str:
    profiles = [profile_of(stage, path) for path in task.paths[:_PROFILED_FILES]]
    inputs = [dialect.brief(dialect.relevant(one, task.request)) for one in profiles]
    others = task.paths[_PROFILED_FILES:]
    inputs += [f"Also: {excerpt(', '.join(others), 2000)}"] * bool(others)
    return _message(task, inputs, task.wanted, dialect.reminder(profiles, task.writes))


def query_message(task: Task, schemas: Sequence[str], hint: str) -> str:
    return _message(
        task, schemas, task.wanted.replace("Give result() these values", "Name the columns"), hint
    )


def _message(task: Task, inputs: Sequence[str], *ending: str) -> str:
    earlier = "\n".join(["Said earlier:", *task.dialogue]) if task.dialogue else ""
    return "\n\n".join(filter(None, [*inputs, *task.documents, earlier, f"Task: {task.request}", *ending]))
