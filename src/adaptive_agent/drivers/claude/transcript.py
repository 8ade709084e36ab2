"""Points a transcript of Claude Code's back at the turn that a session goes on from.

A process that exits marks its own last message as the transcript's end, and only the branch with that mark
can be resumed. So a process that idled on one host can hide the turns that another host has run since.
"""

import glob
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def mark_end(env: Mapping[str, str], session: str, entry: str) -> bool:
    """Whether the entry is there, and is now marked."""
    home = env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or os.path.expanduser("~"), ".claude")
    mark = json.dumps({"type": "last-prompt", "leafUuid": entry, "sessionId": session}, separators=(",", ":"))
    marked = False
    for path in Path(home).glob(f"projects/*/{glob.escape(session)}.jsonl"):
        with suppress(OSError), path.open("a+b") as file:
            file.seek(0)
            if any(f'"uuid":"{entry}"'.encode() in line for line in file):
                file.write(f"{mark}\n".encode())
                marked = True
    return marked
