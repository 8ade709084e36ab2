"""Rules about names. Nothing here touches the disk.

A *relative path* is normalised: forward slashes, no empty, `.` or `..` part. The root is "".
"""

from collections.abc import Container, Iterable, Iterator

from .display import visible
from .errors import OutOfWorkspace, WorkspaceError

SESSION = ".session"
STAGE_PREFIX = "adaptive-agent-stage-"
MAX_DEPTH = 100

_SECRET_FOLDERS = {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store"}
_SECRET_FILES = {".env", ".envrc", ".netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials"}
_SSH_KEYS = {"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"}
_NAMES = frozenset({SESSION, *_SECRET_FOLDERS, *_SECRET_FILES, *_SSH_KEYS})
_PREFIXES = (".env.", STAGE_PREFIX)
_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx")


class HiddenRule:
    """Says whether a relative path is kept from tools. Case is ignored, as some disks ignore it."""

    def __init__(self, extra: Iterable[str] = ()) -> None:
        self._extra = tuple(f"{path.casefold()}/" for path in extra)

    def __call__(self, path: str) -> bool:
        folded = path.casefold()
        return f"{folded}/".startswith(self._extra) or any(
            name in _NAMES or name.startswith(_PREFIXES) or name.endswith(_SUFFIXES)
            for name in folded.split("/")
        )


def outside(path: str) -> OutOfWorkspace:
    return OutOfWorkspace(f"{visible(path)} is outside the workspace. Use a path relative to it.")


def checked(path: str) -> str:
    """`path` itself, if it is a relative path below the root."""
    parts = path.split("/")
    if path.startswith("/") or ".." in parts:
        raise outside(path)
    if "" in parts or "." in parts or "\0" in path:
        raise WorkspaceError(f"'{visible(path)}' is not a valid path.")
    if len(parts) > MAX_DEPTH:
        raise WorkspaceError(f"{visible(path[:80])}... is more than {MAX_DEPTH} folders deep.")
    return path


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def ancestors(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first, without the root."""
    while path := parent(path):
        yield path


def within(path: str, tops: Container[str]) -> bool:
    """Is `path` one of `tops`, or below one?"""
    return path in tops or any(folder in tops for folder in ancestors(path))
