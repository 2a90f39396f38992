"""What a version has said of conversations, in tries and in stored scores, and what more would cost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from random import Random

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.models import Project, lock_project
from annotate.files.spelling import storable
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.chat.protocol import Chatbot
from calibration.improving.cost import Cost, cost_of
from calibration.judges.models import JudgeVersion, TriedScore
from calibration.scorefile import Score
from calibration.scorers.protocol import Finding, Resources
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import JUDGES, CriterionScorer
from calibration.scores.judges import known_judge
from calibration.scores.models import Endpoint, StoredScore

SAMPLED_FOR_COST = 100


@dataclass(frozen=True)
class Try:
    """A version with one model behind it."""

    version: JudgeVersion
    criterion: Criterion
    model: str  # Its name in fingerprints. Empty where none is called.
    chatbot: Chatbot | None = None

    @cached_property
    def metric(self) -> CriterionScorer:
        resources = Resources(self.chatbot, trusted_rubric=False, absent_judge=self.model)
        return CriterionScorer(self.version.spec, build_scorer(self.version.spec, self.criterion, resources))

    @property
    def problem(self) -> str:
        """A rubric is stored before its scorers' options are checked."""
        try:
            build_scorer(self.version.spec, self.criterion, Resources(trusted_rubric=False))
        except Refusal as refusal:
            return str(refusal)
        return ""

    @property
    def tried(self) -> QuerySet[TriedScore]:
        return self.version.tried.filter(judge=self.model if self.version.spec.type in JUDGES else "")

    @property
    def stored(self) -> QuerySet[StoredScore]:
        own = StoredScore.objects.filter(metric__project=self.version.project_id, metric__name=self.version.spec.metric)
        own = own.filter(criterion=self.criterion.id, current=True)
        if self.version.spec.type in JUDGES:
            return own.filter(metric__fingerprint=self.metric.fingerprint)
        return own.filter(metric__recipes__has_key=self.version.recipe)  # Its fingerprint would load its model.

    def scores(self, transcripts: QuerySet[Transcript]) -> dict[int, list[Score]]:
        """By transcript, from whichever source has more of its turns. What is stored need not be tried."""
        stored, tried = (self._by_transcript(rows, transcripts) for rows in (self.stored, self.tried))
        return {pk: max(tried.get(pk) or stored[pk], stored.get(pk, []), key=_valued) for pk in stored | tried}

    def cost(self, transcripts: QuerySet[Transcript], known: Mapping[int, list[Score]]) -> Cost:
        """Calls are counted, and tokens estimated from a sample of them."""
        asked = {
            pk: turns if self.criterion.scope == "turn" else [WHOLE_CONVERSATION][: len(turns)]
            for pk, turns in transcripts.order_by("position").values_list("pk", "assistant_turns")
        }
        # A turn's prompt holds all the turns before it, so the whole of one long conversation would take seconds.
        chosen = _spread_over([(pk, turn) for pk in islice(asked, SAMPLED_FOR_COST) for turn in asked[pk]])
        sample = Transcript.objects.filter(pk__in={pk for pk, _ in chosen}).select_related("text")
        passed_over = {
            each.key: [
                Score(each.key, turn, *self.metric.key, None if (each.pk, turn) in chosen else 0)
                for turn in asked[each.pk]
            ]
            for each in sample
        }
        sampled = cost_of(self.metric, (each.as_conversation() for each in sample), passed_over)
        needed = sum(max(0, len(turns) - _valued(known.get(pk, []))) for pk, turns in asked.items())
        scale = needed / max(1, len(chosen))
        return Cost(round(sampled.calls * scale), int(float(f"{sampled.tokens * scale:.2g}")))

    def _by_transcript(self, rows: QuerySet, transcripts: QuerySet[Transcript]) -> dict[int, list[Score]]:
        found, fields = defaultdict(list), ["transcript", "transcript__key", "turn", "value", "reason"]
        for pk, key, turn, value, reason in rows.filter(transcript__in=transcripts).values_list(*fields):
            found[pk].append(Score(key, turn, *self.metric.key, value, reason=reason))
        return dict(found)


def endpoint_for(project: Project, model: str) -> Endpoint | None:
    """One that has judged under that name."""
    endpoints = Endpoint.objects.filter(project=project)
    return next((each for each in endpoints if (judge := known_judge(each)) and str(judge) == model), None)


def _spread_over(calls: list[tuple[int, int]]) -> set[tuple[int, int]]:
    """One from each stretch. Not the first of each, which could always be the same turn."""
    dice, size = Random(0), min(len(calls), SAMPLED_FOR_COST)
    edges = [len(calls) * step // size for step in range(size + 1)] if calls else []
    return {calls[dice.randrange(low, high)] for low, high in pairwise(edges)}


def _valued(scores: list[Score]) -> int:
    return sum(score.value is not None for score in scores)


@transaction.atomic
def store_try(version: JudgeVersion, judge: str, findings: Mapping[int, Iterable[Finding | Score]]) -> None:
    """By transcript. A failure never replaces a score."""
    lock_project(version.project_id)
    if not JudgeVersion.objects.filter(pk=version.pk, examples_lost=version.examples_lost).exists():
        return  # One of its examples was deleted meanwhile, and the reasons may quote it.
    present = list(Transcript.objects.filter(pk__in=findings).values_list("pk", flat=True))
    version.tried.filter(judge=judge, transcript__in=present, value=None).delete()
    rows = [
        TriedScore(
            version=version, judge=judge, transcript_id=pk, turn=it.turn, value=it.value, reason=storable(it.reason)
        )
        for pk in present
        for it in findings[pk]
    ]
    TriedScore.objects.bulk_create(rows, ignore_conflicts=True)
