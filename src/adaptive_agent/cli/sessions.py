"""`sessions`: list, show, export and delete stored conversations."""

from __future__ import annotations

import argparse
import time

from msgspec import structs

from ..core import events as e
from ..core.decisions import Question
from ..core.result import Result
from ..core.sessions import MemoryStore, Session, Store, transcripts
from ..stores.remote import RemoteRuns
from ..stores.sqlite import SqliteStore
from ..stores.store import SqlStore
from ..workspace.display import visible
from . import findings, lines, wiring
from .exits import Exit, UsageError
from .output import Line, stdout
from .screen import padded, width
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
        ("show", _show, "print a session's turns, and its runs that did not finish"),
        ("export", _export, "print a session as JSON, a script or a notebook"),
        ("delete", _delete, "delete a session and the logs of its runs"),
    ):
        action = actions.add_parser(name, help=summary, allow_abbrev=False)
        action.set_defaults(act=act)
        if act is _list:
            action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=_JSON_HELP)
        else:
            action.add_argument("key", metavar="KEY")
        if act is _export:
            action.add_argument(
                "--format",
                choices=("json", "script", "notebook"),
                default="json",
                help="json (the default) holds all that is kept; the others run its code without the agent",
            )


def run(args: argparse.Namespace) -> int:
    store: Store = wiring.build_store(wiring.settings_with_warnings())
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
        widths = [min(40, max(map(width, column))) for column in zip(*rows, strict=True)]
        texts = ["  ".join(map(padded, row, widths)).rstrip() for row in rows]
        stdout().show([("heading", texts[0]), *(("plain", text) for text in texts[1:])])
    return Exit.DONE


async def _show(store: Store, args: argparse.Namespace) -> int:
    session, logs = await _kept(store, args.key, finished_logs=False)
    updated = f"updated {_when(session.updated_at)}" if session.exchanges else "no finished turn"
    shown: list[Line] = [("heading", f"{visible(session.key)} ({session.driver}, {updated})")]
    for exchange in session.exchanges:
        result = exchange.result
        shown += [*_asked(exchange.prompt), *lines.labelled("plain", "agent: ", result.text)]
        shown += [*_effects(result), *findings.grounds(result)]
        shown.append(("warning" if result.verdict == "disputed" else "note", f"verdict: {result.verdict}"))
        shown += [*findings.disputed(result.values), *findings.undisputed(result.values)]
    if logs:
        shown += [
            ("plain", ""),
            ("heading", "Runs that did not finish, and are no part of the conversation:"),
        ]
        shown += [line for log in logs.values() for line in _unfinished(log)]
    stdout().show(shown)
    return Exit.DONE


def _asked(prompt: str) -> list[Line]:
    return [("plain", ""), *lines.labelled("heading", "you: ", prompt)]


def _effects(result: Result) -> list[Line]:
    shown: list[Line] = [("note", f"{change.kind}: {visible(change.path)}") for change in result.changes]
    return shown + [("warning", f"{item.reason}: {visible(item.message)}") for item in result.attention]


def _unfinished(log: list[e.Event]) -> list[Line]:
    start, end = log[0], log[-1]
    shown = _asked(start.prompt) if isinstance(start, e.RunStarted) else []
    if isinstance(end, e.RunEnded):
        why = lines.labelled("warning", f"{end.status}: ", end.message or "")
        return [*shown, *_effects(end.result), *why]
    shown.append(("note", "still running"))
    settled = {event.id for event in log if isinstance(event, e.DecisionEnded)}
    for event in log:
        if isinstance(event, e.DecisionStarted) and event.id not in settled:
            asked = event.request
            question = asked.text if isinstance(asked, Question) else lines.question(asked)
            shown += lines.labelled("warning", "waiting for a reply: ", question)
    return shown


async def _export(store: Store, args: argparse.Namespace) -> int:
    session, logs = await _kept(store, args.key, finished_logs=args.format == "json")
    if args.format != "json":
        from ..analysis.export import export

        stdout().document(export(session.exchanges, args.format))
        return Exit.DONE
    runs = [{"run_id": run_id, "events": log} for run_id, log in logs.items()]
    transcript = await transcripts(store).transcript(args.key)
    turns = transcript.turns if transcript else ()
    stdout().json_lines(
        [{"version": EXPORT_VERSION, **structs.asdict(session), "turns": turns, "runs": runs}]
    )
    return Exit.DONE


async def _delete(store: Store, args: argparse.Namespace) -> int:
    if not await store.delete(args.key):
        raise _unknown(args.key)
    stdout().say(f"Deleted the session {visible(args.key)}.")
    return Exit.DONE


async def _kept(store: Store, key: str, *, finished_logs: bool) -> tuple[Session, dict[str, list[e.Event]]]:
    """The session and its run logs. One whose runs all failed has only the logs."""
    session, logs = await store.get(key), {}
    if isinstance(store, SqlStore):
        finished = {one.run_id for one in session.exchanges} if session else set()
        logs = await RemoteRuns(store.database).logs(key, skip=() if finished_logs else finished)
        if logs.keys() - finished:  # one of them may have finished meanwhile
            session = await store.get(key)
    if session is None:
        starts = [log[0] for log in logs.values() if isinstance(log[0], e.RunStarted)]
        if not (starts or await transcripts(store).transcript(key, last=0)):
            raise _unknown(key)
        session = Session(key=key, driver=starts[-1].driver if starts else "unknown")
    if not finished_logs:
        for exchange in session.exchanges:
            logs.pop(exchange.run_id, None)
    return session, logs


def _unknown(key: str) -> UsageError:
    return UsageError(f"There is no session {key!r}. To see them all, run: adaptive-agent sessions")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
