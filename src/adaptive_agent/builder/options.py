"""The builder's settings, once they have been checked."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..sandbox import Limits, Mode, Packages

Verify = Literal["full", "checks"]
DialectName = Literal["auto", "native", "text"]


class Options(Struct, frozen=True, kw_only=True):
    dialect: DialectName
    skills_dir: Path | None
    docs_dir: Path | None
    verify: Verify
    sandbox: Mode
    limits: Limits
    packages: Packages
    max_iterations: int
    max_fix_retries: int
    compaction_threshold: int | None
    hidden: tuple[Path, ...]
