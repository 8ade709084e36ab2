"""Read a sheet of an Excel workbook as rows of text, after checking that it is safe to unpack."""

from collections.abc import Iterator
from typing import Any

from ..notes import Notes, TableError, show, show_some
from .archive import inspect_archive
from .delimited import Record
from .files import StrPath, first_bytes
from .stored import spell, stored

_SHEETS_TRIED = 8


class Workbook:
    def __init__(self, path: StrPath, notes: Notes) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._notes = notes
        with Guard(notes.name):
            if first_bytes(path, 2) == b"PK":
                inspect_archive(path, notes)
            with open(path, "rb") as file:
                self._book = CalamineWorkbook.from_filelike(file)
            sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [s.name for s in sorted(sheets, key=lambda s: s.visible != SheetVisibleEnum.Visible)]

    def load(self, wanted: str | int | None) -> tuple[str, Any]:
        """The sheet asked for, or else the first that holds a table, and its name."""
        names = self.sheets
        if wanted is not None:
            names = [
                name for n, name in enumerate(names) if str(wanted).lower() == name.lower() or wanted == n
            ]
            if not names:
                listed = show_some(self.sheets, 30)
                raise TableError(f"{self._notes.name} has no sheet {show(wanted)}. Its sheets: {listed}.")
        best: tuple[str, Any] | None = None
        for name in names[:_SHEETS_TRIED]:
            with Guard(self._notes.name):
                sheet = self._book.get_sheet_by_name(name)
            # A cover sheet has a line or two of text in one column.
            if sheet.start is not None and (not best or sheet.width > 1):
                best = name, sheet
                if sheet.width > 1:
                    break
        if not best:
            raise TableError(f"{self._notes.name} is empty.")
        self._explain(*best, chosen=wanted is not None)
        return best

    def parse_all(self) -> int:
        """Raise if any sheet is damaged; return how many there are."""
        with Guard(self._notes.name):
            for name in self.sheets:
                self._book.get_sheet_by_name(name)
        return len(self.sheets)

    def _explain(self, name: str, sheet: Any, *, chosen: bool) -> None:
        if len(self.sheets) > 1 and not chosen:
            others = show_some((other for other in self.sheets if other != name), 10)
            self._notes.add("sheets", f"Only sheet {show(name)} is read. Pass sheet= for {others}.")
        if any(top[0] != bottom[0] for top, bottom in sheet.merged_cell_ranges or ()):
            self._notes.add("merged", "Cells are merged across rows; only the first row has the value.")


def sheet_records(sheet: Any, name: str, *, exact: bool = False) -> Iterator[Record]:
    """With `exact`, a cell that is not text is `Stored`."""
    as_text = stored if exact else spell
    with Guard(name):
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield line, [cell if type(cell) is str else as_text(cell) for cell in row]


class Guard:
    """Turns whatever a damaged workbook raises, a panic of the Rust reader included, into a TableError."""

    def __init__(self, name: str, what: str = "a workbook") -> None:
        self._name, self._what = name, what

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, TableError | MemoryError | PermissionError):
            return
        if isinstance(error, ImportError):
            raise TableError(f"Reading {self._name} needs {error.name}, from the [data] extra.") from None
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise TableError(
                f"{self._name} is damaged, locked with a password, or not {self._what}: "
                f"{show(str(error), 100)}"
            ) from None
