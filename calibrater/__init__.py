"""The front door: a client for the API, and all that needs no server. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annotate.refusals import BadFile, Refusal
    from annotate.transcripts.formats import read_conversations, write_conversations
    from calibrater.client import Client, Project
    from calibrater.errors import ApiError, JobFailed, ServerWarning
    from calibrater.fitting import agreement, calibrate, fit_threshold
    from calibrater.report import Report
    from calibrater.scenario_tests import PlayScenario
    from calibration.gate import Outcome, Thresholds
    from calibration.scorefile import Score, read_scores, write_scores
    from calibration.scorers import Finding, LiveScorer, Scorer, Unscorable

__all__ = [
    "ApiError", "BadFile", "Client", "Finding", "JobFailed", "LiveScorer", "Outcome", "PlayScenario", "Project",
    "Refusal", "Report", "Score", "Scorer", "ServerWarning", "Thresholds", "Unscorable", "agreement", "calibrate",
    "fit_threshold", "read_conversations", "read_scores", "write_conversations", "write_scores",
]  # fmt: skip

_HOMES = {
    "annotate.refusals": ["BadFile", "Refusal"],
    "annotate.transcripts.formats": ["read_conversations", "write_conversations"],
    "calibrater.client": ["Client", "Project"],
    "calibrater.errors": ["ApiError", "JobFailed", "ServerWarning"],
    "calibrater.fitting": ["agreement", "calibrate", "fit_threshold"],
    "calibrater.report": ["Report"],
    "calibrater.scenario_tests": ["PlayScenario"],
    "calibration.gate": ["Outcome", "Thresholds"],
    "calibration.scorefile": ["Score", "read_scores", "write_scores"],
    "calibration.scorers": ["Finding", "LiveScorer", "Scorer", "Unscorable"],
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home), name)
        raise AttributeError(f"module 'calibrater' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
