"""What a message can hold besides text."""

from msgspec import Struct


class Image(Struct, frozen=True):
    """A picture. In JSON, `data` is base64."""

    data: bytes
    media_type: str = "image/png"
    name: str = ""  # the workspace file that it was, if any


class File(Struct, frozen=True):
    """A file to send with a prompt. In JSON, `data` is base64."""

    name: str
    data: bytes
