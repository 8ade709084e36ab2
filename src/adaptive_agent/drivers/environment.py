"""Which of the host's variables an agent gets. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import translate

# What a shell and common toolchains need. None of it is a credential, but for a proxy's URL.
_EVERYDAY = """
    PATH HOME USER LOGNAME SHELL TERM COLORTERM NO_COLOR LANG LANGUAGE LC_* TZ TMPDIR XDG_* IS_SANDBOX
    DBUS_SESSION_BUS_ADDRESS HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy
    no_proxy SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS DO_NOT_TRACK
    LD_LIBRARY_PATH VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT NVM_DIR NODE_PATH npm_config_offline
    JAVA_HOME GOPATH GOROOT CARGO_HOME RUSTUP_HOME
"""
_OURS = "AGENT_* LANGFUSE_*"
# Set by an agent for the commands it runs. They would tie the child to whatever session runs the host.
_OUTER_SESSION = """
    CODEX_THREAD_ID CODEX_SESSION_ID CODEX_SANDBOX* CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ID
    CLAUDE_CODE_SSE_PORT CLAUDE_PROJECT_DIR CURSOR_AGENT
"""


def inherited(host: Mapping[str, str], wanted: Iterable[str], secrets: Collection[str]) -> dict[str, str]:
    """The everyday variables and those that match `wanted`, less our own and any that holds a secret."""
    allowed = _any_of([*_EVERYDAY.split(), *wanted])
    barred = _any_of([*_OURS.split(), *_OUTER_SESSION.split()])
    return {
        name: value
        for name, value in host.items()
        if allowed.match(name) and not barred.match(name) and not _holds(value, secrets)
    }


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(translate(pattern) for pattern in patterns))


def _holds(value: str, secrets: Collection[str]) -> bool:
    # A short stand-in key, such as "local", is part of many an innocent path.
    return any(secret == value or (len(secret) >= 16 and secret in value) for secret in secrets if secret)
