"""JSON-RPC over a channel. The child's requests and notifications go to `dispatch`."""

from typing import Any

from .channel import Channel, Refused
from .lines import Message

METHOD_NOT_FOUND = -32601


class Rpc(Channel):
    async def request(self, method: str, params: Message) -> Message:
        number = next(self._ids)
        result = await self.exchange(
            number, {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        )
        return result if isinstance(result, dict) else {}

    def notify(self, method: str, params: Message) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def respond(self, request: Message, result: Any) -> None:
        """A result of None refuses the request: the child must never be left waiting."""
        error = {"code": METHOD_NOT_FOUND, "message": "This client cannot answer that request."}
        body = {"error": error} if result is None else {"result": result}
        self.send({"jsonrpc": "2.0", "id": request["id"], **body})

    def receive(self, message: Message, size: int) -> None:
        # Each side numbers its own requests, so only the method tells a request from a reply.
        if "method" in message or "id" not in message:
            self.dispatch(message, size)
        else:
            error = message.get("error")
            self.settle(message["id"], message.get("result"), None if error is None else _refusal(error))

    def dispatch(self, message: Message, size: int) -> None:
        if self.inboxes:
            super().receive(message, size)
        elif "id" in message:
            self.respond(message, None)


def _refusal(error: Any) -> Refused:
    if not isinstance(error, dict):
        return Refused(str(error))
    data = error.get("data")
    detail = (data.get("details") or data.get("message")) if isinstance(data, dict) else data
    text = str(error.get("message") or "The request was refused.")
    return Refused(f"{text}: {detail}" if detail and str(detail) not in text else text, error.get("code"))
