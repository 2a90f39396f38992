"""Scoring stored transcripts, as a job. Nothing that has a current score is scored again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse

from annotate.accounts.models import Project
from annotate.files.spelling import storable
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.batches import batches
from annotate.kit.words import counted
from annotate.ratings.models import Rating
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript
from calibration.chat.budget import Budget
from calibration.chat.protocol import ChatError, Prompt
from calibration.scorefile import Score
from calibration.scorers.judge import JudgeScorer
from calibration.scorers.protocol import excerpt
from calibration.scorers.scoring import Key, RubricScorer
from calibration.scores.endpoints import chatbot_at, endpoint_of, project_scorers
from calibration.scores.fan_out import SharedJob, in_ticks
from calibration.scores.models import Endpoint, StoredScore
from calibration.scores.store import current_scores, store_scores

MAX_CALLS = 200_000
ROWS_A_WRITE = 2000


@dataclass(frozen=True)
class ProjectScoring:
    project: Project
    scorers: RubricScorer
    threads: int
    budget: Budget

    @classmethod
    def prepare(cls, project: Project, judge: Endpoint | None) -> "ProjectScoring":
        budget = Budget()
        return cls(project, project_scorers(project, judge, budget), judge.concurrency if judge else 1, budget)

    def plan(self, transcripts: QuerySet[Transcript], max_calls: int) -> Iterable[list[int]]:
        if not self.scorers.metrics:
            raise Refusal("The rubric lists no scorers. Add some to it, or choose a judge.")
        turns = dict(transcripts.order_by("position").values_list("pk", "assistant_turns"))
        if (calls := self._calls_needed(turns)) > max_calls:
            raise Refusal(
                f"This needs {calls:,} calls to the judge, and the cap is {max_calls:,}, so none was made. "
                "Start again with a higher cap, or score only the rated conversations."
            )
        return batches(turns, 50 if calls else 250)

    def score(self, pks: Sequence[int], tell: Callable[[int], None]) -> Counter[str]:
        transcripts = Transcript.objects.filter(project=self.project, pk__in=pks).select_related("text")
        conversations = {transcript.pk: transcript.as_conversation() for transcript in transcripts}
        ids = {conversation.id: pk for pk, conversation in conversations.items()}
        known = self._known(pks)
        tally: Counter[str] = Counter()
        ticks = in_ticks(
            lambda pk: self.scorers.score(conversations[pk], known[pk]), conversations, self.threads, self.budget
        )
        with closing(ticks):
            for finished in ticks:
                # Whole conversations go together, so that a crash never leaves one with only some of its turns.
                for batch in batches(finished, max(1, ROWS_A_WRITE // max([1, *map(len, finished)]))):
                    store_scores(self.project, [score for scores in batch for score in scores], ids)
                tally["conversations"] += len(finished)
                tally["unscored"] += sum(any(score.value is None for score in scores) for scores in finished)
                tell(tally["conversations"])
        return tally

    def _known(self, pks: Sequence[int]) -> dict[int, dict[Key, list[Score]]]:
        known: dict[int, dict[Key, list[Score]]] = defaultdict(dict)
        for pk, scores in current_scores(pks).items():
            by_key = defaultdict(list)
            for score in scores:
                if self.scorers.fingerprints.get(key := (score.metric, score.criterion)) == score.fingerprint:
                    by_key[key].append(score)
            known[pk] = {key: own for key, own in by_key.items() if all(score.value is not None for score in own)}
        return known

    def _calls_needed(self, turns: dict[int, Any]) -> int:
        calls = 0
        for metric in self.scorers.metrics:
            if self.scorers.resources.judge and isinstance(metric.scorer, JudgeScorer):
                stored = StoredScore.objects.filter(
                    current=True,
                    metric__project=self.project,
                    metric__name=metric.spec.metric,
                    metric__fingerprint=metric.fingerprint,
                    criterion=metric.criterion.id,
                ).values_list("transcript", flat=True)
                left = turns.keys() - (set(stored) - set(stored.filter(value=None)))
                calls += sum(len(turns[pk]) for pk in left) if metric.criterion.scope == "turn" else len(left)
        return calls


@job_kind("score", "Scoring", Lane.LONG)
def score(work: Work) -> JobOutcome:
    """Arguments, all optional: judge, transcripts, only_rated, max_calls, and the url to go on to."""
    given = work.arguments
    work.progress(0, 0, "Loading the scorers")
    shared_job = SharedJob.join(work, "Scoring")
    scoring = _scoring(shared_job)
    chosen = _chosen_transcripts(work.project, given.get("only_rated", False), given.get("transcripts"))
    tally = shared_job.lead(lambda: scoring.plan(chosen, given.get("max_calls", MAX_CALLS)), scoring.score, help_score)
    summary = f"Scored {counted(tally['conversations'], 'conversation')}."
    if tally["unscored"]:
        summary += f" {tally['unscored']:,} of them could not be scored in full."
    return {"summary": summary, "url": given.get("url") or reverse("scores:metrics", args=[work.project.slug])}


@job_kind("score.help", "Helping to score", Lane.LONG)
def help_score(work: Work) -> None:
    shared_job = SharedJob.join(work, "Scoring")
    if shared_job.main.unfinished:
        shared_job.take_shares(_scoring(shared_job).score)


def _scoring(shared_job: SharedJob) -> ProjectScoring:
    project = shared_job.work.project
    return ProjectScoring.prepare(project, endpoint_of(project, shared_job.main.arguments.get("judge")))


def _chosen_transcripts(project: Project, only_rated: bool, pks: Sequence[int] | None) -> QuerySet[Transcript]:
    transcripts = Transcript.objects.filter(project=project)
    if only_rated:
        transcripts = transcripts.filter(Exists(Rating.objects.filter(transcript=OuterRef("pk"))))
    return transcripts if pks is None else transcripts.filter(pk__in=pks)


@job_kind("endpoint.try", "Trying an endpoint")
def try_endpoint(work: Work) -> JobOutcome:
    endpoint = endpoint_of(work.project, work.arguments["endpoint"])
    assert endpoint is not None
    greeting = Prompt([{"role": "user", "content": "Hello"}], conversation=f"trial-{work.job.pk}-{work.job.attempt}")
    try:
        reply = chatbot_at(endpoint, Budget(seconds=min(endpoint.timeout + 5, 90))).reply(greeting)
    except ChatError as error:
        raise Refusal(storable(f"{endpoint.name} gave no reply: {error}.")) from error
    return {"summary": storable(f"{endpoint.name} works. To “Hello” it replied {excerpt(reply.text, 300)}")}
