"""Build sandboxed tools for data files, and host any agent behind one API."""

# Names load on first use: tools import `tables` inside the sandbox, and `version` has to be quick.
# `__init__.pyi` gives type checkers the same names.
__version__ = "0.3.0"

_EXPORTS = {
    "builder.driver": "Builder",
    "core.agent": "Agent RunOptions",
    "core.budget": "Budget",
    "core.checkpoints": "Checkpoints",
    "core.changes": "Change TableChange",
    "core.content": "File Image",
    "core.decisions": "Allow Answer Deny Permission PlanReview Question Step",
    "core.driver": "Driver Outcome Trace Turn",
    "core.errors": "AgentError DriverError MissingExtra RunFailed SessionBusy StoreError Unsupported",
    "core.events": (
        "DecisionEnded DecisionStarted Dropped Event Guided Notice PlanEnded PlanStarted PlanUpdated Raw "
        "ReasoningDelta ReasoningEnded ReasoningStarted Retrying RunEnded RunStarted Spawned Stderr "
        "TextDelta TextEnded TextStarted ToolArgumentsDelta ToolCalled ToolEnded ToolOutputDelta ToolStarted "
        "UsageUpdated"
    ),
    "core.log": "Buffer",
    "core.mcp": "McpServer",
    "core.policy": "Capabilities Policy",
    "core.result": "Attention Check Difference Program Result Source Usage Value",
    "core.run": "Run",
    "core.sessions": "MemoryStore",
    "core.tools": "ClientTool Tool ToolError",
    "drivers.acp.driver": "Acp",
    "drivers.claude.driver": "Claude",
    "drivers.codex.driver": "Codex",
    "drivers.cursor.driver": "Cursor",
    "stores.postgres": "PostgresStore",
    "stores.sqlite": "SqliteStore",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    if name == "Builder" or _MODULE_OF[name].startswith("drivers."):
        import_module(f"{__name__}.core.systems").refuse_windows()
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
