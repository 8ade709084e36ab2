"""What is checked before saving is offered. The findings are for the user; none of them forbids the save."""

import asyncio
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ..core.errors import AgentError
from ..sandbox import Execution, Sandbox
from ..workspace import Stage
from . import records, samples
from .cases import Bench, differences, given_by, open_bench
from .errors import SkillError, SkillFailed, SkillNotFound
from .library import Library
from .records import Case
from .spec import ToolSpec
from .variants import variants

_MAX_CASES = 5
_TIMEOUTS = 2  # all the checks together may take this many tool timeouts
_LEAST_SECONDS = 10.0
_UNTESTED = "It could not be checked for a hard-coded result"


class Audit(Struct, frozen=True):
    notes: tuple[str, ...]
    cases: tuple[Case, ...]  # to save with the tool


async def audit(
    library: Library,
    spec: ToolSpec,
    input: dict[str, Any],
    execution: Execution,
    sandbox: Sandbox,
    before: Stage,
) -> Audit:
    """`execution` is the tool's successful call on `input`, and `before` the files as it found them."""
    old, notes = await asyncio.to_thread(_old_cases, library, spec.name)
    if sandbox.mode == "off":  # unconfined code may have effects that must not be repeated
        return Audit((*notes, "The sandbox is off, so the tool was not run again to check it."), old)
    cases = list(old)
    # The user's answer is waiting, so whatever goes wrong here costs only the check.
    try:
        async with (
            asyncio.timeout(max(_TIMEOUTS * sandbox.limits.timeout, _LEAST_SECONDS)),
            open_bench(sandbox.limits, sandbox.mode, sandbox.packages) as bench,
        ):
            cases, changed = await _replay(bench, spec, old)
            notes += changed
            call = await _copied_call(bench, spec, input, execution, before)
            notes += await _probe(bench, spec, call, execution)
            if case := await _small_case(bench, spec, call):
                notes += _disclosure(case, before)
                others = [other for other in cases if (other.input, other.files) != (case.input, case.files)]
                cases = [*others[1 - _MAX_CASES :], case]
            else:
                notes.append("It has no new regression case: its data could not be cut down to a small one.")
    except (AgentError, OSError, RecursionError) as error:
        why = "it took too long." if isinstance(error, TimeoutError) else error
        notes.append(f"It is not fully checked, and has no new regression case. On an offline copy: {why}")
    return Audit(tuple(notes), tuple(cases))


def _old_cases(library: Library, name: str) -> tuple[tuple[Case, ...], list[str]]:
    try:
        return library.cases(name), [f"This adds a version to the saved skill {name}."]
    except SkillNotFound:
        return (), []
    except SkillError as error:
        return (), [f"{error} Its earlier regression cases were not run."]


async def _replay(bench: Bench, spec: ToolSpec, old: Sequence[Case]) -> tuple[list[Case], list[str]]:
    """The old cases as the new code answers them, and what changed."""
    kept, notes = [], []
    for number, case in enumerate(old, 1):
        try:
            if clauses := differences(case, await bench.observe(spec, case)):
                case = await bench.record(spec, case)
                notes.append(f"Regression case {number} changed: {'; '.join(clauses)}.")
            kept.append(case)
        except SkillFailed as error:
            notes.append(f"Regression case {number} now fails, and saving drops it: {error}")
    return kept, notes or (["It passes the regression cases of the saved version."] if old else [])


async def _copied_call(
    bench: Bench, spec: ToolSpec, input: dict[str, Any], execution: Execution, before: Stage
) -> Case:
    """The call, made again on as little of the user's data as gives the same result."""
    call = await bench.record(spec, await asyncio.to_thread(samples.gather, before, input, execution))
    if execution.read or _reproduces(call, execution):
        return call
    # It opened no file, so it may have looked at which files there are.
    listed = await asyncio.to_thread(samples.gather, before, input, execution, ["."])
    listed = await bench.record(spec, listed)
    return listed if differences(call, listed) else call


def _reproduces(call: Case, execution: Execution) -> bool:
    return call.value_varies or call.value == given_by(execution)


async def _probe(bench: Bench, spec: ToolSpec, call: Case, execution: Execution) -> list[str]:
    """Nothing, if the outcome moves with the input."""
    ran = False
    for variant in variants(call, {*call.written, *call.folders}):
        try:
            if differences(call, await bench.observe(spec, variant)):
                return []
            ran = True
        except SkillFailed:
            continue
    if call.removed and not execution.read:  # what it deletes need not depend on any content
        return []
    if call.value_varies or any(output.sha256 is None for output in call.written.values()):
        return [f"{_UNTESTED}: its result differs from run to run."]
    if not _reproduces(call, execution):
        return [f"{_UNTESTED}: it gives another result on a copy of its input."]
    if ran:
        return ["Possibly hard-coded: its result stayed the same on changed copies of its input."]
    if not call.files and all(isinstance(v, str) and v in call.written for v in call.input.values()):
        return ["Possibly hard-coded: it takes no data and reads no file."]
    return [f"{_UNTESTED}: it ran on no changed copy of its input."]


async def _small_case(bench: Bench, spec: ToolSpec, call: Case) -> Case | None:
    case = await asyncio.to_thread(samples.shrink, call)
    if sum(map(len, case.files.values())) > samples.KEPT_BYTES:
        return None
    try:
        case = call if case == call else await bench.record(spec, case)
    except SkillFailed:
        return None
    return case if len(records.encode(case)) <= 2 * samples.KEPT_BYTES else None


def _disclosure(case: Case, before: Stage) -> list[str]:
    held = [
        f"{'a copy' if before.read(path, len(data) + 1) == data else 'part'} of {path}"
        for path, data in list(case.files.items())[:5]
    ]
    if len(case.files) > len(held):
        held.append(f"{len(case.files) - len(held)} more files")
    listed = ", ".join([*held, "the input and the result"])
    return [f"A regression case is saved with it, and holds your data: {listed}."]
