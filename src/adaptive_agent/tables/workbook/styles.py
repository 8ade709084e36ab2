"""A workbook's cell styles. New ones are appended, so the numbers in its sheets stay valid. Pure."""

import re
from typing import NamedTuple

from .markup import Node, attributes, element, with_attributes
from .package import MAIN, PROLOG

_ORDER = "numFmts fonts fills borders cellStyleXfs cellXfs cellStyles dxfs tableStyles colors extLst".split()  # noqa: SIM905
_LISTS = {"fontId": "fonts", "fillId": "fills", "borderId": "borders"}
_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59), *range(71, 82)}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|General', re.IGNORECASE)
_FONT = '<sz val="11"/>{}<name val="Calibri"/><family val="2"/>'
PLAIN = (
    f'{PROLOG}<styleSheet xmlns="{MAIN}"><fonts count="1"><font>{_FONT.format("")}</font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)


class Look(NamedTuple):
    """A style, free of the numbers by which one workbook knows its parts."""

    format: int | str  # the number of a built-in one, or its code
    font: str
    fill: str
    border: str
    layout: str  # alignment and protection


HEADER = Look(
    0,
    "<font><b/>" + _FONT.format('<color rgb="FFFFFFFF"/>') + "</font>",
    '<fill><patternFill patternType="solid"><fgColor rgb="FF1F3864"/></patternFill></fill>',
    "<border><left/><right/><top/><bottom/><diagonal/></border>",
    '<alignment vertical="center" wrapText="1"/>',
)


class Styles:
    def __init__(self, xml: str) -> None:
        self._node = Node(xml)
        self.lists = {
            name: self._node.inner(name) for name in ("numFmts", *_LISTS.values(), "cellXfs", "dxfs")
        }
        self._sizes = {name: len(items) for name, items in self.lists.items()}
        formats = map(attributes, self.lists["numFmts"])
        self._codes = {int(tag["numFmtId"]): tag.get("formatCode", "") for tag in formats}
        self._looks: dict[int, Look] = {}
        self._added: dict[Look, int] = {}
        self._dated: dict[int, bool] = {}

    @property
    def changed(self) -> bool:
        return any(len(items) != self._sizes[name] for name, items in self.lists.items())

    def xml(self) -> str:
        for name, items in self.lists.items():
            if len(items) != self._sizes[name]:
                self._node.put(name, [element(name, "".join(items), count=len(items))], _ORDER)
        return str(self._node)

    def look(self, style: int) -> Look:
        if style not in self._looks:
            xml = self._item("cellXfs", style) or "<xf/>"
            given = attributes(xml)
            number = int(given.get("numFmtId", 0))
            font, fill, border = (self._item(name, int(given.get(key, 0))) for key, name in _LISTS.items())
            layout = "".join(child for name, child in Node(xml).children if name != "extLst")
            self._looks[style] = Look(self._codes.get(number, number), font, fill, border, layout)
        return self._looks[style]

    def _item(self, name: str, index: int) -> str:
        return self.lists[name][index] if index < len(self.lists[name]) else ""

    def is_date(self, style: int) -> bool:
        """Or a time, or a duration."""
        if style not in self._dated:
            code = self.look(style).format
            spelled = isinstance(code, str) and re.search("[dmyhs]", _LITERAL.sub("", code), re.IGNORECASE)
            self._dated[style] = bool(spelled) or code in _BUILT_IN_DATES
        return self._dated[style]

    def with_format(self, style: int, code: int | str) -> int:
        return self.add(self.look(style)._replace(format=code))

    def add(self, look: Look) -> int:
        if look not in self._added:
            parts = dict(zip(_LISTS.items(), look[1:4], strict=True))
            ids = {key: self._index(name, xml) if xml else 0 for (key, name), xml in parts.items()}
            xml = element("xf", look.layout, numFmtId=self._number(look.format), **ids, xfId=0)
            applied = ("applyNumberFormat", "applyFont", "applyFill", "applyBorder", "applyAlignment")
            if not self.lists["cellXfs"]:
                self.lists["cellXfs"].append("<xf/>")
            self._added[look] = self._index("cellXfs", with_attributes(xml, **dict.fromkeys(applied, 1)))
        return self._added[look]

    def _index(self, name: str, xml: str) -> int:
        if xml not in self.lists[name]:
            self.lists[name].append(xml)
        return self.lists[name].index(xml)

    def _number(self, code: int | str) -> int:
        if isinstance(code, int):
            return code
        number = next((n for n, known in self._codes.items() if known == code), max([163, *self._codes]) + 1)
        if number not in self._codes:
            self._codes[number] = code
            self.lists["numFmts"].append(element("numFmt", numFmtId=number, formatCode=code))
        return number
