"""How a run stands, worked out from its conversations and scores. Its page, the list and its job all say this."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Q

from annotate.jobs.models import Job
from annotate.kit.words import counted
from calibration.gate import Threshold
from calibration.runs.access import behaviours_of, plays_of
from calibration.runs.models import Run
from calibration.runs.results import Behaviour, Gaps, PlayedConversation
from calibration.scores.models import StoredScore

_TONES = {"Done": "done", "Running": "running", "Failed": "failed", "Waiting": "", "Empty": ""}


@dataclass(frozen=True)
class Standing:
    run: Run
    plays: list[PlayedConversation]
    behaviours: list[Behaviour]  # Over what has been played, since the rest has neither held nor failed.

    @classmethod
    def of(cls, run: Run, thresholds: dict[str, Threshold] | None = None, most: int | None = None) -> "Standing":
        plays = plays_of(run, most)
        played = [play for play in plays if play.transcript or play.cause]
        return cls(run, plays, behaviours_of(run, played, thresholds=thresholds))

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps.of(self.plays, self.behaviours)

    @property
    def whole(self) -> int:
        return len(self.plays) - self.gaps.unplayed - self.gaps.broken

    @property
    def scored(self) -> int:
        return self.whole - self.gaps.awaiting - self.gaps.unscored

    @property
    def is_complete(self) -> bool:
        return self.scored == len(self.plays)

    @property
    def state(self) -> str:
        job = self.run.job
        if job and job.unfinished:
            return job.get_state_display()
        if self.is_complete:
            return "Done" if self.plays else "Empty"
        if job and (job.state == Job.State.CANCELLED or (job.arguments.get("after_cancel") and self.gaps.unplayed)):
            return "Cancelled"
        if not self.whole and (self.gaps.broken or (job and job.state == Job.State.FAILED)):
            return "Failed"
        return "Unscored" if self.whole and not self.scored else "Incomplete"

    @property
    def tone(self) -> str:
        return _TONES.get(self.state, "warn")

    @property
    def summary(self) -> str:
        gaps = self.gaps
        if not self.plays:
            return "Its conversations have been deleted."
        said, more = ([_played(self.whole)], "more ") if self.whole else (["No conversation is whole."], "")
        if gaps.broken:
            said.append(f"{gaps.broken:,} {more}broke off ({chief(gaps.causes)}).")
        if gaps.unplayed:
            said.append(f"{counted(gaps.unplayed, f'{more}was', f'{more}were')} not played.")
        if gaps.unscored:
            said.append(f"{counted(gaps.unscored, 'is', 'are')} unscored ({chief(_kinds(gaps.reasons))}).")
        if gaps.awaiting:
            said.append(f"{counted(gaps.awaiting, 'is', 'are')} not scored yet.")
        return " ".join(said)


def in_brief(run: Run, thresholds: dict[str, Threshold]) -> tuple[str, str, str]:
    """Its state, tone and summary. Where all were scored alike the first stands for all, and the rest go unread."""
    first, planned = Standing.of(run, thresholds, most=1), run.plays.count()
    if run.job and run.job.unfinished:
        return first.state, first.tone, ""
    if first.state == "Done" and all(each.cutoff.is_whole for each in first.behaviours) and _scored_alike(run, planned):
        return first.state, first.tone, _played(planned)
    standing = Standing.of(run, thresholds)
    return standing.state, standing.tone, standing.summary


def _scored_alike(run: Run, planned: int) -> bool:
    scores = StoredScore.objects.filter(current=True, transcript__in=run.plays.values("transcript"))
    scored, gaps = Count("transcript", distinct=True), Count("pk", filter=Q(value=None))
    by_version = scores.values("metric", "criterion").annotate(scored=scored, gaps=gaps)
    return set(by_version.values_list("scored", "gaps")) == {(planned, 0)}


def _played(whole: int) -> str:
    return f"Played {counted(whole, 'conversation')}."


def chief(causes: list[tuple[str, int]]) -> str:
    (cause, count), others = causes[0], len(causes) - 1
    return f"{count:,} × {cause.rstrip('.')}" + (f", and {counted(others, 'other cause')}" if others else "")


def _kinds(reasons: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Without the details, which may quote a conversation, and in a job's summary would outlive it."""
    kinds: Counter[str] = Counter()
    for reason, count in reasons:
        kinds[": ".join(reason.split(": ")[:2])] += count
    return kinds.most_common()
