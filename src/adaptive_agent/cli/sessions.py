"""`sessions`: list, show, export and delete stored conversations."""

from __future__ import annotations

import argparse
import time

from msgspec import structs

from ..core.sessions import MemoryStore, Session, Store
from ..stores.sqlite import SqliteStore
from ..workspace.display import visible
from . import lines, wiring
from .exits import Exit, UsageError
from .output import Line, stdout
from .signals import Signals

EXPORT_VERSION = 1
_TITLE_CHARS = 60
_JSON_HELP = "list each session as a line of JSON"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(act=_list)
    parser.add_argument("--json", action="store_true", help=_JSON_HELP)
    actions = parser.add_subparsers(metavar="ACTION", title="actions")
    for name, act, summary in (
        ("list", _list, "list the sessions, newest first (the default)"),
        ("show", _show, "print a session's turns"),
        ("export", _export, "print all that is kept of a session, as JSON"),
        ("delete", _delete, "delete a session and the logs of its runs"),
    ):
        action = actions.add_parser(name, help=summary, allow_abbrev=False)
        action.set_defaults(act=act)
        if act is _list:
            action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=_JSON_HELP)
        else:
            action.add_argument("key", metavar="KEY")


def run(args: argparse.Namespace) -> int:
    store = wiring.build_store(wiring.settings_with_warnings())
    if isinstance(store, SqliteStore) and not store.path.exists():
        store = MemoryStore()  # looking creates nothing
    return Signals().run(args.act(store, args))


async def _list(store: Store, args: argparse.Namespace) -> int:
    sessions = await store.sessions()
    if args.json:
        stdout().json_lines(sessions)
    elif not sessions:
        stdout().say('No sessions yet. Begin one with: adaptive-agent run "TASK" --session KEY')
    else:
        rows = [("KEY", "AGENT", "TURNS", "UPDATED", "FIRST REQUEST")]
        for one in sessions:
            title = " ".join(one.title.split())[:_TITLE_CHARS]
            rows.append((visible(one.key), one.driver, str(one.turns), _when(one.updated_at), title))
        widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
        texts = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        stdout().show([("heading", texts[0]), *(("plain", text) for text in texts[1:])])
    return Exit.DONE


async def _show(store: Store, args: argparse.Namespace) -> int:
    session = await _existing(store, args.key)
    heading = f"{visible(session.key)} ({session.driver}, updated {_when(session.updated_at)})"
    shown: list[Line] = [("heading", heading)]
    for exchange in session.exchanges:
        result = exchange.result
        shown += [("plain", ""), *lines.labelled("heading", "you: ", exchange.prompt)]
        shown += lines.labelled("plain", "agent: ", result.text)
        shown += [("note", f"{change.kind}: {visible(change.path)}") for change in result.changes]
        shown += [("warning", f"{item.reason}: {visible(item.message)}") for item in result.attention]
        shown.append(("warning" if result.verdict == "disputed" else "note", f"verdict: {result.verdict}"))
    stdout().show(shown)
    return Exit.DONE


async def _export(store: Store, args: argparse.Namespace) -> int:
    stdout().json_lines([{"version": EXPORT_VERSION, **structs.asdict(await _existing(store, args.key))}])
    return Exit.DONE


async def _delete(store: Store, args: argparse.Namespace) -> int:
    if not await store.delete(args.key):
        raise _unknown(args.key)
    stdout().say(f"Deleted the session {visible(args.key)}.")
    return Exit.DONE


async def _existing(store: Store, key: str) -> Session:
    if (session := await store.get(key)) is None:
        raise _unknown(key)
    return session


def _unknown(key: str) -> UsageError:
    return UsageError(f"There is no session {key!r}. To see them all, run: adaptive-agent sessions")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
