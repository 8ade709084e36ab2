import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from adaptive_agent import Event

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()


@pytest.mark.parametrize("number", [0, 1])
def test_each_example_runs(tmp_path, number):
    example = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[number]
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, env={}, check=True)


def test_every_event_is_listed():
    assert [kind for kind in get_args(Event) if f"`{kind.__name__}`" not in PAGE] == []
