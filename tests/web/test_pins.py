"""The Python and npm AG-UI packages are versioned apart, so a change to either can break the pair.

To move a pin: run `.ci/setup-web` and `pytest -m '' tests/agui tests/web`, then record the new versions here.
"""

import json
import tomllib
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHECKED_TOGETHER = {
    "requirement": "ag-ui-protocol>=1.0,<1.1",
    "installed": "1.0.0",
    "tests/web/client": {"1.0.5"},
    "examples/copilotkit": {"1.0.2"},
}


def npm_versions(folder):
    names = ("@ag-ui/client", "@ag-ui/core")
    locked = json.loads((ROOT / folder / "package-lock.json").read_text())["packages"]
    wanted = json.loads((ROOT / folder / "package.json").read_text())["dependencies"]
    return {entry["version"] for path, entry in locked.items() if path.endswith(names)} | {
        pin for name, pin in wanted.items() if name in names
    }


def test_the_ag_ui_pins_are_those_that_were_checked_together():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (requirement,) = [one for one in extras["server"] if one.startswith("ag-ui-protocol")]
    pins = {"requirement": requirement, "installed": version("ag-ui-protocol")}
    pins |= {folder: npm_versions(folder) for folder in ("tests/web/client", "examples/copilotkit")}
    assert pins == CHECKED_TOGETHER, __doc__
