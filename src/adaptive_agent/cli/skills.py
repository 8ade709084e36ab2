"""`skills`: list, show, run, test, roll back and remove saved skills. None of it needs a model."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import to_builtins

from ..skills import BadInput, Library, NotApproved, SkillError, SkillNotFound
from ..skills.spec import signature
from ..workspace.display import visible
from . import lines, wiring
from .exits import Exit, UsageError
from .output import Line, stderr, stdout
from .settings import Settings

if TYPE_CHECKING:
    from ..sandbox import Packages
    from ..skills.records import Version
    from ..skills.runner import SkillRunner


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str, *, named: bool = True) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if named:
            added.add_argument("name", metavar="NAME")
        add_library_option(added)
        return added

    listing = action("list", "list the skills, or search them", named=False)
    listing.add_argument("words", metavar="WORD", nargs="*", help="list only the skills that fit, best first")
    listing.add_argument("--json", action="store_true", help="print one JSON object for each skill")
    action("show", "show a skill's input, code, history and diffs")
    running = action("run", "run a skill and print its result as JSON")
    running.add_argument("--input", metavar="JSON", default="{}", help="an object, or - for standard input")
    running.add_argument("--yes", "-y", action="store_true", help="apply its changes to files without asking")
    running.add_argument(
        "--json", action="store_true", help="print the value with its changes, notes and drift"
    )
    wiring.add_workspace_option(running)
    testing = action("test", "run the regression cases", named=False)
    testing.add_argument("names", metavar="NAME", nargs="*", help="the skills to test (default: all)")
    back = action("rollback", "go back to an earlier version, or drop an edit made outside the agent")
    back.add_argument("version", metavar="VERSION", nargs="?", type=int, help="default: the one before")
    action("remove", "move a skill out of the library")


def add_library_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skills-dir", metavar="DIR", help="the library (default: ./skills)")


def run(args: argparse.Namespace) -> int:
    settings = wiring.settings_with_warnings()
    library = Library(_library_folder(settings, args))
    try:
        if args.action in ("run", "test"):
            from . import skills_run

            if args.action == "run":
                return skills_run.run_one(build_runner(settings, args), args)
            return skills_run.test(library, settings, args.names)
        {"list": _list, "show": _show, "rollback": _rollback, "remove": _remove}[args.action](library, args)
    except (SkillNotFound, BadInput) as error:
        raise UsageError(str(error)) from error
    except SkillError as error:
        stderr().show(lines.labelled("error", "error: ", str(error)))
        return Exit.NEEDS_PERSON if isinstance(error, NotApproved) else Exit.FAILED
    finally:
        show_warnings(library)
    return Exit.DONE


def build_runner(settings: Settings, args: argparse.Namespace) -> SkillRunner:
    from ..skills.runner import SkillRunner

    wiring.warn_if_unconfined(settings)
    return SkillRunner(
        _library_folder(settings, args),
        workspace=wiring.workspace_folder(settings, args, create=True),
        sandbox=settings.sandbox,
        network=settings.network_default == "allow",
        tool_timeout=settings.tool_timeout_sec,
        max_output_bytes=settings.max_output_bytes,
        hidden=wiring.hidden_paths(settings),
        packages=checked_packages(settings),
    )


def checked_packages(settings: Settings) -> Packages:
    from ..sandbox import available_packages

    try:
        available_packages(settings.packages)
    except ValueError as error:
        raise UsageError(f"AGENT_PACKAGES: {error}") from None
    return settings.packages


def show_warnings(library: Library) -> None:
    stderr().show(("warning", f"warning: {visible(text)}") for text in library.drain_warnings())


def _library_folder(settings: Settings, args: argparse.Namespace) -> Path:
    if args.skills_dir == "":
        raise UsageError("--skills-dir is empty. Name the folder that holds the skills.")
    return settings.skills_dir if args.skills_dir is None else Path(os.path.expanduser(args.skills_dir))


def _list(library: Library, args: argparse.Namespace) -> None:
    skills = library.summaries(" ".join(args.words))
    if not skills:
        stderr().say(f"No skill in {library.root} fits." if args.words else f"No skills in {library.root}.")
    if args.json:
        stdout().json_lines(map(to_builtins, skills))
        return
    for skill in skills:
        use = f"version {skill.version}, uses {skill.uses}, failures {skill.failures}"
        state = ", edited and not approved" if skill.edited else ""
        summary = visible(" ".join(skill.description.split())[:200])
        stdout().show([("heading", f"{skill.name}  ({use}{state})"), ("plain", f"    {summary}")])


def _show(library: Library, args: argparse.Namespace) -> None:
    from ..skills.review import edited_permission

    skill, history = library.load(args.name), library.history(args.name)
    spec = skill.spec
    shown: list[Line] = [
        ("heading", f"{spec.name}, version {skill.version}"),
        *lines.block("plain", spec.description),
        ("plain", f"input: {visible(', '.join(signature(spec.input_schema))) or 'none'}"),
        ("plain", f"uses: {skill.uses}, failures: {skill.failures}"),
        ("plain", f"folder: {visible(str(library.root / spec.name))}"),
        ("heading", "code:"),
        *lines.block("plain", spec.code),
    ]
    if skill.edited:
        shown.append(("warning", "edited outside the agent, and not approved:"))
        shown += _coloured(edited_permission(library, skill).detail)
    shown.append(("heading", "history:"))
    for before, version in reversed(list(zip([None, *history], history, strict=False))):
        current = " (current)" if version.version == skill.version else ""
        saved = f"saved {visible(version.saved_at)}, regression cases: {len(version.cases)}"
        shown.append(("heading", f"  version {version.version}{current}, {saved}"))
        shown += _changes(before, version) if before else []
    stdout().show(shown)


def _changes(old: Version, new: Version) -> Iterator[Line]:
    from ..skills.review import diff

    for field in ("description", "input_schema", "output_schema", "entrypoint"):
        if getattr(old, field) != getattr(new, field):
            was, now = (json.dumps(getattr(version, field), ensure_ascii=False) for version in (old, new))
            yield "note", f"    {field.replace('_', ' ')}: {was} -> {now}"
    yield from _coloured(diff(old.code, new.code, f"version {old.version}", f"version {new.version}"))


def _coloured(diff: str) -> Iterator[Line]:
    for line in diff.split("\n") if diff else ():
        yield "added" if line[:1] == "+" else "removed" if line[:1] == "-" else "context", f"    {line}"


def _rollback(library: Library, args: argparse.Namespace) -> None:
    skill = library.rollback(args.name, args.version)
    stdout().say(f"{args.name} is now at version {skill.version}.")


def _remove(library: Library, args: argparse.Namespace) -> None:
    kept = visible(str(library.remove(args.name)))
    stdout().say(f"Removed {args.name}. Its files, with any data in its regression cases, are now in {kept}.")
