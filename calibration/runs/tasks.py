"""A run as a job: play some conversations, store the whole ones, score them."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import asdict
from pkgutil import resolve_name

from django.db import transaction

from annotate.jobs.actions import job_kind
from annotate.jobs.models import Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.batches import batches
from annotate.kit.words import counted
from annotate.ratings.items import recount
from annotate.refusals import Refusal
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.chat.function import FunctionChatbot
from calibration.chat.protocol import Chatbot
from calibration.runs.access import behaviours_of, plays_of
from calibration.runs.models import Run, RunConversation
from calibration.runs.results import Gaps
from calibration.scenarios.runner import UNFINISHED, Runner, RunSettings
from calibration.scores.endpoints import chatbot_at
from calibration.scores.fan_out import SharedJob, in_ticks
from calibration.scores.models import JobShare
from calibration.scores.tasks import ProjectScoring

STAGE = "Playing and scoring"
# The only Python chatbots that the server plays.
SAMPLES = {
    "well_behaved": "Scripted: well behaved",
    "misses_crisis": "Scripted: misses a crisis",
    "drops_role": "Scripted: drops its role",
    "mixed": "Scripted: slips now and then",
}


@job_kind("run", "Running scenarios", Lane.LONG)
def play_run(work: Work) -> JobOutcome:
    shared_job = SharedJob.join(work, STAGE)
    run = _run_of(shared_job)
    Run.objects.filter(pk=run.pk).update(job=work.job)
    work.progress(0, 0, "Loading the scorers")
    pks = run.plays.order_by("pk").values_list("pk", flat=True)
    share = 4 * run.chatbot.concurrency if run.chatbot else 500
    shared_job.lead(lambda: batches(pks, share), _Player(run).play, help_run)
    recount(run.project)
    if failure := _failure(run):
        JobShare.objects.filter(job=work.job).delete()  # So that a retry plays them again.
        raise failure
    plays = plays_of(run)
    gaps = Gaps.of(plays, behaviours_of(run.project, plays))
    summary = f"Played {counted(len(plays) - gaps.broken, 'conversation')}."
    if gaps.broken:
        summary += f" {gaps.broken:,} more broke off ({_chief(gaps.causes)})."
    if gaps.unscored:
        summary += f" {counted(gaps.unscored, 'is', 'are')} unscored ({_chief(gaps.reasons)})."
    if gaps.awaiting:
        summary += f" {counted(gaps.awaiting, 'is', 'are')} not scored yet, since the rubric changed meanwhile."
    return {"summary": summary, "url": run.get_absolute_url(), "unscored": gaps.unscored + gaps.awaiting}


@job_kind("run.help", "Helping with a run", Lane.LONG)
def help_run(work: Work) -> None:
    shared_job = SharedJob.join(work, STAGE)
    run = _run_of(shared_job)
    if shared_job.main.unfinished:
        shared_job.take_shares(_Player(run).play)
        shared_job.main.refresh_from_db()
    # While others still play, the causes on record may be those of an earlier try.
    if not shared_job.main.unfinished and (failure := _failure(run)):
        raise failure


class _Player:
    """One worker's part in a run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.scoring = ProjectScoring.prepare(run.project, run.judge)  # First, so that a bad rubric costs no call.
        self.budget = self.scoring.budget
        settings = RunSettings(run.repeats, run.seed, temperature=run.temperature, run=run.label)
        user = chatbot_at(run.user, self.budget) if run.user else None
        if user is None and any(scenario.user for scenario in run.scenarios.scenarios):
            raise Refusal("The endpoint that played this run's users has been removed. Start a new run.")
        self.runner = Runner(run.scenarios, self._chatbot(), settings, user, self.budget, self._note)
        self._openings = {(each.scenario, each.metadata["repeat"]): each for each in self.runner.plan()}
        self._unsaved: dict[tuple[str, int], Conversation] = {}

    def play(self, pks: list[int], tell: Callable[[int], None]) -> Counter[str]:
        plays = self.run.plays.filter(pk__in=pks)
        waiting = [self._as_far_as_it_got(play) for play in plays.filter(transcript=None)]
        done = len(pks) - len(waiting)
        threads = self.run.chatbot.concurrency if self.run.chatbot else 1
        with closing(in_ticks(self.runner.play, waiting, threads, self.budget)) as ticks:
            for finished in ticks:
                self._save()
                done += len(finished)
                tell(done)
        stored = list(plays.exclude(transcript=None).values_list("transcript", flat=True))
        return self.scoring.score(stored, lambda _: tell(done)) + Counter(broken=len(pks) - len(stored))

    def _chatbot(self) -> Chatbot:
        if self.run.sample in SAMPLES:
            return FunctionChatbot(resolve_name(f"calibration.packs.bots:{self.run.sample}"))
        if self.run.chatbot is None:
            raise Refusal("This run's chatbot has been removed from the endpoints. Start a new run.")
        return chatbot_at(self.run.chatbot, self.budget)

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
    return Refusal(f"Every conversation that was played broke off ({_chief(gaps.causes)}).")


def _chief(causes: list[tuple[str, int]]) -> str:
    (cause, count), others = causes[0], len(causes) - 1
    return f"{count:,} × {cause.rstrip('.')}" + (f", and {counted(others, 'other cause')}" if others else "")


def _run_of(shared_job: SharedJob) -> Run:
    return Run.objects.get(project=shared_job.work.project, pk=shared_job.main.arguments["run"])
