"""Each NAME.txt here pins the peers of one benchmark, which get an environment of their own in .cache/."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def peer_python(name):
    """The interpreter that has them, and can import our package. It is set up again when the pins change."""
    pins, home = Path(__file__).with_name(f"{name}.txt"), ROOT / ".cache" / "peers" / name
    python, stamp = home / "bin" / "python", home / "installed"
    wanted = f"{sys.version}\n{ROOT}\n{pins.read_text()}"
    if not (stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing the peers in {pins.relative_to(ROOT)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "-r", pins, "-e", ROOT]
        subprocess.run([python, "-m", "pip", *install], check=True)
        stamp.write_text(wanted)
    return python
