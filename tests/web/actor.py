"""An agent that does what its prompt's first word says, with the real workspace, preview and commit.

    python -m tests.web.actor FOLDER PORT TOKEN

serves it in a process of its own, which some acts kill.
"""

import asyncio
import signal
import sys
from pathlib import Path

import adaptive_agent as a
from adaptive_agent.core.content import Image
from adaptive_agent.core.result import Difference, Program, Source, Value
from adaptive_agent.server import serve
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.workspace import Conflict, Workspace
from adaptive_agent.workspace.approval import settle

CODE = 'rows = read_table("sales.csv")\nresult(total=sum(row["amount"] for row in rows))'
OFFER = a.Permission("persist_tool", "Save sum as a skill", "Adds up.\nOne regression case.", optional=True)
PROGRAMS = (Program(role="first", code=CODE), Program(role="second", code="select 1", language="sql"))


def svg(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20"/>'.encode()


def die(*_):
    signal.raise_signal(signal.SIGKILL)


class Actor(ScriptedDriver):
    """`staged` maps a path to the bytes that the act "stage" writes."""

    stages_changes = True

    def __init__(self):
        super().__init__([self._act])
        self.turns, self.staged = [], {}

    async def _act(self, turn):
        self.turns.append(turn)
        word, _, rest = turn.prompt.partition("\n")[0].partition(" ")
        await turn.emit(a.ToolCalled("c", "runPython", {"code": f"{CODE}  # {word}"}))
        await turn.emit(a.ToolEnded("c", output="total: 500"))
        return await getattr(self, f"_{word.lower()}", self._answer)(turn, rest)

    async def _answer(self, turn, rest, text="The total is **500**.", total=500):
        await turn.emit(a.TextDelta("t", text))
        values = (
            Value("total", total, "confirmed"),
            Value(
                "by_region", [{"region": "북부", "2024": 0.1 + 0.2, "2023": 2**63}], "checked", note="Alone."
            ),
        )
        return a.Outcome(
            verdict="confirmed",
            values=values,
            programs=PROGRAMS,
            sources=(Source("sales.csv", "Q1", ("amount",), 8),),
            assumptions=("Refunds count as sales.",),
        )

    async def _region(self, turn, rest):
        reply = await turn.ask(a.Question("Which **region**?", ("North", "South")))
        return await self._answer(turn, rest, f"It is 150 ({type(reply).__name__}).", 150)

    async def _dispute(self, turn, rest):
        first = {f"store {number}": number for number in range(60)}
        differences = (Difference("store 31", 31, 13),)
        value = Value("by_store", first, "disputed", first | {"store 31": 13}, differences)
        return a.Outcome(text="See the stores.", verdict="disputed", values=(value,), programs=PROGRAMS)

    async def _fail(self, turn, rest):
        await turn.emit(a.TextDelta("t", "Nearly there"))
        raise a.DriverError("llm_error", "The model broke.")

    async def _hang(self, turn, rest):
        await turn.emit(a.TextDelta("t", "Thinking"))
        await asyncio.Event().wait()

    async def _write(self, turn, rest):
        return await self._save(turn, {rest: f"run\n{turn.run_id}\n".encode()})

    async def _stage(self, turn, rest):
        return await self._save(turn, self.staged)

    async def _chart(self, turn, rest):
        await self._save(turn, {"chart.svg": svg(rest)})
        return a.Outcome(images=(Image(svg(rest), "image/svg+xml", "chart.svg"),))

    async def _offer(self, turn, rest):
        await turn.conclude(outcome := await self._write(turn, rest))
        await turn.ask(OFFER)
        return outcome

    async def _crash(self, turn, when):
        """Dies as the second of two files is put in place, or just after the commit."""
        first = turn.workspace / "a.csv"
        if when == "during":
            sys.addaudithook(lambda *_: first.exists() and die())
        await self._save(turn, {"a.csv": b"a\n1\n", "b.csv": b"b\n2\n"}, die)

    async def _save(self, turn, files, applied=None):
        text = f"Saved {', '.join(files)}."
        await turn.emit(a.TextDelta("t", text))
        with Workspace(turn.workspace).stage(run_id=turn.run_id, session=turn.session) as stage:
            for path, data in files.items():
                stage.write(path, data)
            try:
                settled = await settle(stage, turn.ask, applied=applied or turn.changes.extend)
            except Conflict as error:
                raise a.DriverError("conflict", str(error)) from error
        if isinstance(settled.reply, a.Allow):
            await turn.emit(a.TextEnded("t"))
            return a.Outcome(text=text, verdict="checked", programs=PROGRAMS)
        await turn.emit(a.TextEnded("t", superseded=True))
        if settled.reply.reason == "Again":
            return await self._save(turn, files)
        return a.Outcome(text="Nothing was written.")


def agent_in(folder):
    (folder / "work").mkdir(exist_ok=True)
    return a.Agent(Actor(), workspace=folder / "work", store=a.SqliteStore(folder / "store.db"))


if __name__ == "__main__":
    serve(agent_in(Path(sys.argv[1])), port=int(sys.argv[2]), token=sys.argv[3])
