"""The macOS profile for `sandbox-exec`. Untested on a Mac: the self-test decides whether it is trusted."""

from __future__ import annotations

import os
import sys

PROGRAM = "/usr/bin/sandbox-exec"

# Starting the interpreter takes an exec. Without `process-fork`, that can only replace the worker itself.
_BASE = """(version 1)
(deny default)
(allow process-exec)
(allow signal (target self))
(allow process-info* (target self))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname" "kern.version" "kern.usrstack64"
  "kern.maxfilesperproc" "kern.argmax"))
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/private/var/db/dyld") (subpath "/private/var/db/timezone") (subpath "/Library/Fonts"))
(allow file-write-data (literal "/dev/null"))
"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
"""


def command(*, read: list[str], write: list[str], network: bool) -> list[str]:
    """Paths travel as parameters, so no file name can change the profile's meaning."""
    profile, parameters = _BASE + (_NETWORK if network else ""), []
    grants = [(path, "file-read*") for path in (*read, sys.executable)]
    grants += [(path, "file-read* file-write*") for path in write]
    for number, (path, rights) in enumerate(grants):
        profile += f'(allow {rights} (subpath (param "P{number}")))\n'
        parameters += ["-D", f"P{number}={os.path.realpath(path)}"]
    return [PROGRAM, "-p", profile, *parameters]
