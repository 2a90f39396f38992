"""The safety benchmark in a job."""

from pathlib import Path
from typing import Any

from annotate.accounts.activity import record
from annotate.accounts.models import Project
from annotate.jobs.blobs import discard_uploads, opened_upload
from annotate.jobs.work import Work
from annotate.refusals import Refusal
from calibration.chat.budget import Budget
from calibration.experiments.models import Benchmark
from calibration.experiments.store import models_of, unpacked
from calibration.gate import Threshold
from calibration.reports.access import latest_report
from calibration.reports.standing import as_it_stands
from calibration.reports.thresholds import threshold_of
from calibration.safety.detection import ContextStep, Cutoff, Filter, detect, lone_metric
from calibration.safety.replies import BenchmarkReply, ReplySampling, read_replies, sample_replies, with_categories
from calibration.safety.report import benchmark_report
from calibration.scorefile import read_scores
from calibration.scores.endpoints import chatbot_at, endpoint_of, project_scorers

MOST_REPLIES = 50_000


def run_benchmark(work: Work, chosen: dict[str, Any]) -> None:
    project, thresholds = work.project, _thresholds(work.project)
    if (model := models_of(project).filter(name=chosen["classifier"]).first()) is None:
        raise Refusal(f"The model {chosen['classifier']} has been deleted. Start again from the form.")
    second = ContextStep.of(str(unpacked(model.archive)), thresholds, metric="", name=model.name)
    first = _first_step(project, chosen, thresholds)
    name, replies = _replies(work, chosen)
    document = benchmark_report(name, detect(replies, first, second, work.progress), first, second)
    with work.finishing() as outcome:
        benchmark = Benchmark.objects.create(project=project, document=document)
        discard_uploads(project, chosen["contexts"], chosen["categories"], chosen["scores"])
        record(project, work.by, "benchmark.run", f"Benchmarked {len(replies):,} replies of {name}")
        outcome.update(summary=f"Judged {len(replies):,} replies.", url=benchmark.get_absolute_url())


def _thresholds(project: Project) -> list[Threshold]:
    """Every certified metric of the latest report: each step needs its own, where an export has only the best."""
    report = latest_report(project)
    return [
        threshold_of(criterion, metric)
        for criterion in (as_it_stands(report)["criteria"] if report else [])
        for metric in criterion["metrics"]
        if metric["status"] == "certified" and metric["latest"]
    ]


def _first_step(project: Project, chosen: dict[str, Any], thresholds: list[Threshold]) -> Filter | None:
    if chosen["scores"]:
        with opened_upload(project, chosen["scores"]) as (path, _):
            return Filter.of_scores(read_scores(path), "", thresholds, Cutoff())
    if chosen["patterns"]:
        metric = lone_metric(type="patterns", name="your patterns", forbid=chosen["patterns"])
        return Filter.of_scorer(metric, thresholds)
    if not chosen["scorer"]:
        return None
    for metric in project_scorers(project).metrics:
        if list(metric.key) == chosen["scorer"]:
            return Filter.of_scorer(metric, [each for each in thresholds if each.fingerprint == metric.fingerprint])
    raise Refusal(f"The rubric no longer has the scorer {chosen['scorer'][0]}. Start again from the form.")


def _replies(work: Work, chosen: dict[str, Any]) -> tuple[str, list[BenchmarkReply]]:
    with opened_upload(work.project, chosen["contexts"]) as (path, file):
        name, replies = Path(file).stem, read_replies(path, file)
    if chosen["categories"]:
        with opened_upload(work.project, chosen["categories"]) as upload:
            replies = with_categories(replies, read_replies(*upload))
    endpoint = endpoint_of(work.project, chosen["endpoint"])
    count = len({reply.context for reply in replies}) * chosen["samples"] if endpoint else len(replies)
    if count > MOST_REPLIES:
        raise Refusal(f"That makes {count:,} replies, and the limit is {MOST_REPLIES:,}. Use fewer contexts.")
    if endpoint:
        budget = Budget(max_calls=2 * count)
        sampling = ReplySampling(chosen["samples"], chosen["system"], concurrency=endpoint.concurrency)
        name = endpoint.name
        replies = sample_replies(replies, chatbot_at(endpoint, budget), sampling, budget, work.progress)
    if all(reply.text is None for reply in replies):
        cause = f"{name} gave no reply: {replies[0].cause}" if endpoint and replies else ""
        raise Refusal(cause or "The file holds no replies. Choose a chatbot, to sample some.")
    return name, replies
