"""Scoring stored transcripts, as a job. Nothing that has a current score is scored again."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse

from annotate.accounts.models import Project, User, lock_project
from annotate.files.spelling import storable
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work, held
from annotate.kit.batches import batches
from annotate.kit.database import Among
from annotate.kit.words import counted
from annotate.ratings.models import Rating
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from annotate.transcripts.models import Transcript
from calibration.chat.budget import Budget
from calibration.chat.protocol import ChatError, Prompt
from calibration.scorefile import Score
from calibration.scorers.judge import FAILED
from calibration.scorers.protocol import excerpt
from calibration.scorers.scoring import CriterionScorer, Key, RubricScorer
from calibration.scores.endpoints import chatbot_at, decrypt_key, endpoint_of, pinned, project_scorers
from calibration.scores.fan_out import SharedJob, in_ticks
from calibration.scores.models import Endpoint, StoredScore
from calibration.scores.spending import JobBudget
from calibration.scores.store import current_scores, scores_by, store_scores
from calibration.scores.versions import choose_versions

USUAL_CALLS, MAX_CALLS = 5000, 200_000
ROWS_A_WRITE = 2500
CAUSE = "cause: "


@dataclass(frozen=True)
class ProjectScoring:
    project: Project
    scorers: RubricScorer
    threads: int
    budget: JobBudget

    @classmethod
    def prepare(cls, project: Project, judge: Endpoint | None, job: Job) -> "ProjectScoring":
        """`job` counts the calls, up to the `max_calls` among its arguments."""
        budget = JobBudget(job, job.arguments.get("max_calls", MAX_CALLS))
        scorers = project_scorers(
            project, judge, budget, keep_judged=True, criterion=job.arguments.get("criterion", "")
        )
        return cls(project, scorers, judge.concurrency if judge else 1, budget)

    def plan(self, transcripts: QuerySet[Transcript]) -> Iterable[list[int]]:
        if not self.scorers.metrics:
            raise Refusal("The rubric lists no scorers. Add some to it, or choose a judge.")
        judged = self.scorers.judged if self.scorers.resources.judge else []
        if (calls := calls_needed(self.project, judged, transcripts).total()) > self.budget.cap:
            raise Refusal(
                f"This needs {calls:,} calls to the judge, and the cap is {self.budget.cap:,}, so none was made. "
                "Start again with a higher cap, or score only the rated conversations."
            )
        return batches(list(transcripts.order_by("position").values_list("pk", flat=True)), 50 if calls else 250)

    def score(self, pks: Sequence[int], tell: Callable[[int], None]) -> Counter[str]:
        """As `add_scores`, and counts those that have gained a score too."""
        return self.add_scores(pks, tell) + Counter(gained=self._gained(pks))

    def add_scores(self, pks: Sequence[int], tell: Callable[[int], None]) -> Counter[str]:
        """Counts the conversations: all, those with a gap, and each cause of one."""
        transcripts = Transcript.objects.filter(Among("pk", pks), project=self.project)
        rows = transcripts.values_list("pk", "key", "text__messages", "metadata", "time")
        conversations = {pk: Conversation(key, json.loads(text), about, time) for pk, key, text, about, time in rows}
        ids = {conversation.id: pk for pk, conversation in conversations.items()}
        known = self._known(pks)
        tally: Counter[str] = Counter()
        threads = self.threads if self.scorers.judged else 0
        ticks = in_ticks(
            lambda pk: self.scorers.score(conversations[pk], known[pk]), conversations, threads, self.budget
        )
        with closing(ticks):
            for finished in ticks:
                # Whole conversations go together, so that a crash never leaves one with only some of its turns.
                for batch in batches(finished, max(1, ROWS_A_WRITE // max([1, *map(len, finished)]))):
                    store_scores(self.project, [score for scores in batch for score in scores], ids)
                tally["conversations"] += len(finished)
                for gap in filter(None, map(_first_gap, finished)):
                    tally.update(["unscored", CAUSE + gap])
                tell(tally["conversations"])
        return tally

    def _known(self, pks: Sequence[int]) -> dict[int, dict[Key, list[Score]]]:
        known: dict[int, dict[Key, list[Score]]] = {pk: defaultdict(list) for pk in pks}
        for pk, scores in current_scores(pks).items():
            for score in scores:
                if self.scorers.fingerprints.get(key := (score.metric, score.criterion)) == score.fingerprint:
                    known[pk][key].append(score)
        return known

    def _gained(self, pks: Sequence[int]) -> int:
        """From the rows, so that what an earlier attempt stored counts too."""
        new = StoredScore.objects.filter(transcript__in=pks, created__gte=self.budget.job.created, value__isnull=False)
        ours = new.filter(metric__fingerprint__in=set(self.scorers.fingerprints.values()))
        return ours.values("transcript").distinct().count()


def calls_needed(
    project: Project, judged: Sequence[CriterionScorer], transcripts: QuerySet[Transcript]
) -> Counter[int]:
    """For each conversation, by what it still lacks."""
    calls: Counter[int] = Counter()
    turns = dict(transcripts.values_list("pk", "assistant_turns")) if judged else {}
    for metric in judged:
        stored = scores_by(project, metric).filter(transcript__in=transcripts).values_list("transcript", flat=True)
        done = Counter(stored.filter(value__isnull=False).exclude(turn=WHOLE_CONVERSATION))
        for pk in turns.keys() - (set(stored) - set(stored.filter(value=None))):
            asked = len(turns[pk]) - done[pk] if metric.criterion.scope == "turn" else 1
            calls[pk] += asked * metric.scorer.calls_a_turn
    return calls


def _first_gap(scores: list[Score]) -> str:
    """Its kind of cause. The details may quote the conversation, so they stay with the score and go when it does."""
    reason = next((score.reason or "no score" for score in scores if score.value is None), "")
    return ":".join(reason.split(":")[: 2 if reason.startswith(FAILED) else 1])[:100]


@transaction.atomic
def start_scoring(project: Project, by: User | None, judge: Endpoint | None, **arguments: Any) -> Job:
    """One at a time, since two would pay for the same calls."""
    lock_project(project.pk)
    if project.jobs.filter(kind=score.name, state__in=Job.UNFINISHED).exists():
        raise Conflict("Scoring is already under way, so no more was started. Wait for it, or cancel it.")
    return score.start(project, by, judge=pinned(judge), **arguments)


@job_kind("score", "Scoring", Lane.LONG)
def score(work: Work) -> None:
    """Arguments, all optional: judge, criterion, transcripts, only_rated, max_calls, and the url to go on to."""
    given = work.arguments
    work.progress(0, 0, "Loading the scorers")
    shared_job = SharedJob.join(work, "Scoring")
    scoring = _scoring(shared_job)
    chosen = chosen_transcripts(work.project, given.get("only_rated", False), given.get("transcripts"))
    tally = shared_job.lead(lambda: scoring.plan(chosen), scoring.score, help_score)
    with work.finishing() as outcome:
        choose_versions(work.project, scoring.scorers, work.by)
        work.job.refresh_from_db(fields=["calls"])
        url = given.get("url") or reverse("scores:metrics", args=[work.project.slug])
        outcome.update(summary=_summary(tally, scoring.scorers, work.job.calls), url=url, unscored=tally["unscored"])


def _summary(tally: Counter[str], scorers: RubricScorer, calls: int) -> str:
    total, gained, judge = tally["conversations"], tally["gained"], scorers.resources.judge
    if not total:
        return "There was no conversation to score."
    if gained == total:
        said = [f"Scored {counted(total, 'conversation')}."]
    elif gained:
        said = [f"Scored {gained:,} of {total:,} conversations."]
    else:
        said = [f"Nothing new was scored in {counted(total, 'conversation')}."]
    if judge:
        taken = len({metric.criterion.id for metric in scorers.judged})
        share = f"{taken} of {counted(len(scorers.rubric.criteria), 'criterion', 'criteria')}"
        said.append(f"The judge {judge.name} took {share}, in {counted(calls, 'call')}.")
    elif scorers.resources.absent_judge:
        said.append(f"No judge was called, and the scores of {scorers.resources.absent_judge} stand.")
    if unscored := tally["unscored"]:
        causes = [
            f"{count:,} × {key.removeprefix(CAUSE)}" for key, count in tally.most_common() if key.startswith(CAUSE)
        ]
        said.append(f"{unscored:,} could not be scored in full ({'; '.join(causes[:3]) or 'no cause was kept'}).")
    return " ".join(said)


@job_kind("score.help", "Helping to score", Lane.LONG)
def help_score(work: Work) -> None:
    shared_job = SharedJob.join(work, "Scoring")
    if shared_job.main.unfinished:
        shared_job.take_shares(_scoring(shared_job).score)


def _scoring(shared_job: SharedJob) -> ProjectScoring:
    project = shared_job.work.project
    return ProjectScoring.prepare(
        project, endpoint_of(project, shared_job.main.arguments.get("judge")), shared_job.main
    )


def chosen_transcripts(project: Project, only_rated: bool, pks: Sequence[int] | None = None) -> QuerySet[Transcript]:
    transcripts = Transcript.objects.filter(project=project)
    if only_rated:
        transcripts = transcripts.filter(Exists(Rating.objects.filter(transcript=OuterRef("pk"))))
    return transcripts if pks is None else transcripts.filter(pk__in=pks)


@job_kind("endpoint.try", "Testing an endpoint")
def try_endpoint(work: Work) -> JobOutcome:
    from calibration.chat.responses import Response, blanked
    from calibration.chat.showing import as_received, secrets_in, shortened

    endpoint = endpoint_of(work.project, work.arguments["endpoint"])
    assert endpoint is not None
    greeting = Prompt([{"role": "user", "content": "Hello"}], conversation=uuid4().hex)
    responses, secrets = list[Response](), [decrypt_key(endpoint), *secrets_in(endpoint.address, endpoint.description)]
    try:
        reply = chatbot_at(endpoint, Budget(seconds=min(endpoint.timeout + 5, 90)), responses.append).reply(greeting)
        read, fault = reply.text, "it was cut off at its token limit" if reply.truncated else ""
    except ChatError as error:
        read, fault = "", str(error)
    read = blanked(read, secrets)
    sides = [
        ["Raw response", as_received(responses[-1], secrets) if responses else "None came."],
        ["What we read", "No usable reply." if fault else shortened(read)],
    ]
    back = ["Back to the endpoint", reverse("scores:edit_endpoint", args=[work.project.slug, endpoint.pk])]
    outcome = {"side_by_side": [[title, storable(text)] for title, text in sides], "back": back}
    if fault:
        held(work.job).update(outcome=outcome)
        raise Refusal(storable(f"{endpoint.name} gave no usable reply: {blanked(fault, secrets)}."))
    summary = f"{endpoint.name} works as saved. To “Hello” it replied {excerpt(read, 300)}"
    return outcome | {"summary": storable(summary)}
