"""A terminal cannot show a chart, so each is saved where the user can open it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path

from ..core.result import Result
from .output import Line


def save_figures(result: Result, log_dir: Path | None) -> Iterator[Line]:
    """One that was written to the workspace is there already. Equal charts share a file."""
    written = {change.path for change in result.changes}
    for image in result.images if log_dir else ():
        if image.name in written:
            continue
        ending = "".join(filter(str.isalnum, image.media_type.partition("/")[2].partition("+")[0]))
        file = Path(log_dir or "", "figures", f"{hashlib.sha256(image.data).hexdigest()[:12]}.{ending}")
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.write_bytes(image.data)
        except OSError as error:
            yield "warning", f"warning: A figure could not be saved in {file.parent}: {error.strerror}."
        else:
            yield "good", f"figure: {file}"
