import re
from pathlib import Path

from adaptive_agent.workspace import hidden
from tests.workspace.support import change_to, shown

PAGE = (Path(__file__).parents[2] / "docs/changes.md").read_text()


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert [path.name for path in (tmp_path / "data").iterdir()] == [".session"]


def test_the_preview_shown_is_the_real_one(workspace):
    start = "id,name,city\n1,Ann,Oslo\n"
    old, new = f"{start}2,Bo,Rome\n3,Cy,Lima\n", f"{start}2,Bo,Pisa\n4,=B2,Bern\n"
    assert shown([change_to(workspace, "people.csv", old, new)]) in PAGE


def test_every_hidden_name_is_listed():
    for name in (*hidden._SECRET_FILES, *hidden._SECRET_FOLDERS, *hidden._SUFFIXES):
        assert f"{name}`" in PAGE
