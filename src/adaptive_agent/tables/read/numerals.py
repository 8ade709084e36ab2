"""Numbers as people write them. Pure."""

import math
import re
import unicodedata
from typing import NamedTuple

from ..stopping import check_stop

PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
# Leading zeros, more digits than a spreadsheet keeps, or a telephone number.
IDENTIFIER = re.compile(r"0[0-9]+(?:\.[0-9]+)?|[0-9]{16,}(?:\.0+)?|\+[0-9]{10,}")
# Spelled like thousands in groups, and as often an address or a telephone number.
GROUPED_CODE = re.compile(
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9]{3}(?:[ .](?!000)[0-9]{3}){2,}|\+[0-9][0-9 ]{9,}"
)
TWO_WAYS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₩₹₽]|USD|EUR|GBP|JPY|KRW|CNY|CHF|INR"
_UNIT = (
    r"%|원|円|元|개|명|kr|zł|[kmμ]?g|[kcm]m|m[lL]|lbs?|oz|kWh?|°[CF]|pcs|(?<= )(?:[mlLhst]|min|ms|[KMGT]B)"
)
_DRESSED = re.compile(
    rf"(?:(?P<sign>[-+]) ?)?(?:(?P<before>{_CURRENCY}) *(?P<inner>[-+]?) ?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf" ?(?P<after>{_CURRENCY}|{_UNIT})?(?P<minus>-?)"
)
_SPELLINGS = {
    ".": re.compile(
        r"(?:[0-9]*|[1-9][0-9]{0,2}([,' ])[0-9]{3}(?:\1[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
        r"(?:\.[0-9]*)?"
    ),
    ",": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}([.' ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?"),
}
_GROUPING = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_LOOK_ALIKES = str.maketrans("−–’", "--'")


class Numeral(NamedTuple):
    readings: dict[str, int | float]  # by decimal mark
    unit: str
    bracketed: bool

    @property
    def mark(self) -> str | None:
        """The decimal mark that this spelling proves."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    @property
    def ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1

    def value(self, mark: str) -> int | float:
        return self.readings[self.mark or mark]


def parse(text: str) -> Numeral | None:
    check_stop()
    if len(text) > 60 or IDENTIFIER.fullmatch(text):
        return None
    if not text.isascii():
        if any(unicodedata.category(char) == "No" for char in text):
            return None  # normalising would turn 10² into 102
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    if "(" in text:
        text = re.sub(rf"\A({_CURRENCY}) *\(", r"(\1", text)  # accounting formats write $ (8.00)
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DRESSED.fullmatch(text[1:-1].strip() if bracketed else text)
    if not match:
        return None
    signs = (match["sign"] or "") + (match["inner"] or "") + match["minus"] + "-" * bracketed
    digits, power = match["digits"], match["power"] or ""
    if len(signs) > 1 or IDENTIFIER.fullmatch(digits) or (digits.isdigit() and power[1:2].isdigit()):
        return None  # 12E3 is more often a code than a number
    readings: dict[str, int | float] = {}
    for mark, spelling in _SPELLINGS.items():
        if spelling.fullmatch(digits) and not (power and digits.count(",."[mark == ","])):
            plain = signs + digits.translate(_GROUPING[mark]) + power
            readings[mark] = float(plain) if power or "." in plain else int(plain)
    if not readings or not all(map(math.isfinite, readings.values())):
        return None
    return Numeral(readings, (match["before"] or "") + (match["after"] or ""), bracketed)


def is_formula(cell: object) -> bool:
    """Whether a spreadsheet would run this text. A signed number, or a dash alone, is harmless."""
    if not isinstance(cell, str):
        return False
    text = cell.lstrip()
    if text.startswith(("+", "-", "＋", "－")):
        return not re.fullmatch(r"[-+\s]*|.[0-9]+(?:\.[0-9]+)?", text) and parse(text.rstrip()) is None
    return text.startswith(("=", "@", "＝", "＠")) and len(text) > 1
