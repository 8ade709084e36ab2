"""What a release stores, kept in stored/VERSION.json so that every later release is tested against it.

A sample is JSON and not a folder, since git keeps neither modes nor times, and undo checks both.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from adaptive_agent.cli.demo import resources
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from adaptive_agent.testing import ScriptedServer
from tests.cli.support import python, respond

SAMPLES = Path(__file__).with_name("stored")
STORE = ".session/store.db"
BEFORE = {"notes.txt": "처음\n", "old/gone.txt": "Bring me back.\n"}
EDIT = "import shutil\nopen('notes.txt', 'w').write('Changed.')\nshutil.rmtree('old')"


def make(home):
    """One session: a skill is saved, files are changed and deleted, and a tool is not saved."""
    data = {name: (resources() / "data" / name).read_text() for name in ("events.csv", "monsters.json")}
    for name, text in (data | BEFORE).items():
        (path := home / "workspace" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    turns = (
        (EXAMPLES["D2"].typed[0].ko, [Script(EXAMPLES["D2"], "ko")] * 3, ["--yes"]),
        ("Tidy up", ["{", python("1 / 0"), python(EDIT), respond("Tidied.")], ["--yes"]),
        (EXAMPLES["D1"].typed[0].en, [Script(EXAMPLES["D1"], "en")] * 3, []),
    )
    events = []
    for request, replies, flags in turns:
        printed = _command(home, replies, "run", request, "--json", "--session", "팀/1", *flags)
        events += [event for event in _lines(printed) if not event["type"].endswith("_delta")]
    sample = {
        "export": json.loads(_command(home, [], "sessions", "export", "팀/1")),
        "store": _dump(home / STORE),
        "files": [_entry(home, path) for top in ("skills", "workspace") for path in _tree(home / top)],
        "log": [line for path in sorted(home.glob("logs/*.jsonl")) for line in _lines(path.read_text())],
        "events": events,
    }
    return json.loads(json.dumps(sample).replace(str(home), "/home/user"))


def save(sample, path):
    """An item to a line, so that a difference can be read."""

    def text(value):
        if isinstance(value, list):
            return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in value) + "\n]"
        return json.dumps(value, ensure_ascii=False)

    body = ",\n".join(f'"{key}": {text(value)}' for key, value in sample.items())
    path.write_text(f"{{\n{body}\n}}\n", encoding="utf-8")


def unpack(sample, home):
    for entry in sample["files"]:
        (path := home / entry["path"]).parent.mkdir(parents=True, exist_ok=True)
        if "text" in entry:
            path.write_bytes(entry["text"].encode())
        else:
            path.mkdir(exist_ok=True)
        path.chmod(entry["mode"])
        os.utime(path, ns=(entry["mtime_ns"],) * 2)
    (home / STORE).parent.mkdir()
    with closing(sqlite3.connect(home / STORE)) as store:
        store.executescript("\n".join(sample["store"]))


def _command(home, replies, *arguments):
    with ScriptedServer(replies) as model:
        env = {"HOME": str(home), "AGENT_BASE_URL": model.base_url, "AGENT_VERIFY": "checks"}
        command = [sys.executable, "-m", "adaptive_agent", *arguments]
        return subprocess.run(command, cwd=home, env=env, capture_output=True, check=True).stdout.decode()


def _lines(text):
    return [json.loads(line) for line in text.splitlines()]


def _tree(top):
    return sorted(top.rglob("*"))


def _entry(home, path):
    found = path.stat()
    entry = {
        "path": str(path.relative_to(home)),
        "mode": found.st_mode & 0o777,
        "mtime_ns": found.st_mtime_ns,
    }
    return entry | ({"text": path.read_bytes().decode()} if path.is_file() else {})


def _dump(path):
    with closing(sqlite3.connect(path)) as store:
        marks = ("application_id", "user_version")
        pragmas = [f"PRAGMA {mark} = {store.execute(f'PRAGMA {mark}').fetchone()[0]};" for mark in marks]
        return [*pragmas, *store.iterdump()]
