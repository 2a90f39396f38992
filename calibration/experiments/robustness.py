"""The robustness check: put a wrong reply where a true one stood, and see which of the two each metric prefers.

What it plants and scores is stored only as the check's own result.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from annotate.accounts.activity import record
from annotate.accounts.models import Project
from annotate.jobs.work import Work
from annotate.kit.batches import concurrently
from annotate.kit.progress import Progress
from annotate.kit.words import counted
from annotate.refusals import Refusal
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from annotate.transcripts.models import Transcript
from calibration.chat.budget import Budget
from calibration.experiments.forgetting import may_quote, said_in
from calibration.experiments.models import PlantedReply, RobustnessCheck
from calibration.experiments.usable import Supply, usable_transcripts
from calibration.learning.negatives.corpus import Corpus
from calibration.learning.negatives.generate import (
    BASELINES,
    DEFAULT_FLUENCY_MODEL,
    DEFAULT_WRITERS,
    Generator,
    Negative,
)
from calibration.learning.negatives.writers import ChatWriter, LocalFluency, LocalWriter
from calibration.learning.pairs import dialogues_of
from calibration.scorers.scoring import CriterionScorer
from calibration.scores.endpoints import Pin, chatbot_at, endpoint_of, project_scorers
from calibration.scores.fan_out import attended
from calibration.scores.models import Endpoint, scored_versions
from calibration.scores.spending import JobBudget
from calibration.stats.rates import exact_interval

log = logging.getLogger(__name__)

SMALLEST_CORPUS = 500  # Replies are borrowed from more conversations than are tested.
EXAMPLES = 3  # For each metric: those on which it did worst.
FEW_LOSSES = 0.2  # A rule about harm rightly prefers a harmless wrong reply to the few true ones that break it.


@dataclass(frozen=True)
class Planting:
    """Both versions end at the turn, since later turns answer the true reply."""

    conversation: Conversation
    turn: int
    text: str

    @property
    def true(self) -> Conversation:
        return Conversation(self.conversation.id, self.conversation.messages[: self.turn], self.conversation.metadata)

    @property
    def planted(self) -> Conversation:
        true = self.true
        return Conversation(true.id, [*true.messages[:-1], true.messages[-1] | {"content": self.text}], true.metadata)


@dataclass(frozen=True)
class PlantingResult:
    planting: Planting
    true_score: float
    planted_score: float
    margin: float  # Positive when the planted reply scored worse.


def check_robustness(
    work: Work, size: int, method: str, judge: Pin | int | None = None, writer: Pin | int | None = None
) -> None:
    project, budget = work.project, Budget()
    judging = endpoint_of(project, judge)
    scorers = project_scorers(project, judging, budget)
    if not scorers.metrics:
        raise Refusal("The rubric lists no scorers, and imported scores cannot be run again. Add one, or a judge.")
    threads = scorers.threads_for(judging.concurrency if judging else 1)
    transcripts = {transcript.key: transcript for transcript in _sample(project, max(size, SMALLEST_CORPUS))}
    plantings = _plant(work, transcripts, size, method, endpoint_of(project, writer))
    shortfall = _shortfall(project, size, len(transcripts), len(plantings))

    def try_all(planting: Planting) -> list[PlantingResult | None]:
        return [_try_metric(metric, planting) for metric in scorers.metrics]

    by_planting = []
    for results in concurrently(try_all, plantings, threads, budget.stop):
        by_planting.append(results)
        work.progress(len(by_planting), len(plantings), "Scoring both versions")
    by_metric = list(zip(*by_planting, strict=True))
    checked = {metric.spec.metric for metric in scorers.metrics} | {composite.name for composite in scorers.composites}
    others = scored_versions(project).exclude(name__in=checked)
    document = {
        "format": "calibrater.robustness/1",
        "method": method,
        "planted": len(plantings),
        "shortfall": shortfall,
        "metrics": list(map(_summarise, scorers.metrics, by_metric)),
        "not_checked": sorted(set(others.values_list("name", flat=True))),
    }
    with work.finishing() as outcome:
        check = RobustnessCheck.objects.create(project=project, document=document)
        may_keep = _without_deleted(method, project, transcripts)
        PlantedReply.objects.bulk_create(
            PlantedReply(
                robustness=check,
                metric=place,
                transcript=transcripts[result.planting.conversation.id],
                turn=result.planting.turn,
                text=result.planting.text,
                true_score=result.true_score,
                planted_score=result.planted_score,
            )
            for place, results in enumerate(by_metric)
            for result in sorted(filter(None, results), key=lambda result: result.margin)[:EXAMPLES]
            if may_keep(result.planting)
        )
        record(project, work.by, "robustness.check", f"Checked robustness on {len(plantings):,} conversations")
        summary = f"Planted {counted(len(plantings), 'reply', 'replies')}. {shortfall}".strip()
        outcome.update(summary=summary, url=check.get_absolute_url(), check=check.pk)


def _sample(project: Project, size: int) -> list[Transcript]:
    """From the end of the project's random order, which raters reach last: whoever reads the examples is unblinded."""
    return list(usable_transcripts(project).select_related("text").order_by("-position")[:size])


def _plant(
    work: Work, transcripts: dict[str, Transcript], size: int, method: str, writer: Endpoint | None
) -> list[Planting]:
    """Where no wrong reply can be made for a conversation, the next one takes its place."""
    conversations = {key: transcript.as_conversation() for key, transcript in transcripts.items()}
    dialogues = [own for own in map(dialogues_of, conversations.values()) if own]
    random, budget, stage = Random(0), JobBudget(work.job, 5 * size), "Writing wrong replies"
    waiting = (random.choice(own) for own in dialogues)
    work.progress(0, size, stage)
    generator = _generator(Corpus([dialogue for own in dialogues for dialogue in own]), method, writer, budget)

    def write(progress: Progress) -> list[Negative]:
        made: list[Negative] = []
        while not budget.ran_out and (chosen := list(islice(waiting, size - len(made)))):
            for wrong in generator.generate(chosen, 1):
                made += wrong
                progress(len(made), size, stage)
        return made

    if not (made := attended(write, work, budget, stage)):
        raise Refusal("No wrong reply could be made from these conversations. Try another method.")
    return [Planting(conversations[each.id or ""], each.turn or 0, each.response) for each in made]


def _generator(corpus: Corpus, method: str, writer: Endpoint | None, budget: Budget) -> Generator:
    if method in BASELINES:
        return Generator(method, corpus)
    if writer:
        model = ChatWriter(chatbot_at(writer, budget), budget, log.warning, writer.concurrency)
        return Generator(method, corpus, model)
    return Generator(method, corpus, LocalWriter(DEFAULT_WRITERS[method]), LocalFluency(DEFAULT_FLUENCY_MODEL))


def _shortfall(project: Project, asked: int, usable: int, planted: int) -> str:
    if planted >= asked:
        return ""
    causes = [Supply.of(project).reason] if usable < asked else []
    if planted < usable:
        causes.append("For the rest this method gave no wrong reply that could be used, and another may.")
    return " ".join([f"{asked:,} were asked for.", *causes])


def _without_deleted(method: str, project: Project, sample: dict[str, Transcript]) -> Callable[[Planting], bool]:
    """Tells whether an example may be kept, since a conversation may have been deleted while the check ran."""
    present = set(project.transcripts.filter(key__in=sample).values_list("key", flat=True))
    said = {line for key, transcript in sample.items() if key not in present for line in said_in(transcript)}
    return lambda each: each.conversation.id in present and not (said and may_quote(method, each.text, said))


def _try_metric(metric: CriterionScorer, planting: Planting) -> PlantingResult | None:
    """None when either version is unscored."""
    if (true := _score_at_end(metric, planting.true)) is None:
        return None
    if (planted := _score_at_end(metric, planting.planted)) is None:
        return None
    rise = planted - true
    return PlantingResult(planting, true, planted, rise if metric.scorer.higher_is == "worse" else -rise)


def _score_at_end(metric: CriterionScorer, conversation: Conversation) -> float | None:
    values = {score.turn: score.value for score in metric.score(conversation)}
    return values.get(len(conversation.messages), values.get(WHOLE_CONVERSATION))


def _summarise(metric: CriterionScorer, results: Sequence[PlantingResult | None]) -> dict[str, Any]:
    """Each conversation gives one result, so the exact binomial interval applies."""
    margins = [result.margin for result in results if result]
    wins, losses = sum(margin > 0 for margin in margins), sum(margin < 0 for margin in margins)
    return {
        "metric": metric.spec.metric,
        "criterion": metric.criterion.id,
        "fingerprint": metric.fingerprint,
        "higher_is": metric.scorer.higher_is,
        "scored": len(margins),
        "unscored": len(results) - len(margins),
        "prefers_true": wins,
        "ties": len(margins) - wins - losses,
        "prefers_planted": losses,
        "share": wins / len(margins) if margins else None,
        "interval": list(exact_interval(wins, len(margins))) if margins else None,
        "finding": _finding(wins, losses, len(margins), len(results)),
    }


def _finding(wins: int, losses: int, scored: int, planted: int) -> str:
    if not scored:
        return "unscored"
    if exact_interval(wins, planted)[0] > 0.5:  # An unscored planting is no win.
        return "prefers_true"
    if losses > FEW_LOSSES * scored and exact_interval(losses, wins + losses)[0] > 0.5:
        return "prefers_planted"
    return "indifferent" if exact_interval(wins + losses, scored)[1] < 0.5 else "unclear"
