"""A run as a job: play some conversations, store the whole ones, score them."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import asdict, replace

from django.db import transaction
from django.db.models import Q

from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.batches import batches
from annotate.ratings.items import recount
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.runs.access import plays_of
from calibration.runs.chatbots import (
    SPEAKERS,
    is_unbound,
    judge_of,
    obstacle_to_playing,
    pins_of,
    runner_of,
    speakers_of,
)
from calibration.runs.models import Run, RunConversation
from calibration.runs.results import Gaps
from calibration.runs.standing import Standing, chief
from calibration.scenarios.runner import UNFINISHED, Runner
from calibration.scores.fan_out import SharedJob, in_ticks
from calibration.scores.models import JobShare
from calibration.scores.tasks import ProjectScoring

STILL_GOING = "This run is still going. Wait for it, or cancel its job."


@job_kind("run", "Running scenarios", Lane.LONG)
def play_run(work: Work) -> JobOutcome:
    """Arguments: run, and optionally max_calls, only_score and after_cancel."""
    shared_job = _join(work)
    run = _take(_run_of(shared_job), work.job)
    work.progress(0, 0, "Loading the scorers")
    pks = run.plays.order_by("pk").values_list("pk", flat=True)
    share = 4 * run.chatbot.concurrency if run.chatbot else 500
    with _playing(run, work.job) as player:
        shared_job.lead(lambda: batches(pks, share), player.play, help_run)
    if failure := _failure(run):
        start_afresh(work.job)  # So that a retry plays them again.
        raise failure
    standing = Standing.of(run)
    gaps, summary = standing.gaps, standing.summary
    if (gaps.unplayed or gaps.broken) and not player.only_scores:
        summary = f"{summary} {obstacle_to_playing(run)}".rstrip()
    counts = {"scored": standing.scored, "unscored": gaps.unscored + gaps.awaiting}
    counts |= {"broken": gaps.broken, "unplayed": gaps.unplayed}
    return {"summary": summary, "url": run.get_absolute_url(), **counts}


@job_kind("run.help", "Helping with a run", Lane.LONG)
def help_run(work: Work) -> None:
    shared_job = _join(work)
    run = _run_of(shared_job)
    if shared_job.main.unfinished:
        with _playing(run, shared_job.main) as player:
            shared_job.take_shares(player.play)
        shared_job.main.refresh_from_db()
    # While others still play, the causes on record may be those of an earlier try.
    if not shared_job.main.unfinished and (failure := _failure(run)):
        raise failure


def start_afresh(job: Job) -> None:
    """Forgets which shares are done, and stops the extra workers that are still at them."""
    JobShare.objects.filter(job=job).delete()
    helpers = Job.objects.filter(project=job.project_id, state=Job.State.RUNNING, arguments__helps=job.pk)
    helpers.update(state=Job.State.CANCELLED)


@transaction.atomic
def _take(run: Run, job: Job) -> Run:
    # A run of 0.1.0 may have several jobs, and an older one can be retried.
    is_free = Q(job=job) | Q(job=None) | Q(job__in=run.project.jobs.exclude(state__in=Job.UNFINISHED))
    if not Run.objects.filter(is_free, pk=run.pk).update(job=job):
        raise Conflict(STILL_GOING)
    if is_unbound(run) and (pins := run.pins | pins_of(run, *SPEAKERS)) != run.pins:
        if run.pins:
            start_afresh(job)
            run.plays.update(draft=None)
        run.pins = pins
        run.save(update_fields=["pins"])
    return run


@contextmanager
def _playing(run: Run, job: Job) -> Iterator["_Player"]:
    player = _Player(run, job)
    try:
        yield player
    finally:
        if Job.objects.filter(pk=job.pk, state=Job.State.CANCELLED).exists():
            player.score_without_calling()
        recount(run.project)


class _Player:
    """One worker's part in a run."""

    def __init__(self, run: Run, job: Job) -> None:
        self.run, self.only_scores = run, job.arguments.get("only_score", False)
        # First, so that a bad rubric costs no call.
        self.scoring = ProjectScoring.prepare(run.project, judge_of(run), job)
        self._runner: Runner | None = None
        self._built_from: object = None
        self._openings: dict[tuple[str, int], Conversation] = {}
        self._unsaved: dict[tuple[str, int], Conversation] = {}
        self._in_hand: list[int] = []

    def play(self, pks: list[int], tell: Callable[[int], None]) -> Counter[str]:
        self._in_hand = pks
        lacking = list(self.run.plays.filter(pk__in=pks, transcript=None))
        done = len(pks) - len(lacking)
        if lacking and not self.only_scores and (runner := self._present_runner()):
            waiting = [self._as_far_as_it_got(play) for play in lacking]
            threads = self.run.chatbot.concurrency if self.run.chatbot else 1
            with closing(in_ticks(runner.play, waiting, threads, self.scoring.budget)) as ticks:
                for finished in ticks:
                    self._save()
                    done += len(finished)
                    tell(done)
        tally = self.scoring.score(self._whole_in_hand(), lambda _: tell(done))
        self._in_hand = []
        return tally

    def score_without_calling(self) -> None:
        """For what a cancel leaves whole. The judge's part waits until someone asks for it."""
        local = self.scoring.scorers.only(lambda metric: metric not in self.scoring.scorers.judged)
        replace(self.scoring, scorers=local, threads=1).score(self._whole_in_hand(), lambda _: None)

    def _whole_in_hand(self) -> list[int]:
        plays = self.run.plays.filter(pk__in=self._in_hand).exclude(transcript=None)
        return list(plays.values_list("transcript", flat=True))

    def _present_runner(self) -> Runner | None:
        """Asked for each share, so that a key or an endpoint that an admin takes away is not used for hours more."""
        try:
            now = [each and (each.place, each.model, each.encrypted_key) for each in speakers_of(self.run)]
            if now != self._built_from:
                self._runner, self._built_from = runner_of(self.run, self.scoring.budget, self._note), now
                self._openings = {(each.scenario, each.metadata["repeat"]): each for each in self._runner.plan()}
        except Refusal:
            return None
        return self._runner

    def _as_far_as_it_got(self, play: RunConversation) -> Conversation:
        opening = self._openings[play.scenario, play.repeat]
        if play.draft and play.draft["metadata"]["setup"] == opening.metadata["setup"]:
            return Conversation(opening.id, play.draft["messages"], play.draft["metadata"] | {"broken": UNFINISHED})
        return opening

    def _note(self, draft: Conversation) -> None:
        self._unsaved[draft.scenario, draft.metadata["repeat"]] = deepcopy(draft)

    @transaction.atomic
    def _save(self) -> None:
        for scenario, repeat in list(self._unsaved):
            conversation = self._unsaved.pop((scenario, repeat))
            # A worker that has lost its lease may still be playing, and only the first to finish counts.
            play = self.run.plays.filter(scenario=scenario, repeat=repeat, transcript=None)
            cause = conversation.metadata.get("broken")
            if cause is not None:
                play.update(draft=asdict(conversation), cause="" if cause == UNFINISHED else cause)
            elif play.update(draft=None, cause=""):
                play.update(transcript=store_transcripts(self.run.project, [conversation])[conversation.id])


def _failure(run: Run) -> Refusal | None:
    if run.plays.exclude(transcript=None).exists() or not (gaps := Gaps.of(plays_of(run), [])).broken:
        return None
    return Refusal(obstacle_to_playing(run) or f"Every conversation that was played broke off ({chief(gaps.causes)}).")


def _join(work: Work) -> SharedJob:
    shared_job = SharedJob.join(work, "Playing and scoring")
    return replace(shared_job, stage="Scoring") if shared_job.main.arguments.get("only_score") else shared_job


def _run_of(shared_job: SharedJob) -> Run:
    return Run.objects.get(project=shared_job.work.project, pk=shared_job.main.arguments["run"])
