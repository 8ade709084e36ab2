"""What `archive` does for a zipped workbook, for the records of an .xls file. All its sheets load at once."""

from collections import Counter
from collections.abc import Iterator
from struct import unpack_from
from typing import IO

from ..stopping import check_stop
from .archive import BUILT_IN, Facts, mark_of, refuse_past_limits

_BEGIN, _SHEET, _DIMENSIONS, _STRINGS, _CONTINUE, _FORMAT, _STYLE = (
    0x809,
    0x85,
    0x200,
    0xFC,
    0x3C,
    0x41E,
    0xE0,
)
_SHARED, _RUN, _FLAG = 0xFD, 0xBD, 0x205
_NUMBERS = (0x203, 0x27E, 0x06, _RUN)
_CELLS = (*_NUMBERS, _SHARED, _FLAG, 0x204, 0xD6)


def inspect_records(file: IO[bytes], name: str) -> list[Facts]:
    """In the order of the sheets."""
    import olefile  # type: ignore[import-untyped,unused-ignore]

    with olefile.OleFileIO(file) as container:
        data = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    sheets: dict[int, Facts] = {}
    order, strings, styles, codes, uses = (
        list[int](),
        list[bytes](),
        dict[int, str](),
        dict(BUILT_IN),
        Counter[int](),
    )
    facts, reserved = Facts(), 0
    for at, kind, body in _records(data):
        if kind in _CELLS:
            row, column = unpack_from("<HH", body)
            count = (len(body) - 6) // 6 if kind == _RUN else 1
            facts.height, facts.width = max(facts.height, row + 1), max(facts.width, column + count)
            uses.update(unpack_from("<I", body, 6) if kind == _SHARED else ())
            for n in range(count if kind in _NUMBERS else 0):
                if mark := styles.get(unpack_from("<H", body, 4 + 6 * n)[0]):
                    facts.marks[column + n, mark].append(row + 1)
            if kind == _FLAG and body[7]:
                facts.marks[column, "#"].append(row + 1)
        elif kind == _BEGIN and at in order:
            facts = sheets[at] = Facts()
        elif kind == _SHEET:
            order.append(unpack_from("<I", body)[0])
        elif kind == _DIMENSIONS and len(body) == 14:
            top, bottom, left, right = unpack_from("<IIHH", body)
            reserved = max(
                reserved, (bottom - top) * (right - left) // 2
            )  # set aside, but mostly not touched
        elif kind == _STRINGS or (kind == _CONTINUE and strings and not sheets):
            strings.append(body)
        elif kind == _FORMAT:
            codes[str(unpack_from("<H", body)[0])] = body[5:].decode(
                "utf-16-le" if body[4:5] == b"\1" else "latin-1", "replace"
            )
        elif kind == _STYLE:
            styles[len(styles)] = mark_of(codes.get(str(unpack_from("<H", body, 2)[0]), ""))
    found = [sheets.get(at, Facts()) for at in order]
    size = sum(length * uses[index] for index, length in enumerate(_lengths(strings)))
    copies = max(Counter(order).values(), default=1)  # several sheets can name the same records
    refuse_past_limits(name, max(reserved, sum(one.height * one.width for one in found)), size * copies)
    return found


def _records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    at = 0
    while at + 4 <= len(data):
        check_stop()
        kind, size = unpack_from("<HH", data, at)
        yield at, kind, data[at + 4 : at + 4 + size]
        at += 4 + size


def _lengths(records: list[bytes]) -> Iterator[int]:
    """Of the shared strings. One that runs on into the next record says again how wide its characters are."""
    rest, at = iter(records), 8
    body = next(rest, b"")
    while body:
        if at + 3 > len(body):
            body, at = next(rest, b""), max(0, at - len(body))
            continue
        left, flags = unpack_from("<HB", body, at)
        yield left
        runs = unpack_from("<H", body, at + 3)[0] if flags & 8 else 0
        at += 3 + 2 * bool(flags & 8)
        extra = unpack_from("<I", body, at)[0] if flags & 4 else 0
        at += flags & 4
        while body and at + (left << (flags & 1)) > len(body):
            left -= (len(body) - at) >> (flags & 1)
            body, at = next(rest, b""), 1
            flags = body[0] if body else 0
        at += (left << (flags & 1)) + 4 * runs + extra
