"""Parse JSON and JSON Lines, and find the records in them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..limits import MAX_LINE, MAX_NESTING, MAX_WHOLE_BYTES
from ..notes import Notes, TableError, show, show_some
from .files import TextFile, size_of
from .literals import Literals

Keys = tuple[str, ...]
_LIST_START = re.compile(r'\s*(?:\{[^\[\]{}]*?"([^"\\]*)"\s*:\s*)?\[\s*')
_AFTER_ITEM = re.compile(r"\s*([,\]])\s*")


def _decoder(notes: Notes, literals: Literals | None) -> json.JSONDecoder:
    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(key for n, key in enumerate(keys) if key == keys[n + 1])
            notes.add(
                "duplicate", f"An object has the key {show(twice)} twice; the last value is used.", doubt=True
            )
        return found

    def constant(name: str) -> None:
        notes.add("constant", f"{name} is not valid JSON; it is read as None.")

    number, whole = (literals.read, literals.whole) if literals else (None, None)
    return json.JSONDecoder(
        object_pairs_hook=members, parse_constant=constant, parse_float=number, parse_int=whole
    )


def _decode(text: str, decoder: json.JSONDecoder, name: str, line: int = 1) -> Any:
    try:
        value = decoder.decode(text)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno - 1:,}, column {error.colno}"
        near = show(text[max(0, error.pos - 15) : error.pos + 15].strip())
        raise TableError(f"{name} is not valid JSON at {place}, near {near}: {error.msg}.") from None
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError:
        raise TableError(f"{name} holds a number with thousands of digits.") from None
    if text.count("[") + text.count("{") > MAX_NESTING:
        _check_nesting(value, name)
    return value


def _too_deep(name: str) -> TableError:
    return TableError(f"{name} is nested more than {MAX_NESTING} levels deep.")


def _check_nesting(value: Any, name: str) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_NESTING):
        children = (child for node in level for child in (node.values() if type(node) is dict else node))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return
    raise _too_deep(name)


def load(file: TextFile, notes: Notes, literals: Literals | None = None) -> Any:
    if size_of(file.path) > MAX_WHOLE_BYTES:
        raise TableError(
            f"{file.name} is over {MAX_WHOLE_BYTES // 10**6} MB, too large to parse in one piece."
        )
    text = "".join(file._replace(whole=True).pieces(whole_lines=False))
    if not text.strip():
        raise TableError(f"{file.name} is empty.")
    return _decode(text, _decoder(notes, literals), file.name)


def is_lines(file: TextFile) -> bool:
    """Whether a `.json` file is really JSON Lines, as many exports are."""
    first, _, rest = file.head().lstrip().partition("\n")
    try:
        return rest.lstrip().startswith("{") and isinstance(json.loads(first), dict)
    except (ValueError, RecursionError):
        return False


def line_items(file: TextFile, notes: Notes, literals: Literals | None = None) -> Iterator[tuple[int, Any]]:
    """Each value, after its size in characters."""
    decoder = _decoder(notes, literals)
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield len(line), _decode(line.rstrip(), decoder, file.name, number)


def list_items(file: TextFile, notes: Notes, literals: Literals | None = None) -> Iterator[tuple[int, Any]]:
    """Like `line_items`, for the list with which a document starts. It is never held whole."""
    pieces, decoder = file.pieces(whole_lines=False), _decoder(notes, literals)
    text = next(pieces, "")
    if not (start := _LIST_START.match(text)):
        raise TableError(f"{file.name} is too large to search for records: it has to start with their list.")
    at, count, closed = start.end(), 0, text.startswith("]", start.end())
    at += closed
    while not closed:
        try:
            item, end = decoder.raw_decode(text, at)
            after = _AFTER_ITEM.match(text, end)
        except (ValueError, RecursionError):
            after = None
        if after:
            if end - at > 2 * MAX_NESTING:
                _check_nesting(item, file.name)
            yield after.end() - at, item
            at, count, closed = after.end(), count + 1, after[1] == "]"
        elif len(text) - at < MAX_LINE and (more := next(pieces, "")):
            text, at = (text[at:] + more).lstrip(), 0
        else:
            raise TableError(
                f"{file.name}: record {count + 1:,} is not valid JSON, is cut off or is too long."
            )
    if (text[at:] + next(pieces, "")).strip() != ("" if start[1] is None else "}"):
        notes.add("rest", "Only the first list is read; what follows it is left out.", doubt=True)


def record_lists(document: Any, keys: Keys = ()) -> list[Keys]:
    """The way to each list of objects that can be reached through objects alone."""
    if isinstance(document, list):
        return [keys] if document and all(isinstance(item, dict) for item in document) else []
    if isinstance(document, dict) and len(keys) < 3:
        return [found for key, value in document.items() for found in record_lists(value, (*keys, key))]
    return []


def follow(document: Any, keys: Keys) -> Any:
    for key in keys:
        document = document[key]
    return document


def is_tree(records: list[dict[str, Any]], key: str) -> bool:
    return any(isinstance(record.get(key), list) for record in records)


def find_records(document: Any, name: str, key: str | int | None = None) -> Keys:
    if isinstance(document, list):
        return ()
    found = record_lists(document)
    if not found and isinstance(document, dict):
        found = [(member,) for member, value in document.items() if value == []]
    chosen = [keys for keys in found if key in (None, ".".join(keys))]
    load_it = f"Load it with json.load(open({name!r}))."
    if len(chosen) == 1:
        if is_tree(follow(document, chosen[0]), chosen[0][-1]):
            raise TableError(f"{name} is a tree, not a table: {show(chosen[0][-1])} nests. {load_it}")
        return chosen[0]
    if found:
        names = show_some((".".join(keys) for keys in found), 10)
        raise TableError(f"{name} has these lists of records: {names}. Choose one with sheet=.")
    raise TableError(f"{name} has no list of records, so it is not a table. {load_it}")


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
