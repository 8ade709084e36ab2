"""Which encoding some bytes are in. Pure.

A table holds few words, too few for the statistics of a general detector. So the usual legacy encodings
are first judged by whether they give everyday characters, and the detector decides the rest.
"""

import codecs
import re
import unicodedata

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# The two-byte codes that each national standard sets aside for its everyday characters.
_EVERYDAY = {
    "cp949": ((0xB0A1, 0xC8FE),),
    "gb18030": ((0xB0A1, 0xD7F9),),
    "cp932": ((0x829F, 0x8396), (0x889F, 0x9872), (0x815B, 0x815B)),
}
_WIDE_SIGNS = {"cp949": (0xA1A1, 0xA9FE), "gb18030": (0xA1A1, 0xA3FE), "cp932": (0x8140, 0x879C)}
# Every Hangul code is also an everyday Chinese one; only frequency tells them apart.
_FREQUENT_HANGUL = frozenset(
    "가각간갈감갑값강같개객거건걸검것게격견결겸경계고곡곤골곳공과곽관광괴교구국군굴궁권귀규균그극근글금급"
    "기긴길김까꽃나낙난날남납낭내냉너널넘네년념녕노녹논농높뇌누눈뉴느는늘능니닉님다단달닭담답당대댁더덕"
    "데델도독돈동되된두드득든들등디따때또라락란람랑래랜량러런럼레렌려력련렬령례로록론롯료룡루룹류륙률르"
    "른를름릉리릭린림립링마막만많말망맞매맥머먹메며면명몇모목몰몽묘무묵문물미민밀및바박반받발밤밥방배백"
    "버번벌범법베벤벽변별병보복본봉부북분불붕브블비빈빌빵사삭산살삼상새색생샤서석선설섬섭성세센셀셔션소"
    "속손솔송쇄쇼수숙순술숫쉬스슨슬습승시식신실심십싱쌀쓰씨아악안않알암압앙애액야약양어억언얼엄업없었에"
    "엔엘여역연열염엽였영예오옥온올와완왕외요욕용우욱운울움웅워원월웨위유육윤율융으은을음읍응의이익인일"
    "임입있자작잔잘잠잡장재쟁저적전절점접정제젝져조족존졸종좋좌죄주죽준줄중즈즉즐증지직진질짐집징짜차착"
    "찬찰참창채책처척천철첨첫청체초촉촌총최추축춘출충취츠측층치칙친칠침칭카칼커컨컴컵케코콘콜쿠크큰클키"
    "타탁탄탈탐탕태택터테텍텔토톤통퇴투트특티팀팅파판팔패퍼페펜편평폐포폭폰표푸품풍프플피픽핀필하학한할"
    "함합항해핵했행향허헌험헤혁현혈협형혜호혹혼홀홈홍화확환활황회획효후훈휴흑흥희히힘"
)
_WESTERN = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüýßœšž")
_SIGNS = frozenset("€£¥¢°µ§©®™±×·«»‘’“”„–—…•¿¡ºª²½\xa0")
_RUSSIAN = re.compile(r"[А-ЯЁ]?[а-яё]{2,}|[А-ЯЁ]+")
_FOREIGN_RUN = re.compile(r"([A-Za-z]?)([^\x00-\x7f]+)(?=([A-Za-z]?))")
_RARER = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp949", "gb18030", "cp932"]


def declared(head: bytes) -> tuple[str, bool] | None:
    """The encoding that a file's first bytes give away, and whether they are a byte-order mark."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding, True
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > min(len(head), 4096) / 8 and min(even, odd) <= max(even, odd) / 3:
        return ("utf-16-le" if odd > even else "utf-16-be"), False
    return None


def guess(sample: bytes) -> str:
    """`sample` starts at the start of a line, and may end inside a character."""
    if _decode(sample, "utf-8") is not None:
        return "utf-8"
    lines = [line for line in sample.splitlines(keepends=True) if not line.isascii()][:300]
    if sum(_decode(line, "utf-8") is not None for line in lines) * 2 >= len(lines):
        return "utf-8"  # with damage, which reading reports
    foreign = b"".join(lines)[:20_000]
    scores = {encoding: _score(foreign, encoding) for encoding in ("cp1252", *_EVERYDAY, "cp1251")}
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= 0.75:
        return best
    from charset_normalizer import from_bytes

    match = from_bytes(b"".join(lines[:-1] or lines), cp_isolation=[*_RARER, "big5", "euc_jp"]).best()
    return match.encoding if match else best if scores[best] >= 0 else "latin-1"


def _decode(data: bytes, encoding: str) -> str | None:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        return None


def _score(data: bytes, encoding: str) -> float:
    """From 0 to 1, how much the text outside ASCII looks like writing; -1 if it does not decode."""
    runs = _FOREIGN_RUN.findall(_decode(data, encoding) or "")
    if not runs:
        return -1
    total = sum(_run_score(run, before, after, encoding) * len(run) for before, run, after in runs)
    return total / sum(len(run) for _, run, _ in runs)


def _run_score(run: str, before: str, after: str, encoding: str) -> float:
    if encoding == "cp1252":
        known = sum(char.lower() in _WESTERN or char in _SIGNS for char in run) / len(run)
        word = before + run + after
        in_word = len(run) <= 3 and (before or after) and (word[1:].islower() or word.isupper())
        likely = (len(run) == 1 or in_word) and not word.startswith("’")
        return known if likely or "\xa0" in run else known * 0.4
    if encoding == "cp1251":
        return 0.9 if _RUSSIAN.fullmatch(run) and not (before or after) else 0
    score = sum(_wide_score(char, encoding) for char in run) / len(run)
    # An accented letter and the letter after it often pass for one wide character.
    return score * 0.6 if len(run) == 1 and encoding == "cp932" and (before + after).islower() else score


def _wide_score(char: str, encoding: str) -> float:
    code = int.from_bytes(char.encode(encoding, "replace"))
    if encoding != "cp932" and code & 0xFF < 0xA1:
        return 0.1
    if any(low <= code <= high for low, high in _EVERYDAY[encoding]):
        return 0.95 if encoding != "cp949" else 1 if char in _FREQUENT_HANGUL else 0.6
    low, high = _WIDE_SIGNS[encoding]
    if low <= code <= high:
        return 0.5 if unicodedata.category(char) == "Lo" else 0.9
    return 0.45 if code < 0x100 else 0.3  # half-width kana; rare characters
