"""The words for each thing that a run reports. Pure.

Text from a model, a tool or a file is indented line by line, so it cannot pass for a line of ours.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..core import events as e
from ..core.changes import Change
from ..core.decisions import Permission, PlanReview, Request, Step
from ..core.result import Result
from ..core.wire import to_json
from ..workspace.display import describe, visible
from . import findings
from .output import Line, Style

_CODE_LINES = 40
_DISPUTED_CODE_LINES = 200
_OUTPUT_LINES = 6
_LINE_CHARS = 240
_NAMED_CHANGES = 20
_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)*")
_STEP_MARKS: dict[str, tuple[Style, str]] = {
    "pending": ("plain", " "),
    "active": ("heading", ">"),
    "done": ("good", "x"),
    "failed": ("removed", "!"),
}
_VERDICTS: dict[str, Line] = {
    "confirmed": ("good", "confirmed: a second, independently written program agrees"),
    "checked": ("good", "checked: the fixed checks pass; no second program confirmed all of it"),
    "disputed": ("error", "disputed: do not rely on this answer until you have compared both sides"),
    "unchecked": ("note", "unchecked: nothing has verified this answer"),
}


def block(style: Style, text: str, indent: str = "    ") -> list[Line]:
    return [(style, indent + line) for line in text.strip("\n").replace("\r\n", "\n").split("\n") if text]


def labelled(style: Style, label: str, text: str) -> list[Line]:
    first, _, rest = text.strip().partition("\n")
    return [(style, label + first.rstrip("\r")), *block(style, rest)]


def tool_call(call: e.ToolCalled) -> list[Line]:
    arguments = dict(call.arguments)
    code = arguments.pop("code") if isinstance(arguments.get("code"), str) else ""
    given = f" {_cut(to_json(arguments).decode())}" if arguments else ""
    return [("heading", f"> {visible(call.name)}{given}"), *_excerpt("note", code, _CODE_LINES, "  | ")]


def tool_end(end: e.ToolEnded, *, named: bool) -> list[Line]:
    """A failure's cause is at the end of its output. `named` is for when other lines came in between."""
    name = f"{visible(end.name)} " if named else ""
    if end.ok:
        return [("good", f"  {name}ok"), *_excerpt("note", end.output, _OUTPUT_LINES)]
    cause = _FRAMES.sub("", end.output)  # the model needs the frames; the log keeps them
    return [("warning", f"  {name}failed"), *_excerpt("note", cause, _OUTPUT_LINES, from_end=True)]


def plan(steps: Sequence[Step], text: str = "") -> list[Line]:
    return [("heading", "plan:"), *block("plain", text), *(step_line(n, s) for n, s in enumerate(steps, 1))]


def step_line(number: int, step: Step) -> Line:
    style, mark = _STEP_MARKS.get(step.status, _STEP_MARKS["pending"])
    check = f" (check: {visible(step.check)})" if step.check and step.status != "done" else ""
    return style, f"  [{mark}] {number}. {visible(step.title)}{check}"


def request(asked: Request) -> list[Line]:
    """All that a person needs in order to decide. Nothing in it is cut short here."""
    if isinstance(asked, Permission):
        detail = block("warning" if asked.needs_person else "plain", asked.detail)
        heading: Line = ("heading", "offer:" if asked.optional else "to approve:")
        return [*describe(asked.changes), *([heading, *detail] if detail else [])]
    if isinstance(asked, PlanReview):
        return plan(asked.steps, asked.text)
    return [("plain", f"  {number}. {visible(choice)}") for number, choice in enumerate(asked.choices, 1)]


def question(asked: Permission | PlanReview) -> str:
    title = visible(asked.title) if isinstance(asked, Permission) else "Go ahead with this plan"
    return title if title.endswith("?") else f"{title.rstrip('.')}?"


def superseded(text: str) -> list[Line]:
    return [("warning", "superseded, not part of the answer:"), *_excerpt("note", text, _OUTPUT_LINES)]


def retry(event: e.Retrying) -> list[Line]:
    wait = f" in {event.delay:.1f} s" if event.delay else ""
    return labelled("warning", f"retry {event.attempt}{wait}: ", event.reason)


def progress(notice: e.Notice) -> str:
    total = notice.total or 0
    filled = percent(notice) // 5
    amount = f" of {total / 1e6:,.0f} MB" if total >= 10**7 else ""
    return f"[{'#' * filled:<20}] {percent(notice):3}%{amount}  {visible(notice.text)}"


def percent(notice: e.Notice) -> int:
    return max(0, min(100, 100 * notice.done // notice.total)) if notice.total else 100


def verdict(result: Result) -> Iterator[Line]:
    style, meaning = _VERDICTS[result.verdict]
    yield style, f"verdict: {meaning}"
    yield from findings.disputed(result.values)
    yield from findings.undisputed(result.values)
    if result.verdict == "disputed":
        yield from labelled("plain", "  the answer: ", _cut(result.text, 4 * _LINE_CHARS))
    values_differ = any(value.status == "disputed" for value in result.values)
    for check in result.checks:
        if not check.passed and not (values_differ and check.name == "second_opinion"):  # told just above
            yield from labelled("warning", f"  {visible(check.name)}: ", check.detail or "did not pass")
        elif check.name == "coverage":
            yield from block("warning", check.detail, "  ")
    if values_differ:
        for program in result.programs:
            yield "heading", f"  the {program.role} program:"
            yield from _excerpt("plain", program.code, _DISPUTED_CODE_LINES, "  | ")


def applied(changes: Sequence[Change], label: str = "applied") -> Iterator[Line]:
    for change in changes[:_NAMED_CHANGES]:
        origin = f"{visible(change.old_path)} -> " if change.old_path else ""
        yield "good", f"{label}: {change.kind} {origin}{visible(change.path)}"
    if len(changes) > _NAMED_CHANGES:
        yield "good", f"{label}: {len(changes) - _NAMED_CHANGES:,} more changes"


def ending(end: e.RunEnded, *, ran_code: bool = False) -> list[Line]:
    """What follows the answer, but for the error of a failed run."""
    result = end.result
    lines = list(applied(result.changes))
    if (ran_code or result.programs) and end.status == "completed" and not result.changes:
        lines.append(("note", "No file was changed."))  # whatever the answer may claim
    lines += findings.grounds(result)
    is_answer = end.status == "completed" and result.text and not result.attention
    if result.verdict != "unchecked" or result.values or is_answer:
        lines += verdict(result)
    for item in result.attention:
        told = item.reason == "unanswered_question" or item.reason == result.verdict == "disputed"
        if not told:
            lines += labelled("warning", f"{visible(item.reason)}: ", item.message)
    if end.status == "cancelled":
        lines.append(("warning", "Cancelled."))
    return lines


def failure(end: e.RunEnded) -> list[Line]:
    return labelled("error", "error: ", end.message or end.reason or "") if end.status == "failed" else []


def _excerpt(
    style: Style, text: str, most: int, indent: str = "    ", *, from_end: bool = False
) -> list[Line]:
    lines = block(style, text.rstrip(), indent)
    if len(lines) > most + 1:
        left_out: Line = ("note", f"{indent}... {len(lines) - most:,} more lines")
        lines = [left_out, *lines[-most:]] if from_end else [*lines[:most], left_out]
    return [(style, _cut(line)) for style, line in lines]


def _cut(text: str, most: int = _LINE_CHARS) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
