"""LibreOffice opens each edited workbook, and calculates the values that were previewed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from adaptive_agent.tables import write_table

from .support import (
    OPENPYXL_EDITS,
    ROW_EDITS,
    by_openpyxl,
    by_rows,
    cells_of,
    invoice,
    loaded,
    parts,
    preview,
    values,
    with_parts,
)

pytestmark = pytest.mark.external


def without_results(data):
    """So that LibreOffice cannot take ours on trust."""
    sheets = {name: xml for name, xml in parts(data).items() if "/worksheets/sheet" in name}
    return with_parts(
        data, {name: re.sub(rb"(?<=</f>)<v>[^<]*</v>", b"", xml) for name, xml in sheets.items()}
    )


def test_every_edit_opens_and_comes_to_the_same_values(tmp_path):
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed: run .ci/setup-workbooks")
    edited = []
    for old in (invoice(), invoice(table=True), invoice(stored=False)):
        edited += [(old, by_rows(old, edit)) for edit, _ in ROW_EDITS.values()]
        edited += [(old, by_openpyxl(old, edit)) for edit, _ in OPENPYXL_EDITS.values()]
    edited.append((invoice(), by_rows(invoice(), lambda rows: rows[:2], sheet="Added")))
    edited.append(
        (None, Path(write_table("new.xlsx", [{"a": "=1", "on": "2026-01-02", "n": 1.5}])).read_bytes())
    )
    names = [f"{number}.xlsx" for number in range(len(edited))]
    for name, (_, new) in zip(names, edited, strict=True):
        Path(name).write_bytes(without_results(new))
    command = [program, "--headless", "--convert-to", "xlsx", "--outdir", "theirs", *names]
    subprocess.run(
        command, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}, check=True, capture_output=True
    )
    for name, (old, new) in zip(names, edited, strict=True):
        theirs = Path("theirs", name).read_bytes()
        assert values(theirs) == values(new), name
        calculated = cells_of(preview(None, theirs))
        for sheet in preview(old, new).sheets:
            for cell in (cell for row in sheet.rows for cell in row.cells if cell.new or cell.new_formula):
                assert calculated[f"{sheet.name}!{cell.address}"] == cell.new, name
        assert [len(sheet._charts) for sheet in loaded(theirs)] == [
            len(sheet._charts) for sheet in loaded(new)
        ]
