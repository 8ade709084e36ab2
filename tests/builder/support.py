"""The real builder, sandbox and workspace. Only the model is scripted."""

import json
from itertools import count

from adaptive_agent import Agent, Builder, RunFailed, Trace
from adaptive_agent.models import Completion, ToolCall
from adaptive_agent.testing import ScriptedModel, assert_legal

_ids = count(1)
SALES = "region,amount\nnorth,120\nsouth,75\nnorth,33\neast,19\n"
TOTAL = 'print("total:", sum(r["amount"] for r in read_table("sales.csv")))'
SORT = 'write_table("sorted.csv", sorted(read_table("sales.csv"), key=lambda r: r["amount"]))'
SORTED = "region,amount\neast,19\nnorth,33\nsouth,75\nnorth,120\n"
TOTAL_TOOL = 'def run(input):\n    return {"total": sum(r["amount"] for r in read_table(input["path"]))}\n'
BROKEN = '{"action": oops'


def native(*calls, text=""):
    """Each call is a tool's name and its arguments, or code to run."""
    named = [("runPython", {"code": one}) if isinstance(one, str) else one for one in calls]
    return Completion(text=text, tool_calls=tuple(ToolCall(f"call_{next(_ids)}", *one) for one in named))


def two_contexts(first, second):
    """Replies for a model that serves both at once. In each list, the last reply repeats."""
    scripts, openings = (list(first), list(second)), []

    def reply(messages):
        openings.append(messages[0].content)
        script = scripts[openings[-1] != openings[0]]
        return script.pop(0) if len(script) > 1 else script[0]

    return [reply] * 40


def code(source):
    return f"```python\n{source}\n```"


def respond(text):
    return {"action": "respond", "text": text}


def call(name, **input):
    return {"action": "call_tool", "name": name, "input": input}


def create(name, source, **more):
    action = {"action": "create_tool", "name": name, "description": "Sums the amount column", **more}
    return f"{json.dumps(action)}\n{code(source)}"


def update(name, source):
    return f"{json.dumps({'action': 'update_tool', 'name': name})}\n{code(source)}"


class Bench:
    def __init__(self, folder):
        self.root, self.skills = folder / "workspace", folder / "skills"
        self.root.mkdir()
        (self.root / "sales.csv").write_text(SALES)
        self.traces, self.events, self.failure = [], [], None

    def agent(self, replies, *, chunk=16, traits=None, **options):
        self.model = ScriptedModel(replies, chunk=chunk, traits=traits)
        builder = Builder(self.model, **{"verify": "checks", "skills_dir": self.skills, **options})
        return Agent(builder, workspace=self.root, stream=True, observers=[self._observe])

    async def play(self, prompt, replies, *, decide=lambda decision: False, run=None, **options):
        return await self.turn(self.agent(replies, **options), prompt, decide, **(run or {}))

    async def turn(self, agent, prompt, decide=lambda decision: False, **options):
        async with agent.start(prompt, on_decision=decide, **options) as run:
            self.events = [event async for event in run]
            assert_legal(self.events)
            try:
                return await run.result()
            except RunFailed as failure:
                self.failure = failure
                return failure.result

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def told(self, request):
        """The last message of one request to the model."""
        return self.model.requests[request][-1].content

    def traced(self, kind):
        return [trace.fields for trace in self.traces if trace.kind == kind]

    def files(self):
        return sorted(path.name for path in self.root.iterdir() if path.name != ".session")

    def _observe(self, run, record):
        if isinstance(record, Trace):
            self.traces.append(record)
