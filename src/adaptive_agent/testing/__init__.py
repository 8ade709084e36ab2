"""Scripted parts and checks, for our tests and for those of hosts and drivers."""

from . import conformance
from .driver import ScriptedDriver
from .model import ScriptedModel
from .model_server import ScriptedServer
from .streams import assert_legal

__all__ = ["ScriptedDriver", "ScriptedModel", "ScriptedServer", "assert_legal", "conformance"]
