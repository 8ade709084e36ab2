"""The former name of `sqlite`."""

from .sqlite import identifier, query, schema

__all__ = ["identifier", "query", "schema"]
