"""The command that adds an extra to the Python that is running.

It never asks an index for this package by name: we are not on PyPI, and the name there may be a stranger's.
"""

import re
import shlex
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_TOP = Path(__file__).resolve().parents[2]  # src/ in a checkout, or else site-packages/


def install_command(extra: str) -> str:
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments without pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *_wanted(extra)])


def _wanted(extra: str) -> list[str]:
    if _TOP.name == "src" and (_TOP.parent / "pyproject.toml").is_file():
        return ["-e", f"{_TOP.parent}[{extra}]"]
    # The wheel or URL that we came from may be gone, so name what the extra holds.
    ours = metadata.distributions(name="adaptive-agent")
    lines = next((found.requires or [] for found in ours), [])
    marked = (re.fullmatch(rf"(.+?) *; *extra *== *['\"]{re.escape(extra)}['\"]", line) for line in lines)
    return [match[1] for match in marked if match] or [f".[{extra}]"]
