import ast
import re
from functools import partial
from pathlib import Path

import adaptive_agent
from adaptive_agent.testing import ScriptedModel
from tests.cli.support import respond

PAGE = (Path(__file__).parents[2] / "docs/sessions.md").read_text()


async def test_the_example_keeps_a_session_and_lists_it(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    model = ScriptedModel([respond("There is no such file.")])
    monkeypatch.setattr(adaptive_agent, "Builder", partial(adaptive_agent.Builder, model=model))
    monkeypatch.chdir(tmp_path)
    await eval(compile(example, "sessions.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names := {})
    async with names["store"], names["agent"]:
        assert capsys.readouterr().out == "sales There is no such file.\n"
