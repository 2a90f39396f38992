"""Weeks of production, on a calendar that stands still."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from annotate.transcripts.store import store_transcripts
from calibration.gate import Threshold
from tests.study import add_scores, conversation

MONDAY = datetime(2024, 3, 11, tzinfo=UTC)
NOW = MONDAY + timedelta(hours=9)
COUNTS = {"violations": 40, "caught": 40, "clean": 960, "false_alarms": 20, "status": "certified"}


def threshold(**changes):
    return Threshold(
        **{"criterion": "advice", "metric": "judge", "flag_when": ">=", "threshold": 0.5} | COUNTS | changes
    )


def add_week(project, ago, size=50, flagged=3, fingerprint="", name="w", hours=156, **metadata):
    """Its first conversations are flagged, the very first the worst. With no fingerprint, None, it is unscored."""
    keys, time = [f"{name}{ago}-{n}" for n in range(size)], MONDAY + timedelta(weeks=-ago, hours=hours)
    pks = store_transcripts(project, [replace(conversation(key, **metadata), time=time) for key in keys])
    if fingerprint is not None:
        score(project, keys, flagged, fingerprint)
    return pks


def score(project, keys, flagged, fingerprint=""):
    values = [0.9 - n / 1000 if n < flagged else n / 1000 for n in range(len(keys))]
    add_scores(
        project, [(key, 0, "judge", "advice", value, fingerprint) for key, value in zip(keys, values, strict=True)]
    )
