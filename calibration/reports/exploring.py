"""A metric's scores, kept ready so that moving its threshold does not load the report's evidence again."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from calibration.analysis.certificate import MetricScores
from calibration.analysis.document import score_value
from calibration.analysis.study import Study, clustered_share, share_with
from calibration.reports.calibrating import evidence_of
from calibration.reports.models import Report

MOST_STOPS = 100  # For the slider, from each of the two kinds of conversation.


@dataclass(frozen=True)
class Listing:
    """One of the explorer's lists. The sample comes first, and the worst judged first within it."""

    counted: int  # As in the plot.
    sealed: int  # Of those, and so not listed.
    ids: np.ndarray
    scores: np.ndarray

    @property
    def others(self) -> int:
        """Rated outside the sample. They are worth reading, and count in no figure."""
        return len(self.ids) - (self.counted - self.sealed)

    def row(self, place: int) -> dict[str, Any]:
        counts = place < self.counted - self.sealed
        return {"conversation": self.ids[place], "score": self.scores[place], "counts": counts}


@dataclass(frozen=True)
class ExplorerSide:
    """The violations or the clean conversations that may be listed: all that are rated and not sealed. Risks rise."""

    risks: np.ndarray
    ids: np.ndarray
    in_sample: np.ndarray


@dataclass(frozen=True)
class ExplorerScores:
    sign: int
    violations: ExplorerSide
    clean: ExplorerSide
    stops: list[float]  # Scores, rising.
    # Of the conversations that the report counted:
    risk: np.ndarray
    violation: np.ndarray
    clusters: np.ndarray
    unscored: np.ndarray  # The clusters of the clean ones with no score, which every threshold flags.

    def outcome(self, threshold: float) -> dict[str, Any]:
        flagged, violation, clean = self.risk >= self.sign * threshold, self.violation, ~self.violation
        return {
            "threshold": score_value(threshold),
            "flag_when": ">=" if self.sign > 0 else "<=",
            "violations": int(violation.sum()),
            "caught": int((flagged & violation).sum()),
            "clean": int(clean.sum()),
            "false_alarms": int((flagged & clean).sum()),
            "recall": clustered_share(flagged[violation], self.clusters[violation]),
            "false_alarm_rate": share_with(flagged[clean], self.clusters[clean], True, self.unscored),
            "precision": share_with(violation[flagged], self.clusters[flagged], False, self.unscored),
        }

    def nearest_stop(self, threshold: float) -> int:
        return min(bisect_left(self.stops, threshold), len(self.stops) - 1)

    def listing(self, threshold: float, violation: bool, flagged: bool) -> Listing:
        side, cut = self.violations if violation else self.clean, self.sign * threshold
        rows = np.flatnonzero((side.risks >= cut) == flagged)[:: 1 if violation else -1]
        rows = rows[np.argsort(~side.in_sample[rows], kind="stable")]
        counted = int(((self.violation == violation) & ((self.risk >= cut) == flagged)).sum())
        sealed = counted - int(side.in_sample[rows].sum())
        return Listing(counted, sealed, side.ids[rows], self.sign * side.risks[rows])


def explorable(report: Report, criterion: int, metric: int) -> ExplorerScores:
    return _explorable(report, report.evidence_sha256, criterion, metric)


@lru_cache(maxsize=8)
def _explorable(report: Report, sha256: str, criterion: int, metric: int) -> ExplorerScores:
    """The hash is part of the cache's key, since a restored database may give a primary key to another report."""
    evidence, found = evidence_of(report), report.document["criteria"][criterion]
    study, chosen = Study(evidence, found["id"]), found["metrics"][metric]
    scoring = MetricScores(study, study.versions[study.index_of(chosen["metric"], chosen["fingerprint"])])
    table, ids = scoring.table, np.array(evidence.conversations.ids, dtype=object)

    def side(violation: bool) -> ExplorerSide:
        rows = np.flatnonzero(
            study.everything & scoring.scored & ~study.sealed & (study.verdicts.violation == violation)
        )
        rows = rows[np.argsort(scoring.risks[rows], kind="stable")]
        return ExplorerSide(scoring.risks[rows], ids[rows], scoring.eligible[rows])

    scores = table.sign * np.concatenate([_stops(table.risk[table.violation]), _stops(table.risk[~table.violation])])
    stops = sorted({*scores.tolist(), chosen["threshold"]})
    return ExplorerScores(
        table.sign, side(True), side(False), stops, table.risk, table.violation, table.clusters, table.unscored_clusters
    )


def _stops(risks: np.ndarray) -> np.ndarray:
    distinct = np.unique(risks)
    return distinct[np.linspace(0, len(distinct) - 1, min(MOST_STOPS, len(distinct))).round().astype(int)]
