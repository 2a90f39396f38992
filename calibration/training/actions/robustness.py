"""The robustness check in a job. What it plants and scores is stored only as the check's own result."""

import logging
from random import Random

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project
from annotate.jobs.work import Work
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript
from calibration.chat.budget import Budget
from calibration.chat.concurrently import concurrently
from calibration.learning.dialogues import dialogues_of
from calibration.learning.negatives.corpus import Corpus
from calibration.learning.negatives.generate import DEFAULT_FLUENCY_MODEL, DEFAULT_WRITERS, Generator
from calibration.learning.negatives.local import LocalFluency, LocalWriter
from calibration.learning.negatives.negative import BASELINES
from calibration.learning.negatives.writers import ChatWriter
from calibration.reports.sealing import sealed_transcripts
from calibration.scores.models import Endpoint, MetricVersion
from calibration.scores.resources import chatbot_at, endpoint_of, project_panel
from calibration.training.access import known_to, models_of
from calibration.training.models import PlantedReply, RobustnessCheck
from calibration.training.planting import Planting, summarise, telling_examples, try_metric

log = logging.getLogger(__name__)

SMALLEST_CORPUS = 500  # Replies are borrowed from more conversations than are tested.


def check_robustness(work: Work, size: int, method: str, judge: int | None = None, writer: int | None = None) -> None:
    project = work.project
    judging = endpoint_of(project, judge)
    panel = project_panel(project, judging)
    if not panel.metrics:
        raise Refusal("The rubric lists no scorers, and imported scores cannot be run again. Add one, or a judge.")
    threads = panel.threads_for(judging.concurrency if judging else 1)
    transcripts = {transcript.key: transcript for transcript in _sample(project, max(size, SMALLEST_CORPUS))}
    plantings = _plant(work, transcripts, size, method, endpoint_of(project, writer))
    by_planting = []
    for trials in concurrently(lambda each: [try_metric(metric, each) for metric in panel.metrics], plantings, threads):
        by_planting.append(trials)
        work.progress(len(by_planting), len(plantings), "Scoring both versions")
    by_metric = list(zip(*by_planting, strict=True))
    checked = {metric.spec.metric for metric in panel.metrics} | {composite.name for composite in panel.composites}
    others = MetricVersion.objects.filter(project=project).exclude(name__in=checked).values_list("name", flat=True)
    document = {
        "format": "calibrater.robustness/1",
        "method": method,
        "planted": len(plantings),
        "metrics": list(map(summarise, panel.metrics, by_metric)),
        "not_checked": sorted(set(others)),
    }
    with work.finishing() as outcome:
        check = RobustnessCheck.objects.create(project=project, document=document)
        present = set(project.transcripts.filter(key__in=transcripts).values_list("key", flat=True))
        PlantedReply.objects.bulk_create(
            PlantedReply(
                robustness=check,
                metric=place,
                transcript=transcripts[trial.planting.conversation.id],
                turn=trial.planting.turn,
                text=trial.planting.text,
                true_score=trial.true_score,
                planted_score=trial.planted_score,
            )
            for place, trials in enumerate(by_metric)
            for trial in telling_examples(trials)
            if trial.planting.conversation.id in present
        )
        record(project, work.by, "robustness.check", f"Checked robustness on {len(plantings):,} conversations")
        outcome.update(summary=f"Planted {len(plantings):,} replies.", url=check.get_absolute_url(), check=check.pk)


def _sample(project: Project, size: int) -> list[Transcript]:
    """From the end of the project's random order, which raters reach last: whoever reads the examples is unblinded."""
    learned = known_to(project, *models_of(project)).values("pk")
    usable = project.transcripts.exclude(pk__in=sealed_transcripts(project).values("pk")).exclude(pk__in=learned)
    return list(usable.select_related("text").order_by("-position")[:size])


def _plant(
    work: Work, transcripts: dict[str, Transcript], size: int, method: str, writer: Endpoint | None
) -> list[Planting]:
    conversations = {key: transcript.as_conversation() for key, transcript in transcripts.items()}
    whole = [conversation for conversation in conversations.values() if "broken" not in conversation.metadata]
    dialogues = [found for conversation in whole if (found := list(dialogues_of([conversation])))]
    random = Random(0)
    chosen = [random.choice(own) for own in dialogues[:size]]
    stage = "Writing wrong replies"
    work.progress(0, len(chosen), stage)
    generator = _generator(Corpus([dialogue for own in dialogues for dialogue in own]), method, writer, len(chosen))
    written = generator.generate(chosen, 1, lambda done, total, _: work.progress(done, total, stage))
    plantings = [
        Planting(conversations[each.id or ""], each.turn or 0, each.response) for wrong in written for each in wrong
    ]
    if not plantings:
        raise Refusal("No wrong reply could be made from these conversations. Try another method.")
    return plantings


def _generator(corpus: Corpus, method: str, writer: Endpoint | None, count: int) -> Generator:
    if method in BASELINES:
        return Generator(method, corpus)
    if writer:
        budget = Budget(max_calls=5 * count)
        return Generator(
            method, corpus, ChatWriter(chatbot_at(writer, budget), budget, log.warning, writer.concurrency)
        )
    return Generator(method, corpus, LocalWriter(DEFAULT_WRITERS[method]), LocalFluency(DEFAULT_FLUENCY_MODEL))
