import re
from pathlib import Path

from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.tables import read_table
from adaptive_agent.workspace import Workspace

DOCS = Path(__file__).parents[2] / "docs/tables.md"
SALES = "판매 현황\r\n\r\nshop;day;amount\r\n서울;31.01.2026;1.234,50\r\n부산;01.02.2026;-80,00\r\n"


async def test_the_manual_s_example_runs_as_a_tool(tmp_path, save):
    save(SALES.encode("cp949"), "sales.csv")
    example = re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    workspace = Workspace(tmp_path)
    async with Sandbox(workspace) as box:
        with workspace.stage() as stage:
            execution = await box.run(stage, Job(example))
            assert execution.ok, execution.stderr
            assert execution.stdout == "1154.5\n"
            assert "read as cp949" in execution.notes[0]
            kept = "shop;day;amount\r\n서울;31.01.2026;1.234,50\r\n".encode("cp949")
            assert stage.locate("paid.csv").read_bytes() == kept
            sheet = read_table(stage.locate("paid.xlsx"))
            assert sheet == [{"shop": "서울", "day": "2026-01-31", "amount": 1234.5}]
