"""Read a sheet of an Excel workbook as rows of text, after checking that it is safe to unpack."""

import io
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from ..limits import MAX_UNPACKED_BYTES
from ..notes import Notes, TableError, show, show_some
from .archive import Facts, inspect_archive, repacked
from .delimited import Record
from .files import StrPath, all_bytes, chosen, guard
from .options import Area, letters
from .rows import Source
from .stored import spell, stored

_SHEETS_TRIED = 8


class Workbook:
    def __init__(self, path: StrPath, notes: Notes) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        from .legacy import inspect_records

        self._name = notes.name
        data = all_bytes(path, self._name, MAX_UNPACKED_BYTES)
        with guard(self._name):
            facts = (inspect_archive if data.startswith(b"PK") else inspect_records)(
                io.BytesIO(data), self._name
            )
            if isinstance(facts, dict) and any(one.calculates for one in facts.values()):
                from ..workbook.calculation import for_reading

                data = for_reading(data, notes)
            try:
                self._book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            except CalamineError:  # it refuses slips in a zip's headers that spreadsheets pass over
                self._book = CalamineWorkbook.from_filelike(repacked(data))
        self._facts = (
            facts if isinstance(facts, dict) else dict(zip(self._book.sheet_names, facts, strict=False))
        )
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.hidden = [s.name for s in sheets if s.visible != SheetVisibleEnum.Visible]
        self.sheets = [s.name for s in sheets if s.name not in self.hidden] + self.hidden

    def _get(self, name: str) -> Any:
        with guard(self._name):
            return self._book.get_sheet_by_name(name, load_merged_cells=True)

    def facts(self, name: str | None) -> Facts:
        return self._facts.get(name or "") or Facts()

    def parse_all(self) -> int:
        """Raise if any sheet is damaged; return how many there are."""
        return sum(1 for _ in map(self._get, self.sheets))

    def grid(self, source: Source, *, exact: bool) -> Callable[[], Iterator[Record]]:
        """With `exact`, a cell that is not text is `Stored`."""
        source.sheet, sheet = self._choose(source)
        source.left, source.height = sheet.start[1], sheet.height
        source.merged = [Area(a[0] + 1, a[1], b[0] + 1, b[1]) for a, b in sheet.merged_cell_ranges or ()]
        source.summing = self.facts(source.sheet).summing
        as_text = stored if exact else spell

        def records() -> Iterator[Record]:
            with guard(self._name):
                for line, row in enumerate(sheet.iter_rows(), 1):
                    yield line, [cell if type(cell) is str else as_text(cell) for cell in row]

        return records

    def _choose(self, source: Source) -> tuple[str, Any]:
        """The sheet asked for, or else the first visible one that holds a table."""
        wanted, best = source.options.sheet, None
        if wanted is None:
            wanted = next(
                (name for name in self.sheets if source.options.range in self.facts(name).tables), None
            )
        for name in (
            self.sheets[:_SHEETS_TRIED] if wanted is None else [chosen(self.sheets, wanted, self._name)]
        ):
            if best and (best[1].width > 1 or name in self.hidden):
                break
            # A cover sheet has a line or two of text in one column.
            if (sheet := self._get(name)).start is not None and (not best or sheet.width > 1):
                best = name, sheet
        if not best:
            raise TableError(f"{self._name}{f': sheet {show(wanted)}' * (wanted is not None)} is empty.")
        if best[0] in self.hidden:
            source.notes.add("hidden_sheet", f"Sheet {show(best[0])} is hidden.")
        if wanted is None and (
            others := [name for name in self.sheets if name != best[0] and self.facts(name).height]
        ):
            # One of the same width may well hold more of the same table.
            alike = any(
                self.facts(n).width == self.facts(best[0]).width for n in others if n not in self.hidden
            )
            text = f"Only sheet {show(best[0])} is read, not {show_some(others, 10)}."
            source.notes.add("sheets", text, "Pass sheet= to choose.", doubt=alike)
        return best

    def declared(self, source: Source, records: Iterator[Record]) -> Area | None:
        """The Excel table that was asked for; or the sheet's first, unless cells were added at its edge."""
        tables, wanted = self.facts(source.sheet).tables, source.options.range
        if not tables or (wanted not in tables if wanted else source.options.header is not None):
            return None
        name = wanted or min(tables, key=tables.__getitem__)
        area, totals = tables[name]
        inside = outside = edge = 0
        for line, cells in () if wanted else records:
            used = [index for index, cell in enumerate(cells, source.left) if cell.strip()]
            within = sum(area.left <= index <= area.right for index in used)
            own = within * (area.top <= line <= area.bottom)
            inside, outside = inside + own, outside + (len(used) - own) * (len(used) > 1)
            edge += (line == area.bottom + 1 and within > 1) or (
                line == area.top and bool({area.left - 1, area.right + 1} & set(used))
            )
        if edge and len(tables) == 1:
            return None
        if outside:
            span = f"{letters(area.left)}{area.top}:{letters(area.right)}{area.bottom}"
            others = (
                f"the sheet also has {show_some(set(tables) - {name})}"
                if len(tables) > 1
                else "other cells are left out"
            )
            text = f"Only the table {show(name)} ({span}) is read; {others}."
            source.notes.add(
                "tables",
                text,
                "Pass range= with a table's name or cells.",
                doubt=len(tables) > 1 or outside > inside,
                line=area.top,
            )
        if totals and not source.options.totals:
            text = f"The total row (line {area.bottom:,}) is already left out."
            source.notes.add("total", text, "totals=True keeps it.", line=area.bottom)
            source.total_line, area = area.bottom, area._replace(bottom=area.bottom - totals)
        return area

    def explain(self, source: Source, first: int, last: int) -> None:
        """Note what the sheet shows, between two lines, that the values do not."""
        facts, marks = self.facts(source.sheet), dict[int, dict[str, int]]()
        for (index, mark), lines in facts.marks.items():
            if (at := bisect_left(lines, first)) < len(lines) and lines[at] <= last:
                marks.setdefault(index - source.left, {})[mark] = lines[at]
        for index, column in enumerate(source.columns):
            units = marks.get(index, {})
            if line := units.pop("#", 0):
                text, advice = (
                    f"has error cells such as #DIV/0! (line {line:,}), read as None.",
                    column.retype("number", "accepts that"),
                )
                column.note("errors", text, advice=advice, doubt=not column.declared, line=line)
            if line := units.pop("0", 0):
                column.note("zeros", f"shows leading zeros (line {line:,}), which are not read.", line=line)
            if len(units) > 1:
                text = f"mixes the units {show_some(units)} in its formats (line {max(units.values()):,})."
                column.note(
                    "units",
                    text,
                    advice=column.retype("number", "accepts that"),
                    doubt=not column.declared,
                    line=max(units.values()),
                )
            elif units and column.kind == "number":
                column.note(
                    "unit",
                    "is shown as percentages: 0.075 is 7.5%."
                    if "%" in units
                    else f"is shown in {min(units)}.",
                )
        if facts.hides:
            source.notes.add("hidden", "The sheet has hidden or filtered rows or columns; they are read too.")
        for area in source.merged:
            if (
                first <= area.top < area.bottom
                and area.top <= last
                and 0 <= area.left - source.left < len(source.columns)
            ):
                column = source.columns[area.left - source.left]
                text = f"has cells merged across rows (line {area.top:,}); only the first row has the value."
                column.note(
                    "merged",
                    text,
                    advice="Fill it down to group by it; " + column.retype("text", "accepts that"),
                    doubt=column.kind == "text" and not column.declared,
                    line=area.top,
                )
