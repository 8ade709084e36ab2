"""`doctor`: is everything in place? It asks no model to generate, and downloads and creates nothing."""

from __future__ import annotations

import argparse
import asyncio
import os
import platform
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from .. import __version__
from ..core.errors import AgentError
from ..core.extras import install_command
from ..models.protocol import Health
from . import lines, wiring
from .exits import Exit
from .output import Line, Style, stdout
from .settings import Settings
from .signals import Signals

_AGENTS = ("codex", "claude", "cursor")
_STYLES: dict[str, Style] = {"ok": "good", "WARN": "warning", "FAIL": "error", "--": "plain"}
_EXTRAS = {
    "local": ("xllamacpp", "gguf", "huggingface_hub"),
    "data": ("duckdb", "openpyxl", "matplotlib", "pandas", "sklearn", "statsmodels", "pdfplumber"),
    "server": ("starlette", "uvicorn", "ag_ui"),
    "mcp": ("mcp",),
    "postgres": ("psycopg",),
    "otel": ("opentelemetry",),
}


def configure(parser: argparse.ArgumentParser) -> None:
    wiring.add_agent_option(parser)
    wiring.add_workspace_option(parser)


def run(args: argparse.Namespace) -> int:
    return Signals().run(_examine(wiring.settings_with_warnings(), args))


async def _examine(settings: Settings, args: argparse.Namespace) -> int:
    """Only what the chosen agent needs can fail the check. The rest is for information."""
    needed = {"workspace": _folder_health(wiring.workspace_folder(settings, args))}
    needed["logs"] = _folder_health(settings.log_dir)
    needed["skills"] = _folder_health(settings.skills_dir)
    needed["store"] = await _store_health(settings)
    if args.agent == "builder":
        needed |= await _model_health(settings)
        needed["sandbox"] = sandbox_health(settings, wiring.workspace_folder(settings, args))
        drivers = [wiring.hosted_driver(name, settings) for name in _AGENTS]
        others = dict(zip(_AGENTS, await asyncio.gather(*(d.health() for d in drivers)), strict=True))
    else:
        driver, others = wiring.hosted_driver(args.agent, settings), {}
        health = await driver.health()
        needed[driver.name] = Health(health.ok, health.detail)
    report: list[Line] = [("heading", f"adaptive-agent {__version__}, Python {platform.python_version()}")]
    for name, found in needed.items():
        report += _row(name, found.detail, "FAIL" if not found.ok else "WARN" if found.warning else "ok")
    for name, other in others.items():
        report += _row(name, other.detail, "ok" if other.ok else "--")
    stdout().show([*report, *_row("extras", _extras(), "--")])
    return Exit.DONE if all(found.ok for found in needed.values()) else Exit.FAILED


def sandbox_health(settings: Settings, workspace: Path) -> Health:
    from ..sandbox import SandboxUnavailable, probe

    try:
        tier = probe(settings.sandbox, workspace)
    except SandboxUnavailable as error:
        return Health(False, f"unavailable. {error}")
    network = "; network allowed" if settings.network_default == "allow" else ""
    return Health(True, f"{tier.name} ({tier.description.rstrip('.')}){network}", settings.sandbox == "off")


async def _model_health(settings: Settings) -> dict[str, Health]:
    from .providers import build_model, second_model

    found = {"model": await build_model(settings).check()}
    return found | ({"2nd model": await second.check()} if (second := second_model(settings)) else {})


async def _store_health(settings: Settings) -> Health:
    from ..stores.sqlite import SqliteStore

    try:
        with closing(wiring.build_store(settings)) as store:
            if isinstance(store, SqliteStore) and not (folder := _folder_health(store.path.parent)).ok:
                return folder
            return Health(True, await store.database.check())
    except AgentError as error:
        return Health(False, str(error))


def _folder_health(folder: Path) -> Health:
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    if not nearest.is_dir():
        return Health(False, f"{nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        return Health(False, f"{nearest} cannot be written.")
    disk = os.statvfs(nearest)
    if disk.f_blocks and not disk.f_bavail:
        return Health(False, f"The disk that holds {nearest} is full.")
    return Health(True, str(folder) if nearest == folder else f"{folder} (made on first use)")


def _extras() -> str:
    installed = [extra for extra, packages in _EXTRAS.items() if all(map(find_spec, packages))]
    missing = [extra for extra in _EXTRAS if extra not in installed]
    summary = f"installed: {', '.join(installed) or 'none'}; not installed: {', '.join(missing) or 'none'}"
    return "\n".join([summary, *(f"[{extra}]: {install_command(extra)}" for extra in missing)])


def _row(name: str, detail: str, mark: str) -> list[Line]:
    first, _, rest = detail.partition("\n")
    return [(_STYLES[mark], f"{mark:<5}{name:<10} {first}"), *lines.block("plain", rest, " " * 16)]
