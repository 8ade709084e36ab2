"""At a prompt for approval: page through all of a change, and open its files before deciding."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.changes import Change
from ..core.decisions import Permission, PlanReview
from ..workspace import WorkspaceError
from ..workspace.display import diff_line, listed, row_line, visible
from ..workspace.offload import offload
from ..workspace.pending import Pending, find
from . import lines
from .output import Line

PAGE_LINES = 40
_MOST_OPENED = 5
# A tool wrote the file, so nothing that can hold a script or a macro is handed to another program.
_VIEWABLE = (
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".webp",
    ".pdf",
    ".xlsx",
    ".docx",
    ".txt",
    ".md",
    ".csv",
    ".tsv",
)


async def review(
    request: Permission | PlanReview,
    reply: Callable[[str], Awaitable[str | None]],
    show: Callable[[Sequence[Line]], object],
) -> str:
    """What the user types at the question, once it is neither `more` nor `open`."""
    prompt = f"{lines.question(request)} (y/n) "
    if not isinstance(request, Permission) or not (pending := find(request.pending)):
        return await reply(prompt) or ""
    files = [change for change in request.changes if change.entry == "file"]
    if any(map(_is_cut, files)):
        show([("note", 'Type "more" to page through all of it, or "open" to look at the new files.')])
    elif any(change.diff is None and change.kind in ("created", "changed") for change in files):
        show([("note", 'Type "open" to look at the new files first.')])
    pages = _pages(pending, files)
    with TemporaryDirectory(prefix="adaptive-agent-review-") as folder:
        while True:
            typed = await reply(prompt) or ""
            word, _, path = typed.strip().partition(" ")
            chosen = [change for change in files if path.strip() in ("", change.path)]
            try:
                if word.lower() not in ("m", "more", "o", "open"):
                    return typed
                if not chosen:
                    show([("warning", f"The change has these files: {listed([one.path for one in files])}")])
                elif word.lower().startswith("o"):
                    show(await offload(_open, pending, chosen, Path(folder)))
                else:
                    pages = _pages(pending, chosen) if path else pages
                    show(await offload(_next_page, pages))
            except (WorkspaceError, OSError) as error:
                show(lines.labelled("error", "error: ", str(error)))


def _is_cut(change: Change) -> bool:
    def clipped(texts: Iterable[str]) -> bool:
        return any("…" in text for text in texts)

    if change.sheets and not change.sheets[0].partial:
        return any(t.total > len(t.rows) or clipped(row_line(r)[1] for r in t.rows) for t in change.sheets)
    return change.truncated


def _next_page(pages: Iterator[list[Line]]) -> list[Line]:
    return next(pages, [("note", "That was all of it.")])


def _pages(pending: Pending, files: list[Change]) -> Iterator[list[Line]]:
    """Of the files that the preview cut short, or else of all."""
    for change in list(filter(_is_cut, files)) or files:
        parts = [(table.name, False) for table in change.sheets] or [(None, False)]
        for sheet, as_lines in parts + [(None, True)] * bool(change.table and change.table.partial):
            offset: int | None = 0
            while offset is not None:
                page = pending.page(change.path, sheet=sheet, offset=offset, limit=PAGE_LINES, lines=as_lines)
                body = [*map(row_line, page.rows), *map(diff_line, page.lines)]
                name = visible(change.path + (f" [{sheet}]" if sheet else ""))
                more = "" if page.next is None else ', then "more"'
                if body:
                    yield [("heading", f"{name}, {offset + 1:,} to {offset + len(body):,}{more}"), *body]
                offset = page.next


def _open(pending: Pending, files: list[Change], folder: Path) -> list[Line]:
    """Copies, so that a viewer cannot alter what is approved."""
    files = [change for change in files if change.kind != "deleted"]
    if not 0 < len(files) <= _MOST_OPENED:
        return [("warning", 'Name one, as in "open PATH".' if files else "No new file is staged.")]
    said: list[Line] = []
    for change in files:
        copy = folder / change.path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        with pending.open(change.path) as source, copy.open("xb") as target:
            shutil.copyfileobj(source, target)
        copy.chmod(0o400)
        runs_formulas = "formula" in change.flags and not change.path.lower().endswith(".xlsx")
        launched = change.path.lower().endswith(_VIEWABLE) and not runs_formulas and _launch(copy)
        said.append(
            (
                "note",
                f"{'Opened a copy' if launched else 'Until you decide, a copy is at'}: {visible(str(copy))}",
            )
        )
    return said


def _launch(path: Path) -> bool:
    has_screen = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not has_screen or not (opener := shutil.which("open" if sys.platform == "darwin" else "xdg-open")):
        return False
    # The shell leaves at once, so that the viewer is neither waited for nor ended with us.
    command = ["/bin/sh", "-c", '"$0" "$1" </dev/null >/dev/null 2>&1 &', opener, str(path)]
    return subprocess.run(command, start_new_session=True, check=False).returncode == 0
