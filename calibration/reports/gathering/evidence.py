import time
from dataclasses import dataclass
from typing import Any

from annotate.accounts.models import Project
from annotate.ratings.access.progress import seconds_per_conversation
from annotate.rubrics.access import require_rubric
from annotate.rubrics.models import RubricVersion
from calibration.reports.analysis.evidence import Evidence
from calibration.reports.gathering.conversations import gather_conversations
from calibration.reports.gathering.history import History
from calibration.reports.gathering.ratings import gather_ratings
from calibration.reports.gathering.reading import snapshot
from calibration.reports.gathering.sampling import gather_sampling
from calibration.reports.gathering.scores import gather_metrics, with_directions


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    rubric_version: RubricVersion
    marks: dict[str, Any]


def gather(project: Project) -> Gathered:
    with snapshot():
        version, history = require_rubric(project), History.of(project, time.time())
        conversations, transcripts = gather_conversations(project)
        raters, ratings = gather_ratings(project, version, transcripts)
        evidence = Evidence(
            project=project.slug,
            rubric=with_directions(project, version.rubric),
            raters=raters,
            conversations=conversations,
            ratings=ratings,
            metrics=gather_metrics(project, version.rubric, transcripts, history),
            looks=history.reports_on_new_ratings,
            earlier=history.earlier_looks,
            seconds_per_conversation=seconds_per_conversation(project),
            **gather_sampling(project, transcripts),
        )
    return Gathered(evidence, version, history.marks)
