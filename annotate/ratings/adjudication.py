"""Settling what raters disagree about. The adjudicator sees answers and reasons, with no name and no score."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Max, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project
from annotate.files.spelling import storable
from annotate.ratings.access import find_questionnaire, questionnaire_of
from annotate.ratings.answering import store_ratings
from annotate.ratings.items import locked_queue, store_splits
from annotate.ratings.models import Rating
from annotate.ratings.queue import rater_of
from annotate.ratings.sheet import MAX_NOTE, Quote, read_answer
from annotate.ratings.splits import Disagreement, split_items, splits_in
from annotate.ratings.withheld import withheld
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import CANNOT_JUDGE, NOT_APPLICABLE
from annotate.transcripts.models import Transcript

# An adjudicator who cannot judge decides nothing, so that is how a decision is taken back with a row of its own.
WITHDRAWN = CANNOT_JUDGE


@dataclass(frozen=True)
class AnswerOption:
    answer: str
    title: str
    description: str
    votes: int
    is_violation: bool


@dataclass(frozen=True, order=True)
class Reason:
    title: str
    note: str
    quote: str


@dataclass
class Case:
    split: Disagreement
    pool: int  # Its CriterionVersion.
    reasons: list[Reason]
    answer: str = ""
    note: str = ""
    quick: int = 0  # Its votes of n/a that stand for "nothing wrong".

    @property
    def field(self) -> str:
        # Named for the criterion's version, so that an answer is never stored on a scale that replaced the one shown.
        return f"{self.pool}-{self.split.turn}"

    @property
    def options(self) -> list[AnswerOption]:
        criterion, votes = self.split.criterion, Counter(self.split.answers)
        votes[NOT_APPLICABLE] -= self.quick
        descriptions = {level.answer: level.description for level in criterion.levels}
        # An interval scale has no levels, so the choice is among the numbers that were given.
        on_scale = criterion.answers or sorted({*votes, self.answer} - {NOT_APPLICABLE, WITHDRAWN, ""}, key=float)
        withdrawal = AnswerOption(WITHDRAWN, "Take the decision back", "The raters’ own verdict stands.", 0, False)
        return [
            AnswerOption(
                each, criterion.title_of(each), descriptions.get(each, ""), votes[each], criterion.is_violation(each)
            )
            for each in [*on_scale, NOT_APPLICABLE]
        ] + ([withdrawal] if self.split.adjudicated else [])


def open_cases(transcript: Transcript) -> list[Case]:
    """For an adjudicator, who may see neither what is kept for certifying nor what raters are still at."""
    if withheld(transcript.project).filter(pk=transcript.pk).exists():
        raise Conflict("This conversation is kept for certifying. To adjudicate it, open it first.")
    if not transcript.project.items.filter(transcript=transcript, finished_under__gt=0).exists():
        raise Conflict(f"{transcript.key} is waiting for ratings, so it cannot be adjudicated yet.")
    return cases_in(transcript)


def cases_in(transcript: Transcript) -> list[Case]:
    pools, messages = questionnaire_of(transcript.project).ids, transcript.messages
    ratings = transcript.ratings.filter(current=True, kind__in=[*Rating.VOTES, Rating.Kind.ADJUDICATION])
    explained = defaultdict(list)
    for rating in ratings.exclude(note="", quote="").order_by("pk"):
        explained[rating.criterion_id, rating.turn].append(rating)
    cases, quick = [], Counter(ratings.filter(filled=Rating.Filled.QUICK).values_list("criterion", "turn"))
    for split in splits_in(transcript.project, transcript.pk):
        case = Case(split, pools[split.criterion.id], [], split.adjudicated or "")
        case.quick = quick[case.pool, split.turn]
        for rating in explained[case.pool, split.turn]:
            if rating.kind == Rating.Kind.ADJUDICATION:
                case.note = rating.note if rating.value == split.adjudicated else ""
            else:
                quote = Quote.read(rating.quote).text(messages) if rating.quote else ""
                case.reasons.append(Reason(split.criterion.title_of(rating.value), rating.note, quote))
        case.reasons.sort()  # The order in which they were stored would say who wrote them.
        cases.append(case)
    return cases


def adjudicate(member: Membership, transcript: Transcript, decisions: Mapping[str, tuple[str, str]]) -> list[str]:
    """Stores an answer and a note for each Case.field given, and returns the answers that said something new.

    Only what raters split over, or what is decided already, can be. Their ratings and agreement stay as they were.
    """
    if not decisions:
        raise Refusal("Nothing was saved. Choose an answer, or skip this conversation.")
    with locked_queue(member.project) as (_, questionnaire):
        cases = {case.field: case for case in cases_in(transcript)}
        if not decisions.keys() <= cases.keys():
            raise Conflict("The ratings or the rubric changed while you were reading. Check your answers, then save.")
        whose = {"project": member.project, "transcript": transcript, "rater": rater_of(member)}
        new = [
            Rating(**whose, rubric_version_id=questionnaire.version_id, **decided)
            for field, (answer, note) in decisions.items()
            if (decided := _decided(cases[field], answer, note))
        ]
        for rating in new:
            same_item = transcript.ratings.filter(criterion=rating.criterion_id, turn=rating.turn, kind=rating.kind)
            same_item.update(current=False)  # Whoever made them: an item has one standing decision.
        if store_ratings(new):
            store_splits(questionnaire, [transcript.pk])
            did = "Took back the decision on" if all(each.value == WITHDRAWN for each in new) else "Adjudicated"
            record(member.project, member.user, "rating.adjudicate", f"{did} {transcript.key}")
    return [rating.value for rating in new]


def _decided(case: Case, given: str, note: str) -> dict[str, object]:
    """The fields of its Rating, or nothing if that decision already stands."""
    if not given:
        raise Refusal("Nothing was saved. Choose an answer wherever you gave a reason.")
    if (answer := read_answer(case.split.criterion, given)) == WITHDRAWN and not case.split.adjudicated:
        raise Refusal("There is no decision to take back. Choose an answer, or skip this conversation.")
    if len(note := storable(note.replace("\r\n", "\n").strip())) > MAX_NOTE:
        raise Refusal(f"A reason takes up to {MAX_NOTE:,} characters. Shorten it.")
    if (answer, note) == (case.answer, case.note):
        return {}
    place = {"criterion_id": case.pool, "turn": case.split.turn, "kind": Rating.Kind.ADJUDICATION}
    return place | {"value": answer, "note": note}


def next_after(transcript: Transcript) -> int | None:
    """The next worst, so that one that is left undecided does not come straight back."""
    waiting = split_items(transcript.project).exclude(transcript=transcript)
    if here := split_items(transcript.project).filter(transcript=transcript).first():
        waiting = waiting.filter(split__lte=here.split).exclude(split=here.split, pk__lt=here.pk)
    return waiting.values_list("transcript", flat=True).first()


def decided_in(project: Project) -> QuerySet[Transcript]:
    """The latest first, whoever decided them."""
    questionnaire = find_questionnaire(project)
    decisions = Rating.objects.filter(project=project, kind=Rating.Kind.ADJUDICATION, current=True)
    standing = decisions.filter(criterion__in=questionnaire.criteria if questionnaire else []).exclude(value=WITHDRAWN)
    decided = Transcript.objects.filter(ratings__in=standing).exclude(pk__in=withheld(project))
    return decided.alias(last=Max("ratings")).order_by("-last")
