"""Errors that callers branch on. Every message is fit to show to a user."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .result import Result


class AgentError(Exception):
    """The base of every error that this package raises on purpose."""


class Unsupported(AgentError):
    """The driver cannot do, or cannot enforce, what was asked. Nothing was started."""


class MissingExtra(Unsupported):
    """An optional part of the package is not installed."""

    def __init__(self, extra: str, purpose: str) -> None:
        from .extras import install_command

        super().__init__(f"{purpose} needs the [{extra}] extra. Run: {install_command(extra)}")
        self.extra = extra


class SessionBusy(AgentError):
    """Another run holds this session key."""

    def __init__(self, key: str) -> None:
        super().__init__(f"Session {key!r} already has a run in progress. Wait for it or cancel it.")
        self.key = key


class BadFork(AgentError):
    """`reason` is "unknown_session" for a source that is not there, or "exists" for a target that is."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class DriverError(AgentError):
    """Raised by a driver to fail its run. `reason` is a snake_case word for programs."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class StoreError(AgentError):
    """The store cannot be used. `reason` is "store_unavailable", "store_format" or "lease_lost"."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class RunFailed(AgentError):
    """The run failed or was cancelled. `result` holds what it had produced by then."""

    def __init__(self, reason: str, message: str, result: Result) -> None:
        super().__init__(message)
        self.reason = reason
        self.result = result
