"""What a run can ask a person, and what a person can reply."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .changes import Change
from .result import Value

DecisionKind = Literal["permission", "plan_review", "question"]


class Step(Struct, frozen=True):
    """One step of a plan, with how it will be checked."""

    title: str
    check: str = ""
    status: Literal["pending", "active", "done", "failed"] = "pending"


class Permission(Struct, frozen=True, tag_field="kind", tag="permission"):
    """May the agent do this? `action` is a word for programs, such as "write_file" or "command"."""

    action: str
    title: str
    detail: str = ""
    changes: tuple[Change, ...] = ()
    tool_id: str | None = None  # the tool call that waits for the reply
    needs_person: bool = False  # a policy that allows everything does not cover it
    optional: bool = False  # an offer: declining it leaves nothing undone
    # What an approval for the session covers, such as a tool's name. Empty: only this very request.
    subject: str = ""
    pending: str = ""  # set while all of `changes` can be paged through, and their files opened
    disputed: tuple[Value, ...] = ()  # `detail` as data, if all it tells is that two programs differ


class PlanReview(Struct, frozen=True, tag_field="kind", tag="plan_review"):
    text: str
    steps: tuple[Step, ...] = ()


class Question(Struct, frozen=True, tag_field="kind", tag="question"):
    text: str
    choices: tuple[str, ...] = ()
    tool: str = ""  # a ClientTool's name, if the answer is to be the result of calling it
    arguments: str = ""  # that call's, as JSON


class Allow(
    Struct, frozen=True, tag_field="kind", tag="allow", forbid_unknown_fields=True, omit_defaults=True
):
    """With the scope "session", it also approves later permissions of the same action and subject."""

    scope: Literal["once", "session"] = "once"

    def __post_init__(self) -> None:
        if self.scope not in ("once", "session"):
            raise ValueError(f"The scope of an approval is 'once' or 'session', not {self.scope!r}.")


class Deny(Struct, frozen=True, tag_field="kind", tag="deny", forbid_unknown_fields=True):
    """A refusal, or no answer. The agent is told the reason."""

    reason: str = ""


class Answer(Struct, frozen=True, tag_field="kind", tag="answer", forbid_unknown_fields=True):
    text: str


Request = Permission | PlanReview | Question
Reply = Allow | Deny | Answer


def reply_to(request: Request, given: object) -> Reply:
    """`given` as a reply that fits the request. Only a real True or Allow() approves."""
    if given is False:
        return Deny()
    if isinstance(given, Deny):
        return given
    if isinstance(request, Question):
        if isinstance(given, str):
            return Answer(given)
        if isinstance(given, Answer):
            return given
        raise TypeError(f"A question takes a string, Answer or Deny, not {given!r}.")
    if isinstance(given, Allow) and isinstance(request, Permission) and not request.needs_person:
        return given
    if given is True or isinstance(given, Allow):
        return Allow()
    raise TypeError(f"An approval takes True, False, Allow or Deny, not {given!r}.")
