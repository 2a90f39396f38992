"""Sending a run's conversations to the raters, following them there, and taking them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.jobs.models import Job
from annotate.kit.words import counted
from annotate.ratings.draws import queue_chosen, queue_random
from annotate.ratings.items import lock, locked_queue, recount
from annotate.ratings.models import Assignment, Drawn, Example, Item, Place, Rating
from annotate.ratings.outcomes import Queued, Sent
from annotate.ratings.populations import Population
from annotate.ratings.reach import reach_of, study_draw
from annotate.refusals import Conflict, Refusal
from calibration.gate.verdict import GateResult
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.access import plays_of
from calibration.runs.models import Run
from calibration.runs.release import release_verdict
from calibration.runs.results import PlayedConversation

_FLAGGED = "flagged in run"  # How the name of such a draw begins.
USUAL_SAMPLE = 50


@dataclass(frozen=True)
class ConversationsToRate:
    """The flagged and unscored conversations, by where they stand. The sets hold primary keys of transcripts."""

    unfinished: int  # Not whole, or not scored yet. They are no work for raters, and are left out of the rest.
    total: int
    decided: int
    sealed: set[int]  # Their verdicts stay hidden, here as in an export.
    unsent: set[int]
    awaited: set[int]
    short: set[int]  # Nobody is left who could rate them blind.
    unjudged: set[int]  # Raters could not judge them, or they are set aside as examples.

    @property
    def sendable(self) -> set[int]:
        return self.unsent | self.awaited | self.short


def conversations_to_rate(
    project: Project, plays: Sequence[PlayedConversation], release: GateResult
) -> ConversationsToRate:
    whole = {play.conversation_id: play.transcript for play in plays if play.transcript}
    tried = {play.conversation_id for play in plays if play.transcript and not play.awaits_scoring}
    doubtful, undecided, unfinished = set[str](), set[str](), set[str]()
    for criterion in release.criteria:
        for play in criterion.flagged:
            key = play.conversation_id
            if key not in criterion.verdicts:
                (undecided if play.is_flagged or key in tried else unfinished).add(key)
            doubtful.add(key)
    unfinished -= undecided
    pks = {whole[key] for key in undecided}
    sealed = set(sealed_transcripts(project).filter(pk__in=pks).values_list("pk", flat=True))
    rest = pks - sealed
    items = list(Item.objects.filter(transcript__in=rest).values_list("transcript", "rank", "state"))
    awaited, short, finished = (
        {pk for pk, rank, state in items if (rank, state) == (Item.SOONEST, wanted)}
        for wanted in (Item.State.OPEN, Item.State.SHORT, Item.State.FINISHED)
    )
    set_aside = set(Example.objects.filter(transcript__in=rest).values_list("transcript", flat=True))
    unjudged = finished | (set_aside - {pk for pk, _, _ in items})
    total, unsent = len(doubtful - unfinished), rest - awaited - short - unjudged
    return ConversationsToRate(len(unfinished), total, total - len(pks), sealed, unsent, awaited, short, unjudged)


@dataclass(frozen=True)
class SampleOffer:
    unrated: int  # Whole, and neither rated nor waiting in this run's sample.
    waiting: int
    broken: int
    unplayed: int  # A run plays its scenarios in order, so with any of these the rest are no fair sample of it.

    @property
    def usual(self) -> int:
        return min(self.unrated, USUAL_SAMPLE)


def sample_offer(run: Run) -> SampleOffer:
    whole = run.project.transcripts.filter(pk__in=run.plays.values("transcript"))
    reach = reach_of(draw) if (draw := study_draw(run.project, _population_name(run))) else None
    lacking = run.plays.filter(transcript=None)
    was_stopped = run.job is not None and run.job.state != Job.State.DONE
    broken = 0 if was_stopped else lacking.exclude(cause="").count()
    return SampleOffer(
        unrated=whole.filter(item=None, example=None).count() - (reach.coming if reach else 0),
        waiting=reach.waiting if reach else whole.filter(item__state=Item.State.OPEN).count(),
        broken=broken,
        unplayed=lacking.count() - broken,
    )


def _population_name(run: Run) -> str:
    return " ".join(f"run {run.name} ({run.label})".split())


def send_sample(run: Run, by: User, count: int) -> Queued | Sent:
    """Gives raters `count` new conversations. Those of a run that stopped early are sent as chosen."""
    if run.job and run.job.unfinished:
        raise Conflict("This run is still going, so a sample of it would not be random. Wait for it to end.")
    whole = run.project.transcripts.filter(pk__in=run.plays.values("transcript")).order_by("position")
    if not sample_offer(run).unplayed:
        population = Population(_population_name(run), transcript_ids=list(whole.values_list("pk", flat=True)))
        return queue_random(run.project, by, population, more=count)
    with transaction.atomic():
        lock(run.project)
        chosen = list(whole.filter(item=None, example=None).values_list("pk", flat=True)[:count])
        return queue_chosen(run.project, by, chosen, f"part of {_population_name(run)}")


def send_flagged(run: Run, by: User) -> tuple[Sent, ConversationsToRate]:
    """Queues the flagged and unscored conversations that have no verdict. They are chosen, so they certify nothing."""
    if run.job and run.job.unfinished:
        raise Conflict("This run is still going, so its flags are not all known. Wait for it to end.")
    plays = plays_of(run)
    if (release := release_verdict(run, plays)) is None:
        raise Refusal(
            "No criterion has a certified or released threshold, so there is no verdict for raters to settle."
        )
    to_rate = conversations_to_rate(run.project, plays, release)
    if not to_rate.sendable:
        return Sent(0, 0), to_rate
    # In the project's random order, so that a conversation's place says nothing of its scenario or its score.
    chosen = run.project.transcripts.filter(pk__in=to_rate.sendable).order_by("position").values_list("pk", flat=True)
    return queue_chosen(run.project, by, list(chosen), f"{_FLAGGED} {run.name} ({run.label})"), to_rate


def withdrawable(run: Run) -> QuerySet[Item]:
    """What `send_flagged` added to the queue, that no rater has been shown and no other draw has reached."""
    same = {"transcript": OuterRef("transcript")}
    return run.project.items.filter(
        ~Exists(Assignment.objects.filter(**same).exclude(state=Assignment.State.PASSED)),
        ~Exists(Rating.objects.filter(**same)),
        ~Exists(Place.objects.filter(**same, number__isnull=False).exclude(draw=OuterRef("draw"))),
        transcript__in=run.plays.exclude(transcript=None).values("transcript"),
        draw__drawn=Drawn.TARGETED,
        draw__population__startswith=_FLAGGED,
    )


def withdraw_flagged(run: Run, by: User) -> int:
    """Returns how many left the queue. They stand as if they had never been sent."""
    with locked_queue(run.project):
        pks = list(withdrawable(run).values_list("transcript", flat=True))
        Place.objects.filter(transcript__in=pks, number__isnull=False).delete()
        Assignment.objects.filter(transcript__in=pks).delete()
        Item.objects.filter(transcript__in=pks).delete()
        if pks:
            recount(run.project)
            record(run.project, by, "draw.withdraw", f"Withdrew {counted(len(pks), 'conversation')} of the run {run}")
    return len(pks)
