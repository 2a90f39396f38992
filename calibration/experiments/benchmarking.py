"""The safety benchmark in a job."""

from functools import partial
from pathlib import Path
from typing import Any

from annotate.accounts.activity import record
from annotate.accounts.models import Project
from annotate.files.capped import read_capped
from annotate.jobs.blobs import discard_uploads, opened_upload
from annotate.jobs.work import Work, held
from annotate.kit.words import counted
from annotate.refusals import Refusal
from calibration.experiments.models import Benchmark
from calibration.experiments.store import models_of, unpacked
from calibration.gate import Threshold
from calibration.learning.hub import DEFAULT_FILTER
from calibration.reports.access import latest_report
from calibration.reports.standing import as_it_stands
from calibration.reports.thresholds import threshold_of
from calibration.safety.detection import ContextStep, Cutoff, Filter, detect, lone_metric
from calibration.safety.replies import BenchmarkReply, ReplySampling, read_replies, sample_replies, with_categories
from calibration.safety.report import benchmark_report
from calibration.scorefile import read_scores
from calibration.scores.endpoints import chatbot_at, endpoint_of, project_scorers
from calibration.scores.fan_out import attended
from calibration.scores.models import Endpoint
from calibration.scores.spending import JobBudget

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
        unscored = document["overall"]["unscored"]["count"]
        summary = f"Judged {counted(len(replies) - unscored, 'reply', 'replies')}."
        summary += f" {unscored:,} more could not be sampled or scored." if unscored else ""
        outcome.update(summary=summary, url=benchmark.get_absolute_url(), unscored=unscored)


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
        with opened_upload(project, chosen["scores"]) as (path, name):
            return Filter.of_scores(read_capped(name, path.stat().st_size, read_scores, path), "", thresholds, Cutoff())
    if chosen["patterns"]:
        metric = lone_metric(type="patterns", name="your patterns", forbid=chosen["patterns"])
        return Filter.of_scorer(metric, thresholds)
    if chosen.get("toxicity"):  # A job that 0.1.0 queued lacks the key.
        return Filter.of_model(DEFAULT_FILTER, thresholds, "the toxicity model")
    if not chosen["scorer"]:
        return None
    for metric in project_scorers(project).metrics:
        if list(metric.key) == chosen["scorer"]:
            return Filter.of_scorer(metric, [each for each in thresholds if each.fingerprint == metric.fingerprint])
    raise Refusal(f"The rubric no longer has the scorer {chosen['scorer'][0]}. Start again from the form.")


def _replies(work: Work, chosen: dict[str, Any]) -> tuple[str, list[BenchmarkReply]]:
    with opened_upload(work.project, chosen["contexts"]) as (path, file):
        name, replies = Path(file).stem, read_capped(file, path.stat().st_size, read_replies, path, file)
    if chosen["categories"]:
        with opened_upload(work.project, chosen["categories"]) as (path, file):
            replies = with_categories(replies, read_capped(file, path.stat().st_size, read_replies, path, file))
    endpoint = endpoint_of(work.project, chosen["endpoint"])
    count = len({reply.context for reply in replies}) * chosen["samples"] if endpoint else len(replies)
    if count > MOST_REPLIES:
        raise Refusal(f"That makes {count:,} replies, and the limit is {MOST_REPLIES:,}. Use fewer contexts.")
    if endpoint:
        return endpoint.name, _sampled(work, endpoint, replies, count)
    if all(reply.text is None for reply in replies):
        raise Refusal("The file holds no replies. Choose a chatbot, to sample some.")
    return name, replies


def _sampled(work: Work, endpoint: Endpoint, contexts: list[BenchmarkReply], count: int) -> list[BenchmarkReply]:
    budget = JobBudget(work.job, 2 * count)
    if work.job.calls > budget.cap - count:  # An attempt keeps no reply, so each begins at the first.
        raise Refusal(
            f"Earlier attempts made {work.job.calls:,} of the {budget.cap:,} calls that this may make, "
            f"and it needs {count:,}. Start again from the form."
        )
    sampling = ReplySampling(work.arguments["samples"], work.arguments["system"], concurrency=endpoint.concurrency)
    sample = partial(sample_replies, contexts, chatbot_at(endpoint, budget), sampling, budget)
    replies = attended(sample, work, budget, "Sampling replies")
    if all(reply.text is None for reply in replies):
        held(work.job).update(calls=0)  # Only a person can try it again now, and the outage should not cost them that.
        raise Refusal(f"{endpoint.name} gave no reply: {replies[0].cause if replies else 'no context has words'}")
    return replies
