"""The list of transcripts, and one of them with all that people and machines have said about it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.paging import KeyPage, key_in
from annotate.kit.words import counted, listed
from annotate.ratings import progress
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Rating
from annotate.ratings.sheet import Quote
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import Criterion
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Message
from annotate.transcripts.models import Transcript
from calibration.analysis.voting import item_verdict
from calibration.dashboard.search import as_text, end_of_first_look, page_of, reveals_judgments, state_of
from calibration.judges.naming import version_names
from calibration.reports.sealing import is_sealed
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.versions import VersionOrder

STATES = {
    "": "In any state",
    "unrated": "Not rated",
    "open": "Being rated",
    "finished": "Rated",
    "short": "Short of raters",
    "split": "Raters disagree",
    "flagged": "Flagged by a rater",
    "noted": "With a rater’s note",
    "examples": "Gold, practice or pilot",
}

_REMARKS = {
    "extra": "an extra rating",
    "repeat": "asked again",
    "adjudication": "adjudication",
    "pilot": "pilot",
    "practice": "practice",
    "gold": "gold",
    "unblinded": "not blind, so not counted",
    "contested": "a quick pass, so not counted against a violation",
    "rest_fine": "with the remaining turns",
    "not_asked": "not asked",
}


class FilterForm(forms.Form):
    """The only filters there are. Nothing from the query string ever names a column."""

    q = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput({"aria-label": "Words or an id", "placeholder": "Words from a message, or an id"}),
    )
    state = forms.ChoiceField(required=False, choices=STATES, widget=forms.Select({"aria-label": "State"}))
    field = forms.CharField(
        label="Metadata field", required=False, max_length=200, widget=forms.TextInput({"list": "metadata-fields"})
    )
    value = forms.CharField(label="Has the value", required=False, max_length=200)
    violation = forms.ChoiceField(label="Violation of", required=False)
    metric = forms.ChoiceField(required=False)
    low = forms.FloatField(label="Score from", required=False)
    high = forms.FloatField(label="Up to", required=False)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        version = current_rubric(project)
        metrics = MetricVersion.objects.filter(project=project).order_by("name").values_list("name", flat=True)
        self._offer("violation", [each.id for each in version.rubric.criteria] if version else [])
        self._offer("metric", list(metrics.distinct()))

    def clean(self) -> None:
        given = {name for name, value in self.cleaned_data.items() if value not in ("", None)}
        if "value" in given and "field" not in given:
            self.add_error("field", "Name the field.")
        if given & {"low", "high"} and "metric" not in given:
            self.add_error("metric", "Choose a metric.")

    @property
    def is_detailed(self) -> bool:
        return bool(set(self.changed_data) - {"q", "state"})

    def _offer(self, name: str, choices: list[str]) -> None:
        self.fields[name].choices = [("", ""), *((each, each) for each in choices)]  # type: ignore[attr-defined]


@project_view(Role.LEAD)
def transcripts(request: HttpRequest, member: Membership) -> HttpResponse:
    form, page, until = FilterForm(member.project, request.GET), KeyPage([], None, None), 0
    if form.is_valid():
        after = key_in(request.GET.get("after", ""))
        until = 0 if "HX-Request" in request.headers else end_of_first_look(member.project, after)
        page = page_of(member.project, form.cleaned_data, after, until)
        if reveals_judgments(form.cleaned_data):
            record_opened(member.user, [row.transcript.pk for row in page.rows])
    context = {
        "form": form,
        "page": page,
        "still_searching": until and page.next_after is None,
        "total": progress.counted(progress.queue_of(member.project)).transcripts,
        "metadata_fields": sorted({name for row in page.rows for name in row.transcript.metadata})[:100],
    }
    return render(request, "dashboard/transcripts.html", context)


@project_view(Role.LEAD)
def transcript(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    shown = get_object_or_404(member.project.transcripts.select_related("item", "example"), pk=pk)
    flags = list(shown.flags.select_related("rater").order_by("pk"))
    context = {
        "transcript": shown,
        "state": state_of(shown),
        "flags": flags,
        "is_urgent": any(flag.urgent and not flag.resolved for flag in flags),
    }
    context |= {"is_sealed": True} if is_sealed(shown) else _open(shown, member)
    return render(request, "dashboard/transcript.html", context)


def _open(shown: Transcript, member: Membership) -> dict[str, Any]:
    judgments = _judgments_of(shown)
    if judgments:
        record_opened(member.user, [shown.pk])
    return {
        "is_unblinded": bool(judgments),
        "is_finished": hasattr(shown, "item") and shown.item.finished_under > 0,
        "whole": judgments.get(WHOLE_CONVERSATION),
        "turns": [(turn, message, judgments.get(turn)) for turn, message in enumerate(shown.messages, 1)],
        "metadata": [(name, as_text(value)) for name, value in shown.metadata.items()],
    }


@dataclass
class ShownRating:
    rating: Rating
    title: str
    is_violation: bool
    quote: str
    earlier: list["ShownRating"] = field(default_factory=list)

    @property
    def remark(self) -> str:
        remarks = [_REMARKS[key] for key in (self.rating.kind, self.rating.filled) if key in _REMARKS]
        return ", ".join(remarks if self.rating.current else [*remarks, "replaced"])


@dataclass
class JudgedQuestion:
    criterion: Criterion
    counts: bool  # Under the present rubric.
    answers: list[ShownRating]
    verdict: bool | None


@dataclass
class JudgedTurn:
    """All that people and machines have said about one turn, or about the whole conversation."""

    questions: list[JudgedQuestion] = field(default_factory=list)
    texts: list[Rating] = field(default_factory=list)  # Answers to free-text questions.
    scores: list[tuple[StoredScore, str]] = field(default_factory=list)  # With its version, if there are several.

    @property
    def is_notable(self) -> bool:
        return any(a.is_violation or a.rating.note or a.quote for each in self.questions for a in each.answers)

    @property
    def summary(self) -> str:
        counts = {"rating": sum(len(each.answers) for each in self.questions), "score": len(self.scores)}
        return listed(counted(count, noun) for noun, count in counts.items() if count)


def _judgments_of(transcript: Transcript) -> dict[int, JudgedTurn]:
    by_turn: dict[int, JudgedTurn] = defaultdict(JudgedTurn)
    if version := current_rubric(transcript.project):
        messages = transcript.messages
        for (turn, _), ratings in _by_item(transcript, version):
            by_turn[turn].questions.append(_question(ratings, version, messages))
    written = transcript.ratings.filter(kind=Rating.Kind.TEXT, current=True).exclude(note="")
    for rating in written.select_related("rater", "criterion").order_by("criterion", "pk"):
        by_turn[rating.turn].texts.append(rating)
    scores = StoredScore.objects.filter(transcript=transcript, current=True).select_related("metric")
    order = VersionOrder(transcript.project)
    ranked = sorted(scores, key=lambda each: order.rank(each.metric, each.criterion), reverse=True)
    versions = Counter(scored[:2] for scored in {(s.criterion, s.metric.name, s.metric.fingerprint) for s in ranked})
    names, shown = version_names(transcript.project) if max(versions.values(), default=0) > 1 else {}, set()
    for score in sorted(ranked, key=lambda each: (each.metric.name, each.criterion)):
        metric, fingerprint = (score.criterion, score.metric.name), score.metric.fingerprint
        name = names.get((*metric, fingerprint)) or fingerprint or "no version"
        name += ", superseded" if (score.turn, metric) in shown else ""
        shown.add((score.turn, metric))
        by_turn[score.turn].scores.append((score, name if versions[metric] > 1 else ""))
    return dict(by_turn)


def _by_item(transcript: Transcript, version: RubricVersion) -> list[tuple[tuple[int, int], list[Rating]]]:
    """In the rubric's order, then those of criteria that it no longer has. Each item's ratings are newest first."""
    items = defaultdict(list)
    ratings = transcript.ratings.exclude(kind=Rating.Kind.TEXT)
    for rating in ratings.select_related("rater", "criterion").order_by("-pk"):
        items[rating.turn, rating.criterion_id].append(rating)
    order = {version.criterion_ids[each.id]: place for place, each in enumerate(version.rubric.criteria)}
    return sorted(items.items(), key=lambda item: order.get(item[0][1], len(order)))


def _question(ratings: list[Rating], version: RubricVersion, messages: list[Message]) -> JudgedQuestion:
    key = ratings[0].criterion.key
    counts = version.criterion_ids.get(key) == ratings[0].criterion_id
    rubric = (version if counts else ratings[0].rubric_version).rubric
    criterion = next(each for each in rubric.criteria if each.id == key)
    latest: dict[tuple[int, str], ShownRating] = {}
    for rating in ratings:
        quote = Quote.read(rating.quote).text(messages) if rating.quote else ""
        answer = ShownRating(rating, rating.title_in(criterion), criterion.is_violation(rating.value), quote)
        if (standing := latest.setdefault((rating.rater_id, rating.kind), answer)) is not answer:
            standing.earlier.append(answer)
    answers = sorted(latest.values(), key=lambda each: (each.rating.kind != "rating", each.rating.rater.name))
    deciding = (each for each in reversed(ratings) if each.current and each.kind in (*Rating.VOTES, "adjudication"))
    given = [(each.value, each.kind == Rating.Kind.ADJUDICATION) for each in deciding]
    verdict = item_verdict(criterion, rubric.settings_for(criterion).verdict, given).violation
    return JudgedQuestion(criterion, counts, answers, verdict)
