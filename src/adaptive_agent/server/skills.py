"""The routes for saved skills. None of them needs a model."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from msgspec import Struct, structs
from starlette.requests import Request
from starlette.responses import Response

from ..core.agent import Agent
from ..runs.protocol import Runs, Ticket
from ..skills import BadInput, Library, Skill, SkillError, SkillNotFound
from ..skills.spec import required
from .access import Caller
from .bodies import parse_json, read_body
from .errors import HttpError, bad_request, json_response
from .libraries import library_of, private_paths, skill_options
from .options import Config
from .skill_driver import SkillDriver


class _RunRequest(Struct, rename="camel"):
    input: dict[str, Any] = {}
    session_key: str | None = None


class _Rollback(Struct):
    version: int | None = None


class Skills:
    def __init__(self, agent: Agent, config: Config, runs: Runs) -> None:
        self._agent, self._config, self._runs = agent, config, runs

    async def listing(self, request: Request, caller: Caller) -> Response:
        """List the caller's saved skills."""
        library = self._library(caller)
        skills = await asyncio.to_thread(_described, library)
        return json_response({"skills": skills, "warnings": library.drain_warnings()})

    async def run(self, request: Request, caller: Caller) -> Response:
        """Start a run of a saved skill, to be followed and answered like any other."""
        from ..skills.calling import checked_input

        asked = await self._body(request, _RunRequest)
        with _as_http():
            skill = await asyncio.to_thread(self._library(caller).load, request.path_params["name"])
            input = checked_input(skill.spec, asked.input)
        session = None if asked.session_key is None else caller.scoped(asked.session_key)
        try:
            run = self._agent_for(caller, skill, input).start(_request(skill, input), session=session)
        except ValueError as fault:
            raise bad_request(fault) from None
        ticket = Ticket(
            run_id=run.id,
            caller=caller.id,
            session=session,
            thread_id=asked.session_key or run.id,
            client_run_id=None,
            decisions=self._config.decisions or "tool_call",
        )
        await self._runs.start(run, ticket)
        async with self._runs.follow(run.id, 0):
            pass  # a run is held until a reader has left it
        return json_response({"runId": run.id}, 202, {"X-Run-Id": run.id})

    async def rollback(self, request: Request, caller: Caller) -> Response:
        """Make another version of a skill current: by default, the one before."""
        asked, library = await self._body(request, _Rollback), self._library(caller)
        with _as_http():
            skill = await asyncio.to_thread(library.rollback, request.path_params["name"], asked.version)
        return json_response({"version": skill.version})

    async def remove(self, request: Request, caller: Caller) -> Response:
        """Take a skill out of the library."""
        with _as_http():
            await asyncio.to_thread(self._library(caller).remove, request.path_params["name"])
        return json_response({"removed": True})

    def _library(self, caller: Caller) -> Library:
        root = library_of(caller, self._agent, self._config)
        assert root is not None
        return Library(root)

    def _agent_for(self, caller: Caller, skill: Skill, input: dict[str, Any]) -> Agent:
        from ..skills import SkillRunner

        agent, config = self._agent, self._config
        options = dict(skill_options(agent, config) or {})
        policy = agent.policy.merged(config.run_options.get("policy")).merged(caller.policy)
        policy = structs.replace(policy, isolated=None)  # a skill reads only its workspace in any case
        workspace = caller.workspace or config.run_options.get("workspace") or agent.workspace
        hidden = [*options.get("hidden", ()), *private_paths(agent, config)]
        options |= {"skills_dir": self._library(caller).root, "hidden": hidden}
        options |= {"workspace": workspace, "network": policy.network is True}
        runner = SkillRunner(**options)
        driver = SkillDriver(agent.driver, runner, skill, input)
        return Agent(driver, workspace=workspace, policy=policy, store=agent.store, observers=agent.observers)

    async def _body(self, request: Request, shape: Any) -> Any:
        body = await read_body(request, self._config.max_body_bytes)
        try:
            return msgspec.convert(parse_json(body) if body else {}, shape)
        except msgspec.ValidationError as fault:
            raise bad_request(f"{fault}.") from None


def _described(library: Library) -> list[dict[str, Any]]:
    skills = []
    for name, manifest in library.manifests():
        with suppress(SkillError):  # removed meanwhile
            versions = library.history(name)
            current = [one for one in versions if one.version == manifest.version]
            skills.append(
                {
                    "name": name,
                    "description": manifest.description,
                    "inputSchema": manifest.input_schema | {"required": required(manifest.input_schema)},
                    "example": next((case.input for one in current for case in one.cases), {}),
                    "files": [*dict.fromkeys(table.path for one in current for table in one.tables)],
                    "version": manifest.version,
                    "versions": [
                        {"version": one.version, "savedAt": one.saved_at, "description": one.description}
                        for one in versions
                    ],
                    "uses": manifest.usage_count,
                }
            )
    return skills


def _request(skill: Skill, input: dict[str, Any]) -> str:
    given = ", ".join(
        f"{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in input.items()
    )
    return f"Run {skill.spec.name}" + (f" ({given})" if given else "")


@contextmanager
def _as_http() -> Iterator[None]:
    try:
        yield
    except SkillNotFound:  # its own message would show the library's folder
        raise HttpError(404, "unknown_skill", "There is no such saved tool.") from None
    except BadInput as error:
        raise bad_request(error) from None
    except SkillError as error:
        raise HttpError(422, "skill", str(error)) from None
