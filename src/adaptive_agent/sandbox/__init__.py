"""Run model-written Python under kernel confinement, with every write staged."""

from .execution import Execution, Job, Limits, Mode, Refusal, SandboxUnavailable, Tier
from .runtime import available_packages
from .sandbox import Sandbox, probe

__all__ = [
    "Execution",
    "Job",
    "Limits",
    "Mode",
    "Refusal",
    "Sandbox",
    "SandboxUnavailable",
    "Tier",
    "available_packages",
    "probe",
]
