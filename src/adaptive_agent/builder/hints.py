"""Reminders of how to read these very files, since a small model heeds what it read last."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..workspace import Stage
from .named_files import absent_files

_NAMED_TABLES = 5


def code_hint(paths: Sequence[str], request: str, stage: Stage) -> str:
    from ..tables import is_table_name

    if not (calls := _reads(paths)):
        return ""
    if any(map(is_table_name, absent_files(request, stage))):
        calls.append("write_table(path, rows)")
    return f"(Code has no pandas. Use {', '.join(calls)} and plain Python.)"


def loading_advice(paths: Sequence[str]) -> str:
    return f"Begin with {', '.join(calls)}" if (calls := _reads(paths)) else ""


def _reads(paths: Sequence[str]) -> list[str]:
    from ..tables import is_table_name

    tables = [json.dumps(path, ensure_ascii=False) for path in paths if is_table_name(path)]
    return [f"{'rows = ' * (len(tables) == 1)}read_table({path})" for path in tables[:_NAMED_TABLES]]
