"""Which skills an MCP client is shown, and how. One odd skill must not make a model refuse the whole list."""

import re
from collections.abc import Sequence
from typing import Any

from ..core.schemas import schema_fault
from ..core.wire import scrubbed, well_formed
from .records import Manifest
from .spec import properties, required, signature, types_of

MAX_LISTED = 40  # every listed tool costs the client's model tokens on every request
_MAX_NAME = 64 - len("mcp__skills__")  # model APIs cap a tool's name, with the client's prefix
_FIELD = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # and the names of its fields
_MAX_DESCRIPTION = 1024

# No skill's name has an underscore, so these cannot clash.
FIND = {
    "name": "find_skills",
    "description": "Search the saved skills by words. Only some of them are listed as tools.",
    "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    "annotations": {"readOnlyHint": True},
}
RUN = {
    "name": "run_skill",
    "description": "Run a saved skill that find_skills gave.",
    "inputSchema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "input": {"type": "object"}},
        "required": ["name", "input"],
    },
}


def tools(skills: Sequence[tuple[str, Manifest]]) -> list[dict[str, Any]]:
    """The most used skills by name, and the two tools that reach the rest, if there is a rest."""
    fitting = (skill for skill in skills if len(skill[0]) <= _MAX_NAME)
    chosen = sorted(fitting, key=lambda skill: -skill[1].usage_count)[:MAX_LISTED]
    listed = [_tool(*skill) for skill in sorted(chosen, key=lambda skill: skill[0])]
    return listed if len(listed) == len(skills) else [*listed, FIND, RUN]


def _tool(name: str, manifest: Manifest) -> dict[str, Any]:
    schema, description = manifest.input_schema, manifest.description[:_MAX_DESCRIPTION]
    fields, needed = properties(schema), required(schema)
    if not all(map(_FIELD.fullmatch, [*fields, *needed])):
        description += f"\nIts input has these fields: {', '.join(signature(schema))}."
        fields, needed, kept = {}, [], {"additionalProperties": True}
    elif schema_fault(schema):
        fields = {key: {"type": types} if (types := types_of(f)) else {} for key, f in fields.items()}
        kept = {}
    else:
        kept = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    fields = {key: field if isinstance(field, dict) else {} for key, field in fields.items()}
    offered = {"type": "object", "properties": fields, "required": list(dict.fromkeys(needed)), **kept}
    return {"name": name, "description": well_formed(description), "inputSchema": scrubbed(offered)}
