"""SKILL.md: what makes a skill's folder an Agent Skill, and tells another agent how to run it."""

import json
import re
import shlex

from ..core.wire import well_formed
from .spec import ToolSpec, properties, required, types_of

_MAX_DESCRIPTION = 1024
_PLACEHOLDERS = {"number": 0, "integer": 0, "boolean": False, "array": [], "object": {}, "null": None}

_PAGE = """\
---
name: "{name}"
description: {quoted}
compatibility: Needs the adaptive-agent command.
metadata:
  version: "{version}"
---

# {name}

{description}

## Run it

Run this in the folder that holds the data. `SKILLS` is the parent of the folder that this file is in.

```sh
adaptive-agent skills run {name} --skills-dir SKILLS --workspace . --input {example}
```

It prints the result as JSON. Paths in the input are relative to the workspace. If the skill would change
files, it shows the changes, makes none and exits with status 3. Add `--yes` to make them;
`adaptive-agent undo --workspace .` takes them back.

If you are connected to `adaptive-agent mcp`, call its tool `{name}` instead.
Do not run `tool.py` directly: it relies on the sandbox and on the table functions provided there.

## Input

```json
{schema}
```

<!-- Written again each time the skill is saved. A copy that was edited is kept as a .bak file. -->
"""


def render(spec: ToolSpec, version: int) -> str:
    description = " ".join(well_formed(spec.description).split()) or spec.name
    fields = properties(spec.input_schema)
    example = {
        name: _PLACEHOLDERS.get(next(iter(types_of(fields.get(name))), ""), "...")
        for name in required(spec.input_schema)
    }
    page = _PAGE.format(
        name=spec.name,
        quoted=_quoted(description[:_MAX_DESCRIPTION]),
        version=version,
        description="".join(char for char in description if char.isprintable()),
        example=shlex.quote(json.dumps(example, ensure_ascii=False)),
        schema=json.dumps(spec.input_schema, ensure_ascii=False, indent=2),
    )
    return well_formed(page)


def is_generated(page: str, spec: ToolSpec, version: int) -> bool:
    """Is it what a save of this version wrote, in this format or in format 1?"""
    return page.split() in (render(spec, version).split(), f"# {spec.name} {spec.description}".split())


def _quoted(text: str) -> str:
    """A YAML string. Readers cut the front matter at any three hyphens, so runs of them are escaped."""
    escaped = "".join(c if c.isprintable() and c not in '"\\' else _escape(c) for c in text)
    return '"' + re.sub(r"(?<=-)-", r"\\x2d", escaped) + '"'


def _escape(char: str) -> str:
    return f"\\{char}" if char.isprintable() else f"\\U{ord(char):08x}"
