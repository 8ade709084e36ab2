"""The app-server's requests as decisions, and the replies as its responses. Pure."""

from collections.abc import Mapping, Sequence

from ...core.changes import Change
from ...core.decisions import Allow, Permission, Question, Reply
from ...process.lines import Message
from ..elicitation import elicitation
from ..shapes import Asking, answer_text, as_text, text


def read_request(
    message: Message, proposed: Mapping[str, tuple[Change, ...]], *, planning: bool = False
) -> Asking | None:
    params = message["params"]
    item, reason = as_text(params.get("itemId")), as_text(params.get("reason"))
    match message["method"]:
        case "item/commandExecution/requestApproval":
            title = f"Run: {as_text(params.get('command') or params['networkApprovalContext'])}"
            return Asking([Permission("command", title, reason, tool_id=item)], _decision)
        case "item/fileChange/requestApproval":
            changes = proposed.get(item, ())
            title = f"Change {', '.join(change.path for change in changes) or 'files'}"
            return Asking([Permission("write_file", title, reason, changes, item)], _decision)
        case "item/tool/requestUserInput":
            return _questions(params["questions"])
        case "mcpServer/elicitation/request" if planning:  # the read-only sandbox does not hold MCP tools
            return Asking([], lambda _: {"action": "decline"})
        case "mcpServer/elicitation/request":
            return elicitation(
                params["serverName"], params["message"], params.get("requestedSchema"), _call(params)
            )
        case "item/permissions/requestApproval":  # a wider sandbox is for the host's policy to give
            return Asking([], lambda _: {"permissions": {}})
    return None


def _call(params: Message) -> str:
    """The arguments, when Codex itself asks whether an MCP tool may run."""
    return as_text((params.get("_meta") or {}).get("tool_params"))


def _decision(replies: Sequence[Reply]) -> Message:
    return {"decision": "accept" if isinstance(replies[0], Allow) else "decline"}


def _questions(asked: list[Message]) -> Asking:
    keys = [text(one["id"]) for one in asked]
    questions = [
        Question(text(one["question"]), tuple(text(option["label"]) for option in one.get("options") or ()))
        for one in asked
    ]

    def response(replies: Sequence[Reply]) -> Message:
        return {"answers": {key: {"answers": [answer_text(r)]} for key, r in zip(keys, replies, strict=True)}}

    return Asking(questions, response)
