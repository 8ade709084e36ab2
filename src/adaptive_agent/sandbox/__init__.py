"""Run model-written Python under kernel confinement, with every write staged."""

from .execution import Execution, Job, Limits, Mode, Refusal, SandboxUnavailable, Tier
from .packages import Packages, available_packages, can_import
from .sandbox import Sandbox, probe
from .sources import doubts

__all__ = [
    "Execution",
    "Job",
    "Limits",
    "Mode",
    "Packages",
    "Refusal",
    "Sandbox",
    "SandboxUnavailable",
    "Tier",
    "available_packages",
    "can_import",
    "doubts",
    "probe",
]
