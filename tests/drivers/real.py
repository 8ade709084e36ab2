"""The pinned agent CLIs (see .ci/setup-drivers), each with a cleared environment and a scratch home.

    with LoopbackModel() as model:
        cli = RealCli("codex", model, tmp_path / "home")       # or "claude", "opencode"
        marker = model.script([cli.shell("touch x")], [say("Done")])
        result = await Agent(cli.driver(), workspace=folder).run(f"Go {marker}")

`cli.env` is a whole environment whose PATH finds that CLI, for running our own command line.
"""

import json
from pathlib import Path

import adaptive_agent

from .model import LoopbackModel

__all__ = ["NAMES", "LoopbackModel", "RealCli", "say"]

PINNED = Path(__file__).resolve().parents[2] / ".cache" / "agent-clis" / "bin"
NAMES = ("codex", "claude", "opencode")

_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
[features]
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
plugins = false
apps = false
unbounded_connection_retries = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def say(*pieces):
    return {"text": list(pieces)}


class RealCli:
    def __init__(self, name, model, home):
        self.name, self.model, self.home = name, model, Path(home)
        self.executable = PINNED / name
        assert self.executable.exists(), f"{self.executable} is missing. Run .ci/setup-drivers."
        for folder in ("bin", "tmp"):
            (self.home / folder).mkdir(parents=True, exist_ok=True)
        if not (link := self.home / "bin" / name).exists():
            link.symlink_to(self.executable)
        self.env = {
            "PATH": f"{self.home}/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            **getattr(self, f"_configure_{name}")(),
        }

    def driver(self, *, env=None, **options):
        options |= {"env": self.env | (env or {}), "inherit_env": False}
        if self.name == "opencode":
            return adaptive_agent.Acp([str(self.executable), "acp"], **options)
        return getattr(adaptive_agent, self.name.title())(executable=self.executable, **options)

    def shell(self, command):
        """The block with which the model runs a shell command."""
        if self.name == "codex":
            return {"tool": "exec_command", "args": {"cmd": command, "login": False, "yield_time_ms": 30000}}
        tool = "Bash" if self.name == "claude" else "bash"
        return {"tool": tool, "args": {"command": command, "description": "A step"}}

    def write(self, path, text):
        """The block with which the model creates a file. `path` is absolute and `text` ends a line."""
        if self.name == "codex":
            lines = "".join(f"+{line}\n" for line in text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            return {"custom": "apply_patch", "input": patch}
        if self.name == "claude":
            return {"tool": "Write", "args": {"file_path": str(path), "content": text}}
        return {"tool": "write", "args": {"filePath": str(path), "content": text}}

    def mcp_call(self, server, tool, arguments):
        """The block with which the model calls a tool of an MCP server."""
        if self.name == "codex":
            return {"tool": tool, "namespace": f"mcp__{server}", "args": arguments}
        name = f"mcp__{server}__{tool}" if self.name == "claude" else f"{server}_{tool}"
        return {"tool": name, "args": arguments}

    def _configure_codex(self):
        folder = self.home / ".codex"
        folder.mkdir(exist_ok=True)
        (folder / "config.toml").write_text(_CODEX_CONFIG.format(url=self.model.url))
        return {"CODEX_HOME": str(folder), "SCRIPTED_KEY": "dummy"}

    def _configure_claude(self):
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def _configure_opencode(self):
        config = {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "share": "disabled",
            "snapshot": False,
            "enabled_providers": ["anthropic"],
            "permission": {"bash": "ask", "edit": "ask"},
            "provider": {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"}}},
        }
        (self.home / ".npmrc").write_text("offline=true\n")
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "npm_config_offline": "true",
            **{f"OPENCODE_DISABLE_{switch}": "1" for switch in switches},
        }
