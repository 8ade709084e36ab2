"""Sets up .venv beside this file, then runs the first example, the tests or the benchmarks.

python3 make.py run [REQUEST]    ask about the files in ./workspace, with a local model by default
python3 make.py test [OPTIONS]   run the quick tests; the options go to pytest
python3 make.py test-all         also the slow ones, and those that need outside programs (Debian, as root)
python3 make.py bench [NAME...]  measure speed beside pinned peers, which it installs into .cache
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / "bin"
FIRST_FILE = ROOT / "demorsc" / "data" / "events.csv"
FIRST_REQUEST = "What is the largest amount in events.csv, and on which date?"


def install(extras: str) -> None:
    """Once for each version of pyproject.toml."""
    stamp = BIN.parent / f"installed-{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing adaptive-agent[{extras}] into .venv", file=sys.stderr)
    if not (BIN / "pip").exists():
        check([sys.executable, "-m", "venv", str(BIN.parent)])
    check([str(BIN / "pip"), "install", "--quiet", "--disable-pip-version-check", "-e", f".[{extras}]"])
    stamp.write_text(wanted)


def check(command: "list[str]") -> None:
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def become(program: str, *arguments: str) -> None:
    os.chdir(ROOT)
    os.execv(BIN / program, [str(BIN / program), *arguments])


def run(arguments: "list[str]") -> None:
    install("data,local")
    if not arguments:
        arguments = [FIRST_REQUEST, "--workspace", "workspace"]
        (ROOT / "workspace").mkdir(exist_ok=True)
        if not (ROOT / "workspace" / FIRST_FILE.name).exists():
            shutil.copy(FIRST_FILE, ROOT / "workspace")
        print(f'adaptive-agent run "{FIRST_REQUEST}"', file=sys.stderr)
    become("adaptive-agent", "run", *arguments)


def test(arguments: "list[str]") -> None:
    install("dev")
    become("pytest", "-q", "-n", "auto", "--maxprocesses", "8", *arguments)


def test_all(arguments: "list[str]") -> None:
    install("dev,local")
    for script in sorted((ROOT / ".ci").glob("setup-*")):
        check(["bash", str(script)])
    become("pytest", "-q", "-m", "external or not external", *arguments)


def bench(arguments: "list[str]") -> None:
    install("dev")
    become("python", "-m", "benchmarks", *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("adaptive-agent needs Python 3.11 or newer.")
    if sys.platform == "win32":
        sys.exit(
            "adaptive-agent does not run on native Windows: run `wsl --install`, and use it inside WSL2."
        )
    commands = {"run": run, "test": test, "test-all": test_all, "bench": bench}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](sys.argv[2:])
