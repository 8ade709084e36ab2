"""Approvals given for the rest of a session. Pure.

They are stored beside the driver's state, which the driver gets back as it left it.
"""

from __future__ import annotations

import hashlib
from typing import Any

from .decisions import Permission, Request
from .wire import to_json

_KEY = "adaptive_agent.grants"
_VERSION = 1


class Grants:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def add(self, request: Request) -> None:
        if isinstance(request, Permission) and not request.needs_person:
            self._given.add(_fingerprint(request))

    def cover(self, request: Request) -> bool:
        if not (self._given and isinstance(request, Permission)) or request.needs_person:
            return False
        return _fingerprint(request) in self._given

    def stored_with(self, state: Any) -> Any:
        if not self._given:
            return state
        ours = {"version": _VERSION, "given": sorted(self._given)}
        return state | {_KEY: ours} if isinstance(state, dict) else {_KEY: ours | {"state": state}}

    def take_from(self, stored: Any, *, fork: bool) -> Any:
        """The driver's state. A fork is another session, so it starts with no approvals."""
        if not (isinstance(stored, dict) and isinstance(ours := stored.get(_KEY), dict)):
            return stored
        if ours.get("version") == _VERSION and not fork:
            self._given.update(ours["given"])
        return ours.get("state", {key: value for key, value in stored.items() if key != _KEY})


def _fingerprint(request: Permission) -> str:
    what = request.subject or (request.title, request.detail, request.changes)
    return hashlib.sha256(to_json([request.action, what])).hexdigest()
