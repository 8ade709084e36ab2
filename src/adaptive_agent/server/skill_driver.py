"""One run of a saved skill as a turn, so that it is previewed, recorded and undone like any other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import structs

from ..core.decisions import Permission, Reply
from ..core.driver import Driver, Outcome, Turn
from ..core.errors import DriverError
from ..core.events import Notice, ToolCalled, ToolEnded
from ..core.policy import Policy
from ..core.result import Program, Source, Value
from ..skills import NotApproved, Skill, SkillError, SkillFailed
from ..workspace import Conflict, WorkspaceError

if TYPE_CHECKING:
    from ..skills import SkillResult, SkillRunner

_CALL = "run_skill"
_DRIFTED = "This differs from the data that the tool was saved on."


class SkillDriver:
    """It takes the name of the chat's own driver and leaves that one's state alone, so the chat can go on."""

    stages_changes = True

    def __init__(self, beside: Driver, runner: SkillRunner, skill: Skill, input: dict[str, Any]) -> None:
        self.name = beside.name
        self.capabilities = structs.replace(beside.capabilities, resume=True, guidance=False)
        self._runner, self._skill, self._input = runner, skill, input

    def check(self, policy: Policy) -> None:
        """The runner was made for the policy."""

    async def run(self, turn: Turn) -> Outcome:
        spec = self._skill.spec
        await turn.emit(ToolCalled(_CALL, _CALL, {"name": spec.name, "input": self._input}))

        async def ask(permission: Permission) -> Reply:
            if permission.changes and turn.policy.sandbox == "read_only":
                raise DriverError("read_only", "The workspace is read-only, so no file was changed.")
            return await turn.ask(permission)

        try:
            ran = await self._runner.run(
                spec.name,
                self._input,
                approve=ask,
                applied=turn.changes.extend,
                run_id=turn.run_id,
                session=turn.session,
            )
        except NotApproved as refusal:
            await turn.emit(ToolEnded(_CALL, output=str(refusal)))
            return Outcome(text=str(refusal), state=turn.state)
        except SkillError as error:
            await _warn(turn, error.drift if isinstance(error, SkillFailed) else ())
            raise DriverError("skill_failed", str(error)) from error
        except WorkspaceError as error:
            reason = "conflict" if isinstance(error, Conflict) else "commit_failed"
            raise DriverError(reason, str(error)) from error
        await turn.emit(ToolEnded(_CALL, output="\n".join([ran.printed, *ran.notes]).strip()))
        await _warn(turn, ran.drift, ran.doubts)
        return self._outcome(ran, turn)

    def _outcome(self, ran: SkillResult, turn: Turn) -> Outcome:
        spec = self._skill.spec
        given = ran.value if isinstance(ran.value, dict) else {"result": ran.value}
        named = {name: value for name, value in (ran.values | given).items() if value is not None}
        return Outcome(
            text=f"Ran {spec.name}, version {ran.version}.",
            state=turn.state,
            values=tuple(Value(name, value, "checked") for name, value in named.items()),
            sources=tuple(map(Source, ran.read)),
            assumptions=ran.assumptions,
            programs=(Program(role="first", code=spec.code, entrypoint=spec.entrypoint, input=self._input),),
            images=ran.figures,
        )


async def _warn(turn: Turn, drift: tuple[str, ...], doubts: tuple[str, ...] = ()) -> None:
    for warning in (*(f"{_DRIFTED} {text}" for text in drift), *doubts):
        await turn.emit(Notice(warning, "warning"))
