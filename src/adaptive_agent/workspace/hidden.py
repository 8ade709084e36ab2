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
    """Says whether a relative path is kept from tools. Case is ignored, as some disks ignore it."""

    def __init__(self, extra: list[str] | tuple[str, ...] = ()) -> None:
        self._extra = tuple(f"{path.casefold()}/" for path in extra)

    def __call__(self, path: str) -> bool:
        folded = path.casefold()
        return f"{folded}/".startswith(self._extra) or any(
            name in _NAMES or name.startswith(_PREFIXES) or name.endswith(_SUFFIXES)
            for name in folded.split("/")
        )
