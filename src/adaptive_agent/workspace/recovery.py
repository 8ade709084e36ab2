"""Roll back a commit, an undo or a redo that was cut short."""

from collections.abc import Sequence

from msgspec.structs import replace

from .display import encodable, visible
from .errors import Conflict, WorkspaceError
from .hidden import SESSION
from .ledger import Ledger, Page
from .paths import ancestors, parent
from .records import Record, Step
from .session import make_folder
from .steps import Mover, inverted
from .tree import Tree


def roll_back(ledger: Ledger, page: Page, record: Record) -> None:
    tree = ledger.tree
    if absent := [shelf for shelf in record.shelves if not tree.stat(shelf)]:
        raise WorkspaceError(f"An unfinished change needs {visible(absent[0])}. Mount its disk again.")
    mover = Mover(tree, page.folder)
    try:
        blocked = mover.roll_back(inverted(record.steps) if page.state == "undoing" else record.steps)
        advice = _rescue(tree, mover, blocked, record)
        if page.state == "committing":
            ledger.drop(page)
        else:
            if blocked:
                ledger.write(page, _without(record, {step.path for step in blocked}))
            ledger.advance(page, "done" if page.state == "undoing" else "undone")
    except OSError as error:
        raise WorkspaceError(
            f"An unfinished change could not be rolled back: {error.strerror}. Nothing is lost: "
            f"any missing files are in {page.folder}. Mend the cause, and the next run will finish."
        ) from error
    if blocked:
        raise Conflict((step.path for step in blocked), advice)


def shelter(record: Record, step: Step) -> str:
    """The folder for versions whose place an edit has taken."""
    return f"{parent(step.shelf) or SESSION}/rescued/{int(record.time * 1000)}"


def sheltered(tree: Tree, record: Record, step: Step) -> str:
    """The step's place in its shelter, with the folders above it made."""
    target = f"{shelter(record, step)}/{step.path}"
    for folder in reversed(list(ancestors(target))):
        make_folder(tree, folder)
    return target


def _rescue(tree: Tree, mover: Mover, blocked: Sequence[Step], record: Record) -> str:
    """Returns what to tell the user."""
    advice = "An unfinished change was rolled back, but for that edit, which stays."
    shelters = set()
    for step in (step for step in blocked if step.op == "put"):
        shelters.add(shelter(record, step))
        tree.move(mover.slot(step), sheltered(tree, record, step))
    return f"{advice} The version before it is in {', '.join(sorted(shelters))}." if shelters else advice


def _without(record: Record, paths: set[str]) -> Record:
    shown = {encodable(path) for path in paths}
    return replace(
        record,
        steps=tuple(step for step in record.steps if step.path not in paths),
        changes=tuple(change for change in record.changes if change.path not in shown),
    )
