"""Time an edit in the sandbox together with its preview, beside the bare work of a library.

    python -m benchmarks.changes [--rows 100000] [--runs 3]

Each job is a fresh process, so times include start-up, imports and starting the sandbox.
"""

import argparse
import tempfile
from datetime import date
from pathlib import Path

import xlsxwriter

from benchmarks.report import compare
from benchmarks.tables import medians

PREVIEWED = """
import asyncio
from adaptive_agent.sandbox import Job, Limits, Sandbox
from adaptive_agent.workspace import Workspace

async def main():
    async with Sandbox(workspace := Workspace("."), limits=Limits(timeout=300)) as box:
        with workspace.stage() as stage:
            execution = await box.run(stage, Job({code!r}))
            assert execution.ok, execution.stderr
            [change] = stage.changes()
            assert change.table.total == 1 and not change.losses, change

asyncio.run(main())
"""
EDIT = "rows = read_table({0!r}); rows[len(rows) // 2]['quantity'] = 1000; write_table({0!r}, rows)"
RESAVE = "import io, openpyxl\nopenpyxl.load_workbook({0!r}).save(io.BytesIO())"


def make_workbook(path, rows, *, formulas):
    with xlsxwriter.Workbook(path) as book:
        sheet, day = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, ["id", "customer", "quantity", "price", "date", "amount"])
        for row in range(1, rows + 1):
            quantity, price = row % 97 + 1, row % 991 + 0.5
            sheet.write_row(row, 0, [row, f"customer {row % 5000}", quantity, price])
            sheet.write_datetime(row, 4, date(2026, row % 12 + 1, row % 28 + 1), day)
            if formulas:
                sheet.write_formula(row, 5, f"=C{row + 1}*D{row + 1}", None, quantity * price)
            else:
                sheet.write(row, 5, quantity * price)


def main():
    parser = argparse.ArgumentParser(description="Time edits with their previews.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, formulas in (("values.xlsx", False), ("formulas.xlsx", True)):
            make_workbook(Path(folder, name), args.rows, formulas=formulas)
            codes = [PREVIEWED.format(code=EDIT.format(name)), RESAVE.format(name)]
            (ours, _), (theirs, _) = medians(codes, folder, args.runs)
            label = f"Edit a cell in {args.rows:,} rows of {Path(name).stem}"
            compare(label, ours, theirs, unit="ms", peer="openpyxl load, save", target=1)


if __name__ == "__main__":
    main()
