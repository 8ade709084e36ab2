"""Where a workspace's checkpoints are kept: outside it, where `rm -rf` and `git clean` do not reach."""

import os
from pathlib import Path


def vaults() -> Path | None:
    """None for a user with no home."""
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.expanduser("~/.local/state")
    return Path(state, "adaptive-agent", "checkpoints") if os.path.isabs(state) else None


def vault_folder(root: Path) -> Path | None:
    import hashlib

    above = vaults()
    return above and above / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
