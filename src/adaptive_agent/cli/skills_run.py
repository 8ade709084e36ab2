"""`skills run` and `skills test`: the two actions that start a sandbox."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from ..core.decisions import Allow, Deny, Permission, Reply
from ..core.gate import policy_reply
from ..core.policy import Policy
from ..sandbox import Limits
from ..skills import Library, NotApproved, SkillError, SkillFailed, SkillNotFound
from ..skills.calling import approved_code
from ..skills.runner import SkillRunner
from ..workspace.display import visible
from . import lines, wiring
from .exits import Exit, UsageError
from .keyboard import PipedInput, approves
from .output import stderr, stdout
from .review import review
from .settings import Settings
from .signals import Signals
from .skills import checked_packages

if TYPE_CHECKING:
    from ..skills.cases import Bench

_LARGEST_INPUT = 64 << 20


def run_one(runner: SkillRunner, args: argparse.Namespace) -> int:
    input = _parse_input(args.input)

    async def command() -> int:
        result = await runner.run(args.name, input, approve=partial(_decide, yes=args.yes))
        stderr().show([*lines.block("note", result.printed), *lines.applied(result.changes)])
        stderr().show(line for note in result.remarks() for line in lines.labelled("warning", "note: ", note))
        stdout().json_lines([to_builtins(result) if args.json else result.value])
        return Exit.DONE

    return Signals().run(command())


def test(library: Library, settings: Settings, names: Sequence[str]) -> int:
    from ..skills.cases import open_bench

    wiring.warn_if_unconfined(settings)
    for name in names:
        library.load(name)
    chosen = names or [match.name for match in library.search()]
    damaged = library.drain_warnings()
    stdout().show(("error", f"FAILED: {visible(text)}") for text in damaged)
    if not chosen:
        stderr().say(f"No skills in {library.root}.")

    async def command() -> int:
        limits = Limits(timeout=settings.tool_timeout_sec, output_bytes=settings.max_output_bytes)
        async with open_bench(limits, settings.sandbox, checked_packages(settings)) as bench:
            codes = [await _test_skill(bench, library, name) for name in chosen]
        return Exit.FAILED if damaged or Exit.FAILED in codes else max(codes, default=Exit.DONE)

    return Signals().run(command())


async def _test_skill(bench: Bench, library: Library, name: str) -> Exit:
    from ..skills.cases import differences

    try:
        skill = await approved_code(library, library.load(name), _decide)
        cases = library.cases(name)
    except SkillNotFound:  # removed meanwhile
        return Exit.DONE
    except SkillError as error:
        waits = isinstance(error, NotApproved)
        stdout().say(f"{name}: {'not run' if waits else 'FAILED'}: {visible(str(error))}", "error")
        return Exit.NEEDS_PERSON if waits else Exit.FAILED
    faults = []
    for number, case in enumerate(cases, 1):
        try:
            clauses = differences(case, await bench.observe(skill.spec, case))
        except SkillFailed as error:
            clauses = [str(error)]
        if clauses:
            faults.append(f"    case {number}: {visible('; '.join(clauses))}")
    tally = f"{len(cases) - len(faults)} of {len(cases)} passed" if cases else "no regression cases"
    if faults:
        stdout().say("\n".join([f"{name}: FAILED, {tally}", *faults]), "error")
        return Exit.FAILED
    stdout().say(f"{name}: {tally}", "good" if cases else "warning")
    return Exit.DONE


async def _decide(permission: Permission, *, yes: bool = False) -> Reply:
    stderr().show(lines.request(permission))
    if ruled := policy_reply(Policy(approvals="allow" if yes else "ask"), permission):
        return ruled
    if sys.stdin is None or not sys.stdin.isatty():
        if not permission.needs_person:
            stderr().say("Pass --yes to apply these changes.", "warning")
        return Deny()
    typed = await review(permission, PipedInput(stderr()).reply, stderr().show)
    return Allow() if approves(typed) else Deny()


def _parse_input(given: str) -> dict[str, Any]:
    data = sys.stdin.buffer.read(_LARGEST_INPUT + 1) if given == "-" and sys.stdin else given
    if len(data) > _LARGEST_INPUT:
        raise UsageError(
            f"--input is over {_LARGEST_INPUT >> 20} MiB. Put the data in a file, and name that."
        )
    try:
        input = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"""--input is not valid JSON ({error}). For example: '{{"path": "a.csv"}}'"""
        ) from None
    if not isinstance(input, dict):
        raise UsageError("""--input must be a JSON object, such as '{"path": "a.csv"}'.""")
    return input
