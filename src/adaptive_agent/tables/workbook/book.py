"""A workbook: its sheets, names, strings and styles, and the value of a cell."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property

from ..stopping import check_stop
from . import styles
from .markup import Node, attributes, decoded, element, escape, string_text, string_xml, unescape
from .markup import with_attributes as patched
from .package import MAIN, OFFICE, PROLOG, TYPES, Link, Package
from .sheet import Cell, Sheet

Value = str | float | bool | None
Given = Value | int | date | time | timedelta
ORDER = (  # noqa: SIM905
    "fileVersion fileSharing workbookPr workbookProtection bookViews sheets functionGroups "
    "externalReferences definedNames calcPr oleSize customWorkbookViews pivotCaches smartTagPr smartTagTypes "
    "webPublishing fileRecoveryPr webPublishObjects extLst"
).split()
_EMPTY_SHEET = f'{PROLOG}<worksheet xmlns="{MAIN}"><dimension ref="A1"/><sheetData/></worksheet>'
_STRING = re.compile(r"<si\s*/>|<si(?:\s[^>]*)?>(.*?)</si>", re.DOTALL)
_DAY = timedelta(days=1)


@dataclass(eq=False)
class Tab:
    """A sheet as the workbook lists it."""

    name: str
    xml: str
    link: Link

    @property
    def state(self) -> str:
        return attributes(self.xml).get("state", "visible")

    @property
    def has_cells(self) -> bool:
        return self.link.kind == "worksheet"


@dataclass
class Name:
    name: str
    formula: str
    tab: Tab | None  # to which it is local
    options: dict[str, str]


class Book:
    def __init__(self, data: bytes = b"") -> None:
        """With no `data`, one that has no sheets yet. Raises one of `package.DAMAGE`."""
        self.package = Package(data) if data else _blank()
        self.original = data
        self.part = self.package.targets("", "officeDocument")[0]
        self.node = Node(self.package.text(self.part))
        links = {link.id: link for link in self.package.links(self.part)}
        listed = ((xml, attributes(xml)) for xml in self.node.inner("sheets"))
        self.tabs = [
            Tab(decoded(escape(tag["name"])), xml, links.get(link_id(tag), Link("", "", "")))
            for xml, tag in listed
        ]
        self.names = [self._name(xml) for xml in self.node.inner("definedNames")]
        self._listing, self._written = self._lists(), str(self.node)
        self._sheets: dict[Tab, Sheet] = {}
        self._texts: dict[str, str] = {}

    def _name(self, xml: str) -> Name:
        options = attributes(xml)
        tab = self.tabs[int(options.pop("localSheetId"))] if "localSheetId" in options else None
        return Name(options.pop("name"), unescape(re.sub(r"<[^>]*>", "", xml)), tab, options)

    def tab(self, name: str) -> Tab | None:
        return next((tab for tab in self.tabs if tab.name.lower() == name.lower()), None)

    def sheet(self, tab: Tab) -> Sheet:
        if tab not in self._sheets:
            self._sheets[tab] = Sheet(self.package.text(tab.link.target) if tab.has_cells else _EMPTY_SHEET)
        return self._sheets[tab]

    def sheets(self) -> list[tuple[Tab, Sheet]]:
        return [(tab, self.sheet(tab)) for tab in self.tabs if tab.has_cells]

    def add_tab(self, name: str, link: Link | None = None) -> Tab:
        """An empty sheet, or the part that `link` leads to."""
        if link is None:
            part = self.package.add("xl/worksheets/sheet1.xml", _EMPTY_SHEET, content_type("worksheet"))
            link = Link("", f"{OFFICE}/worksheet", part)
        link = link._replace(id=self.package.link(self.part, link._replace(id="")))
        number = max((int(attributes(tab.xml).get("sheetId", 0)) for tab in self.tabs), default=0) + 1
        xml = element("sheet", name=name, sheetId=number, **{"xmlns:r": OFFICE, "r:id": link.id})
        self.tabs.append(Tab(name, xml, link))
        return self.tabs[-1]

    def remove_tab(self, tab: Tab) -> None:
        self.tabs.remove(tab)
        self.names = [name for name in self.names if name.tab is not tab]
        self.package.unlink(self.part, tab.link)
        self._drop_chain()

    @cached_property
    def strings(self) -> list[str]:
        """The XML of each shared string."""
        found = []
        for part in self.package.targets(self.part, "sharedStrings"):
            for string in _STRING.finditer(self.package.text(part)):
                found.append(string[1] or "")
                if not len(found) % 8192:
                    check_stop()
        return found

    @cached_property
    def styles(self) -> styles.Styles:
        parts = self.package.targets(self.part, "styles")
        return styles.Styles(self.package.text(parts[0]) if parts else styles.PLAIN)

    @cached_property
    def epoch(self) -> datetime:
        from_1904 = attributes(self.node.first("workbookPr")).get("date1904") in ("1", "true")
        return datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)

    @property
    def calculates_on_load(self) -> bool:
        return attributes(self.node.first("calcPr")).get("fullCalcOnLoad") in ("1", "true")

    def calculate_on_load(self) -> None:
        self.node.put("calcPr", [patched(self.node.first("calcPr") or "<calcPr/>", fullCalcOnLoad=1)], ORDER)

    def value(self, cell: Cell) -> Value:
        """What a cell stores. A date is its serial number, and an error its text."""
        if not cell.body:
            return None
        kind = cell.type
        if kind == "inlineStr":
            return string_text(cell.body)
        if not (stored := cell.stored):
            return "" if kind == "str" and ("<v>" in cell.body or "<v/>" in cell.body) else None
        if kind == "n":
            return float(stored)
        if kind == "s":
            if stored not in self._texts:
                self._texts[stored] = string_text(self.strings[int(stored)])
            return self._texts[stored]
        return stored.strip() in ("1", "true") if kind == "b" else decoded(stored)

    def text(self, cell: Cell) -> str:
        """The value in full, with a date as ISO 8601."""
        value = self.value(cell)
        if not isinstance(value, float):
            return "" if value is None else str(value).upper() if isinstance(value, bool) else value
        if 0 <= value < 2_950_000 and self.styles.is_date(cell.style):
            return self._moment(value)
        return f"{value:.15g}"

    def _moment(self, serial: float) -> str:
        elapsed = timedelta(milliseconds=round(serial * 86_400_000))
        if serial < 1:
            return (datetime.min + elapsed).time().isoformat().removesuffix("000")
        # Excel counts a 29 February 1900.
        moment = self.epoch + elapsed + _DAY * (serial < 60 and self.epoch.year < 1900)
        return str(moment.date() if moment.time() == time() else moment).replace(
            "000", "", moment.microsecond > 0
        )

    def serial(self, value: date | time | timedelta) -> float:
        if isinstance(value, time):
            value = datetime.combine(self.epoch, value)
        elif isinstance(value, date) and not isinstance(value, datetime):
            value = datetime.combine(value, time())
        return (value if isinstance(value, timedelta) else value - self.epoch) / _DAY

    def cell(self, value: Given, style: int = 0) -> Cell:
        """Text is never a formula. A date gets a format, unless its style has one."""
        if isinstance(value, date) and self.serial(value) < 1:
            value = str(value)  # before the calendar of this workbook begins
        if isinstance(value, date | time | timedelta):
            if not self.styles.is_date(style):
                style = self.styles.with_format(style, date_format(value))
            value = self.serial(value)
        if value is None or value == "":
            cell = Cell()
        elif isinstance(value, str):
            cell = Cell(' t="inlineStr"', f"<is>{string_xml(value)}</is>")
        elif isinstance(value, bool):
            cell = Cell(' t="b"', f"<v>{value:d}</v>")
        else:
            cell = Cell("", f"<v>{repr(value).removesuffix('.0')}</v>")
        return cell.styled(style)

    def _lists(self) -> dict[str, str]:
        def spelled(name: Name) -> str:
            place = self.tabs.index(name.tab) if name.tab else None
            options = {"name": name.name, "localSheetId": place, **name.options}
            return element("definedName", escape(name.formula), **options)

        sheets = "".join(tab.xml for tab in self.tabs)
        return {"sheets": sheets, "definedNames": "".join(map(spelled, self.names))}

    def _drop_chain(self) -> None:
        """Excel rebuilds its order of calculation, but calls a workbook damaged if a stale one is left."""
        for link in self.package.links(self.part, "calcChain"):
            self.package.unlink(self.part, link)

    def flush(self) -> bool:
        """Write the edits to the package, and tell whether there have been any."""
        for tab, sheet in self._sheets.items():
            if sheet.changed and tab in self.tabs:
                sheet.fit_dimension()
                self.package.write(tab.link.target, sheet.xml())
                sheet.changed = False
                if sheet.formulas_moved:
                    self._drop_chain()
        for name, body in self._lists().items():
            if body != self._listing[name]:
                self.node.put(name, [element(name, body)] if body else [], ORDER)
                self._listing[name] = body
        if str(self.node) != self._written:
            self._written = str(self.node)
            self.package.write(self.part, self._written)
        needs_styles = not self.original or self.styles.changed
        if not (parts := self.package.targets(self.part, "styles")) and needs_styles:
            part = self.package.add("xl/styles.xml", self.styles.xml(), content_type("styles"))
            self.package.link(self.part, Link("", f"{OFFICE}/styles", part))
        elif parts and self.styles.changed:
            self.package.write(parts[0], self.styles.xml())
        return self.package.changed


def content_type(kind: str) -> str:
    return f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"


def link_id(tag: dict[str, str]) -> str:
    return next((value for name, value in tag.items() if name.endswith(":id")), "")


def date_format(value: date | time | timedelta) -> str:
    if isinstance(value, time | timedelta):
        return "hh:mm:ss" if isinstance(value, time) else "[h]:mm:ss"
    return "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"


def _blank() -> Package:
    package = Package()
    links = element(
        "Default", Extension="rels", ContentType="application/vnd.openxmlformats-package.relationships+xml"
    )
    package.write(
        TYPES,
        PROLOG
        + element("Types", links, xmlns="http://schemas.openxmlformats.org/package/2006/content-types"),
    )
    xml = f'{PROLOG}<workbook xmlns="{MAIN}"><bookViews><workbookView/></bookViews></workbook>'
    part = package.add("xl/workbook.xml", xml, content_type("sheet.main"))
    package.link("", Link("", f"{OFFICE}/officeDocument", part))
    return package
