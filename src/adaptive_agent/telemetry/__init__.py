"""Records of what runs did, with secrets masked."""

from .jsonl import JsonlLog

__all__ = ["JsonlLog"]
