"""What an answer rests on, as the runtime recorded it: inputs, programs, counts and open doubts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ... import tables
from ...core.changes import Change
from ...core.result import Program, Source
from ...sandbox import doubts
from ...tables.readings import TableRead
from ...workspace import Stage
from ..answers.figures import numbers_in
from ..answers.reading import Given
from ..briefing import profile_of
from ..history import History, excerpt
from ..ledger import Ledger, Ran

_SHOWN_CHARS = 100_000
_FOLDS_LABELS = re.compile(
    r"\b(?:lower|upper|casefold|title|capitalize)\(|case=False|ILIKE|IGNORECASE", re.IGNORECASE
)


def given_in(ledger: Ledger, history: History, stage: Stage, changes: Sequence[Change]) -> Given:
    read = [*_tables(ledger.runs), *filter(None, (found.as_read() for found in ledger.profiles.values()))]
    written = (one.path for one in changes[:10] if one.kind != "deleted" and tables.is_table_name(one.path))
    counts = {table.rows for table in read} | {
        found.rows for found in (profile_of(stage, path) for path in written) if not found.sampled
    }
    rows = sorted(count for count in counts if count is not None)[:20]
    edits = [
        n
        for one in changes
        for sheet in one.sheets or filter(None, [one.table])
        for n in (sheet.added, sheet.removed, sheet.changed)
    ]
    columns = [column for table in read for column in table.columns]
    asked = [
        *(said for said in history.dialogue if said.startswith("User")),
        *history.documents,
        *ledger.documents,
    ]
    notes = [note.text for table in read for note in table.notes]
    return Given(
        asked="\n".join([*ledger.given, *asked]),
        numbers=[
            *rows,
            *(b - a for a, b in combinations(rows, 2) if changes),
            *filter(None, edits),
            *numbers_in(" ; ".join(notes)),
        ],
        earlier=history.confirmed,
        names=[
            *(column.name for column in columns),
            *(table.path for table in read),
            *(one.path for one in changes),
        ],
        categories=[column.labels for column in columns if column.labels],
    )


def figures_shown(ledger: Ledger, typed: str, *, with_profiles: bool) -> list[float]:
    """Those that the model can have read in this turn. `typed` are its code's own constants."""
    texts = [*ledger.given, *(found.brief(full=True) for found in ledger.profiles.values() if with_profiles)]
    numbers = numbers_in("\n".join(texts))
    for ran in ledger.current:
        found = numbers_in(excerpt("\n".join([ran.text, *ran.remarks]), _SHOWN_CHARS))
        content = ran.value.get("content", "") if ran.name == "readFile" else ""
        sizes = [
            len(part)
            for part in (ran.value.values() if isinstance(ran.value, dict) else ())
            if isinstance(part, list)
        ]
        lines = len((content or ran.text).splitlines())
        own = set(numbers_in(f"{typed} {' '.join(_printed_constants(ran))}"))
        numbers += [*(number for number in found if number not in own), *sizes, lines, lines - 1]
    return numbers


def _printed_constants(ran: Ran) -> list[str]:
    return re.findall(r"""\bprint\((["'][^"'{]*["']|[\d.]+)\)""", ran.code) if ran.is_new_code else []


def open_doubts(runs: Sequence[Ran]) -> Iterator[str]:
    """Both programs share the reader, so their agreeing says nothing about these."""
    for ran in runs:
        yield from ran.drift
        for table, note in doubts(ran.execution) if ran.execution else ():
            if note.cause != "label_variants" or not _FOLDS_LABELS.search(ran.code):
                yield f"{table.path}: {note.text}"


def sources_of(runs: Sequence[Ran], ledger: Ledger) -> tuple[Source, ...]:
    found: dict[tuple[str, str | None], Source] = {}
    for table in _tables(runs):
        earlier = found.get((table.path, table.sheet), Source(""))
        used = table.used if table.used is not None else [column.name for column in table.columns]
        found[table.path, table.sheet] = Source(
            table.path, table.sheet, tuple(dict.fromkeys([*earlier.columns, *used])), table.rows
        )
    own = {path for ran in runs for path in ran.written}
    read = [path for ran in runs if ran.execution for path in ran.execution.read]
    read += [
        str(ran.input["path"])
        for ran in ledger.current
        if ran.name == "readFile" and ran.input["path"] not in own
    ]
    others = (Source(path) for path in dict.fromkeys(read) if all(path != known for known, _ in found))
    return (*found.values(), *others)


def program_of(ran: Ran) -> Program:
    if ran.job:
        return Program(role="first", code=ran.job.code, entrypoint=ran.job.entrypoint, input=ran.job.input)
    mode = "a" if ran.input.get("mode") == "append" else "w"
    code = (
        f"from pathlib import Path\n\npath = Path({ran.input['path']!r})\n"
        "path.parent.mkdir(parents=True, exist_ok=True)\n"
        f"with path.open({mode!r}, encoding='utf-8', newline='') as file:\n"
        f"    file.write({ran.input['content']!r})\n"
    )
    return Program(role="first", code=code)


def _tables(runs: Sequence[Ran]) -> list[TableRead]:
    return [table for ran in runs if ran.execution for table in ran.execution.tables]
