from collections import defaultdict
from itertools import count

import numpy as np

from annotate.accounts.models import Project
from annotate.rubrics.schema import MetricDeclaration, Rubric
from calibration.reports.analysis.evidence import MetricVersion, Scores
from calibration.reports.gathering.history import History
from calibration.reports.gathering.reading import Positions, as_columns, stream
from calibration.scores import models as stored


def gather_metrics(project: Project, rubric: Rubric, transcripts: Positions, history: History) -> list[MetricVersion]:
    versions = stored.MetricVersion.objects.filter(project=project).order_by("pk")
    return [
        _describe(each, rubric, transcripts, history) for each in sorted(versions, key=lambda version: version.name)
    ]


def with_directions(project: Project, rubric: Rubric) -> Rubric:
    """The rubric, with the direction that each scorer gives where the rubric itself is silent."""
    versions = stored.MetricVersion.objects.filter(project=project).exclude(higher_is="").order_by("pk")
    said = dict(versions.values_list("name", "higher_is"))
    added = [MetricDeclaration(name=name, higher_is=way) for name, way in said.items() if not rubric.higher_is(name)]
    return rubric.model_copy(update={"metrics": added + rubric.metrics}) if added else rubric


def _describe(version: stored.MetricVersion, rubric: Rubric, transcripts: Positions, history: History) -> MetricVersion:
    trained_on, tries = (
        transcripts.mask(version.trained_on_anywhere().values_list("pk", flat=True)),
        history.tries(version),
    )
    return MetricVersion(
        name=version.name,
        fingerprint=version.fingerprint,
        scores=_scores(version, rubric, transcripts),
        first_tried=tries[-1],
        rewrites=len(tries) - 1,
        # What a trained model has seen is on record, and is kept from its certificate.
        late={} if trained_on.any() else history.late(version, rubric),
        independent=version.independent,
        trained_on=trained_on if trained_on.any() else None,
    )


def _scores(version: stored.MetricVersion, rubric: Rubric, transcripts: Positions) -> dict[str, Scores]:
    found = version.scores.filter(current=True).values_list("transcript", "turn", "criterion", "value")
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    rows = as_columns(
        (
            (transcript, turn, codes[criterion.casefold()], np.nan if value is None else value)
            for transcript, turn, criterion, value in stream(found)
        ),
        transcript=np.int64,
        turn=np.int32,
        criterion=np.int32,
        value=np.float64,
    )
    scores = {}
    for criterion in ["", *(each.id for each in rubric.criteria)]:
        if criterion.casefold() in codes:
            own = rows[rows["criterion"] == codes[criterion.casefold()]]
            conversation = transcripts.of(own["transcript"])
            order = np.lexsort((own["turn"], conversation))
            scores[criterion] = Scores(conversation[order], own["turn"][order], own["value"][order])
    return scores
