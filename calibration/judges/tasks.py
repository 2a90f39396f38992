"""Trying a version on the conversations set aside for learning, as a job."""

from contextlib import closing

from django.db import transaction

from annotate.accounts.models import User, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work, held
from annotate.kit.words import counted
from annotate.refusals import Conflict, Refusal
from calibration.chat.budget import ATTEMPTS
from calibration.improving.examples import Judged
from calibration.judges import improving  # noqa: F401  Workers find its job through this module.
from calibration.judges.models import JudgeVersion
from calibration.judges.trying import Try, store_try
from calibration.judges.versions import criterion_of, is_current_wording
from calibration.scorefile import Score
from calibration.scorers.judge import FAILED, NO_ODDS
from calibration.scores.endpoints import chatbot_at, endpoint_of, pinned
from calibration.scores.fan_out import in_ticks
from calibration.scores.judges import judge_at
from calibration.scores.models import Endpoint
from calibration.scores.spending import JobBudget

FAILURES_IN_A_ROW = 8
SHOWN_AS_THEY_COME = 5


@transaction.atomic
def start_try(version: JudgeVersion, endpoint: Endpoint, by: User | None, calls: int) -> Job:
    """`calls` is what the lead was told. The cap leaves room to send each again."""
    project, given = version.project, {"version": version.pk, "criterion": version.criterion}
    lock_project(project.pk)
    if project.jobs.filter(kind=try_version.name, state__in=Job.UNFINISHED, arguments__version=version.pk).exists():
        raise Conflict(f"Version {version.number} was being tried already, so no other try was started.")
    title = f"Trying {version} of the judge of {version.criterion}"
    return try_version.start(project, by, title=title, judge=pinned(endpoint), max_calls=calls * ATTEMPTS, **given)


@job_kind("judge.try", "Trying a judge", Lane.LONG)
def try_version(work: Work) -> JobOutcome:
    """Its outcome grows as it goes, for the page to show. That names conversations, and quotes none."""
    from calibration.reports.learning_set import LearningSet  # It loads SciPy.

    version = JudgeVersion.objects.get(project=work.project, pk=work.arguments["version"])
    if not is_current_wording(version, criterion := criterion_of(work.project, version.criterion)):
        raise Refusal(f"The question or an example has changed since {version} was written. Try it again on its page.")
    endpoint, budget = (
        endpoint_of(work.project, work.arguments["judge"]),
        JobBudget(work.job, work.arguments["max_calls"]),
    )
    assert endpoint is not None
    tried = Try(version, criterion, model := str(judge_at(endpoint)), chatbot := chatbot_at(endpoint, budget))
    chatbot.name, metric = model, tried.metric
    examples = {each.transcript.pk: each for each in LearningSet(work.project, criterion.id).examples()}
    known = tried.scores(work.project.transcripts.filter(pk__in=examples))

    def score(pk: int) -> tuple[int, list[Score]]:
        return pk, metric.score(examples[pk].conversation, known.get(pk, []))

    so_far: JobOutcome = {"url": version.get_absolute_url(), "model": model, "agreed": 0, "unscored": 0, "latest": []}
    done = failures = 0
    with closing(in_ticks(score, examples, endpoint.concurrency, budget)) as ticks:
        for finished in ticks:
            store_try(version, model, dict(finished))
            for pk, scores in finished:
                judged = Judged.of(metric.scorer, scores, examples[pk].violation)
                has_failed = judged.severity is None and judged.gap.startswith((FAILED, NO_ODDS))
                done, failures = done + 1, (failures + 1) * has_failed
                if judged.gap or judged.agrees:
                    so_far["unscored" if judged.gap else "agreed"] += 1
                else:
                    so_far["latest"] = [[pk, judged.turn, judged.violation], *so_far["latest"]][:SHOWN_AS_THEY_COME]
            held(work.job).update(outcome=so_far, done=done, total=len(examples))
            work.progress(done, len(examples), "Trying")
            if failures >= min(FAILURES_IN_A_ROW, len(examples)):
                cause = f"{endpoint.name} failed on {counted(failures, 'conversation')} in a row, so the try stopped."
                raise Refusal(f"{cause} The judge’s page says why, under “Against the raters”.")
    return so_far | {
        "summary": f"Tried {version} on {counted(done, 'conversation')}, in {counted(budget.calls, 'call')}."
    }
