"""`chat` through a pipe."""

import signal

import pytest

from adaptive_agent import Allow, Deny
from adaptive_agent.cli.chat.conversation import approval, chosen
from adaptive_agent.sandbox import probe
from adaptive_agent.testing.model_server import HttpFailure
from tests.cli.support import respond, write


def test_the_banner_names_the_model_the_folders_and_the_sandbox(cli):
    out = cli("chat").out
    for row in ("model:     scripted", f"workspace: {cli.workspace}", f"sandbox:   {probe('auto').name}"):
        assert f"│ {row} " in out
    assert "\x1b" not in out


@pytest.mark.parametrize("leave", ["exit", "QUIT", "/exit", "/Quit", ""])
def test_ways_to_leave(cli, leave):
    cli.script(respond("안녕하세요."))
    done = cli("chat", stdin=f"\ufeff안녕\r\n{leave}\r\nnever read\r\n")
    assert (done.code, done.err, len(cli.server.requests)) == (0, "", 1)
    assert "you: 안녕\nagent: 안녕하세요.\n" in done.out


@pytest.mark.parametrize(
    ("typed", "reply"),
    [("y", Allow()), ("YES", Allow()), ("always", Allow("session")), ("n, use tabs", Deny("use tabs"))]
    + [(typed, Deny()) for typed in ("", "n", "No.", "yes please", "yep", "nothing", "네")],
)
def test_only_y_yes_or_always_approves(typed, reply):
    assert approval(typed) == reply


def test_a_choice_may_be_given_by_number():
    assert [chosen("2", ["a", "b"]), chosen("3", ["a", "b"]), chosen("2", ["2", "1"])] == ["b", "3", "2"]


@pytest.mark.parametrize("rest", ["", "n\n", "exit\ny\n"])
def test_a_change_that_is_not_approved_is_not_made(cli, rest):
    cli.script(write("a.txt", "x"), respond("Saved."))
    done = cli("chat", stdin=f"Write\n{rest}")
    assert (done.code, (cli.workspace / "a.txt").exists(), len(cli.server.requests)) == (0, False, 2)
    assert "agent: Saved." not in done.out


def test_a_reason_for_refusing_goes_to_the_agent(cli):
    cli.script(write("a.txt", "x"), respond("Saved."), write("b.txt", "x"), respond("Saved."))
    cli("chat", stdin="Write\nn, call it b.txt\ny\n")
    assert "call it b.txt" in cli.server.requests[2][-1].content
    assert [path.name for path in cli.workspace.glob("*.txt")] == ["b.txt"]


def test_undo_takes_the_change_back_and_the_agent_hears_of_it(cli):
    cli.script(write("a.txt", "x"), respond("Saved."), respond("I see."))
    done = cli("chat", stdin="Write\ny\n/undo\n/undo\n/nope\nAnd now?\n")
    assert not (cli.workspace / "a.txt").exists()
    assert "undo: deleted a.txt" in cli.server.requests[-1][-1].content
    assert "There is no /nope" in done.out
    assert "nothing to undo" in done.err


def test_a_command_with_more_words_is_not_a_request(cli):
    cli.script(respond("It is a folder."))
    done = cli("chat", stdin="/undo 2\n/tmp is what?\n")
    assert "/undo takes nothing after it" in done.out
    assert ["/tmp is what?" in request[-1].content for request in cli.server.requests] == [True]


def test_undo_with_another_agent_leaves_the_builders_older_change_alone(cli):
    cli.script(write("a.txt", "x"), respond("Saved."))
    cli("run", "Write", "--yes")
    assert "codex writes files itself" in cli("chat", "--agent", "codex", stdin="/undo\n").out
    assert (cli.workspace / "a.txt").exists()


def test_a_failed_turn_keeps_the_chat_and_its_history(cli):
    cli.script(respond("Noted."), HttpFailure(400, "Out of credit"), respond("Blue."))
    done = cli("chat", stdin="I like blue\nHello?\nWhich colour?\n")
    assert (done.code, "Out of credit" in done.err, "agent: Blue." in done.out) == (0, True, True)
    assert "I like blue" in str(cli.server.requests[-1])


def test_input_in_another_encoding_is_refused_rather_than_garbled(cli):
    done = cli("chat", stdin="안녕\n".encode("cp949"))
    assert (done.code, "not UTF-8" in done.err, cli.server.requests) == (2, True, [])


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_chat_that_waits_on_an_open_pipe(cli, number, code):
    with cli.process("chat") as child:
        while not child.stdout.readline().startswith("Type a request"):
            assert child.poll() is None
        child.send_signal(number)
        assert (child.wait(60), child.stderr.read()) == (code, "")
