"""Look through a workbook before the native reader does, which cannot be stopped once it starts.

Three things make a small file huge in memory: the zip itself, one far cell (the whole rectangle is
allocated), and a long shared string that many cells use (each gets a copy). The same pass finds what that
reader does not tell: number formats, error cells and declared tables.
"""

import io
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from html import unescape
from typing import IO, TYPE_CHECKING

from ..limits import MAX_LINE, MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from ..notes import TableError
from ..stopping import check_stop
from .options import Area, area_of, column_index

if TYPE_CHECKING:
    from zipfile import ZipFile

# Cells that only carry formatting close at once, and are not allocated.
_PLACE = rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)["']([^<>]*+)(?<!/)>"""
_UNPLACED = rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)"
_SHARED = rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>([0-9]{1,9})<"""
_SUMMING = (  # a formula over a stretch of its own column
    rb' r="([A-Z]{1,3})([0-9]{1,7})"[^<>]*+><f[^<>]*+>(?:SUM|SUBTOTAL|AVERAGE)\((?:[0-9]+,)?'
    rb"\$?\1\$?[0-9]+:\$?\1\$?[0-9]+\)<"
)
BUILT_IN = {"9": "0%", "10": "0.00%"}


class Facts:
    """About one sheet."""

    def __init__(self) -> None:
        self.height = self.width = 0
        self.hides = self.calculates = False
        self.summing: set[int] = set()  # lines
        self.marks: dict[tuple[int, str], list[int]] = defaultdict(list)  # lines, by column and `mark_of`
        self.tables: dict[str, tuple[Area, int]] = {}  # with how many total rows each ends in


def mark_of(code: str) -> str:
    """What a number format shows beyond the number: a currency, '%', or '0' for leading zeros."""
    code = re.sub(r"\[(?!\$)[^\]]*\]|\[\$-[^\]]*\]|[_*].", "", code.partition(";")[0])
    if found := re.search(r"\[\$([^\]-]+)|([$€£¥₩₹₽]|\b(?:USD|EUR|GBP|JPY|CHF)\b)", code):
        return found[1] or found[2]
    return "%" if "%" in re.sub(r'"[^"]*"|\\.', "", code) else "0" * bool(re.match(r'00+(?:$|["\\-])', code))


def refuse_past_limits(name: str, cells: int, size: int) -> None:
    if cells > MAX_SHEET_CELLS:
        raise TableError(f"{name} has a sheet of over {MAX_SHEET_CELLS:,} cells. Save it as .csv.")
    if size > MAX_UNPACKED_BYTES:
        raise TableError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as .csv.")


def inspect_archive(file: IO[bytes], name: str) -> dict[str, Facts]:
    import zipfile

    uses, lengths, by_part = Counter[bytes](), list[int](), dict[str, Facts]()
    with zipfile.ZipFile(file) as archive:
        refuse_past_limits(name, 0, sum(member.file_size for member in archive.infolist()))
        book = next((part for kind, part in _links(archive, "").values() if kind == "officeDocument"), "")
        links = _links(archive, book)
        if not (sheets := _tags(_text(archive, book), "sheet")):
            raise TableError(f"{name} is a zip file, but no .xlsx workbook. Save it as .xlsx or .csv.")
        parts = dict(links.values())
        styles = _marks(_text(archive, parts.get("styles", "")))
        # Reading each part to its end also proves the size that it declares.
        for member in archive.infolist():
            with archive.open(member) as part:
                path = member.filename.lower()
                if path == parts.get("sharedStrings") or path.endswith("sharedstrings.xml"):
                    lengths += (len(one) for text in _pieces(part, b"si>") for one in _strings(text))
                else:
                    by_part[path] = _inspect_part(part, name, styles, uses)
        found = {}
        for sheet in sheets:
            path = links.get(sheet.get("id", ""), ("", ""))[1]
            found[sheet.get("name", "")] = facts = by_part.get(path, Facts())
            for table in (
                t
                for kind, p in _links(archive, path).values()
                if kind == "table"
                for t in _tags(_text(archive, p), "table")
            ):
                if (area := area_of(table.get("ref", ""))) and table.get("headerRowCount") != "0":
                    facts.tables[table.get("displayName", "")] = area, int(table.get("totalsRowCount", 0))
    refuse_past_limits(
        name, 0, sum(lengths[int(n)] * count for n, count in uses.items() if int(n) < len(lengths))
    )
    return found


def repacked(data: bytes) -> IO[bytes]:
    import zipfile

    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
            for member in old.infolist():
                new.writestr(member.filename, old.read(member))
        data = copy.getvalue()
    return io.BytesIO(data)


def _text(archive: "ZipFile", part: str) -> str:
    member = archive.NameToInfo.get(part) or next(
        (m for m in archive.filelist if m.filename.lower() == part), None
    )
    if not member:
        return ""
    with archive.open(member) as file:
        return file.read(MAX_LINE).decode(errors="replace")


def _tags(xml: str, tag: str) -> list[dict[str, str]]:
    """The attributes of each such element."""
    found = re.findall(rf"""<(?:\w+:)?{tag}((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*+)\s*/?>""", xml)
    return [
        {k: unescape(v[1:-1]) for k, v in re.findall(r"""(\w+)\s*=\s*("[^"]*"|'[^']*')""", one)}
        for one in found
    ]


def _links(archive: "ZipFile", part: str) -> dict[str, tuple[str, str]]:
    """The kind and the path of each part that this one names. Only these say where a part lies."""
    folder, file = posixpath.split(part)
    links = _tags(_text(archive, posixpath.join(folder, "_rels", f"{file}.rels")), "Relationship")
    return {
        link["Id"]: (
            posixpath.basename(link["Type"]),
            posixpath.normpath(posixpath.join("/", folder, link["Target"])).lstrip("/").lower(),
        )
        for link in links
    }


def _marks(styles: str) -> dict[bytes, str]:
    codes = BUILT_IN | {
        one.get("numFmtId"): one.get("formatCode", "")
        for one in _tags(styles.partition("cellXfs")[0], "numFmt")
    }
    used = _tags(styles.partition("cellXfs")[2].partition("cellXfs")[0], "xf")
    return {b"%d" % index: mark_of(codes.get(one.get("numFmtId"), "")) for index, one in enumerate(used)}


def _strings(text: bytes) -> list[bytes]:
    return re.split(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>", text)[:-1]


def _pieces(part: IO[bytes], end: bytes) -> Iterator[bytes]:
    """Cut only after an element that ends in `end`, unless there is none for a long way."""
    text = b""
    while piece := part.read(1 << 20):
        check_stop()
        text += piece
        closing = text.rfind(b"</" + end) + 2 if b"</" + end in text else text.rfind(b":" + end) + 1
        cut = closing + len(end) if closing else len(text) if len(text) > MAX_LINE else 0
        yield text[:cut]
        text = text[cut:]
    yield text


def _mark(attributes: bytes, styles: dict[bytes, str]) -> str:
    if kind := re.search(rb' t="([^n])', attributes):
        return "#" * (kind[1] == b"e")
    return styles.get(style[1], "") if (style := re.search(rb' s="([0-9]+)"', attributes)) else ""


def _inspect_part(part: IO[bytes], name: str, styles: dict[bytes, str], uses: Counter[bytes]) -> Facts:
    facts, rows, is_sheet = Facts(), 0, False
    for text in _pieces(part, b"row>"):
        if not (is_sheet := is_sheet or b"sheetData" in text):
            continue
        facts.hides |= b' hidden="1"' in text or b' hidden="true"' in text
        facts.calculates |= b"f>" in text
        if b"SUM(" in text or b"SUBTOTAL(" in text or b"AVERAGE(" in text:
            facts.summing.update(int(line) for _, line in re.findall(_SUMMING, text))
        uses.update(re.findall(_SHARED, text))
        places = re.findall(_PLACE, text)
        columns = {one: column_index(one[:8].decode()) for one in {place[0] for place in places} if one}
        marks = {rest: mark for rest in {place[2] for place in places} if (mark := _mark(rest, styles))}
        for letters, line, rest in places if marks else ():
            if letters and rest in marks:
                facts.marks[columns[letters], marks[rest]].append(int(line[:12]))
        facts.width = max(facts.width, 1 + max(columns.values(), default=-1))
        if unplaced := re.search(_UNPLACED, text):
            # Such cells follow one another, in rows that may do the same.
            by_row = re.split(rb"<(?:\w+:)?row\b", text)
            facts.width = max(facts.width, *(len(re.findall(rb"<(?:\w+:)?c[\s/>]", row)) for row in by_row))
            rows += len(by_row) - 1
        facts.height = max(facts.height, rows, *(int(row[:12]) for one, row, _ in places if one or unplaced))
        refuse_past_limits(name, facts.height * facts.width, 0)
    return facts
