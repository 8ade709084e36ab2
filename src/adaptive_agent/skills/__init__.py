"""Approved tools, kept on disk: found by search, run with no model, and served to other agents."""

# ruff: noqa: E402

from typing import TYPE_CHECKING

from ..core.systems import refuse_windows

refuse_windows()

from .errors import BadInput, NotApproved, SkillError, SkillFailed, SkillNotFound
from .library import Library, Match, Skill, Summary
from .spec import ToolSpec

if TYPE_CHECKING:
    from .runner import SkillResult, SkillRunner

__all__ = [
    "BadInput",
    "Library",
    "Match",
    "NotApproved",
    "Skill",
    "SkillError",
    "SkillFailed",
    "SkillNotFound",
    "SkillResult",
    "SkillRunner",
    "Summary",
    "ToolSpec",
]


def __getattr__(name: str) -> object:
    """Reading the library does not load the sandbox."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import runner

    return getattr(runner, name)
