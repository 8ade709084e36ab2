"""The one system on which nothing runs, and what to do there."""

import sys

WINDOWS = "adaptive-agent does not run on native Windows: run `wsl --install`, and use it inside WSL2."


def refuse_windows() -> None:
    """Call before importing what needs POSIX, which would fail with a name that explains nothing."""
    if sys.platform == "win32":
        raise ImportError(WINDOWS)
