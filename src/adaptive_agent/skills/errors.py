"""What the library refuses, in words fit for the user and the model."""

from ..core.changes import Change
from ..core.errors import AgentError


class SkillError(AgentError):
    """A skill cannot be read, saved or run."""


class SkillNotFound(SkillError):
    """No skill has this name."""


class BadName(SkillNotFound):
    """No skill could have this name."""


class BadInput(SkillError):
    """The input breaks the skill's schema. Nothing was run."""


class NotApproved(SkillError):
    """The skill needs something that was not allowed. `changes` are those that were not made."""

    def __init__(self, message: str, changes: tuple[Change, ...] = ()) -> None:
        super().__init__(message)
        self.changes = changes


class SkillFailed(SkillError):
    """The skill's code raised an error or broke a limit. No file in the workspace was changed."""

    drift: tuple[str, ...] = ()  # how its input differs from what it was saved on; also in the message


class NewerFormat(SkillError):
    """A later release wrote this skill, so this one leaves it alone."""
