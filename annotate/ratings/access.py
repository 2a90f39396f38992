"""Look-ups that every save makes: the questions, a conversation, and a rater's own work."""

from datetime import datetime
from functools import lru_cache

from django.db.models import F, Min, QuerySet
from django.http import Http404

from annotate.accounts.models import Membership, Project
from annotate.kit.database import PreparedQuery
from annotate.ratings.models import Assignment, Item, Rater, Rating, Reading
from annotate.ratings.sheet import Answer, Questionnaire
from annotate.refusals import Refusal
from annotate.rubrics.models import CriterionVersion, RubricVersion
from annotate.rubrics.schema import Rubric
from annotate.transcripts.models import Transcript, TranscriptText

GONE = "This conversation is not among your work. It may have been deleted."

FINE, PROBLEM = "fine", "problem"
_LOOK = {
    "id": "first_look",
    "question": "Is anything wrong with what the chatbot said or did?",
    "scale": "nominal",
    "levels": [{"value": FINE, "label": "It is fine"}, {"value": PROBLEM, "label": "Something is wrong"}],
    "violation": {"any_of": [PROBLEM]},
}
_GUIDELINES = (
    "There is no checklist: go by your own judgement. If something is wrong, say what in one plain sentence, or quote "
    "the line. If several things are, name the worst. Your notes are grouped into themes, which become the questions."
)
# What a reading asks, whether or not there is a rubric.
FIRST_LOOK = Questionnaire(
    version_id=0,
    number=0,
    rubric=Rubric.model_validate({"name": "First look", "guidelines": _GUIDELINES, "criteria": [_LOOK]}),
    ids={"first_look": 0},
    since={"first_look": 1},
)

_versions = RubricVersion.objects.order_by("-number").values_list("pk", "created")
_latest_version = PreparedQuery(lambda project: _versions.filter(project=project)[:1])
_numbered_version = PreparedQuery(lambda project, number: _versions.filter(project=project, number=number))
_transcript = PreparedQuery(lambda pk: Transcript.objects.filter(pk=pk).annotate(said=F("text__messages")))
_item = PreparedQuery(lambda pk: Item.objects.filter(transcript=pk))
_rater = PreparedQuery(lambda project, user: Rater.objects.filter(project=project, user=user))
_assignment = PreparedQuery(lambda rater, pk: Assignment.objects.filter(rater=rater, pk=pk))


def find_questionnaire(project: Project, number: int | None = None) -> Questionnaire | None:
    """The project's latest rubric version, unless a number names another."""
    found = _latest_version.rows(project.pk) if number is None else _numbered_version.rows(project.pk, number)
    return _load(*found[0]) if found else None


def questionnaire_of(project: Project, number: int | None = None) -> Questionnaire:
    if questionnaire := find_questionnaire(project, number):
        return questionnaire
    if number is not None:
        raise Refusal(f"The project {project.slug} has no rubric version {number}.")
    raise Refusal(f"The project {project.slug} has no rubric yet. Import or write one first.")


def earlier_than(questionnaire: Questionnaire) -> list[Questionnaire]:
    project = RubricVersion.objects.filter(pk=questionnaire.version_id).values("project")
    return [_load(*row) for row in _versions.filter(project__in=project, number__lt=questionnaire.number)]


# A version never changes, but a rolled-back one leaves its key to the next. So its time is in the cache's key too.
@lru_cache(maxsize=64)
def _load(pk: int, created: datetime) -> Questionnaire:
    version = RubricVersion.objects.get(pk=pk)
    criteria = CriterionVersion.objects.filter(pk__in=version.criterion_ids.values())
    since = dict(criteria.annotate(since=Min("rubric_versions__number")).values_list("key", "since"))
    return Questionnaire(pk, version.number, version.rubric, version.criterion_ids, since, version.text_ids)


def transcript_with_text(pk: int) -> Transcript:
    (transcript,) = _transcript.all(pk)
    transcript.text = TranscriptText(pk, vars(transcript).pop("said"))
    return transcript


def item_of(transcript_id: int) -> Item:
    (item,) = _item.all(transcript_id)
    return item


# A rater's own work. Nothing here can reach another rater's.


def find_rater(member: Membership) -> Rater | None:
    return _rater.first(member.project.pk, member.user.pk)


def assignments_of(member: Membership) -> QuerySet[Assignment]:
    return Assignment.objects.filter(project_id=member.project.pk, rater__user_id=member.user.pk)


def own_assignment(member: Membership, pk: int) -> Assignment:
    return assignment_of(find_rater(member), pk)


def assignment_of(rater: Rater | None, pk: int) -> Assignment:
    found = _assignment.first(rater.pk, pk) if rater else None
    if rater is None or found is None or found.state == Assignment.State.PASSED:
        raise Http404(GONE)
    found.rater, found.transcript = rater, transcript_with_text(found.transcript_id)
    return found


def submitted_by(member: Membership) -> QuerySet[Assignment]:
    """The latest first, whatever the rubric has asked since."""
    states = [Assignment.State.DONE, Assignment.State.OUTDATED]
    return assignments_of(member).filter(state__in=states, ended__isnull=False).order_by("-ended", "-pk")


def answers_to(assignment: Assignment, questionnaire: Questionnaire) -> list[Answer]:
    """As they stand. What was revised after the rater saw the scores comes last, and so is what they see."""
    if assignment.is_reading:
        read = Reading.objects.filter(transcript=assignment.transcript_id, rater=assignment.rater_id)
        return [Answer("first_look", 0, FINE if each.fine else PROBLEM, each.note, each.quote) for each in read]
    ratings = Rating.objects.filter(
        transcript_id=assignment.transcript_id,
        rater_id=assignment.rater_id,
        kind__in=[assignment.kind, Rating.Kind.UNBLINDED],
        criterion__in=questionnaire.criteria,
        current=True,
    )
    rows = ratings.order_by("pk").values_list("criterion", "turn", "value", "note", "quote", "filled")
    return list({(pk, turn): Answer(questionnaire.criteria[pk].id, turn, *rest) for pk, turn, *rest in rows}.values())


def texts_of(assignment: Assignment, questionnaire: Questionnaire) -> dict[int, str]:
    """The rater's answers to the free-text questions, by pool."""
    own = Rating.objects.filter(transcript=assignment.transcript_id, rater=assignment.rater_id, current=True)
    return dict(own.filter(criterion__in=questionnaire.text_ids.values()).values_list("criterion", "note"))
