"""Which rows under a header are records, and where the table ends. Pure."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from ..limits import MAX_COLUMNS
from ..notes import TableError
from ..stopping import check_stop
from .delimited import resized
from .held import Held, Record, Run
from .layout import Layout
from .options import END, letters
from .rows import Source
from .signs import extent, figure_columns, filled, is_data, is_sentence, is_word, line_of, names_over
from .totals import has_label

_END_OF_FILE = "\x1a"  # as DOS programs mark it
_MARKED = re.compile(
    r"\s*(?:[*#†‡©¹²³]|```|\(?\w\) |\[\w\]|[^\W\d][\w .]{0,30}[:：])"
)  # as a footnote begins
_CODE = re.compile(r"[\w-]*\d[\w-]*")  # among numbers, 'A100' is one more id and no heading
_AHEAD = 6
_MAX_REMARKS = 60


class Body:
    """Gives the records in batches, each at least as wide as the header."""

    def __init__(self, table: Layout, source: Source) -> None:
        self._table, self._source, self._notes, self._width = table, source, source.notes, table.width
        self._remarks: list[Record] = []  # until it is known whether the table goes on under them
        self._gap = self._ended = False
        self._adjoining = 0  # the line of a first remark that no blank row sets apart
        self._open = not source.area or source.area.bottom == END  # nobody has said where the table ends
        full = [row for row in table.sample if filled(row) > 1]
        self._longest = [max(map(len, cells)) for cells in zip(*full, strict=False)]
        self._prose = sum(map(is_sentence, full)) * 2 < len(full)  # it differs from the records
        self._marked = sum(bool(_MARKED.match(row[0])) for row in full) * 2 > len(full)  # as in '#1001'
        self._heads = [head[: extent(head)] for head in table.heads if self._width > 1]

    def __iter__(self) -> Iterator[Held]:
        most = 100_000 // self._width + 1  # rows at a time, since short ones are filled out
        runs = (
            run if len(run) <= most else run[at : at + most]
            for run in self._table.runs
            for at in range(0, len(run), most)
        )
        ahead: Run = next(runs, [])
        while ahead and not self._ended:
            check_stop()
            run, ahead = ahead, next(runs, [])
            held = self._regular(run) if ahead else None
            yield held or Held.of(list(self._sifted(list(run), list(ahead[:_AHEAD]))), self._width)
        if self._remarks and not self._ended:
            line, cells = self._remarks[0]
            text = f"The text below the table, from line {line:,} ({line_of(cells)}), is left out."
            advice = f"range=':{self._remarks[-1][0]}' keeps it, and range=':{line - 1}' does not."
            self._notes.add("footer", text, advice, doubt=self._may_be_record(line, cells), line=line)

    def _may_be_record(self, line: int, cells: list[str]) -> bool:
        """Whether a remark has several cells; or only its length tells it from a record with one."""
        if filled(cells) > 1:
            return filled(cells) > 2 and not is_sentence(cells)
        text = "".join(cells).strip()
        fits = len(cells) >= self._width and extent(cells) - 1 not in self._table.figures
        return fits and line == self._adjoining and not _MARKED.match(text) and not text.endswith(".")

    def _regular(self, run: Run) -> Held | None:
        """The run, if no row in it needs a closer look: by far the commonest case."""
        widths = {len(run.columns)} if isinstance(run, Held) else {len(cells) for _, cells in run}
        if self._gap or self._remarks or self._width < 2 or widths != {self._width}:
            return None
        held = Held.of(run, self._width)
        if any(head[0] in held.columns[0] for head in self._heads):
            return None
        # A row with two cells in use is neither blank nor a remark.
        ends = all(map(str.strip, chain(held.columns[0], held.columns[-1])))
        return held if ends or min(map(filled, zip(*held.columns, strict=True))) > 1 else None

    def _sifted(self, batch: list[Record], ahead: list[Record]) -> Iterator[Record]:
        following = batch + ahead
        for index, (line, cells) in enumerate(batch):
            if not "".join(cells).strip().strip(_END_OF_FILE) and (self._width > 1 or cells != [""]):
                self._gap = True
            elif cells[: extent(cells)] in self._heads:
                self._notes.add(
                    "repeat", f"Line {line:,} repeats the header; such lines are left out.", line=line
                )
                yield from self._between(heading=True)
            elif self._open and len(self._remarks) < _MAX_REMARKS and self._is_remark(cells):
                if not (self._gap or self._remarks):
                    self._adjoining = line
                self._remarks.append((line, cells))
            elif (
                self._open
                and (self._gap or self._remarks)
                and self._starts_another(line, cells, following[index + 1 : index + 1 + _AHEAD])
            ):
                self._ended = True
                return
            else:
                if self._gap and self._width == 1:
                    self._notes.add(
                        "gap", f"Blank lines, as before line {line:,}, are not counted as rows.", line=line
                    )
                yield from self._between()
                yield self._fitted(line, cells)

    def _is_remark(self, cells: list[str]) -> bool:
        """A lone cell that is unlike its column; or, set apart from the table, a label and its value."""
        used = [(index, cell.strip()) for index, cell in enumerate(cells) if cell.strip()]
        if not used or (self._width == 1 and not used[0][1].startswith("```")):
            return False
        figures = self._table.figures
        (index, text), apart = used[0], self._gap or bool(self._remarks)
        marked = bool(_MARKED.match(text)) and not self._marked
        if self._prose and is_sentence(cells) and (marked or (apart and not any(map(is_data, cells)))):
            return True
        if len(used) > 1:
            worded = index == 0 and not any(map(is_data, cells)) and len(self._table.sample) > 7
            unfit = worded and not self._gap and 0 in figures and len(figures.intersection(dict(used))) > 1
            unlike = len(cells) < self._width or index in figures or text.endswith(":")
            detail = apart and len(used) == 2 < self._width and unlike
            return (unfit or detail) and is_word(text) and not has_label(cells)
        if not is_word(text):
            return bool(self._remarks) and len(cells) < self._width
        long = len(text.split()) > 3 and len(text) > 2 * max(self._longest[index : index + 1], default=0)
        spaced = apart and (len(cells) < self._width or (self._width > 2 and " " in text))
        unlike = index in figures and not _CODE.fullmatch(text[:60])
        return bool(long or spaced or unlike or self._remarks or marked)

    def _between(self, *, heading: bool = False) -> Iterator[Record]:
        """Remarks turned out to lie inside the table. One in a column of words may be a record after all."""
        for line, cells in self._remarks:
            if heading or (
                filled(cells) == 1 and (extent(cells) - 1 in self._table.figures or cells[0].startswith("#"))
            ):
                text = f"Line {line:,} ({line_of(cells)}) is a heading or a remark; such lines are left out."
                self._notes.add("heading", text, "range= with a last line keeps them.", line=line)
            else:
                text = f"Line {line:,} ({line_of(cells)}) may be a heading or a remark, but is kept as a row."
                self._notes.add("remark", text, f"skip=[{line}] leaves it out.", doubt=True, line=line)
                yield line, resized(cells, extent(cells), self._width)
        self._remarks, self._gap = [], False

    def _starts_another(self, line: int, cells: list[str], following: Sequence[Record]) -> bool:
        under = [row for _, row in following if filled(row)]
        names = [cell.strip() for cell in cells[: extent(cells)]]
        adjoins = bool(following and filled(following[0][1]))
        if (
            self._width == 1
            or not adjoins
            or has_label(cells)
            or len(set(names)) < len(names)
            or not all(names[1:])
        ):
            return False
        words = names_over(cells, under, figure_columns(under))
        if any(is_data(name) and name not in words for name in names) or (
            self._table.figures
            and not words
            and len(names) == self._width
            and not names_over(cells, under, self._table.figures)
        ):
            return False
        sure = bool(words) and (len(words) > 1 or bool(self._remarks) or len(names) != self._width)
        effect = (
            "starts another table, which is left out"
            if sure
            else "may start another table, but is kept as a row"
        )
        left, first = letters(self._source.left), min(self._source.header_lines or [1])
        last = min([line, *(number for number, _ in self._remarks)]) - 1
        advice = f"range='{left}{first}:{last}' is the first table, and range='{left}{line}:' the next."
        self._notes.add("second", f"Line {line:,} {effect}.", advice, doubt=True, line=line)
        return sure

    def _fitted(self, line: int, cells: list[str]) -> Record:
        width = self._width
        count = max(extent(cells), min(len(cells), width))
        if count > MAX_COLUMNS:
            raise TableError(f"{self._notes.name}: line {line:,} has over {MAX_COLUMNS:,} cells.")
        if (
            count != width
            and not has_label(cells)
            and not (self._source.area and self._source.area.right < END)
        ):
            effect = (
                "Missing cells are None."
                if count < width
                else f"Its cells may be shifted; extra ones are under 'column_{width + 1}' on."
            )
            advice = f"skip=[{line}] leaves it out; range='A:{letters(width - 1)}' accepts such lines."
            text = f"Line {line:,} is ragged: {count} cells, not {width}. {effect}"
            self._notes.add("short" if count < width else "long", text, advice, doubt=True, line=line)
        return line, cells if len(cells) == width else resized(cells, count, width)
