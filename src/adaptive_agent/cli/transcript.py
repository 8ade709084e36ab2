"""Follows one run: the lines that stay on the screen, and what is going on right now."""

from __future__ import annotations

import io
import re
from pathlib import Path

from ..core import events as e
from ..core.decisions import Deny, Permission, Question, Step
from . import lines
from .figures import save_figures
from .output import Line

_KEPT_CHARS = 4000
_JSON_ESCAPE = re.compile(r'\\(["\\nt])')


class Transcript:
    """Accepted text is left to the caller, since each command has its own place for it."""

    def __init__(self, *, redraws: bool) -> None:
        self.scratch = ""  # the latest reasoning, code or command output
        self.progress = ""
        self._redraws = redraws
        self._knows_all_changes = self._ran_code = False
        self._drafts: dict[str, io.StringIO] = {}  # the one last written to comes last
        self._last_tool: str | None = None
        self._plans: dict[str, tuple[tuple[Step, ...], str]] = {}
        self._tenths: dict[str, int] = {}

    @property
    def draft(self) -> str:
        """Text that is still being written, or is yet to be accepted."""
        return next(reversed(self._drafts.values())).getvalue() if self._drafts else ""

    def add(self, event: e.Event) -> list[Line]:
        self._note_activity(event)
        shown = self._lines(event)
        if shown:
            self._last_tool = event.id if isinstance(event, e.ToolCalled) else None
        return shown

    def ending(self, end: e.RunEnded, log_dir: Path | None) -> list[Line]:
        ending = lines.ending(end, ran_code=self._ran_code and self._knows_all_changes)
        return [*save_figures(end.result, log_dir), *ending]

    def _note_activity(self, event: e.Event) -> None:
        self._ran_code |= isinstance(event, e.ToolCalled) and "code" in event.arguments
        match event:
            case e.RunStarted():
                self._knows_all_changes = event.driver == "builder"
            case e.TextDelta():
                draft = self._drafts[event.id] = self._drafts.pop(event.id, io.StringIO())
                draft.write(event.text)
            case e.TextEnded():
                self._drafts.pop(event.id, None)
            case e.ReasoningDelta() | e.ToolOutputDelta():
                self.scratch = (self.scratch + event.text)[-_KEPT_CHARS:]
            case e.ToolArgumentsDelta():
                plain = _JSON_ESCAPE.sub(lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), event.text)
                self.scratch = (self.scratch + plain).removeprefix('{"code":"')[-_KEPT_CHARS:]
            case e.ReasoningEnded() | e.ToolCalled() | e.ToolEnded():
                self.scratch = ""
        self.progress = ""

    def _lines(self, event: e.Event) -> list[Line]:
        match event:
            case e.TextEnded(superseded=True) if event.text.strip():
                return lines.superseded(event.text)
            case e.ToolCalled():
                return lines.tool_call(event)
            case e.ToolEnded():
                return lines.tool_end(event, named=event.id != self._last_tool)
            case e.PlanEnded() | e.PlanUpdated():
                return self._plan(event)
            case e.DecisionStarted() if not isinstance(event.request, Question):
                return lines.request(event.request)
            case e.DecisionEnded():
                return _decided(event)
            case e.Retrying():
                return lines.retry(event)
            case e.Notice(total=None):
                warns = event.level == "warning"
                return lines.labelled(
                    "warning" if warns else "note", "warning: " if warns else "note: ", event.text
                )
            case e.Notice():
                return self._progress(event)
        return []

    def _plan(self, plan: e.PlanUpdated | e.PlanEnded) -> list[Line]:
        """The whole plan when it is new or revised; otherwise only the steps that moved."""
        before, text = self._plans.get(plan.id, ((), ""))
        # A plan in prose grows a few words at a time, so it waits for its end.
        prose = plan.text if isinstance(plan, e.PlanEnded) or plan.steps else text
        self._plans[plan.id] = plan.steps, prose
        if prose != text or [step.title for step in before] != [step.title for step in plan.steps]:
            return lines.plan(plan.steps, prose)
        pairs = enumerate(zip(before, plan.steps, strict=True), 1)
        return [lines.step_line(number, step) for number, (old, step) in pairs if step != old]

    def _progress(self, notice: e.Notice) -> list[Line]:
        """A bar that is redrawn in place or, where that cannot be done, a line for each tenth."""
        tenth = lines.percent(notice) // 10
        if self._redraws and tenth < 10:
            self.progress = lines.progress(notice)
            return []
        if self._tenths.get(notice.text) == tenth:
            return []
        self._tenths[notice.text] = tenth
        return [("note", lines.progress(notice))]


def _decided(end: e.DecisionEnded) -> list[Line]:
    """A person's own reply is on the screen already."""
    if isinstance(end.request, Question) or end.by in ("host", "handler"):
        return []
    asked = lines.question(end.request)
    if not isinstance(end.reply, Deny):
        return [("note", f"{asked} yes")]
    if end.by == "unattended":
        in_person = isinstance(end.request, Permission) and end.request.needs_person
        why = "--yes does not cover this; use chat" if in_person else "pass --yes to approve"
    else:
        why = {"timeout": "no reply in time", "policy": "by policy"}.get(end.by, end.by)
    return [("note", f"{asked} no ({why})")]
