"""The thresholds file, the verdict on a run, and `check`. Importing it loads no Django or numpy."""

from calibration.gate.thresholds import Combination, Outcome, Part, Threshold, Thresholds, Unchecked

__all__ = ["Combination", "Outcome", "Part", "Threshold", "Thresholds", "Unchecked"]
