"""Approved tools, kept on disk: found by search, run with no model, and served to other agents."""

from .errors import BadInput, NotApproved, SkillError, SkillNotFound
from .library import Library, Match, Skill
from .spec import ToolSpec

__all__ = ["BadInput", "Library", "Match", "NotApproved", "Skill", "SkillError", "SkillNotFound", "ToolSpec"]
