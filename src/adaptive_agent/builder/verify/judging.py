"""The two passes over an answer: what the first context has to show for it, and what the second adds."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, structs

from ... import tables
from ...core.changes import Change
from ...core.driver import Outcome
from ...core.result import Check, Difference, Value
from ...workspace import Stage
from ..answers.citations import Filled
from ..answers.figures import numbers_in
from ..answers.labels import ranked_labels
from ..answers.reading import Given, read_answer
from ..answers.wording import folded
from ..history import History, excerpt
from ..ledger import Ledger
from ..tools.docs import is_prose
from . import checks, grounds
from .compare import Codes, Comparison, compare
from .files import cells_of, compare_files, is_ranked, outputs
from .pairing import set_against, valued
from .second import Opinion
from .standing import Standing, standing
from .values import is_number
from .verdict import Judgement, second_opinion, verdict_of


class Draft(Struct, frozen=True):
    answer: Filled
    reports: list[Filled]  # texts typed into files, which are claims as the answer is
    first: Standing
    changes: tuple[Change, ...]
    given: Given
    shown: list[float]
    checks: list[Check]
    is_own_work: bool  # it rests on new code, or on a table that the model typed out in place of code


def draft_of(answer: Filled, ledger: Ledger, history: History, stage: Stage) -> Draft:
    first, changes = standing(ledger.runs), stage.changes()
    values, given = first.findings.values, grounds.given_in(ledger, history, stage, changes)
    typed = {
        ran.written[0]: Filled(ran.input["content"]) for ran in ledger.current if ran.name == "writeFile"
    }
    reports = [text for path, text in typed.items() if is_prose(path)]
    typed_tables = [text for path, text in typed.items() if tables.is_table_name(path)]
    writers = [ran for ran in ledger.runs if ran.written]
    shown = grounds.figures_shown(ledger, str(first.typed), with_profiles=not values)
    found = [checks.ran(ledger, stage, changes), checks.outputs(answer.text, ledger, stage, changes)]
    # With no data in play, a figure can only be general knowledge.
    if history.files or ledger.profiles or any(ran.name != "writeFile" for ran in ledger.calls):
        claims = [*reports, *typed_tables, *([] if writers else [answer])]
        readings = [read_answer(text, values, given) for text in claims]
        found.append(checks.figures(readings, [*shown, *history.figures]))
    authors = [*first.givers.values(), *(writers if outputs(changes) else ())]
    is_copied = bool(typed_tables) and any(map(tables.is_table_name, ledger.profiles))
    is_own_work = is_copied or any(ran.is_new_code for ran in authors)
    return Draft(answer, reports, first, changes, given, shown, list(filter(None, found)), is_own_work)


def judgement_of(draft: Draft, opinion: Opinion | str, ledger: Ledger, stage: Stage) -> Judgement:
    """An `opinion` in words says why there is none, and is empty if none was wanted."""
    first = draft.first
    values, files, given = _compared(draft, opinion, ledger, stage)
    # The cells of a confirmed table are confirmed too. A figure that fits two values is the confirmed one.
    quotable = {one.name: one.value for one in values if one.status == "confirmed"}
    quotable |= {
        one.name: rows for one in files if one.status == "confirmed" and (rows := cells_of(stage, one.name))
    }
    readings = [
        read_answer(text, quotable | first.findings.values, given) for text in (draft.answer, *draft.reports)
    ]
    stated = set().union(*(reading.stated for reading in readings))
    if isinstance(opinion, Opinion) and not (stated or files):
        values = [_against_labels(one, draft.answer, opinion) for one in values]
    kept = {*stated, *(first.latest if first.findings.named or not stated else ())}
    values = [
        one for one in values if one.name in kept or (one.status == "disputed" and first.is_latest(one.name))
    ]
    givers = [first.giver(one.name) for one in values]
    runs = [ran for ran in ledger.current if ran.written or ran in givers] or ledger.runs[-1:]
    verdict, found = verdict_of(
        [*draft.checks, *filter(None, [second_opinion([*values, *files])])],
        [*(one for one in values if one.name in stated), *files],
        [*(caution for reading in readings for caution in reading.cautions), *grounds.open_doubts(runs)],
        has_evidence=bool(ledger.current and not ledger.unmended),
    )
    disputed = [one for one in (*values, *files) if one.status == "disputed"]
    outcome = Outcome(
        text=draft.answer.text,
        verdict=verdict,
        checks=found,
        values=(*disputed, *(one for one in values if one.status != "disputed")),
        sources=grounds.sources_of(runs, ledger),
        assumptions=tuple(
            {text: None for ran in runs if ran.execution for text in ran.execution.assumptions}
        ),
        programs=(
            *map(grounds.program_of, runs),
            *([opinion.program] if isinstance(opinion, Opinion) else ()),
        ),
    )
    confirmed = str([one.value for one in values if one.status == "confirmed"])
    return Judgement(outcome, draft.shown, numbers_in(excerpt(confirmed, 20_000)))


def _compared(
    draft: Draft, opinion: Opinion | str, ledger: Ledger, stage: Stage
) -> tuple[list[Value], list[Value], Given]:
    """The values and the files, each with its status, and what may be said without a value."""
    first, given = draft.first.findings, draft.given
    if not isinstance(opinion, Opinion):
        values = [Value(name, value, "checked", note=opinion) for name, value in first.values.items()]
        return (
            values,
            [Value(one.path, one.kind, "checked", note=opinion) for one in outputs(draft.changes)],
            given,
        )
    codes = Codes(first.code, opinion.program.code)
    ranked = ranked_labels(folded(draft.answer.text), first.groups)
    files = compare_files(stage, opinion.stage, codes, "\n".join(ledger.given))
    values = set_against(
        first, opinion.findings, next((label for label, *_ in ranked), None), wrote=bool(files)
    )
    values = [_in_place(one, draft.answer, opinion, codes) for one in values]
    thresholds = set(numbers_in(codes.first)).intersection(numbers_in(codes.second)) - {0, 1, 2}
    return values, files, structs.replace(given, numbers=[*given.numbers, *thresholds])


def _in_place(value: Value, answer: Filled, opinion: Opinion, codes: Codes) -> Value:
    """Lists agree in any order, but `{rows[0]}` says which comes first. A second ranking must say so too."""
    theirs: Any = opinion.findings.values.get(value.name)
    if value.status == "confirmed" and isinstance(value.value, list) and is_ranked(theirs, codes.second):
        places = {int(one.path[1]) for one in answer.citations if one.path[0] == value.name and one.path[1:]}
        ours, theirs = ([side[at] for at in places if at < len(side)] for side in (value.value, theirs))
        if compare(ours, theirs, codes).differences:
            doubt = Comparison(doubt="The two programs list them in another order.")
            return valued(value.name, value.value, None, doubt)
    return value


def _against_labels(value: Value, answer: Filled, opinion: Opinion) -> Value:
    """Row numbers may stand for the second program's names. An answer that gives neither has guessed."""
    other = opinion.findings.values.get(value.name)
    ours, theirs = (side if isinstance(side, list) else [side] for side in (value.value, other))
    are_labels = bool(theirs) and all(isinstance(one, str) and not numbers_in(one) for one in theirs)
    is_unlike = value.status == "checked" and are_labels and all(map(is_number, ours))
    if is_unlike and not all(folded(str(one)) in folded(answer.text) for one in theirs):
        return valued(value.name, value.value, other, Comparison((Difference("", value.value, other),)))
    return value
