"""One page for all that raters have written: notes on ratings, free-text answers and the first look's notes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.ratings.access import FINE, FIRST_LOOK, PROBLEM, find_questionnaire, submitted_by
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Item, Opened, Rating, Reading
from annotate.ratings.progress import expected_raters
from annotate.ratings.readings import notes_of
from annotate.ratings.sheet import Quote
from annotate.ratings.withheld import withheld
from annotate.rubrics.schema import Criterion

LISTED = 50
(_LOOK,) = FIRST_LOOK.rubric.criteria


@dataclass(frozen=True)
class Note:
    row: Rating | Reading
    question: str
    answer: str = ""  # The one that it explains.
    is_violation: bool = False

    @property
    def quote(self) -> str:
        return self.row.quote and Quote.read(self.row.quote).text(self.row.transcript.messages)


@project_view(Role.LEAD)
def notes(request: HttpRequest, member: Membership) -> HttpResponse:
    project, questionnaire = member.project, find_questionnaire(member.project)
    criteria = questionnaire.criteria if questionnaire else {}
    asked = project.ratings.filter(Q(criterion__in=criteria) | Q(kind=Rating.Kind.TEXT), current=True)
    ratings, readings = asked.exclude(note="", quote=""), notes_of(project)
    questions = {*ratings.values_list("criterion__key", flat=True).distinct(), *[_LOOK.id] * readings.exists()}
    if question := request.GET.get("question", ""):
        ratings, readings = (
            ratings.filter(criterion__key=question),
            readings if question == _LOOK.id else readings.none(),
        )
    if rater := request.GET.get("rater", ""):
        ratings, readings = ratings.filter(rater__name=rater), readings.filter(rater__name=rater)
    sealed, to_rate = Q(transcript__in=withheld(project)), Q(transcript__in=_yet_to_rate(member))
    rows = ratings.exclude(sealed | to_rate).values_list("created", Value(True), "pk")
    both = rows.union(readings.order_by().values_list("ended", Value(False), "pk"), all=True)
    page = Paginator(both.order_by("-created", "-pk"), LISTED).get_page(request.GET.get("page"))
    shown = _load(page, criteria)
    others = [each.row for each in shown if isinstance(each.row, Rating) and each.row.rater.user_id != member.user.pk]
    record_opened(member.user, [each.transcript_id for each in others], ratings_only=True)
    context = {
        "page": page,
        "notes": shown,
        "question": question,
        "questions": sorted(questions | {question} - {""}),
        "rater": rater,
        "raters": project.raters.order_by("name").values_list("name", flat=True),
        "sealed": ratings.filter(sealed).exists(),
        "to_rate": ratings.filter(to_rate).exists(),
    }
    return render(request, "ratings/notes.html", context)


def _yet_to_rate(member: Membership) -> QuerySet[Item, Any]:
    """What the queue counts on this lead for. A glance at its notes would cost the study their rating."""
    items = member.project.items.filter(state=Item.State.OPEN)
    if not expected_raters(member.project.pk).filter(pk=member.pk).exists():
        items = items.none()
    rated = submitted_by(member).order_by().values("transcript")
    opened = Opened.objects.filter(user=member.user).values("transcript")
    return items.exclude(transcript__in=rated).exclude(transcript__in=opened).values("transcript")


def _load(rows: Iterable[tuple], criteria: dict[int, Criterion]) -> list[Note]:
    keys = [(bool(is_rating), pk) for _, is_rating, pk in rows]
    ratings = Rating.objects.filter(pk__in=[pk for is_rating, pk in keys if is_rating])
    readings = Reading.objects.filter(pk__in=[pk for is_rating, pk in keys if not is_rating])
    found = {}
    for rating in ratings.select_related("transcript", "rater", "criterion"):
        criterion = criteria.get(rating.criterion_id)
        answer = (rating.title_in(criterion), criterion.is_violation(rating.value)) if criterion else ("", False)
        found[True, rating.pk] = Note(rating, rating.criterion.key, *answer)
    for reading in readings.select_related("transcript", "rater"):
        title = _LOOK.title_of(FINE if reading.fine else PROBLEM)
        found[False, reading.pk] = Note(reading, _LOOK.id, title, not reading.fine)
    return [found[key] for key in keys if key in found]
