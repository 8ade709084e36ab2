"""The constant opening of every request: rules and one worked example, kept in the files beside this one."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from ...models.protocol import Message
from ...sandbox import available_packages


@cache
def opening(name: str) -> tuple[Message, ...]:
    text = Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8")
    text = text.replace("$libraries", ", ".join(["the standard library", *available_packages()]))
    parts: list[Any] = re.split(r"^### (\w+)\n", text, flags=re.MULTILINE)[1:]
    return tuple(Message(role, body.strip()) for role, body in zip(parts[::2], parts[1::2], strict=True))
