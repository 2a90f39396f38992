"""The thresholds file and the verdict on a run. It loads no Django and no numerical library."""

from calibration.gate.threshold import Combination, Outcome, Part, Threshold
from calibration.gate.thresholds import Thresholds, Unchecked

__all__ = ["Combination", "Outcome", "Part", "Threshold", "Thresholds", "Unchecked"]
