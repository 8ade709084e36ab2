"""An MCP server's request for consent, which agents pass on to us. Pure."""

from collections.abc import Sequence

from ..core.decisions import Allow, Permission, Reply
from ..process.lines import Message
from .shapes import Asking, text


def elicitation(server: object, message: object, schema: object, more: str = "") -> Asking:
    """Only a plain yes or no is put to the user. A form to fill in, or a link to follow, is declined."""
    if not isinstance(schema, dict) or schema.get("required"):
        return Asking([], lambda _: {"action": "decline"})
    title, _, detail = text(message).partition("\n")
    return Asking([Permission("tool", f"{server}: {title}", f"{detail}\n{more}".strip())], _response)


def _response(replies: Sequence[Reply]) -> Message:
    return {"action": "accept", "content": {}} if isinstance(replies[0], Allow) else {"action": "decline"}
