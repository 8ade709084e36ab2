"""Language models for the builder. Importing this, or making a model, loads no HTTP client or engine."""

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
