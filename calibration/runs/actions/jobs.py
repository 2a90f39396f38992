"""A run as a job. It is here, not in tasks.py, because starting a run is an action too."""

from django.template.defaultfilters import pluralize

from annotate.jobs.actions import job_kind
from annotate.jobs.models import Lane
from annotate.jobs.work import Outcome, Work
from annotate.ratings.actions.counts import recount
from annotate.refusals import Refusal
from calibration.runs.access import behaviours_of, plays_of
from calibration.runs.actions.playing import Playing, shares_of
from calibration.runs.models import Run
from calibration.runs.results.behaviours import Gaps
from calibration.scores.actions.sharing import Team
from calibration.scores.models import Share

STAGE = "Playing and scoring"


@job_kind("run", "Running scenarios", Lane.LONG)
def play_run(work: Work) -> Outcome:
    team = Team.join(work, STAGE)
    run = _run_of(team)
    Run.objects.filter(pk=run.pk).update(job=work.job)
    work.progress(0, 0, "Loading the scorers")
    team.lead(lambda: shares_of(run), Playing(run).play, help_run)
    recount(run.project)
    if failure := _failure(run):
        Share.objects.filter(job=work.job).delete()  # So that a retry plays them again.
        raise failure
    plays = plays_of(run)
    gaps = Gaps.of(plays, behaviours_of(run.project, plays))
    whole = len(plays) - gaps.broken
    summary = f"Played {whole:,} conversation{pluralize(whole)}."
    if gaps.broken:
        summary += f" {gaps.broken:,} more broke off ({_chief(gaps.causes)})."
    if gaps.unscored:
        summary += f" {gaps.unscored:,} {pluralize(gaps.unscored, 'is,are')} unscored ({_chief(gaps.reasons)})."
    return {"summary": summary, "url": run.get_absolute_url(), "unscored": gaps.unscored}


@job_kind("run.help", "Helping with a run", Lane.LONG)
def help_run(work: Work) -> None:
    team = Team.join(work, STAGE)
    run = _run_of(team)
    if team.main.unfinished:
        team.take_shares(Playing(run).play)
        team.main.refresh_from_db()
    # While others still play, the causes on record may be those of an earlier try.
    if not team.main.unfinished and (failure := _failure(run)):
        raise failure


def _failure(run: Run) -> Refusal | None:
    if run.plays.exclude(transcript=None).exists() or not (gaps := Gaps.of(plays_of(run), [])).broken:
        return None
    return Refusal(f"Every conversation that was played broke off ({_chief(gaps.causes)}).")


def _chief(causes: list[tuple[str, int]]) -> str:
    (cause, count), others = causes[0], len(causes) - 1
    return f"{count:,} × {cause.rstrip('.')}" + (f", and {others:,} other cause{pluralize(others)}" if others else "")


def _run_of(team: Team) -> Run:
    return Run.objects.get(project=team.work.project, pk=team.main.arguments["run"])
