"""`chat` and `run` on a pseudo-terminal, judged by what a terminal emulator shows."""

import os
import select
import stat
import sys
import termios
import threading
from contextlib import contextmanager

import pyte

from adaptive_agent.testing.model_server import Hang
from tests.cli.support import respond, write

# Opening a terminal makes it the new session's own, so that Ctrl-C becomes a signal.
ON_ITS_TERMINAL = (
    "import os, sys; os.setsid(); os.close(os.open(os.ttyname(0), os.O_RDWR));"
    "from adaptive_agent.cli import main; sys.exit(main())"
)


class Terminal:
    def __init__(self, descriptor, child, columns, rows):
        self.descriptor, self.child = descriptor, child
        self.screen = pyte.Screen(columns, rows)
        self.received = b""
        self._stream = pyte.ByteStream(self.screen)

    @property
    def rows(self):
        return [row.rstrip() for row in self.screen.display if row.strip()]

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def until(self, *endings):
        """Wait until the last rows that are not blank begin with these."""
        while not (
            len(self.rows) >= len(endings) and all(map(str.startswith, self.rows[-len(endings) :], endings))
        ):
            assert select.select([self.descriptor], [], [], 30)[0], "\n".join(self.rows)
            self.received += (data := os.read(self.descriptor, 1 << 16))
            self._stream.feed(data)

    def until_prompt(self, *before):
        self.until(*before, "you:")


@contextmanager
def terminal(cli, *argv, columns=80, rows=50):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = sys.executable, "-c", ON_ITS_TERMINAL
    try:
        with cli.process(*argv, command=command, env={"TERM": "xterm"}, **streams) as child:
            yield Terminal(ours, child, columns, rows)
    finally:
        os.close(ours)
        os.close(theirs)


def test_korean_is_edited_by_character_and_remembered_without_secrets(cli):
    cli.script(respond("**드래곤**입니다.\x1b[2J"), respond("Again."))
    with terminal(cli, "chat") as term:
        term.until_prompt()
        term.type("\r지울 말\x03")
        term.until("you: 지울 말", "you:")
        term.type("몬스타\x7f터")
        term.until("you: 몬스터")
        assert term.screen.cursor.x == len("you: ") + 6
        term.type(" password=hunter22\r")
        term.until_prompt(r"agent: 드래곤입니다.\x1b[2J", "verdict: unchecked")
        assert "몬스터 password=hunter22" in cli.server.requests[0][-1].content
        assert term.rows[0].startswith("╭")
        term.type("\x04")
        assert term.child.wait(60) == 0
        assert termios.tcgetattr(term.descriptor)[3] & termios.ECHO
    assert stat.S_IMODE((cli.folder / "logs/chat-history").stat().st_mode) == 0o600
    with terminal(cli, "chat") as term:
        term.until_prompt()
        term.type("\x1b[A")
        term.until("you: 몬스터 password=[REDACTED]")


def test_the_end_of_a_long_draft_stays_in_sight_and_code_stays_code(cli):
    code = "".join(f"# line {number} of **code**\\n" for number in range(500))
    cli.script(Hang('{"action":"respond","text":"```\\n' + code))
    with terminal(cli, "chat", rows=10) as term:
        term.until_prompt()
        term.type("Talk\r")
        term.until(*(f"       # line {number} of **code**" for number in range(492, 500)), "       loading")


def test_text_streams_and_ctrl_c_cancels_only_the_turn(cli):
    cli.script(Hang('{"action":"respond","text":"Half **an** answer'), respond("Still here."))
    with terminal(cli, "chat") as term:
        term.until_prompt()
        term.type("Talk\r")
        term.until("agent: Half an answer", "       loading")
        term.type("\x03")
        term.until_prompt("Cancelled.")
        assert cli.server.abandoned.wait(60)
        term.type("Hello?\r")
        term.until_prompt("you: Hello?", "agent: Still here.", "verdict: ")
        assert not any("loading" in row for row in term.rows)
        term.type("\x03")
        assert term.child.wait(60) == 0


def test_keys_typed_ahead_do_not_approve_and_ctrl_c_at_the_question_refuses(cli):
    working, typed = threading.Event(), threading.Event()

    def late(_):
        working.set()
        typed.wait(60)
        return respond("Saved.")

    cli.script(write("a.txt", "한글\n"), late, write("b.txt", "x\n"), respond("Saved."))
    with terminal(cli, "chat", "--no-loading") as term:
        term.until_prompt()
        term.type("Write\ry\r")
        assert working.wait(60)
        term.type("y\r")
        typed.set()
        term.until("  +한글", "Apply the changes to a.txt? (y/n)")
        term.type("\x03")
        term.until_prompt("Cancelled.")
        term.type("Again\r")
        term.until("Apply the changes to b.txt? (y/n)")
        term.type("y\r")
        term.until_prompt("agent: Saved.", "applied: created b.txt", "verdict: ")
        assert b"loading" not in term.received
    assert [path.name for path in cli.workspace.glob("*.txt")] == ["b.txt"]


def test_run_erases_its_progress_row(cli):
    cli.script(respond("Hello."))
    with terminal(cli, "run", "Greet") as term:
        term.until("Hello.", "verdict: ")
        assert (term.child.wait(60), len(term.rows)) == (0, 2)
        assert b"working..." in term.received
