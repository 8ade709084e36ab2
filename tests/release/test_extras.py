import shlex
import sys
import tomllib

from adaptive_agent import MissingExtra
from adaptive_agent.cli import doctor

from .installs import ROOT


def test_in_a_checkout_a_missing_extra_is_installed_from_it_whatever_the_current_folder():
    command = shlex.split(str(MissingExtra("mcp", "This")).partition("Run: ")[2])
    assert sys.executable in command
    assert command[-2:] == ["-e", f"{ROOT}[mcp]"]


def test_doctor_knows_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert doctor._EXTRAS.keys() == extras.keys() - {"dev"}
