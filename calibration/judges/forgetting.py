"""Taking a deleted conversation out of every judge that had it as an example."""

import json

from annotate.accounts.models import Project, User
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.models import Transcript
from calibration.judges.entries import EXAMPLES, drop_example
from calibration.judges.models import JudgeVersion, KeptAnswer
from calibration.judges.versions import versions_of
from calibration.scores.models import MetricVersion, StoredScore


def forget_examples(transcript: Transcript, by: User | None) -> bool:
    """Call it in the transaction that deletes the transcript, beforehand. True: a judge in use had it."""
    project, key = transcript.project, transcript.key
    changed = []
    for stored in project.rubric_versions.filter(document__contains=f'"{EXAMPLES}"').order_by("number"):
        document = json.loads(stored.document)
        for criterion in document["criteria"]:
            if sum(drop_example(entry, key) for entry in criterion.get("scorers", [])):
                versions_of(project, criterion["id"])  # Numbered while they are whole.
                changed.append((stored, document))
    was_in_use = bool(changed) and not project.rubric_versions.filter(number__gt=changed[-1][0].number).exists()
    if was_in_use:  # A new version, since the judge is now another, and a report made with it is out of date.
        publish_rubric(project, Rubric.model_validate(changed[-1][1]), by)
    for stored, document in changed:
        stored.document = json.dumps(document)
        stored.save(update_fields=["document"])
    for version in JudgeVersion.objects.filter(project=project, entry__has_key=EXAMPLES):
        if drop_example(version.entry, key):
            version.examples_lost += 1
            version.save(update_fields=["entry", "examples_lost"])
            _forget_reasons(project, version)
    return was_in_use


def _forget_reasons(project: Project, version: JudgeVersion) -> None:
    """What it said of other conversations may quote the example."""
    version.tried.all().delete()
    KeptAnswer.objects.filter(project=project).delete()
    metrics = [each for each in MetricVersion.objects.filter(project=project) if version.recipe in each.recipes]
    StoredScore.objects.filter(metric__in=metrics, value__isnull=False).update(reason="")
