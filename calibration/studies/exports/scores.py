import math
import time
from collections.abc import Iterator
from itertools import chain, repeat

from annotate.accounts.models import Project
from calibration.reports.analysis.earlier import Look
from calibration.reports.gathering.history import History
from calibration.scorefile import writing
from calibration.scorefile.score import Score
from calibration.scorers.protocol import may_never_fail
from calibration.scores.models import MetricVersion
from calibration.studies.imports import provenance
from calibration.studies.imports.provenance import Provenance, Tries
from calibration.studies.paging import pages

COLUMNS = [*writing.COLUMNS, provenance.COLUMN]
IDS_A_CELL = 100

_FIELDS = [
    "transcript__key",
    "turn",
    "criterion",
    "value",
    "transcript__scenario",
    "transcript__metadata__repeat",
    "reason",
    "transcript__metadata__never_fail",
    "transcript__metadata__rules",
]


def score_rows(project: Project) -> Iterator[list[object]]:
    """Oldest version of a metric first, so that an import finds the same one to be the latest."""
    versions, history = (
        list(MetricVersion.objects.filter(project=project).order_by("pk")),
        History.of(project, time.time()),
    )
    looks = [(criterion, look) for criterion, own in history.looks.items() for look in own]
    for metric in versions:
        cells = chain(_provenance(metric, history, looks), repeat(None))
        for page in pages(metric.scores.filter(current=True), *_FIELDS, size=2000):
            for key, turn, criterion, value, scenario, given, reason, never_fail, rules in page:
                play = given if type(given) is int and 0 <= given < 2**31 else None
                details = metric.fingerprint, scenario, play, reason
                strict = may_never_fail({"never_fail": never_fail, "rules": rules}, criterion)
                score = Score(key, turn, metric.name, criterion, value, *details, never_fail=strict)
                yield [*writing.score_row(score), next(cells)]


def _provenance(metric: MetricVersion, history: History, looks: list[tuple[str, Look]]) -> Iterator[str]:
    """For its first rows. Every version has the looks, so that they outlast the removal of another's rows."""
    trained_on = sorted(set(metric.trained_on_anywhere().values_list("key", flat=True)))
    wanted = max(len(looks), math.ceil(len(trained_on) / IDS_A_CELL), 1)
    cells = max(metric.scores.filter(current=True)[:wanted].count(), 1)
    tries = Tries(
        metric=metric.name,
        fingerprint=metric.fingerprint,
        tries=history.tries(metric),
        arrivals=history.arrivals(metric),
        higher_is=metric.higher_is,
        independent=metric.independent,
    )
    for cell in range(cells):
        part = Provenance(version=None if cell else tries, trained_on=trained_on[cell::cells], looks=looks[cell::cells])
        yield part.model_dump_json(exclude_defaults=True)
