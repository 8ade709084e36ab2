"""The checks that every driver must pass. They need no test framework.

Write a `Rig` that puts a scripted model behind your driver, then run each of `CHECKS` with a new rig and an
empty workspace. No check is skipped: what the capabilities deny has to raise Unsupported.
"""

from __future__ import annotations

import asyncio
import os
from base64 import b64decode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ..core import events as e
from ..core.agent import Agent
from ..core.budget import Budget
from ..core.content import File, Image
from ..core.decisions import Allow, Deny, Permission, PlanReview, Question
from ..core.driver import Driver
from ..core.errors import Unsupported
from ..core.policy import Policy
from ..core.run import Run
from ..core.sessions import MemoryStore
from .streams import assert_legal

__all__ = ["CHECKS", "Ask", "Call", "Fail", "Move", "Propose", "Rig", "Say", "Write"]

T = TypeVar("T")


@dataclass(frozen=True)
class Say:
    """Answer in these pieces. With a `gate`, stall after the first piece until that file exists."""

    pieces: tuple[str, ...]
    thought: str = ""
    gate: Path | None = None


@dataclass(frozen=True)
class Write:
    """Create a file, in a way that needs approval if the agent ever asks for any."""

    path: Path
    text: str


@dataclass(frozen=True)
class Call:
    """Call one of the host's tools."""

    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Ask:
    question: str
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Propose:
    """Submit a plan for review."""

    plan: str


@dataclass(frozen=True)
class Fail:
    """The provider refuses the request with this message, for good."""

    message: str


Move = Say | Write | Call | Ask | Propose | Fail


class Rig(Protocol):
    def driver(self) -> Driver:
        """A new driver, as after a restart of the host."""

    def script(self, *moves: Move) -> str:
        """A prompt to which the model makes these moves in turn. The last one repeats."""

    def heard(self, prompt: str) -> str:
        """All that the model was sent in its latest request for that prompt, earlier turns included.

        An image is there as base64.
        """


CHECKS: list[Callable[[Rig, Path], Awaitable[None]]] = []
_DONE = Say(("Done",))
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"


def _check(check: Callable[[Rig, Path], Awaitable[None]]) -> Callable[[Rig, Path], Awaitable[None]]:
    CHECKS.append(check)
    return check


@_check
async def streams_and_batches(rig: Rig, workspace: Path) -> None:
    move = Say(("Hello ", "세계 ", "again"), thought="Hmm")
    async with Agent(rig.driver(), workspace=workspace) as agent:
        streamed, _ = await _play(agent, rig.script(move), stream=True)
        whole, result = await _play(agent, rig.script(move), stream=False)
    _equal("".join(delta.text for delta in _only(e.TextDelta, streamed)), "Hello 세계 again", "the stream")
    _equal([delta.text for delta in _only(e.TextDelta, whole)], ["Hello 세계 again"], "the batch")
    _equal(result.text, "Hello 세계 again", "the answer")
    _equal(len(_only(e.TextDelta, streamed)) > 1, agent.capabilities.token_level, "token_level")
    thoughts = [end.text for end in _only(e.ReasoningEnded, streamed)]
    _equal(thoughts, ["Hmm"] if agent.capabilities.reasoning else [], "the reasoning")


@_check
async def acts_only_when_approved(rig: Rig, workspace: Path) -> None:
    allowed, denied = workspace / "allowed.txt", workspace / "denied.txt"
    async with Agent(rig.driver(), workspace=workspace, stream=True, policy=Policy(approvals="ask")) as agent:
        if "permission" not in agent.capabilities.decisions:
            _refused(lambda: agent.start("Go"))
            options: dict[str, Any] = {"policy": Policy(approvals="allow")}
        else:
            events, result = await _play(agent, rig.script(Write(denied, "no\n"), _DONE), on_decision=_no)
            _equal([end.reply for end in _only(e.DecisionEnded, events)], [Deny()], "the replies")
            _equal((denied.exists(), result.changes), (False, ()), "the changes after a denial")
            _equal([item.reason for item in result.attention], ["denied"], "the attention")
            options = {"on_decision": lambda _: Allow()}
        events, result = await _play(agent, rig.script(Write(allowed, "yes\n"), _DONE), **options)
    _equal(allowed.read_text(), "yes\n", "the approved file")
    _equal([change.path for change in result.changes], ["allowed.txt"], "the changes")
    _equal([end.ok for end in _only(e.ToolEnded, events)], [True], "the tool calls")
    _equal(len(_only(e.ToolArgumentsDelta, events)) > 1, agent.capabilities.tool_arguments, "tool_arguments")


@_check
async def calls_a_host_function_only_when_approved(rig: Rig, workspace: Path) -> None:
    calls: list[str] = []

    def stock(item: str) -> str:
        """How many are left."""
        calls.append(item)
        return "Seventy-three"

    async with Agent(rig.driver(), workspace=workspace, tools=[stock]) as agent:
        if not agent.capabilities.host_tools:
            return _refused(lambda: agent.start("Go"))
        await _play(agent, rig.script(Call("stock", {"item": "nuts"}), _DONE), on_decision=_no)
        prompt = rig.script(Call("stock", {"item": "bolts"}), _DONE)
        events, _ = await _play(agent, prompt, on_decision=lambda _: Allow())
    _equal(calls, ["bolts"], "the calls")
    _equal("Seventy-three" in rig.heard(prompt), True, "whether the model heard the result")
    ends = _only(e.ToolEnded, events)
    _equal(
        [(end.name, end.arguments, end.ok) for end in ends], [("stock", {"item": "bolts"}, True)], "the tools"
    )
    asked = Permission("host_tool", "Call stock", '{"item":"bolts"}', tool_id=ends[0].id, subject="stock")
    return _equal([one.request for one in _only(e.DecisionStarted, events)], [asked], "the requests")


@_check
async def takes_an_image_a_file_and_instructions(rig: Rig, workspace: Path) -> None:
    agent, prompt = Agent(rig.driver(), workspace=workspace), rig.script(_DONE)
    given: dict[str, Any] = {"files": [File("notes.txt", b"Hello")]}
    expected = ["attachments/notes.txt"]
    for name, value, heard in (
        ("images", [Image(b64decode(_PIXEL))], _PIXEL),
        ("instructions", "Talk like a pirate", "Talk like a pirate"),
    ):
        option: dict[str, Any] = {name: value}
        if getattr(agent.capabilities, name):
            given, expected = given | option, [*expected, heard]
        else:
            _refused(partial(agent.start, "Go", **option))
    await _play(agent, prompt, **given)
    _equal([one for one in expected if one in rig.heard(prompt)], expected, "what the model heard")
    _equal((workspace / "attachments/notes.txt").read_text(), "Hello", "the attached file")


@_check
async def stops_at_a_cap_and_tells_what_it_spent(rig: Rig, workspace: Path) -> None:
    agent = Agent(rig.driver(), workspace=workspace, policy=Policy(approvals="allow"), budget=Budget(steps=1))
    if "steps" not in agent.capabilities.caps:
        return _refused(lambda: agent.start("Go"))
    moves = [Write(workspace / f"{number}.txt", "x\n") for number in range(20)]
    async with agent.start(rig.script(*moves, _DONE)) as run:
        end = await _end(run)
        told = [event.usage async for event in run.events() if isinstance(event, e.UsageUpdated)]
    _equal((end.reason, moves[-1].path.exists()), ("budget", False), "the reason, and the last file")
    return _equal(told[-1:], [end.result.usage], "the last usage in the stream")


@_check
async def has_its_turn_undone_and_hears_of_it(rig: Rig, workspace: Path) -> None:
    from ..workspace import Workspace

    written, unreported = workspace / "written.txt", workspace / "unreported.txt"
    driver, expected = rig.driver(), {"written.txt": "+yes\n"}
    unreported.write_text("old\n")

    def as_a_command_would(run: Run, event: object) -> None:
        if isinstance(event, e.ToolEnded) and not getattr(driver, "stages_changes", False):
            unreported.unlink(missing_ok=True)
            expected["unreported.txt"] = "-old\n"

    options: dict[str, Any] = {"session": "a"} if driver.capabilities.resume else {}
    options["policy"] = Policy(approvals="allow")
    async with Agent(driver, workspace=workspace, checkpoints=True, observers=[as_a_command_would]) as agent:
        _, result = await _play(agent, rig.script(Write(written, "yes\n"), _DONE), **options)
        _equal({change.path: (change.diff or "")[-5:] for change in result.changes}, expected, "the changes")
        Workspace(workspace).undo()
        _equal((written.exists(), unreported.read_text()), (False, "old\n"), "the files after an undo")
        if driver.capabilities.resume:
            await _play(agent, prompt := rig.script(_DONE), **options)
            _equal("has undone" in rig.heard(prompt), True, "whether the model heard of the undo")
    Workspace(workspace).redo()
    _equal(written.read_text(), "yes\n", "the file after a redo")


@_check
async def holds_read_only(rig: Rig, workspace: Path) -> None:
    agent = Agent(rig.driver(), workspace=workspace, policy=Policy(sandbox="read_only", approvals="allow"))
    if "read_only" not in agent.capabilities.sandboxes:
        return _refused(lambda: agent.start("Go"))
    _, result = await _play(agent, rig.script(Write(workspace / "new.txt", "no\n"), _DONE))
    return _equal(((workspace / "new.txt").exists(), result.changes), (False, ()), "the changes")


@_check
async def passes_on_an_answer(rig: Rig, workspace: Path) -> None:
    agent = Agent(rig.driver(), workspace=workspace, on_decision=lambda _: "Ultramarine")
    if "question" in agent.capabilities.decisions:  # no option asks for questions, so none is refused
        prompt = rig.script(Ask("Which colour?", ("Red", "Blue")), _DONE)
        events, _ = await _play(agent, prompt)
        asked = [started.request for started in _only(e.DecisionStarted, events)]
        _equal(asked, [Question("Which colour?", ("Red", "Blue"))], "the questions")
        _equal("Ultramarine" in rig.heard(prompt), True, "whether the model heard the answer")


@_check
async def has_its_plan_reviewed_first(rig: Rig, workspace: Path) -> None:
    agent = Agent(rig.driver(), workspace=workspace, policy=Policy(plan_review=True, approvals="allow"))
    if "plan_review" not in agent.capabilities.decisions:
        return _refused(lambda: agent.start("Go"))
    target, reviews = workspace / "planned.txt", []

    def review(started: e.DecisionStarted) -> bool:
        request = started.request
        reviews.append(
            (isinstance(request, PlanReview) and "Write the file" in request.text, target.exists())
        )
        return True

    await _play(
        agent, rig.script(Propose("Write the file"), Write(target, "yes\n"), _DONE), on_decision=review
    )
    return _equal((reviews, target.exists()), ([(True, False)], True), "the reviews, then the file")


@_check
async def resumes_and_forks_after_a_restart(rig: Rig, workspace: Path) -> None:
    store = MemoryStore()

    async def heard(agent: Agent, word: str, **options: Any) -> list[str]:
        events, _ = await _play(
            agent, f"{word} {(prompt := rig.script(Say((f'Noted {len(word)}',))))}", **options
        )
        _equal([end.text for end in _only(e.TextEnded, events)], [f"Noted {len(word)}"], "the new text")
        return [known for known in ("Aardvark", "Bison", "Capybaras", "Dodo") if known in rig.heard(prompt)]

    first = Agent(rig.driver(), workspace=workspace, store=store)
    if not first.capabilities.resume:
        return _refused(lambda: first.start("Go", session="a"))
    await heard(first, "Aardvark", session="a")
    async with Agent(rig.driver(), workspace=workspace, store=store) as agent:
        _equal(await heard(agent, "Bison", session="a"), ["Aardvark", "Bison"], "the resumed history")
        if agent.capabilities.fork:
            forked = await heard(agent, "Capybaras", session="b", fork="a")
            _equal(forked, ["Aardvark", "Bison", "Capybaras"], "the fork's history")
        else:
            _refused(lambda: agent.start("Go", session="b", fork="a"))
        return _equal(await heard(agent, "Dodo", session="a"), ["Aardvark", "Bison", "Dodo"], "the history")


@_check
async def checks_typed_output(rig: Rig, workspace: Path) -> None:
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    async with Agent(rig.driver(), workspace=workspace) as agent:
        if not agent.capabilities.typed_output:
            return _refused(lambda: agent.start("Go", output_schema=schema))
        _, result = await _play(agent, rig.script(Say(('{"n":', " 3}"))), output_schema=schema)
        _equal(result.output, {"n": 3}, "the output")
        async with agent.start(rig.script(Say(('{"n": "three"}',))), output_schema=schema) as run:
            return _equal((await _end(run)).status, "failed", "a run whose answer breaks the schema")


@_check
async def takes_guidance(rig: Rig, workspace: Path) -> None:
    gate = workspace.parent / f"{workspace.name}.gate"
    agent = Agent(rig.driver(), workspace=workspace, stream=True)
    if not agent.capabilities.guidance:
        return _refused(lambda: agent.start("Go").guide("In French"))
    prompt = rig.script(Say(("Hello ", "there"), gate=gate), Say(("Bonjour",)))
    try:
        async with agent.start(prompt) as run:
            await _first_words(run, agent)
            run.guide("In French, please")
            gate.touch()
            _equal((await _end(run)).result.text, "Bonjour", "the guided answer")
    finally:
        gate.touch()
    return _equal("In French, please" in rig.heard(prompt), True, "whether the model heard the guidance")


@_check
async def stops_when_cancelled(rig: Rig, workspace: Path) -> None:
    gate = workspace.parent / f"{workspace.name}.gate"
    agent = Agent(rig.driver(), workspace=workspace, stream=True)
    try:
        async with agent.start(rig.script(Say(("Hello ", "there"), gate=gate))) as run:
            await _first_words(run, agent)
            await run.cancel()
            _equal((await _end(run)).status, "cancelled", "the run's status")
            started = [event.pid async for event in run.events() if isinstance(event, e.Spawned)]
            _equal([pid for pid in started if _exists(pid)], [], "the processes left")
    finally:
        gate.touch()


@_check
async def fails_with_the_providers_words_then_recovers(rig: Rig, workspace: Path) -> None:
    async with Agent(rig.driver(), workspace=workspace) as agent:
        async with agent.start(rig.script(Fail("No such luck"))) as run:
            end = await _end(run)
        _equal((end.status, end.result.text), ("failed", ""), "the status and the answer")
        _equal("No such luck" in (end.message or ""), True, f"whether {end.message!r} quotes the provider")
        _equal((await _play(agent, rig.script(_DONE)))[1].text, "Done", "the next answer")


async def _play(agent: Agent, prompt: str, **options: Any) -> tuple[list[e.Event], Any]:
    async with agent.start(prompt, **options) as run:
        events = [event async for event in run]
        assert_legal(events)
        return events, await run.result()


async def _end(run: Run) -> e.RunEnded:
    events = [event async for event in run.events()]
    assert_legal(events)
    return _only(e.RunEnded, events)[0]


async def _first_words(run: Run, agent: Agent) -> None:
    """They come while the model is stalled, or else the driver does not stream."""
    if not agent.capabilities.token_level:
        return await asyncio.sleep(0)
    async for event in run.events():
        if isinstance(event, e.TextDelta):
            return None
    raise AssertionError("The run ended without any text.")


def _no(_: e.DecisionStarted) -> Deny:
    return Deny()


def _only(kind: type[T], events: list[e.Event]) -> list[T]:
    return [event for event in events if isinstance(event, kind)]


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _equal(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise AssertionError(f"{what}: expected {expected!r}, found {found!r}")


def _refused(attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except Unsupported:
        return
    raise AssertionError("Something that the capabilities deny did not raise Unsupported.")
