"""Tools, builder replies and a clean command line for the tests of skills."""

import json
import subprocess
import sys

from adaptive_agent import Agent, Builder
from adaptive_agent.skills import ToolSpec
from adaptive_agent.testing import ScriptedModel

SALES = "region,amount\nnorth,120\nsouth,45\nnorth,35\neast,300\n"
TOTAL_CODE = """\
def run(input):
    return {"total": sum(row["amount"] for row in read_table(input["path"]))}
"""
# Without the table functions, whose import in each new sandbox would be most of a test's time.
SORT_CODE = """\
def run(input):
    header, *rows = open(input["path"]).readlines()
    rows.sort(key=lambda row: int(row.split(",")[1]))
    with open(input["out"], "w") as file:
        file.writelines([header, *rows])
    return {"rows": len(rows)}
"""
SORTED = "region,amount\nnorth,35\nsouth,45\nnorth,120\neast,300\n"
COMMAND = [sys.executable, "-m", "adaptive_agent"]


def schema(**fields):
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in fields.items()}}


def tool(name, code, description="A tool", **fields):
    return ToolSpec(name, description, code, schema(**fields))


def returning(name, expression, description="A tool", **fields):
    return tool(name, f"def run(input):\n    return {expression}\n", description, **fields)


TOTAL = tool("total-sales", TOTAL_CODE, "Add up the sales amounts in a table", path="string")
SORT = tool("sort-sales", SORT_CODE, "Sort sales by amount into a new file", path="string", out="string")
SORT_INPUT = {"path": "sales.csv", "out": "sorted.csv"}


def creates(spec):
    fields = {"name": spec.name, "description": spec.description, "code": spec.code}
    return {"action": "create_tool", "spec": fields | {"inputSchema": spec.input_schema}}


def calls(name, /, **input):
    return {"action": "call_tool", "name": name, "input": input}


def responds(text):
    return {"action": "respond", "text": text}


class Session:
    """One run of the builder, with every request for permission noted and answered by `allow`."""

    def __init__(self, library, workspace, *replies, allow=True, **options):
        self.model, self.asked, self.events = ScriptedModel(replies), [], []
        builder = Builder(self.model, skills_dir=library.root, **{"verify": "checks"} | options)
        self._allow = allow
        self.agent = Agent(builder, workspace=workspace, on_decision=self._decide)

    def _decide(self, decision):
        self.asked.append(decision.request)
        return self._allow

    async def run(self, prompt):
        async with self.agent.start(prompt) as run:
            self.events = [event async for event in run]
            return await run.result()

    def heard(self):
        return self.model.requests[-1][-1].content


def clean_env(home):
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8"}


def command(folder, *args, input=None):
    """The real command in a new process."""
    arguments = [json.dumps(arg) if isinstance(arg, dict) else str(arg) for arg in args]
    return subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        env=clean_env(folder),
        input=input or "",
        capture_output=True,
        text=True,
    )


def edit(library, name, old, new):
    file = library.root / name / "tool.py"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def earlier_skill(library, name, code, **manifest):
    """A skill as the earlier release wrote it."""
    folder = library.root / name
    folder.mkdir(parents=True)
    stamp = "2026-03-01T10:00:00+00:00"
    fields = {"name": name, "description": "From before", "inputSchema": schema(path="string")}
    fields |= {"createdAt": stamp, "updatedAt": stamp, "trustedStatus": "persisted", "outputSchema": None}
    fields |= {"entrypoint": "run", "runtime": "python", "usageCount": 0, "version": 1, "source": "generated"}
    (folder / "manifest.json").write_text(json.dumps(fields | manifest))
    (folder / "tool.py").write_text(code)
    (folder / "SKILL.md").write_text(f"# {name}\n\nFrom before\n")
    return folder
