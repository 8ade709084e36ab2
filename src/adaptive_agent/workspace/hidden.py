"""Which names are kept from tools. The sandbox's server loads this file alone, so it imports nothing."""

SESSION = ".session"
STAGE_PREFIX = "adaptive-agent-stage-"

_SECRET_FOLDERS = {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store"}
_SECRET_FILES = {".env", ".envrc", ".netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials"}
_SSH_KEYS = {"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"}
_NAMES = frozenset({SESSION, *_SECRET_FOLDERS, *_SECRET_FILES, *_SSH_KEYS})
_PREFIXES = (".env.", STAGE_PREFIX)
_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx")


class HiddenRule:
    """Says whether a relative path is kept from tools. Case is ignored, as some disks ignore it.

    `extra` hides more. An entry such as "!talk.key" or "!*.key" allows what only its suffix would hide.
    """

    def __init__(self, extra: list[str] | tuple[str, ...] = ()) -> None:
        self._extra = tuple(f"{path.casefold()}/" for path in extra if not path.startswith("!"))
        self._allowed = {path[1:].casefold() for path in extra if path.startswith("!")}
        self._allowed_ends = tuple(path[1:] for path in self._allowed if path.startswith("*"))

    def __call__(self, path: str) -> bool:
        folded = path.casefold()
        if f"{folded}/".startswith(self._extra):
            return True
        names = folded.split("/")
        return any(
            name in _NAMES
            or name.startswith(_PREFIXES)
            or (name.endswith(_SUFFIXES) and not self._allows("/".join(names[:depth])))
            for depth, name in enumerate(names, 1)
        )

    def _allows(self, path: str) -> bool:
        return path in self._allowed or path.endswith(self._allowed_ends)


def advice(path: str) -> str:
    """For a refusal: a suffix is weak evidence, as a Keynote file is also a `.key`."""
    if path.casefold().endswith(_SUFFIXES) and not HiddenRule(["!*"])(path):
        return " If it is no secret, the user can name it in AGENT_ALLOW_FILES."
    return ""
