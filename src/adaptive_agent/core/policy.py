"""What a host allows, what a driver can do, and whether the two fit."""

from __future__ import annotations

from typing import Literal, get_args

from msgspec import Struct, structs

from .decisions import DecisionKind
from .errors import Unsupported

SandboxLevel = Literal["read_only", "workspace_write", "full_access"]
Approvals = Literal["ask", "allow", "deny"]


class Policy(Struct, frozen=True, kw_only=True):
    """A field left as None takes the agent's value, and failing that the driver's default."""

    sandbox: SandboxLevel | None = None
    network: bool | None = None
    approvals: Approvals | None = None
    plan_review: bool | None = None
    decision_timeout: float | None = None  # seconds; ten minutes by default, and 0 denies at once
    isolated: bool | None = None  # the agent reads no other user's files, and no key of the host's

    def __post_init__(self) -> None:
        # A misspelt restriction must not pass for no restriction.
        for name, allowed in (("sandbox", get_args(SandboxLevel)), ("approvals", get_args(Approvals))):
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise ValueError(f"Policy.{name} must be one of {', '.join(allowed)}, not {value!r}.")
        for name in ("network", "plan_review", "isolated"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise ValueError(f"Policy.{name} must be True or False, not {value!r}.")
        if self.decision_timeout is not None and not self.decision_timeout >= 0:
            raise ValueError("Policy.decision_timeout must be zero or more seconds.")

    def merged(self, other: Policy | None) -> Policy:
        """This policy, with each field that `other` sets taken from there."""
        if other is None:
            return self
        given = {name: value for name, value in structs.asdict(other).items() if value is not None}
        return structs.replace(self, **given)


class Capabilities(Struct, frozen=True, kw_only=True):
    streaming: bool = False  # output arrives while the agent works
    token_level: bool = False
    reasoning: bool = False
    tool_arguments: bool = False  # tool arguments stream too
    decisions: tuple[DecisionKind, ...] = ()
    resume: bool = False
    fork: bool = False
    guidance: bool = False  # takes `run.guide()` while it works
    typed_output: bool = False
    sandboxes: tuple[SandboxLevel, ...] = ()  # the levels that it can enforce
    blocks_network: bool = False
    isolates: bool = False  # can enforce `Policy.isolated`
    caps: tuple[Literal["tokens", "cost", "steps"], ...] = ()  # what it reports in time for a Budget
    # What it takes for one call:
    host_tools: bool = False
    images: bool = False
    model_choice: bool = False
    effort: bool = False
    instructions: bool = False
    environment: bool = False


def require_enforceable(policy: Policy, capabilities: Capabilities, driver: str) -> None:
    if policy.sandbox not in (None, "full_access", *capabilities.sandboxes):
        raise Unsupported(f"The {driver} driver cannot enforce the {policy.sandbox} sandbox.")
    if policy.network is False and not capabilities.blocks_network:
        raise Unsupported(f"The {driver} driver cannot block the network.")
    if policy.isolated and not capabilities.isolates:
        raise Unsupported(f"The {driver} driver cannot keep its agent from reading outside the workspace.")
    if policy.isolated and policy.sandbox == "full_access":
        raise Unsupported("An agent with full_access cannot be isolated.")
    if policy.approvals in ("ask", "deny") and "permission" not in capabilities.decisions:
        raise Unsupported(f"The {driver} driver cannot ask for approval before it acts.")
    if policy.plan_review and "plan_review" not in capabilities.decisions:
        raise Unsupported(f"The {driver} driver cannot submit a plan for review.")
