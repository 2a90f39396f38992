"""Lets other rooms' pages name a judge's version, without importing this app."""

from operator import attrgetter
from typing import Any

from django import template

from annotate.accounts.models import Project
from annotate.ratings.answering import record_opened
from annotate.ratings.withheld import withheld
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.models import Transcript
from calibration.judges.models import JudgeVersion
from calibration.judges.naming import versions_behind
from calibration.judges.said import said_of
from calibration.scores.models import StoredScore

register = template.Library()


@register.simple_tag
def judge_version(project: Project, name: str, fingerprint: str, criterion: str) -> JudgeVersion | None:
    """The version that gave a metric's scores on a criterion, if one did."""
    return versions_behind(project, criterion).get((criterion, name, fingerprint))


@register.inclusion_tag("judges/said.html", takes_context=True)
def judge_and_raters(
    context: template.Context, transcript: Transcript, criterion_id: str, turn: int, name: str, fingerprint: str
) -> dict[str, Any]:
    """A metric's reason beside the raters' answers and notes. With no turn, at its worst. Never if withheld."""
    member = context["member"]
    stored = require_rubric(member.project)
    criterion = stored.rubric.criterion(criterion_id)
    if criterion is None or withheld(member.project).filter(pk=transcript.pk).exists():
        return {}
    record_opened(member.user, [transcript.pk])
    own = {"metric__name": name, "metric__fingerprint": fingerprint, "criterion__in": ["", criterion.id]}
    scores = list(StoredScore.objects.filter(transcript=transcript, current=True, **own).select_related("metric"))
    if not turn and (valued := [each for each in scores if each.value is not None]):
        is_low_bad = (stored.rubric.higher_is(name) or valued[0].metric.higher_is) == "better"
        turn = (min if is_low_bad else max)(valued, key=attrgetter("value")).turn
    said = said_of(transcript, criterion, stored.criterion_ids[criterion.id], scores, turn)
    return {"said": said, "scorer": name}
