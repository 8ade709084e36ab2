"""`read_frame`: the table that `read_table` gives, as a pandas DataFrame."""

import re
from contextlib import suppress
from functools import reduce
from itertools import chain
from typing import Any

from .bulk import NUMBER, announce, columns_of, in_full, sample_to_scan
from .limits import SAMPLE
from .read.columns import Column
from .read.dates import ZONE
from .read.files import StrPath
from .read.loading import located
from .read.reader import Reading, collector_paused
from .read.rows import Source


def read_frame(path: StrPath, **options: Any) -> Any:
    """Takes the options of `read_table`, and gives the same notes. Dates become datetimes."""
    import pandas  # type: ignore[import-untyped,unused-ignore]

    name, chosen = located(path, options)
    with collector_paused():
        reading = sample_to_scan(name, chosen)
        if reading and (table := _scanned(reading)) is not None:
            announce(reading, table.num_rows)
            frame = table.to_pandas(date_as_object=False, ignore_metadata=True)
        else:
            reading = in_full(name, chosen)
            blocks = [pandas.DataFrame(columns_of(block)) for block in chain([reading.first], reading.rest)]
            frame = pandas.concat(blocks, ignore_index=True).infer_objects() if blocks[1:] else blocks[0]
    for column in reading.source.columns:
        cells = frame[column.name]
        if column.kind in ("number", "empty") and cells.dtype.kind == "O" and cells.isna().all():
            frame[column.name] = cells.astype(float)
        elif column.kind == "date" and cells.dtype.kind != "M":
            zones = set(ZONE.findall("\n".join(map(str, cells.unique()))))
            with suppress(ValueError):  # a cell that is no date has had its note, and stays as it is
                frame[column.name] = pandas.to_datetime(
                    cells, format="ISO8601", utc=len(zones) > 1
                ).dt.as_unit("us")
    return frame


def _scanned(reading: Reading) -> Any:
    """The file as an Arrow table; None if some row or cell is unlike those of the sample."""
    import pyarrow as arrow  # type: ignore[import-untyped,unused-ignore]
    from pyarrow import compute, csv

    source = reading.source
    if source.format == "parquet":
        from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped,unused-ignore]

        table = ParquetFile(source.path).read()
        return table.cast(
            arrow.schema(
                f.with_type(arrow.float64()) if arrow.types.is_decimal(f.type) else f for f in table.schema
            )
        )
    # Allowing for quoted line breaks costs a third more. Without it, an open quote drops rows in silence.
    with open(source.path, "rb") as file:
        quoted = any(b'"' in piece for piece in iter(lambda: file.read(SAMPLE), b""))
    with suppress(arrow.ArrowException):
        table = csv.read_csv(
            source.path,
            csv.ReadOptions(column_names=source.names, skip_rows_after_names=1),
            csv.ParseOptions(delimiter=source.dialect.separator, newlines_in_values=quoted),
            csv.ConvertOptions(
                column_types=dict.fromkeys(source.names, arrow.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        first, head = source.columns[0], table.column(0)
        if head.null_count and (
            None not in first.values()
            or compute.any(reduce(compute.and_, map(compute.is_null, table.columns[1:]))).as_py()
        ):
            return None  # a blank row, a heading or a subtotal
        if quoted and any(_holds_rows(cells, source) for cells in table.columns):
            return None
        if (
            first.kind == "text"
            and compute.any(
                compute.match_substring_regex(head.unique(), f"(?i)total|^{re.escape(source.header[0])}$")
            ).as_py()
        ):
            return None
        doubts = sum(note.doubt for note in source.notes.all())
        values = [_values(column, cells) for column, cells in zip(source.columns, table.columns, strict=True)]
        return (
            arrow.table(values, source.names)
            if doubts == sum(note.doubt for note in source.notes.all())
            else None
        )
    return None


def _holds_rows(cells: Any, source: Source) -> bool:
    """Whether a cell of several lines has a row's worth of separators, as when a stray quote made it."""
    from pyarrow import compute

    long = cells.filter(compute.match_substring(cells, "\n"))
    most = compute.max(compute.count_substring(long, source.dialect.separator)).as_py() or 0
    return most >= len(source.names) - 1


def _values(column: Column, cells: Any) -> Any:
    import pyarrow as arrow
    from pyarrow import compute

    if column.kind == "number" and compute.all(compute.match_substring_regex(cells, f"^{NUMBER}$")).as_py():
        with suppress(arrow.ArrowInvalid):
            return cells.cast("float64" if float in set(map(type, column.values())) else "int64")
        return cells.cast("float64")
    distinct = cells.unique().drop_null()
    if (
        column.kind == "date"
        and not compute.any(compute.match_substring_regex(distinct, r"^.{0,9}$|^.{11,15}$")).as_py()
    ):
        with suppress(arrow.ArrowInvalid):
            return cells.cast(arrow.timestamp("us"))
    if (
        column.kind == "text"
        and compute.all(compute.match_substring_regex(distinct, "^[!-<>-~]([ -~]*[!-~])?$")).as_py()
    ):
        return cells
    return arrow.array(column.read(distinct.to_pylist(), ())).take(compute.index_in(cells, distinct))
