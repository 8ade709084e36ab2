"""Change one cell in each table file of a folder, and judge what else changed.

    python -m evaluation.edits FOLDER

The files are copied first. The judges are not ours: a comparison of bytes for text, and for workbooks
openpyxl (formulas and styles), calamine (results) and the bytes of every other part.
"""

import argparse
import io
import re
import shutil
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
from python_calamine import CalamineWorkbook

from adaptive_agent.tables import TableError, read_table, write_table
from adaptive_agent.tables.workbook.mend import mended
from adaptive_agent.workspace import Workspace

MARK, NUMBER, DAY = "Edited", 4242, "2031-03-14"
ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")


def loaded(data):
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(io.BytesIO(data))


def cells(data):
    def content(cell):
        value = getattr(cell.value, "text", cell.value)
        return repr(
            (
                value,
                cell.number_format,
                cell.font.b,
                cell.fill.fgColor.rgb,
                cell.comment and cell.comment.text,
            )
        )

    return {(s.title, c.row, c.column): content(c) for s in loaded(data) for c in s._cells.values()}


def results(data):
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = (
        (name, book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False))
        for name in book.sheet_names
    )
    return {(n, r, c): v for n, rows in sheets for r, row in enumerate(rows, 1) for c, v in enumerate(row, 1)}


def frames(data):
    """Every part, without its cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = (n for n in archive.namelist() if not n.endswith("/"))
        return {n: re.sub(rb"(?s)<sheetData.*</sheetData>|\s", b"", archive.read(n)) for n in names}


def differing(before, after):
    return sorted(key for key in before | after if before.get(key) != after.get(key))


def workbook_fault(old, new):
    before = cells(old)
    if len(changed := differing(before, cells(new))) != 1:
        return f"cells changed: {changed[:4]}"
    formulas = {place for place, content in before.items() if content[2] == "="}
    if others := set(differing(results(old), results(new))).difference(changed, formulas):
        return f"values changed: {sorted(others)[:4]}"
    if blank := [
        place for place, value in results(new).items() if value == "" != results(old).get(place, "")
    ]:
        return f"results lost: {blank[:4]}"
    return f"parts changed: {parts}" if (parts := differing(frames(old), frames(new))) else ""


def equal_bytes(one, other):
    return next(
        (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )


def text_fault(old, new):
    start = equal_bytes(old, new)
    end = equal_bytes(old[start:][::-1], new[start:][::-1])
    written = new[start : len(new) - end].replace(b"\0", b"")
    return (
        ""
        if written and len(written) <= 20 and b"\n" not in written and len(old) - start - end < 400
        else f"wrote {written[:60]!r}"
    )


def by_write_table(path):
    """The first text, date or number from the middle row on."""
    rows, old = read_table(path), path.read_bytes()
    write_table(path, rows)
    if path.read_bytes() != old:
        return "writing it back changed it"
    for row in rows[len(rows) // 2 :] + rows:
        for name, value in row.items():
            if type(value) in (int, float, str):
                row[name] = (
                    NUMBER if type(value) is not str else DAY if re.match(r"\d{4}-\d\d-", value) else MARK
                )
                expected = [other[name] for other in rows]
                write_table(path, rows)
                again = [str(other[name]).removesuffix(".0")[:10] for other in read_table(path)]
                return (
                    "" if str(row[name]) in again and len(again) == len(expected) else "reads back otherwise"
                )
    raise TableError("It has no cell to change.")


def by_openpyxl(path):
    book = loaded(old := path.read_bytes())
    if not (
        filled := [
            c for sheet in book for c in sheet._cells.values() if c.value is not None and c.data_type in "ns"
        ]
    ):
        raise TableError("It has no cell to change.")
    cell = filled[len(filled) * 2 // 3]
    cell.value = MARK if cell.data_type == "s" else NUMBER
    book.save(file := io.BytesIO())
    path.write_bytes(mended(file.getvalue(), [old]))
    return ""


def judged(original, edit):
    with TemporaryDirectory() as folder:
        path, old = Path(shutil.copyfile(original, Path(folder, original.name))), original.read_bytes()
        try:
            fault = edit(path)
        except TableError as error:
            return "refused", str(error).replace(folder, "")
        new = path.read_bytes()
        path.write_bytes(old)
        with Workspace(folder).stage() as stage:
            stage.write(path.name, new)
            losses = " ".join(loss for change in stage.changes() for loss in change.losses)
    try:
        fault = fault or (workbook_fault if old.startswith(b"PK") else text_fault)(old, new)
    except Exception as error:
        return "not judged", repr(error)
    if fault:
        return "changed more, and said so" if losses else "changed more", f"{fault} {losses}"
    return "only that cell", losses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, tally = parser.parse_args().folder, Counter()
    for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() in ENDINGS):
        for edit in (by_write_table, by_openpyxl)[: 1 + (path.suffix.lower() in (".xlsx", ".xlsm"))]:
            try:
                outcome, detail = judged(path, edit)
            except Exception as error:
                outcome, detail = "failed", repr(error)
            tally[edit.__name__, path.suffix.lower(), outcome] += 1
            if detail:
                print(f"{path.relative_to(folder)} {edit.__name__}: {outcome}: {detail[:200]}", flush=True)
    for key, count in sorted(tally.items()):
        print(f"{count:4}", *key)


if __name__ == "__main__":
    main()
