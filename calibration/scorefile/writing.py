"""Writes the scores file."""

from collections.abc import Iterable
from itertools import chain
from typing import TextIO

from annotate.files.writing import write_csv
from calibration.scorefile.score import Score

COLUMNS = [
    *("conversation_id", "turn", "metric", "criterion", "value"),
    *("fingerprint", "scenario", "repeat", "reason", "never_fail"),
]


def write_scores(scores: Iterable[Score], file: TextIO) -> None:
    """Writes CSV to a text file that was opened with newline=""."""
    write_csv(chain([COLUMNS], map(score_row, scores)), file)


def score_row(score: Score) -> list[object]:
    return [
        score.conversation_id,
        score.turn or None,
        score.metric,
        score.criterion,
        score.value,
        score.fingerprint,
        score.scenario,
        score.repeat,
        score.reason,
        "true" if score.never_fail else None,
    ]
