"""Language models for the builder. Importing this, or making a model, loads no HTTP client or engine."""

from .anthropic import Anthropic
from .auto import Auto
from .local import Local
from .ollama import Ollama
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
    "Anthropic",
    "Auto",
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
]
