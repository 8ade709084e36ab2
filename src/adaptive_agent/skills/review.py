"""What a person is shown before code that was edited outside the agent may run."""

from difflib import unified_diff

from ..core.decisions import Permission
from .library import Library, Skill


def edited_permission(library: Library, skill: Skill) -> Permission:
    """The detail is never cut short, since the approval covers all of the code."""
    name = skill.spec.name
    approved = next((old for old in library.history(name) if old.version == skill.version), None)
    difference = approved and diff(approved.code, skill.spec.code, f"version {skill.version}", "tool.py")
    return Permission(
        "run_edited_skill",
        f"The skill {name} was edited outside the agent. Approve its new code and run it?",
        difference or skill.spec.code,
        needs_person=True,
    )


def diff(old: str, new: str, old_label: str, new_label: str) -> str:
    return "\n".join(unified_diff(_lines(old), _lines(new), old_label, new_label, lineterm=""))


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line here, so that any other control character stays in view."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
