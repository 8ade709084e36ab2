"""Whose saved skills a caller sees. A skill holds its author's code, and samples of their data."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.agent import Agent
from ..stores.sqlite import SqliteStore
from .access import Caller
from .options import Config


def skill_options(agent: Agent, config: Config) -> Mapping[str, Any] | None:
    """`SkillRunner`'s arguments, or None if the server has no library."""
    return config.skills or getattr(agent.driver, "skill_options", None)


def library_of(caller: Caller, agent: Agent, config: Config) -> Path | None:
    """A caller's own lies inside the host's, where it is hidden with it and is not listed as a skill."""
    if (options := skill_options(agent, config)) is None:
        return None
    root = Path(config.run_options.get("skills_dir") or options["skills_dir"]).absolute()
    if not caller.id or config.share_skills:
        return root
    # By digest, since ids may be long or differ only in case.
    return root / ".callers" / hashlib.sha256(caller.id.encode(errors="surrogatepass")).hexdigest()[:32]


def private_paths(agent: Agent, config: Config) -> list[Path]:
    """What no caller may reach: hidden paths, and the store and the library, which hold every caller's."""
    store = agent.store.files if isinstance(agent.store, SqliteStore) else ()
    libraries = (
        library_of(Caller(""), agent, config),
        (skill_options(agent, config) or {}).get("skills_dir"),
    )
    paths = [*config.hidden, *getattr(agent.driver, "hidden", ()), *store, *filter(None, libraries)]
    return [*map(Path, paths)]
