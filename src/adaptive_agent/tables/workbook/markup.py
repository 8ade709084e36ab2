"""Read and patch XML as text. A parser would respell what it was not asked to change. Pure."""

import re
from collections.abc import Iterable, Sequence
from html import unescape as _unescape

_TAG = re.compile(r"""<!--.*?-->|<\?.*?\?>|<(/?)([\w:.-]+)(?:[^<>"']|"[^"]*"|'[^']*')*+>""", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\s+([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ENTITY = re.compile(r"&#?\w+;")
_CODED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_CODE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|\r")
_RUN = re.compile(r"<rPh\b.*?</rPh>|<t(?:\s[^<>]*)?(?<!/)>([^<]*)</t>", re.DOTALL)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    name = entity[0][1:-1]
    if name.startswith("#"):  # HTML would read some of these as Windows-1252
        return chr(int(name[2:], 16) if name[1:2] == "x" else int(name[1:]))
    return _unescape(entity[0])


def string_xml(text: str) -> str:
    """The content of a string cell, where `_x000D_` stands for a character."""
    coded = _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'<t xml:space="preserve">{escape(coded)}</t>'


def string_text(xml: str) -> str:
    """Its runs joined, without the phonetic guide."""
    return decoded("".join(_RUN.findall(xml)))


def decoded(xml: str) -> str:
    text = unescape(xml.replace("\r\n", "\n"))
    return _CODED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def opening(element: str) -> str:
    return next((tag[0] for tag in _TAG.finditer(element) if tag[2]), "")


def attributes(xml: str) -> dict[str, str]:
    """Of an element, or of text that is nothing but attributes."""
    tag = opening(xml) if xml.startswith("<") else xml
    return {name: unescape(double or single) for name, double, single in _ATTRIBUTE.findall(tag)}


def with_attributes(xml: str, **values: object) -> str:
    """`xml` is as for `attributes`. None removes one."""
    old = opening(xml) if xml.startswith("<") else xml
    end = "/>" if old.endswith("/>") else ">" if old.endswith(">") else ""
    left = dict(values)

    def replaced(found: re.Match[str]) -> str:
        return _spelled({found[1]: left.pop(found[1])}) if found[1] in left else found[0]

    new = _ATTRIBUTE.sub(replaced, old.removesuffix(end)).rstrip() + _spelled(left) + end
    return xml.replace(old, new, 1)


def _spelled(values: dict[str, object]) -> str:
    quoted = ((name, escape(str(v)).replace('"', "&quot;")) for name, v in values.items() if v is not None)
    return "".join(f' {name}="{value}"'.replace("\n", "&#10;") for name, value in quoted)


def element(name: str, body: str = "", /, **values: object) -> str:
    return f"<{name}{_spelled(values)}>{body}</{name}>" if body else f"<{name}{_spelled(values)}/>"


def tags(xml: str, name: str) -> list[dict[str, str]]:
    """The attributes of every element of this name, at any depth and with any prefix."""
    return [attributes(tag[0]) for tag in _TAG.finditer(xml) if not tag[1] and local(tag[2] or "") == name]


def local(name: str) -> str:
    return name.rpartition(":")[2]


class Node:
    """An element whose children can be listed and replaced. Each child is its name and its text."""

    def __init__(self, xml: str) -> None:
        self.children: list[tuple[str, str]] = []
        self.start = self._end = ""
        depth = began = 0
        for tag in _TAG.finditer(xml):
            if not tag[2]:
                continue
            empty = tag[0].endswith("/>")
            if not self.start:
                self.start, self._end = xml[: tag.end() - 1 - empty] + ">", f"</{tag[2]}>"
                continue
            if not tag[1] and not depth:
                began = tag.start()
            depth += -1 if tag[1] else not empty
            if not depth:
                self.children.append((local(tag[2]), xml[began : tag.end()]))
        if not self.start or depth > 0:
            raise ValueError("some XML is cut short")

    def __str__(self) -> str:
        return self.start + "".join(xml for _, xml in self.children) + self._end

    def all(self, name: str) -> list[str]:
        return [xml for own, xml in self.children if own == name]

    def first(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def inner(self, name: str) -> list[str]:
        """The children of the child of this name."""
        return [xml for _, xml in Node(found).children] if (found := self.first(name)) else []

    def put(self, name: str, elements: Iterable[str], order: Sequence[str]) -> None:
        """Replace the children of this name. `order` is the sequence on which Excel insists."""
        later = order[order.index(name) :] if name in order else ()
        at = next((i for i, (own, _) in enumerate(self.children) if own in later), len(self.children))
        rest = [child for child in self.children[at:] if child[0] != name]
        kept = [child for child in self.children[:at] if child[0] != name]
        self.children = [*kept, *((name, xml) for xml in elements), *rest]

    def detached(self, child: str) -> str:
        """A child with the namespaces that it inherits, so that it can stand in another document."""
        inherited = {k: v for k, v in attributes(self.start).items() if k.startswith("xmlns")}
        return with_attributes(child, **(inherited | attributes(child)))
