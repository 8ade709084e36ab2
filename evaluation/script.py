"""The rival to beat: one prompt, the table loaded into pandas, one repair and no checks."""

from __future__ import annotations

import asyncio
import re

from adaptive_agent import Capabilities, DriverError, Outcome, Policy, Turn
from adaptive_agent.models import Message, Model, ModelError, Piece
from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.workspace import Workspace

_SYSTEM = (
    "Answer the question with Python. The table is loaded as the pandas DataFrame df, and you may import "
    "numpy, scipy and sklearn. Reply with only a ```python block that prints the answer in the given format."
)


class Script:
    """A driver, so that it is timed and judged as the builder is. The sandbox only keeps the machine safe."""

    name = "script"
    capabilities = Capabilities(resume=True, decisions=("permission",))

    def __init__(self, model: Model) -> None:
        self._model = model

    def check(self, policy: Policy) -> None:
        pass

    async def run(self, turn: Turn) -> Outcome:
        connection, workspace = await turn.keep("model", self._model.connect), Workspace(turn.workspace)
        table = await asyncio.to_thread(lambda: min(turn.workspace.iterdir()).name)
        loading = f"import pandas as pd\ndf = pd.read_csv({table!r})\n"
        async with Sandbox(workspace) as sandbox:
            with workspace.stage() as stage:
                columns = (await sandbox.run(stage, Job(f"{loading}print(df.dtypes.to_string())"))).stdout
                messages = [
                    Message("system", _SYSTEM),
                    Message("user", f"Columns:\n{columns}\n{turn.prompt}"),
                ]
                for _ in range(2):
                    try:
                        reply = await connection.complete(messages, _ignore)
                    except ModelError as error:
                        raise DriverError("llm_error", str(error)) from error
                    await turn.spend(reply.usage)
                    block = re.search(r"```\w*\n(.*?)```", reply.text, re.DOTALL)
                    ran = await sandbox.run(stage, Job(loading + (block[1] if block else reply.text)))
                    if ran.ok:
                        return Outcome(text=ran.stdout.strip() or ran.shown)
                    messages += [
                        Message("assistant", reply.text),
                        Message("user", f"Fix this:\n{ran.stderr[-600:]}"),
                    ]
        raise DriverError("consecutive_failures", ran.stderr[-300:])


async def _ignore(piece: Piece) -> None:
    pass
