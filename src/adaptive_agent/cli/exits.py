"""Exit codes, and which one an error or a finished run gets."""

from __future__ import annotations

import errno
from enum import IntEnum
from typing import TYPE_CHECKING

from ..core.errors import AgentError, Unsupported

if TYPE_CHECKING:
    from ..core.events import RunEnded

_SET_UP_WRONGLY = ("model_unavailable", "unsupported", "workspace_missing", "cli_missing")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    NEEDS_PERSON = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class UsageError(AgentError):
    """A flag or a setting is wrong. The message names it and says what would be right."""


def exit_code(end: RunEnded) -> Exit:
    if end.status == "cancelled":
        return Exit.INTERRUPTED
    if end.reason in _SET_UP_WRONGLY:
        return Exit.USAGE
    if end.status == "failed":
        return Exit.FAILED
    return Exit.NEEDS_PERSON if end.result.attention or end.result.verdict == "disputed" else Exit.DONE


def explain(error: Exception) -> tuple[Exit, str]:
    if isinstance(error, AgentError):
        return Exit.USAGE if isinstance(error, UsageError | Unsupported) else Exit.FAILED, str(error)
    if isinstance(error, OSError):
        reason = "The disk is full" if error.errno == errno.ENOSPC else error.strerror or str(error)
        return Exit.FAILED, f"{reason}: {error.filename}" if error.filename else f"{reason}."
    return Exit.FAILED, f"{type(error).__name__}: {error}. This is a bug; AGENT_DEBUG=1 shows where."
