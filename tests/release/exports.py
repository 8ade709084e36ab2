"""What is public below the top package. Whatever `adaptive_agent.__all__` names is public, but for INTERNAL.

Each module lists its names, and each class the methods that are promised. A class's constructor and fields
come with it. `refresh` pins what is added here, and nothing may be taken away.
"""

# Methods that only this package calls. The manual leaves them out.
INTERNAL = {"own_files", "owns_tool_name", "passed_by", "permission", "priced", "require_enforceable"}
_MODEL = "check connect variant"

EXPORTS = {
    "agui": {"Bridge": "fail feed interrupt start", "events": ""},
    "analysis": dict.fromkeys(("assume", "read_frame", "read_table", "result", "sql", "write_table"), ""),
    "analysis.replay": {"Replay": "afresh call end run"},  # exported scripts call it
    "models": {
        **dict.fromkeys(("Anthropic", "Auto", "Local", "Ollama", "OpenAI"), _MODEL),
        "Model": "connect",
        "Connection": "complete",
        "ToolConnection": "complete traits",
        **dict.fromkeys(("Completion", "Health", "Message", "ModelError", "OnPiece", "Piece"), ""),
        **dict.fromkeys(("CallPiece", "Progress", "ReasoningPiece", "Restart", "TextPiece"), ""),
        **dict.fromkeys(("ToolCall", "ToolSchema", "Traits"), ""),
    },
    "server": {
        "App": "openapi",
        **dict.fromkeys(("Caller", "ChatRequest", "ServerOptions", "create_app", "serve", "serving"), ""),
    },
    "skills": {
        "Library": "approve cases history load remove rollback save search summaries",
        "SkillRunner": "run run_sync",
        **dict.fromkeys(("Match", "Skill", "SkillResult", "Summary", "ToolSpec"), ""),
        **dict.fromkeys(("BadInput", "NotApproved", "SkillError", "SkillFailed", "SkillNotFound"), ""),
    },
    "stores": {
        "Store": "claim delete get sessions",
        "Lease": "save",
        **dict.fromkeys(("Exchange", "Session", "Summary"), ""),
    },
    "tables": dict.fromkeys(("TableError", "read_frame", "read_table", "sql", "write_table"), ""),
    "telemetry": {"JsonlLog": ""},
    "telemetry.otel": {"OtelSpans": ""},
    "testing": {
        "ScriptedDriver": "check run",
        "ScriptedModel": "connect",
        **dict.fromkeys(("ScriptedServer", "assert_legal", "conformance"), ""),
    },
    "testing.conformance": {
        "Rig": "driver heard script",
        **dict.fromkeys(("Ask", "Call", "CHECKS", "Fail", "Propose", "Say", "Write"), ""),
    },
    "testing.model_server": dict.fromkeys(("Hang", "HttpFailure", "RawReply", "ScriptedServer"), ""),
    "workspace": {
        "Workspace": "history redo stage undo undone undone_runs",
        "Stage": "changed_inputs changes clear commit discard list locate move read remove write",
        **dict.fromkeys(("Commit", "Entry"), ""),
        **dict.fromkeys(("Conflict", "DatabaseInUse", "HiddenPath", "InputsChanged", "OutOfWorkspace"), ""),
        **dict.fromkeys(("NothingToRedo", "NothingToUndo", "WorkspaceBusy", "WorkspaceError"), ""),
    },
    "workspace.display": {"describe": ""},
}
