"""The app-server's requests as decisions, and the replies as its responses. Pure."""

from collections.abc import Mapping, Sequence

from ...core.changes import Change
from ...core.decisions import Allow, Permission, Question, Reply
from ...process.lines import Message
from ..elicitation import elicitation
from ..shapes import Asking, answer_text, as_text, mapping, text, tool_permission


def read_request(
    message: Message,
    proposed: Mapping[str, tuple[Change, ...]],
    mcp_calls: Mapping[str, Message] = {},
    *,
    planning: bool = False,
) -> Asking | None:
    params = message["params"]
    item, reason = as_text(params.get("itemId")), as_text(params.get("reason"))
    match message["method"]:
        case "item/commandExecution/requestApproval":
            command = as_text(params.get("command") or params["networkApprovalContext"])
            asked = Permission("command", f"Run: {command}", reason, tool_id=item, subject=command)
            return Asking([asked], _decision)
        case "item/fileChange/requestApproval":
            changes = proposed.get(item, ())
            title = f"Change {', '.join(change.path for change in changes) or 'files'}"
            paths = "\n".join(path for one in changes for path in (one.old_path, one.path) if path)
            return Asking([Permission("write_file", title, reason, changes, item, subject=paths)], _decision)
        case "item/tool/requestUserInput":
            return _questions(params["questions"])
        case "mcpServer/elicitation/request" if planning:  # the read-only sandbox does not hold MCP tools
            return Asking([], lambda _: {"action": "decline"})
        case "mcpServer/elicitation/request":
            return _elicitation(params, mcp_calls)
        case "item/permissions/requestApproval":  # a wider sandbox is for the host's policy to give
            return Asking([], lambda _: {"permissions": {}})
    return None


def _elicitation(params: Message, calls: Mapping[str, Message]) -> Asking:
    """Codex itself asks in this way whether an MCP tool may run, and does not say for which call."""
    server, given = params["serverName"], mapping(params.get("_meta")).get("tool_params")
    asking = elicitation(server, params["message"], params.get("requestedSchema"), as_text(given))
    fitting = [call for call in calls.values() if (call["server"], call.get("arguments")) == (server, given)]
    if len({call["tool"] for call in fitting}) != 1 or not asking.requests:
        return asking
    asked = tool_permission(f"mcp__{server}__{fitting[0]['tool']}", given, fitting[0]["id"])
    return Asking([asked], asking.response)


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
