"""The queue and a rater's ratings, through the API."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import F, QuerySet
from django.http import Http404
from django.urls import path
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import membership
from annotate.accounts.api import OnceAPIView, ProjectAPIView
from annotate.accounts.models import Role
from annotate.ratings import answering, queue
from annotate.ratings.access import GONE, own_assignment
from annotate.ratings.answering import Submission, record_opened
from annotate.ratings.models import Assignment, Rating
from annotate.ratings.sheet import MAX_NOTE, Answer, Quote
from annotate.ratings.topics import topics_in
from annotate.refusals import Refusal
from annotate.rubrics.schema import FIELDS_FOR_RATERS
from annotate.transcripts.models import Transcript

# A rater who could tell these from the rest would know which conversations check them.
_SHOWN_TO_RATERS = {
    Rating.Kind.PILOT,
    Rating.Kind.PRACTICE,
    Rating.Kind.UNBLINDED,
    Rating.Kind.ADJUDICATION,
    Rating.Kind.TEXT,
}


class QuoteSerializer(serializers.Serializer):
    turn = serializers.IntegerField(min_value=1)
    start = serializers.IntegerField(min_value=0, help_text="In code points of the message's content, from 0.")
    end = serializers.IntegerField(min_value=1, help_text="The first code point after the passage.")
    text = serializers.CharField(required=False, trim_whitespace=False, help_text="If given, it must match.")


class AnswerSerializer(serializers.Serializer):
    criterion = serializers.CharField(max_length=100)
    turn = serializers.IntegerField(min_value=0, allow_null=True, default=None, help_text="Null: the conversation.")
    value = serializers.JSONField(help_text="A level's value or label, a number, `n/a` or `cannot_judge`.")
    note = serializers.CharField(max_length=MAX_NOTE, allow_blank=True, allow_null=True, default="")
    quote = QuoteSerializer(allow_null=True, default=None)


class SubmissionSerializer(serializers.Serializer):
    answers = AnswerSerializer(many=True, default=list)
    nothing_wrong = serializers.BooleanField(
        default=False, help_text="In place of answers, where the offer is `quick`."
    )
    free_text = serializers.DictField(child=serializers.CharField(allow_blank=True), default=dict, help_text="By id.")
    rest_fine = serializers.BooleanField(default=False, help_text="Unanswered turns take their criterion's `fine`.")


class GivenTranscriptSerializer(serializers.Serializer):
    id = serializers.CharField()
    messages = serializers.ListField(child=serializers.DictField())
    metadata = serializers.DictField(help_text="Only the keys that the lead chose to show.")


class OfferSerializer(serializers.Serializer):
    assignment = serializers.IntegerField()
    transcript = GivenTranscriptSerializer()
    rubric_version = serializers.IntegerField()
    criteria = serializers.ListField(child=serializers.DictField(), help_text="The questions to answer.")
    free_text = serializers.ListField(child=serializers.DictField(), help_text="Questions to answer in words, or not.")
    quick = serializers.BooleanField(help_text="Whether `nothing_wrong` may stand for the answers.")
    topics = serializers.ListField(child=serializers.CharField(), help_text="For a content warning.")


class OutcomeSerializer(serializers.Serializer):
    assignment = serializers.IntegerField()
    status = serializers.CharField(help_text="`saved` or `skipped`.")


class RatingSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    conversation_id = serializers.CharField(source="transcript.key")
    turn = serializers.SerializerMethodField()
    rater = serializers.CharField(source="rater.name")
    criterion = serializers.CharField(source="criterion.key")
    value = serializers.CharField()
    note = serializers.CharField()
    quote = serializers.SerializerMethodField()
    filled = serializers.CharField(help_text="`rest_fine`, `not_asked` or `quick`, when it was not answered by itself.")
    kind = serializers.SerializerMethodField()
    rubric_version = serializers.IntegerField(source="rubric_number")
    created = serializers.DateTimeField()

    def get_turn(self, rating: Rating) -> int | None:
        return rating.turn or None

    def get_quote(self, rating: Rating) -> dict[str, Any] | None:
        return Quote.read(rating.quote)._asdict() if rating.quote else None

    def get_kind(self, rating: Rating) -> str:
        shown = self.context["view"].member.is_lead or rating.kind in _SHOWN_TO_RATERS
        return rating.kind if shown else Rating.Kind.RATING


class NextView(ProjectAPIView):
    role, quotes_conversations = Role.RATER, True

    @extend_schema(
        summary="Get the next conversation to rate",
        request=None,
        responses={200: OfferSerializer, 204: OpenApiResponse(description="None now. `Calibrater-Wait` says why.")},
    )
    def post(self, request: Request, slug: str) -> Response:
        work, visit = queue.next_work(self.member)
        if not isinstance(work, Assignment) or visit is None:
            return Response(status=204, headers={"Calibrater-Wait": str(work)})
        transcript, criteria = work.transcript, visit.asks(work).asked_after(work.asks_after)
        metadata = visit.queue.shown_of(transcript.metadata)
        return Response(
            {
                "assignment": work.pk,
                "transcript": {"id": transcript.key, "messages": transcript.messages, "metadata": metadata},
                "rubric_version": work.rubric_number,
                "criteria": [
                    each.model_dump(mode="json", include=FIELDS_FOR_RATERS, exclude_none=True) for each in criteria
                ],
                "free_text": [each.model_dump() for each in visit.asks(work).rubric.free_text if not work.asks_after],
                "quick": visit.is_quick(work),
                "topics": topics_in(visit.queue, transcript),
            }
        )


class AssignmentView(OnceAPIView):
    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method != "POST":  # It will be refused.
            return
        own = Assignment.objects.filter(pk=kwargs["id"], rater__user=request.user)
        if (slug := own.values_list("project__slug", flat=True).first()) is None:
            raise Http404(GONE)
        self.member = membership(request.user, slug, Role.RATER)


class SubmitView(AssignmentView):
    @extend_schema(summary="Submit or revise answers", request=SubmissionSerializer, responses=OutcomeSerializer)
    def post(self, request: Request, id: int) -> Response:
        member = self.member
        body = SubmissionSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        sent = body.validated_data
        answers = [answer_from(given, lambda: own_assignment(member, id).transcript) for given in sent["answers"]]
        submission = Submission(
            answers, sent["rest_fine"], nothing_wrong=sent["nothing_wrong"], texts=sent["free_text"]
        )
        answering.submit(member, id, submission)
        return Response({"assignment": id, "status": "saved"})


class SkipView(AssignmentView):
    @extend_schema(summary="Skip a conversation", request=None, responses=OutcomeSerializer)
    def post(self, request: Request, id: int) -> Response:
        answering.skip(self.member, id)
        return Response({"assignment": id, "status": "skipped"})


class RatingsView(ProjectAPIView):
    role = Role.RATER
    serializer_class = RatingSerializer
    queryset = Rating.objects.none()

    @extend_schema(summary="List current ratings; a rater's own only", responses=RatingSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        return self.page_of_ratings(self.paginate_queryset(self.visible()) or [])

    def page_of_ratings(self, ratings: Sequence[Rating]) -> Response:
        user = self.member.user
        record_opened(user, {rating.transcript_id for rating in ratings if rating.rater.user_id != user.pk})
        return self.get_paginated_response(self.get_serializer(ratings, many=True).data)

    def visible(self) -> QuerySet[Rating]:
        ratings = Rating.objects.filter(project=self.member.project, current=True)
        if not self.member.is_lead:
            of_others = [Rating.Kind.ADJUDICATION, Rating.Kind.CONTESTED]  # They tell what other raters said.
            ratings = ratings.filter(rater__user=self.member.user).exclude(kind__in=of_others)
        ratings = ratings.annotate(rubric_number=F("rubric_version__number"))
        return ratings.select_related("transcript", "rater", "criterion").defer("transcript__metadata")


def answer_from(given: Any, transcript: Callable[[], Transcript]) -> Answer:
    quote = None
    if cited := given["quote"]:
        quote = Quote(cited["turn"], cited["start"], cited["end"])
        text = quote.text(transcript().messages)
        if cited.get("text", text) != text:
            raise Refusal(f"Turn {quote.turn} has other text at {quote.start} to {quote.end}. Count in code points.")
    return Answer(given["criterion"], given["turn"] or 0, str(given["value"]), given["note"] or "", str(quote or ""))


urlpatterns = [
    path("projects/<slug:slug>/queue/next", NextView.as_view(), name="api-queue-next"),
    path("assignments/<int:id>/submit", SubmitView.as_view(), name="api-submit"),
    path("assignments/<int:id>/skip", SkipView.as_view(), name="api-skip"),
]
