"""`undo`, `redo` and `history`, for the builder and for a hosted agent."""

import shutil

from adaptive_agent.testing.conformance import Say, Write
from tests.drivers.rigs import StandInRig
from tests.workspace.test_clashes import EDIT, other_program, rows, table

from .support import python, respond, write


def test_history_undo_and_redo(cli):
    assert "nothing to undo or redo" in cli("history").out
    for name in ("a.txt", "b.txt"):
        cli.script(write(name, "x"), respond("Done"))
        assert cli("run", f"Write {name}", "--yes").code == 0
    assert cli("undo").out == "undo: deleted b.txt\n"
    listed = [line.split("  ")[-1] for line in cli("history").out.splitlines()]
    assert listed == [
        "To undo, the next first:",
        "created a.txt",
        "To redo, the next first:",
        "created b.txt",
    ]
    assert cli("redo").out == "redo: created b.txt\n"
    refused = cli("redo")
    assert (refused.code, refused.err) == (1, "error: There is nothing to redo in this workspace.\n")


def test_a_hosted_agent_has_checkpoints_unless_they_are_turned_off(cli):
    rig = StandInRig("acp", cli.folder)

    def run(name, *flags):
        prompt = rig.script(Write(cli.workspace / name, "x\n"), Say(("Done",)))
        assert cli("run", prompt, "--yes", "--agent", f"acp:{rig.executable} acp", *flags).code == 0

    run("a.txt", "--no-checkpoints")
    assert cli("undo").code == 1
    run("b.txt")
    said = cli("chat", "--agent", f"acp:{rig.executable} acp", stdin="/undo\n/history\n/redo\n").out
    assert all(line in said for line in ("undo: deleted b.txt", "To redo", "redo: created b.txt"))
    shutil.rmtree(cli.workspace)
    assert cli("undo", "--workspace", "workspace").code == 0
    assert cli("undo", "--workspace", "misspelt").code == 2


def test_a_setting_allows_a_file_with_a_secrets_suffix(cli):
    cli.script(write("talk.key", "x"), respond("Done"))
    assert cli("run", "Write talk.key", "--yes", AGENT_ALLOW_FILES="notes.pem, talk.key").code == 0
    assert (cli.workspace / "talk.key").read_text() == "x"


def test_yes_does_not_edit_a_database_that_another_program_has_open(cli):
    with other_program(cli.workspace / "app.db") as execute:
        execute(table("wal"))
        cli.script(python(EDIT), respond("Done"))
        refused = cli("run", "Add a row", "--yes")
        execute("insert into t values (3)")
    assert (refused.code, "has this database open" in refused.err) == (3, True)
    assert rows(cli.workspace / "app.db") == [1, 2, 3]
