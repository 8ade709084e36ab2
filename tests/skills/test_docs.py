import re
from pathlib import Path

from .support import TOTAL

PAGE = Path(__file__).resolve().parents[2] / "docs" / "skills.md"


def test_the_python_examples_run(library, workspace, tmp_path, monkeypatch, capsys):
    library.save(TOTAL)
    workspace.rename(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out == "{'total': 500}\n"
