"""A run as AG-UI 1.0 events. Needs no extra."""

from .bridge import Bridge, DecisionMode
from .stream import events

__all__ = ["Bridge", "DecisionMode", "events"]
