"""Which schemas a client may send. An answer is checked on the event loop, so the check must be short."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..core.errors import Unsupported

MOST_VALUES = 10_000
# The validator checks a value twice for each of these, so nesting them doubles its work at every level.
_DOUBLING = ("unevaluatedProperties", "unevaluatedItems")


def require_bounded(schema: dict[str, Any] | None) -> None:
    """Counts the schema with every `$ref` written out, so one that refers to itself is too large."""
    waiting: list[Any] = [schema]
    left, base = MOST_VALUES, "$id"
    while waiting:
        node = waiting.pop()
        inner = node if isinstance(node, list) else []
        if isinstance(node, dict):
            if "draft-03" in (draft := str(node.get("$schema"))) or "draft-04" in draft:
                base = "id"
            if unbounded := next(_unbounded(node, top=node is schema, base=base), None):
                raise Unsupported(f"An outputSchema may not hold {unbounded}, which could stall the server.")
            inner = [*node.values()]
            if isinstance(reference := node.get("$ref"), str):
                inner.append(_target(reference, schema or {}))
        if (left := left - len(inner)) < 0:
            raise Unsupported(
                f"An outputSchema may hold {MOST_VALUES:,} values with each $ref written out, "
                "and may not refer to itself."
            )
        waiting += inner


def _unbounded(node: dict[str, Any], *, top: bool, base: str) -> Iterator[str]:
    if isinstance(node.get("pattern"), str) or "patternProperties" in node:
        yield "a regular expression"
    yield from (word for word in (*_DOUBLING, "$dynamicRef", "$recursiveRef") if word in node)
    if not top:  # a `$ref` below one would lead elsewhere than `_target` thinks
        yield from (f"an inner {word}" for word in {"$id", base} if isinstance(node.get(word), str))


def _target(reference: str, schema: dict[str, Any]) -> Any:
    from referencing import Registry, Specification
    from referencing.exceptions import Unresolvable

    if reference == "#" or reference.startswith("#/"):
        resolver = Registry().resolver_with_root(Specification.OPAQUE.create_resource(schema))
        with suppress(Unresolvable, TypeError, ValueError):
            return resolver.lookup(reference).contents
    raise Unsupported(f"The $ref {reference[:80]!r} must point into the schema, as #/$defs/Name does.")
