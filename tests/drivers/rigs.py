"""The conformance suite's rig for each of the five drivers."""

import asyncio
import base64
import dataclasses
import json
import re
import sys
import threading
import time
from pathlib import Path

from adaptive_agent import Acp, Builder, Cursor
from adaptive_agent.models import Completion, ModelError, ReasoningPiece, TextPiece, Traits
from adaptive_agent.testing import ScriptedModel
from adaptive_agent.testing.conformance import Ask, Call, Fail, Propose, Say, Write

from .real import say


def program(path, script):
    """An executable that runs one of the scripts here."""
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{Path(__file__).with_name(script)}" "$@"\n')
    path.chmod(0o755)
    return path


class StandInRig:
    def __init__(self, name, home):
        self.name, self.home = name, home
        self.executable = program(home / "agent", "stand_in.py")

    def driver(self, **options):
        options = {"env": {"HOME": str(self.home)}, "inherit_env": False} | options
        if self.name == "acp":
            return Acp([self.executable, "acp"], **options)
        return Cursor(executable=self.executable, **options)

    def script(self, *moves):
        path = self.home / f"{time.time_ns()}.json"
        path.write_text(json.dumps([dataclasses.asdict(move) for move in moves], default=str))
        return f"<{path}>"

    def heard(self, prompt):
        return Path(prompt[1:-1]).with_suffix(".heard").read_text()


class FileGate(threading.Event):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while not self.path.exists() and time.monotonic() < deadline:
            time.sleep(0.01)


class RealRig:
    def __init__(self, cli):
        self.cli, self.driver, self.heard = cli, cli.driver, cli.model.heard

    def script(self, *moves):
        return self.cli.model.script(*(reply for move in moves for reply in self.replies(move)))

    def replies(self, move):
        match move:
            case Say(pieces, thought, gate):
                words = say(pieces[0], *([FileGate(gate)] if gate else []), *pieces[1:])
                return [[{"think": [thought]}, words] if thought else [words]]
            case Write(path, text):
                return [[self.cli.write(path, text)]]
            case Call(tool, arguments):
                return [[self.cli.mcp_call("host", tool, arguments)]]
            case Ask(question, choices):
                options = [{"label": choice, "description": choice} for choice in choices]
                asked = {"question": question, "header": "Pick", "options": options}
                if self.cli.name == "codex":
                    return [[{"tool": "request_user_input", "args": {"questions": [asked | {"id": "q"}]}}]]
                return [
                    [{"tool": "AskUserQuestion", "args": {"questions": [asked | {"multiSelect": False}]}}]
                ]
            case Propose(plan) if self.cli.name == "codex":
                return [[say(f"<proposed_plan>\n{plan}\n</proposed_plan>")]]
            case Propose(plan):
                return [lambda body: self.write_plan(body, plan), [{"tool": "ExitPlanMode", "args": {}}]]
            case Fail(message):
                return [{"status": 400, "message": message}]

    def write_plan(self, body, plan):
        return [self.cli.write(re.search(r"/[^\s\"`]*/plans/[\w-]+\.md", json.dumps(body))[0], f"{plan}\n")]


class BuilderRig(ScriptedModel):
    """Also the model, so that it can stall inside a reply."""

    def __init__(self):
        super().__init__([], traits=Traits(local=True, images=True))
        self.scripts, self.sent = {}, {}

    def driver(self):
        return Builder(self, verify="checks")

    def script(self, *moves):
        closing = [{"action": "step_done"}] if isinstance(moves[0], Propose) else []
        self.scripts[prompt := f"[[{'k' * (len(self.scripts) + 1)}]]"] = [*moves[:-1], *closing, moves[-1]]
        return prompt

    def heard(self, prompt):
        return self.sent[prompt]

    async def complete(self, messages, on_piece):
        sent = "\n".join(message.content for message in messages)
        sent += "".join(base64.b64encode(one.data).decode() for message in messages for one in message.images)
        self.sent[prompt := re.findall(r"\[\[k+\]\]", sent)[-1]] = sent
        moves = self.scripts[prompt]
        move = moves.pop(0) if len(moves) > 1 else moves[0]
        if thought := getattr(move, "thought", ""):
            await on_piece(ReasoningPiece(thought))
        for number, piece in enumerate(pieces := self.pieces(move)):
            await on_piece(TextPiece(piece))
            while number == 1 and getattr(move, "gate", None) and not move.gate.exists():
                await asyncio.sleep(0.01)
        return Completion(text="".join(pieces), reasoning=thought, finish_reason="stop")

    def pieces(self, move):
        match move:
            case Say(pieces):
                return ['{"action": "respond", "text": "', *(json.dumps(p)[1:-1] for p in pieces), '"}']
            case Write(path, text):
                code = f"open({path.name!r}, 'w').write({text!r})"
                action = {"action": "call_tool", "name": "runPython", "input": {"code": code}}
            case Call(tool, arguments):
                action = {"action": "call_tool", "name": tool, "input": arguments}
            case Ask(question, choices):
                action = {"action": "ask_user", "question": question, "choices": choices}
            case Propose(plan):
                action = {"action": "plan", "steps": [{"title": plan, "check": "It exists"}]}
            case Fail(message):
                raise ModelError("provider", message)
            case _:
                action = move
        return re.findall(".{1,8}", json.dumps(action))
