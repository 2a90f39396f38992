"""What gives a conversation a score: one scorer a file, behind one small protocol. No Django."""

from calibration.scorers.live import LiveScorer
from calibration.scorers.protocol import Finding, Scorer, Unscorable

__all__ = ["Finding", "LiveScorer", "Scorer", "Unscorable"]
