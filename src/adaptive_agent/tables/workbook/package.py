"""The parts of a zipped workbook, and the relationships between them."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple
from urllib.parse import unquote

from ..limits import MAX_UNPACKED_BYTES
from ..stopping import check_stop
from .markup import Node, attributes, element, tags

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
PROLOG = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
TYPES = "[Content_Types].xml"
# What reading a package that is not what it claims to be may raise.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, LookupError, OverflowError)
_NO_LINKS = f'{PROLOG}<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
_PREFIXED = re.compile(r"<(\w+):(?:worksheet|workbook|styleSheet|sst|table|comments)\b")


class Link(NamedTuple):
    id: str
    type: str
    target: str  # a part's name, unless it is external
    external: bool = False

    @property
    def kind(self) -> str:
        return self.type.rpartition("/")[2]


class Package:
    def __init__(self, data: bytes = b"") -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data)) if data else None
        members = self._zip.infolist() if self._zip else []
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
        self._members = {m.filename.replace("\\", "/"): m for m in members if not m.is_dir()}
        self._spellings = {name.lower(): name for name in self._members}
        self._written: dict[str, bytes] = {}
        self.changed = False

    def __contains__(self, part: str) -> bool:
        return part in self._written or part in self._members

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._members, *self._written]))

    def read(self, part: str) -> bytes:
        if part in self._written or not self._zip:
            return self._written[part]
        pieces = []
        with self._zip.open(self._members[part]) as file:
            while piece := file.read(1 << 22):
                check_stop()
                pieces.append(piece)
        return b"".join(pieces)

    def text(self, part: str) -> str:
        """As UTF-8 would hold it, and with the spreadsheet's namespace as the default."""
        data = self.read(part)
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        if text[:60].lower().count("utf-16"):
            text = PROLOG + text.partition("?>")[2]
        if found := _PREFIXED.search(text, 0, 300):
            prefix = found[1]
            text = text.replace(f"<{prefix}:", "<").replace(f"</{prefix}:", "</")
            text = re.sub(r'\sxmlns="[^"]*"', "", text[:2000], count=1) + text[2000:]
            text = text.replace(f"xmlns:{prefix}=", "xmlns=")
        return text

    def write(self, part: str, content: str | bytes) -> None:
        self._written[part] = content.encode() if isinstance(content, str) else content
        self.changed = True

    def add(self, like: str, content: str | bytes, content_type: str) -> str:
        """A new part, under a free name in the manner of `like`."""
        stem, ending = posixpath.splitext(like)
        taken = {name.lower() for name in self.names()}
        numbered = (f"{stem.rstrip('0123456789')}{number}{ending}" for number in count(1))
        part = like if like.lower() not in taken else next(n for n in numbered if n.lower() not in taken)
        self.write(part, content)
        types = Node(self.text(TYPES))
        types.children.append(("", element("Override", PartName=f"/{part}", ContentType=content_type)))
        self.write(TYPES, str(types))
        return part

    def content_type(self, part: str) -> str:
        text = self.text(TYPES)
        named = {tag["PartName"].lower(): tag["ContentType"] for tag in tags(text, "Override")}
        usual = {tag["Extension"].lower(): tag["ContentType"] for tag in tags(text, "Default")}
        fallback = usual.get(part.rpartition(".")[2].lower(), "application/octet-stream")
        return named.get(f"/{part}".lower(), fallback)

    def links(self, part: str, kind: str = "") -> list[Link]:
        """Those of the package itself if `part` is empty."""
        if (name := self._spelled(_links_of(part))) not in self:
            return []
        links = (self._link(part, tag) for tag in tags(self.text(name), "Relationship"))
        return [link for link in links if kind in ("", link.kind)]

    def targets(self, part: str, kind: str = "") -> list[str]:
        return [link.target for link in self.links(part, kind) if not link.external and link.target in self]

    def _link(self, part: str, tag: dict[str, str]) -> Link:
        if tag.get("TargetMode") == "External":
            return Link(tag["Id"], tag["Type"], tag["Target"], True)
        path = posixpath.join("/", posixpath.dirname(part), unquote(tag["Target"]).replace("\\", "/"))
        return Link(tag["Id"], tag["Type"], self._spelled(posixpath.normpath(path).lstrip("/")))

    def _spelled(self, part: str) -> str:
        return self._spellings.get(part.lower(), part)

    def link(self, part: str, link: Link) -> str:
        """Add a relationship, under another id if its own is taken, and give that id."""
        name, taken = self._spelled(_links_of(part)), {other.id for other in self.links(part)}
        own = link.id if link.id and link.id not in taken else ""
        own = own or next(f"rId{number}" for number in count(1) if f"rId{number}" not in taken)
        mode = "External" if link.external else None
        target = link.target if mode else posixpath.relpath("/" + link.target, "/" + posixpath.dirname(part))
        node = Node(self.text(name) if name in self else _NO_LINKS)
        node.children.append(
            ("", element("Relationship", Id=own, Type=link.type, Target=target, TargetMode=mode))
        )
        self.write(name, str(node))
        return own

    def unlink(self, part: str, link: Link) -> None:
        """Remove a relationship, and the parts that only it led to."""
        before, name = set(self.reachable("")), self._spelled(_links_of(part))
        node = Node(self.text(name))
        node.children = [child for child in node.children if attributes(child[1])["Id"] != link.id]
        self.write(name, str(node))
        gone = before.difference(self.reachable(""))
        for one in (*gone, *map(_links_of, gone)):
            self._members.pop(one, None)
            self._written.pop(one, None)
        types = Node(self.text(TYPES))
        types.children = [c for c in types.children if attributes(c[1]).get("PartName", "")[1:] not in gone]
        self.write(TYPES, str(types))

    def reachable(self, part: str) -> Iterator[str]:
        seen, todo = {part}, [part]
        while todo:
            for target in self.targets(todo.pop()):
                if target not in seen:
                    seen.add(target)
                    todo.append(target)
                    yield target

    def adopt(self, other: "Package", link: Link) -> Link:
        """Copy what a link of another package leads to, with all that it needs in turn."""
        if link.external:
            return link
        parts = [link.target, *other.reachable(link.target)]
        names = {part: self.add(part, other.read(part), other.content_type(part)) for part in parts}
        for part, name in names.items():
            for inner in other.links(part):
                self.link(name, inner._replace(target=names.get(inner.target, inner.target)))
        return link._replace(target=names[link.target])

    def packed(self, *, quickly: bool = False, sealed: bool = False) -> bytes:
        """The zip file. `sealed` says that its formulas are calculated; any later edit breaks the seal."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(self.names(), key=lambda name: name != TYPES):
                content = self.read(name)
                level = 1 if quickly else 6 if len(content) < 1 << 22 else 3
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, level)
            if sealed:
                archive.infolist()[0].comment = _seal(archive)
        return buffer.getvalue()


def is_sealed(archive: zipfile.ZipFile) -> bool:
    return any(member.comment == _seal(archive) for member in archive.infolist()[:1])


def _seal(archive: zipfile.ZipFile) -> bytes:
    return b"calculated %08x" % zlib.crc32(repr([member.CRC for member in archive.infolist()]).encode())


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
