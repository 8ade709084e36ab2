"""Claude Code's control requests as decisions, and the replies as its responses."""

from collections.abc import Sequence
from pathlib import Path

from ...core.changes import Change
from ...core.decisions import Allow, Answer, Permission, PlanReview, Question, Reply
from ...process.lines import Message
from ..elicitation import elicitation
from ..shapes import (
    NOT_PLANNED,
    Asking,
    answer_text,
    as_text,
    refusal_reason,
    relative,
    rewritten,
    text,
    tool_permission,
)


class Asks:
    def __init__(self, workspace: Path, *, planning: bool) -> None:
        self._workspace = workspace
        self.planning = planning

    def read(self, message: Message) -> Asking | None:
        request = message["request"]
        if request["subtype"] == "elicitation":
            return elicitation(
                request["mcp_server_name"], request["message"], request.get("requested_schema")
            )
        if request["subtype"] != "can_use_tool":
            return None
        tool, given = text(request["tool_name"]), request["input"]
        if tool == "AskUserQuestion":
            return _questions(given)
        if tool == "ExitPlanMode":
            return Asking([PlanReview(as_text(given.get("plan")))], lambda said: self._reviewed(said, given))
        if self.planning:  # or a policy that allows everything would let it act before the review
            return Asking([], lambda _: _deny(NOT_PLANNED))
        permission = self._permission(tool, given, as_text(request.get("tool_use_id")))
        return Asking([permission], lambda said: _verdict(said[0], given))

    def _reviewed(self, replies: Sequence[Reply], given: Message) -> Message:
        self.planning = self.planning and not isinstance(replies[0], Allow)
        return _verdict(replies[0], given)

    def _permission(self, tool: str, given: Message, call: str) -> Permission:
        if tool in ("Bash", "PowerShell"):
            command, why = text(given["command"]), as_text(given.get("description"))
            return Permission("command", f"Run: {command}", why, tool_id=call, subject=command)
        if tool not in ("Write", "Edit"):
            return tool_permission(tool, given, call)
        path = relative(given["file_path"], self._workspace)
        if tool == "Write":
            change = rewritten(path, _content(self._workspace / path), text(given["content"]))
        else:
            change = _edit(path, _content(self._workspace / path), given)
        detail = "Every occurrence is replaced." if given.get("replace_all") else ""
        return Permission("write_file", f"{tool} {path}", detail, (change,), call, subject=path)


def _edit(path: str, content: str | None, given: Message) -> Change:
    """In its place in the file, unless the file is too long for all of the edit to be seen there."""
    old, new = text(given["old_string"]), text(given["new_string"])
    whole = (content or "").replace("\r\n", "\n")
    if old and old in whole:
        change = rewritten(path, whole, whole.replace(old, new, -1 if given.get("replace_all") else 1))
        if not change.truncated:
            return change
    return rewritten(path, old, new)


def _content(path: Path) -> str | None:
    """What a write would replace. The request does not say that the file exists."""
    try:
        if path.is_file():
            with path.open(errors="replace", encoding="utf-8", newline="") as file:
                return file.read(1 << 20)
    except OSError:
        return ""
    return None


def _deny(message: str) -> Message:
    return {"behavior": "deny", "message": message}


def _verdict(reply: Reply, given: Message) -> Message:
    if isinstance(reply, Allow):
        return {"behavior": "allow", "updatedInput": given}
    return _deny(f"The user did not approve this. {refusal_reason(reply)}".strip())


def _questions(given: Message) -> Asking:
    questions = [
        Question(text(one["question"]), tuple(text(option["label"]) for option in one.get("options") or ()))
        for one in given["questions"]
    ]

    def response(replies: Sequence[Reply]) -> Message:
        answers = {asked.text: answer_text(reply) for asked, reply in zip(questions, replies, strict=True)}
        if not any(isinstance(reply, Answer) for reply in replies):
            return _deny(" ".join(answers.values()))
        return {"behavior": "allow", "updatedInput": given | {"answers": answers}}

    return Asking(questions, response)
