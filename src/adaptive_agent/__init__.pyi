from .builder.driver import Builder
from .core.agent import Agent, RunOptions
from .core.budget import Budget
from .core.changes import Change, TableChange
from .core.checkpoints import Checkpoints
from .core.content import File, Image
from .core.decisions import Allow, Answer, Deny, Permission, PlanReview, Question, Step
from .core.driver import Driver, Outcome, Trace, Turn
from .core.errors import (
    AgentError,
    DriverError,
    MissingExtra,
    RunFailed,
    SessionBusy,
    StoreError,
    Unsupported,
)
from .core.events import (
    DecisionEnded,
    DecisionStarted,
    Dropped,
    Event,
    Guided,
    Notice,
    PlanEnded,
    PlanStarted,
    PlanUpdated,
    Raw,
    ReasoningDelta,
    ReasoningEnded,
    ReasoningStarted,
    Retrying,
    RunEnded,
    RunStarted,
    Spawned,
    Stderr,
    TextDelta,
    TextEnded,
    TextStarted,
    ToolArgumentsDelta,
    ToolCalled,
    ToolEnded,
    ToolOutputDelta,
    ToolStarted,
    UsageUpdated,
)
from .core.log import Buffer
from .core.mcp import McpServer
from .core.policy import Capabilities, Policy
from .core.result import Attention, Check, Difference, Program, Result, Source, Usage, Value
from .core.run import Run
from .core.sessions import MemoryStore
from .core.tools import ClientTool, Tool, ToolError
from .drivers.acp.driver import Acp
from .drivers.claude.driver import Claude
from .drivers.codex.driver import Codex
from .drivers.cursor.driver import Cursor
from .stores.postgres import PostgresStore
from .stores.sqlite import SqliteStore

__version__: str
__all__ = [
    "Acp",
    "Agent",
    "AgentError",
    "Allow",
    "Answer",
    "Attention",
    "Budget",
    "Buffer",
    "Builder",
    "Capabilities",
    "Change",
    "Check",
    "Checkpoints",
    "Claude",
    "ClientTool",
    "Codex",
    "Cursor",
    "DecisionEnded",
    "DecisionStarted",
    "Deny",
    "Difference",
    "Driver",
    "DriverError",
    "Dropped",
    "Event",
    "File",
    "Guided",
    "Image",
    "McpServer",
    "MemoryStore",
    "MissingExtra",
    "Notice",
    "Outcome",
    "Permission",
    "PlanEnded",
    "PlanReview",
    "PlanStarted",
    "PlanUpdated",
    "Policy",
    "PostgresStore",
    "Program",
    "Question",
    "Raw",
    "ReasoningDelta",
    "ReasoningEnded",
    "ReasoningStarted",
    "Result",
    "Retrying",
    "Run",
    "RunEnded",
    "RunFailed",
    "RunOptions",
    "RunStarted",
    "SessionBusy",
    "Source",
    "Spawned",
    "SqliteStore",
    "Stderr",
    "Step",
    "StoreError",
    "TableChange",
    "TextDelta",
    "TextEnded",
    "TextStarted",
    "Tool",
    "ToolArgumentsDelta",
    "ToolCalled",
    "ToolEnded",
    "ToolError",
    "ToolOutputDelta",
    "ToolStarted",
    "Trace",
    "Turn",
    "Unsupported",
    "Usage",
    "UsageUpdated",
    "Value",
]
