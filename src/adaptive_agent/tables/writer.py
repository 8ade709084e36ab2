"""Write rows in the format that a file's name asks for. The file is opened only when all of it is ready."""

import codecs
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any

from .joining import join
from .notes import Notes, TableError, show
from .read import documents
from .read.delimited import NO_SEPARATOR, Dialect, with_quotes
from .read.files import StrPath, known_encoding, known_separator, make_folder, named_format, suffix
from .read.rows import Source, no_column
from .sources import source_of
from .spelling import Speller, plain_text, plain_value

Fields = dict[Any, Any]
_USAGE = "Call write_table(path, rows) with rows as a list of dicts, like [{'name': 'a', 'total': 1}]."
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_SUFFIXES = (*_SEPARATORS, ".json", ".jsonl", ".ndjson", ".md", ".xlsx")
_LOOKAHEAD = 1000


def write_table(
    path: StrPath,
    rows: Iterable[Mapping[str, Any]],
    *,
    columns: Sequence[str] | None = None,
    plain: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
) -> str:
    """Write .csv, .tsv, .json, .jsonl, .md or .xlsx, and return the path.

    Rows from read_table keep their file's encoding, separator and spellings, unless `plain` is set.
    """
    if not isinstance(path, str | os.PathLike):
        raise TableError(f"The path comes first. {_USAGE}")
    name, ending = os.fspath(path), suffix(path)
    if ending not in _SUFFIXES:
        raise TableError(f"Cannot write {name}: end its name in .csv, .tsv, .json, .jsonl, .md or .xlsx.")
    notes = Notes(name, publish=True)
    start, rest = _records(rows, columns)
    names = _names(start, columns)
    source = source_of(start, names, os.path.abspath(path))
    names = names or (source.names if source else [])
    if not names and named_format(name) not in ("json", "jsonl"):
        raise TableError(f"There are no rows for {name}. Pass columns=[...] to write only a header.")
    records: Iterator[Fields] = chain(start, rest if columns else _within(rest, names))
    if ending == ".xlsx":
        from .sheet_writer import write_sheet

        write_sheet(name, names, records, source, notes, plain=plain)
        return name
    family = "json" if named_format(name) in ("json", "jsonl") else "md" if ending == ".md" else "csv"
    if columns and family == "json":
        records = ({key: dict.get(row, key) for key in names} for row in records)
    model = source if source and source.format.startswith(family) and not plain else None
    dialect = _dialect(model, ending, encoding, separator)
    _save(name, _text(name, names, records, model, dialect, notes), dialect, notes, fixed=bool(encoding))
    _note_dropped(name, source, notes, plain=plain)
    return name


def _note_dropped(path: str, source: Source | None, notes: Notes, *, plain: bool) -> None:
    if not source or source.path != os.path.abspath(path):
        return
    if plain and (source.above or source.total or source.below or source.keys):
        notes.add("around", "With plain=True only the table is written, not what stood around it.")
    if "second" in source.notes.by_cause:
        notes.add("second", "What may be another table is now joined to the first, with no blank line.")


def _records(rows: Any, columns: Sequence[str] | None) -> tuple[list[Fields], Iterator[Fields]]:
    """The rows that are at hand, and those still to come."""
    if type(rows).__name__ == "DataFrame":
        rows = rows.to_dicts() if hasattr(rows, "to_dicts") else rows.to_dict("records")
    if isinstance(rows, str | bytes):
        raise TableError(f"{_USAGE} For ready-made text, use open(path, 'w').write(text).")
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        advice = " To save a dict as JSON, use json.dump." if isinstance(rows, Mapping) else ""
        raise TableError(f"The rows are a {type(rows).__name__}. {_USAGE}{advice}")
    records = (_record(row, columns) for row in rows)
    return list(islice(records, None if isinstance(rows, Sequence) else _LOOKAHEAD)), records


def _record(row: Any, columns: Sequence[str] | None) -> Fields:
    if isinstance(row, dict):
        return row
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, list | tuple) and columns and len(row) == len(columns):
        return dict(zip(columns, row, strict=True))
    advice = (
        " For lists, pass columns=[...] with a name for each cell." if isinstance(row, list | tuple) else ""
    )
    raise TableError(f"A row is {show(row)}, not a dict. {_USAGE}{advice}")


def _names(rows: list[Fields], columns: Sequence[str] | None) -> list[Any]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    for column in columns or ():
        if keys and column not in keys:
            raise TableError(f"The rows have {no_column(column, keys)}.")
    return list(columns or keys)


def _within(rows: Iterator[Fields], names: list[Any]) -> Iterator[Fields]:
    known = set(names)
    for row in rows:
        if not known.issuperset(row):
            late = show(next(key for key in row if key not in known))
            raise TableError(
                f"The key {late} first appears after {_LOOKAHEAD:,} rows. Pass the rows as a list."
            )
        yield row


def _dialect(source: Source | None, ending: str, encoding: str | None, separator: str | None) -> Dialect:
    dialect = source.dialect if source else Dialect()
    renamed = source and ending != suffix(source.path) and _SEPARATORS.get(suffix(source.path), ",") != ","
    if not source or renamed or ending not in (".csv", ".txt") or dialect.separator == NO_SEPARATOR:
        dialect = dialect._replace(separator=_SEPARATORS.get(ending, ","), sep_line=False)
    if separator:
        dialect = dialect._replace(separator=known_separator(separator), sep_line=False)
    if encoding:
        name = known_encoding(encoding)
        dialect = dialect._replace(encoding=name, bom=codecs.lookup(encoding).name == "utf-8-sig")
    return dialect


def _text(
    path: str, names: list[Any], rows: Iterator[Fields], source: Source | None, dialect: Dialect, notes: Notes
) -> Iterator[str]:
    speller = Speller(source, names, notes)
    replaced = source if source and source.path == os.path.abspath(path) else None
    form = replaced.format if replaced else named_format(path)
    if suffix(path) == ".md":
        return _markdown(names, rows)
    if form == "jsonl":
        return (speller.dumps(speller.record(row)) + dialect.newline for row in rows)
    if form == "json":
        return _json([speller.record(row) for row in rows], speller, replaced, dialect)
    return join(_grid(names, rows, speller, replaced, notes), dialect)


def _markdown(names: list[Any], rows: Iterator[Fields]) -> Iterator[str]:
    def line(values: Iterable[Any]) -> str:
        # Escaped so that a cell cannot end itself early, or become HTML or a link.
        cells = (re.sub(r"[\\|<`*]|\](?=\()", r"\\\g<0>", plain_text(value)) for value in values)
        return "| " + " | ".join(re.sub(r"\r\n|\r|\n", "<br>", cell) for cell in cells) + " |\n"

    yield line(names)
    yield line(["---"] * len(names))
    for row in rows:
        yield line(dict.get(row, name) for name in names)


def _json(
    records: list[dict[str, Any]], speller: Speller, replaced: Source | None, dialect: Dialect
) -> Iterator[str]:
    document: Any = records
    if replaced and replaced.document is None:
        raise TableError(f"{replaced.notes.name} is too large to rewrite in place. Write a .jsonl file.")
    if replaced and replaced.keys:
        documents.follow(replaced.document, replaced.keys[:-1])[replaced.keys[-1]] = records
        document = plain_value(replaced.document, speller.json_number)
    indent = replaced.indent if replaced else 2
    yield (speller.dumps(document, indent) + "\n").replace("\n", dialect.newline)


def _grid(
    names: list[Any], rows: Iterator[Fields], speller: Speller, replaced: Source | None, notes: Notes
) -> Iterator[Sequence[str]]:
    """A file that is rewritten in place also keeps what stood around its table."""
    if not replaced:
        yield speller.header()
        yield from map(speller.cells, rows)
        return
    yield from (with_quotes(cells, replaced.dialect) for cells in replaced.above)
    if not replaced.headless:
        yield speller.header()
    written = []
    for row in rows:
        yield (cells := speller.cells(row))
        if replaced.total:
            written.append(cells)
    if total := replaced.total:
        if written and names == replaced.names and _same_sums(written, replaced):
            yield with_quotes(total, replaced.dialect)
        else:
            notes.add("total", "The total row no longer fits the rows, and is not written.")
    if replaced.below:
        yield from (with_quotes(cells, replaced.dialect) for cells in ([], *replaced.below))


def _same_sums(written: list[list[str]], source: Source) -> bool:
    """Whether every column of numbers still adds up to what it did when it was read."""
    for index, column in enumerate(source.columns):
        versions = [column[cells[index]] for cells in written], [one.values[index] for one in source.origins]
        now, before = (math.fsum(v for v in values if type(v) in (int, float)) for values in versions)
        if not math.isclose(now, before, rel_tol=1e-12):
            return False
    return True


def _save(path: str, text: Iterator[str], dialect: Dialect, notes: Notes, *, fixed: bool) -> None:
    from tempfile import SpooledTemporaryFile

    encoding, bom = dialect.encoding, dialect.bom
    with SpooledTemporaryFile(16_000_000, "w+", encoding="utf-8", newline="") as spool:
        while piece := "".join(islice(text, 1000)):
            try:
                piece.encode(encoding)
            except UnicodeEncodeError as error:
                char = piece[error.start]
                if fixed or "\ud800" <= char <= "\udfff":
                    raise TableError(f"Cannot write {show(char)} to {path} as {encoding}.") from None
                notes.add("encoding", f"Written as UTF-8, because {encoding} has no {show(char)}.")
                encoding, bom = "utf-8", named_format(path) == "csv"
            try:
                spool.write(piece)
            except UnicodeEncodeError as error:
                raise TableError(f"Cannot write {show(piece[error.start])} to {path}.") from None
        spool.seek(0)
        _copy(spool, path, encoding, bom)


def _copy(spool: IO[str], path: str, encoding: str, bom: bool) -> None:
    make_folder(path)
    with open(path, "w", encoding=encoding, newline="") as file:
        file.write("\ufeff" * bom)
        while piece := spool.read(1 << 20):
            file.write(piece)
