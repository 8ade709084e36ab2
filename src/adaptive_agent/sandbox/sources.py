"""Which tables a call rested on, whatever library read them.

For a file that the code read by its own means, a second confined call asks our reader what it makes of it.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from ..tables.notes import spell
from ..tables.readings import Note, TableRead
from ..workspace import Stage
from .execution import Execution, Job

_TABLE = re.compile(r"\.(csv|tsv|tab|psv|json|jsonl|ndjson|xls[xm]?|parquet)(\.gz)?$", re.IGNORECASE)
_QUOTED = re.compile(r"""(?=["']([^"'\n]{1,255})["'])""")
_ANY_SHEET = re.compile(r"sheet_name\s*=\s*[^\s\"']|\.worksheets|\.sheet_?names")
# Ways to take columns without naming them.
_ANY_COLUMN = re.compile(
    r"\.(iloc|columns|describe|corr|cov|select_dtypes|drop|melt|stack|filter|itertuples|iter_rows|iter_cols"
    r"|duplicated|drop_duplicates|dropna\(\)|reader)(?!\w)|\brow\.(items|values)\(|numeric_only|axis\s*=\s*1"
    r"|group_?by\([^()]*\)\s*\.(?!size|agg\(\s*[{\w])\w+\(|(?i:select\s+(\w+\.)?\*|columns\s*\()"
)
# What our reader mends with only a remark, and another library gets wrong without an error.
_SILENT_TRAPS = ("total", "footer", "repeat", "heading", "headers", "tables", "mark")
_OUR_WAY = "read_frame(path) and sql(query) allow for it."
_MOST_FILES = 24
_MOST_REMEMBERED = 500
_SURVEY = "from adaptive_agent.analysis.survey import survey as run"


class Sources:
    def __init__(self) -> None:
        self._surveyed: dict[object, tuple[TableRead, ...]] = {}

    async def traced(
        self, execution: Execution, job: Job, stage: Stage, run: Callable[[Job], Awaitable[Execution]]
    ) -> Execution:
        """`execution` with every table that it read. Call it before the call's writes join the stage."""
        own = {read.path for read in execution.tables}
        paths = [path for path in execution.read if _TABLE.search(path) and path not in own][:_MOST_FILES]
        if not (own or paths):
            return execution
        text = _text_of(job)
        plain = await self._survey(paths, text, stage, run) if paths and not execution.timed_out else ()
        tables = tuple(read._replace(used=_used(read, text)) for read in (*execution.tables, *plain))
        notes = (f"{read.path}: {spell(note)}" for read in plain for note in read.notes)
        return replace(execution, tables=tables, notes=(*execution.notes, *dict.fromkeys(notes)))

    async def _survey(
        self, paths: list[str], text: str, stage: Stage, run: Callable[[Job], Awaitable[Execution]]
    ) -> tuple[TableRead, ...]:
        books = any(".xls" in path.lower() for path in paths)
        texts = sorted(set(_QUOTED.findall(text))) if books else []
        any_sheet = books and bool(_ANY_SHEET.search(text))
        key = *(_state(stage, path) for path in paths), any_sheet, *texts
        if key not in self._surveyed:
            input = {"paths": paths, "texts": texts, "any_sheet": any_sheet}
            survey = await run(Job(_SURVEY, "run", input))
            if not survey.ok:
                return tuple(TableRead(path, None, None, (), (_UNSEEN,), plain=True) for path in paths)
            if len(self._surveyed) >= _MOST_REMEMBERED:
                self._surveyed.clear()
            self._surveyed[key] = tuple(map(_as_plain, survey.tables))
        return self._surveyed[key]


_UNSEEN = Note("unseen", "The file could not be checked for traps, such as a total row.", doubt=True)


def doubts(execution: Execution) -> list[tuple[TableRead, Note]]:
    """The doubts about how a table was read that bear on a column which the code may have used."""
    return [
        (read, note)
        for read in execution.tables
        for note in read.notes
        if note.doubt and read.may_use(note.columns)
    ]


def named_files(job: Job, folder: str) -> list[str]:
    """The tables that the code spells out. Without a broker, nothing else shows what native code opens."""
    names = {os.path.normpath(name) for name in _QUOTED.findall(_text_of(job)) if _TABLE.search(name)}
    return sorted(n for n in names if not n.startswith(("/", "../")) and os.path.isfile(f"{folder}/{n}"))


def _text_of(job: Job) -> str:
    return f"{job.code}\n{json.dumps([job.input, [*map(str, job.args)]], ensure_ascii=False)}"


def _state(stage: Stage, path: str) -> object:
    for folder in stage.files, stage.root:
        try:
            status = os.stat(folder / path)
        except OSError:
            continue
        return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return path


def _as_plain(read: TableRead) -> TableRead:
    notes = (
        note._replace(
            text=f"The code read the file its own way, and may have missed this: {note.text}",
            advice=(note.advice and f"With read_frame or sql: {note.advice}") if note.doubt else _OUR_WAY,
            doubt=note.doubt or note.cause in _SILENT_TRAPS,
        )
        for note in read.notes
    )
    return read._replace(notes=tuple(notes), plain=True)


def _used(read: TableRead, text: str) -> tuple[str, ...] | None:
    if _ANY_COLUMN.search(text):
        return None
    # Only letters and digits count, since code often tidies the names first.
    words = f" {_words(text)} "
    return tuple(c.name for c in read.columns if f" {_words(c.name)} " in words) or None


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
