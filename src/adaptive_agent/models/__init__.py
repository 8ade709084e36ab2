"""Language models for the builder. Importing this, or making a model, loads no HTTP client or engine."""

from .local import Local
from .openai import OpenAI
from .protocol import (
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
)

__all__ = [
    "Completion",
    "Connection",
    "Health",
    "Local",
    "Message",
    "Model",
    "ModelError",
    "OnPiece",
    "OpenAI",
    "Piece",
    "Progress",
    "ReasoningPiece",
    "Restart",
    "TextPiece",
    "ToolCall",
]
