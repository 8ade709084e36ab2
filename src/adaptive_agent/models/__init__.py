"""Language models for the builder. Importing this, or making a model, loads no HTTP client or engine."""

from importlib import import_module
from typing import TYPE_CHECKING

from .protocol import (
    CallPiece,
    Completion,
    Connection,
    Health,
    Message,
    Model,
    ModelError,
    OnPiece,
    Piece,
    Progress,
    ReasoningPiece,
    Restart,
    TextPiece,
    ToolCall,
    ToolConnection,
    ToolSchema,
    Traits,
)

if TYPE_CHECKING:
    from .anthropic import Anthropic
    from .auto import Auto
    from .local import Local
    from .ollama import Ollama
    from .openai import OpenAI
else:

    def __getattr__(name: str) -> object:
        """A run uses one model, so each class loads on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)


__all__ = [
    "Anthropic",
    "Auto",
    "CallPiece",
    "Completion",
    "Connection",
    "Health",
    "Local",
    "Message",
    "Model",
    "ModelError",
    "Ollama",
    "OnPiece",
    "OpenAI",
    "Piece",
    "Progress",
    "ReasoningPiece",
    "Restart",
    "TextPiece",
    "ToolCall",
    "ToolConnection",
    "ToolSchema",
    "Traits",
]
