"""Lets other rooms' pages name a judge's version, without importing this app."""

from typing import Any

from django import template

from annotate.accounts.models import Project
from annotate.ratings.answering import record_opened
from annotate.ratings.withheld import withheld
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.judges.models import JudgeVersion
from calibration.judges.said import said_of
from calibration.judges.versions import versions_of
from calibration.scorers.protocol import Finding
from calibration.scores.models import MetricVersion, StoredScore

register = template.Library()


@register.simple_tag
def judge_version(project: Project, name: str, fingerprint: str, criterion: str) -> JudgeVersion | None:
    """The version that gave a metric's scores on a criterion, if one did."""
    metric = MetricVersion.objects.filter(project=project, name=name, fingerprint=fingerprint).first()
    return (
        versions_of(project, criterion).filter(recipe__in=metric.recipes).last() if metric and metric.recipes else None
    )


@register.inclusion_tag("judges/said.html", takes_context=True)
def judge_and_raters(
    context: template.Context, transcript: Transcript, criterion_id: str, turn: int, name: str, fingerprint: str
) -> dict[str, Any]:
    """A metric's reason beside the raters' answers and notes. Of a withheld conversation, nothing."""
    member = context["member"]
    stored = require_rubric(member.project)
    criterion = stored.rubric.criterion(criterion_id)
    if criterion is None or withheld(member.project).filter(pk=transcript.pk).exists():
        return {}
    record_opened(member.user, [transcript.pk])
    own = {"metric__name": name, "metric__fingerprint": fingerprint, "criterion__in": ["", criterion.id]}
    scores = StoredScore.objects.filter(transcript=transcript, current=True, **own)
    findings = [Finding(*row) for row in scores.values_list("turn", "value", "reason")]
    said = said_of(transcript, criterion, stored.criterion_ids[criterion.id], findings, turn or WHOLE_CONVERSATION)
    return {"said": said, "scorer": name}
