"""The Python examples on the pages about models and traces."""

import re
from pathlib import Path

import pytest

from adaptive_agent import Agent


@pytest.mark.parametrize("page", ["models.md", "traces.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    monkeypatch.chdir(tmp_path)
    names = {"key": "a-dummy-key"}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    assert isinstance(names["agent"], Agent)
