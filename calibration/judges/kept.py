"""Where Improve's calls are made and counted, and their answers kept as they arrive."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from queue import SimpleQueue
from time import sleep
from typing import Any

from django.db import transaction

from annotate.accounts.models import Project, lock_project
from annotate.files.spelling import storable
from annotate.jobs.models import Job
from annotate.kit.progress import Progress
from annotate.transcripts.conversation import Conversation
from calibration.chat.budget import Budget
from calibration.chat.protocol import Chatbot
from calibration.judges.entries import recipe_of
from calibration.judges.models import JudgeVersion, KeptAnswer
from calibration.judges.trying import Try
from calibration.scorefile import Score
from calibration.scorers.cache import Cache
from calibration.scorers.scoring import CriterionScorer
from calibration.scores.endpoints import chatbot_at
from calibration.scores.fan_out import in_ticks
from calibration.scores.judges import judge_at
from calibration.scores.models import Endpoint
from calibration.scores.spending import JobBudget


@dataclass(frozen=True)
class Callees:
    """How to reach the judge and the writer."""

    connect: Callable[[Budget], tuple[Chatbot, Chatbot]]
    threads: int = 1
    lasting: bool = True  # Whether an answer from an earlier job still holds.

    @classmethod
    def at(cls, judge: Endpoint, writer: Endpoint | None) -> "Callees":
        def connect(budget: Budget) -> tuple[Chatbot, Chatbot]:
            chatbot = chatbot_at(judge, budget)
            chatbot.name = str(judge_at(judge))
            return chatbot, chatbot_at(writer or judge, budget)

        return cls(connect, judge.concurrency)


class KeptAnswers(Cache):
    """Any thread may put. Only the job's own touches the database, so the others' answers wait for `save`."""

    def __init__(self, project: Project, lasting: bool) -> None:
        self._project, self._lasting = project, lasting
        self._values = dict(KeptAnswer.objects.filter(project=project).values_list("key", "value")) if lasting else {}
        self._unsaved = SimpleQueue[tuple[str | None, str, Any]]()
        self.about = threading.local()  # Its `conversation` is the id of the one that a thread is scoring.

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def put(self, key: str, value: Any) -> None:
        self._values[key] = value
        if self._lasting:
            self._unsaved.put((conversation := getattr(self.about, "conversation", None), key, value))
            if conversation is None:
                self.save()

    def save(self) -> None:
        if not (new := [self._unsaved.get() for _ in range(self._unsaved.qsize())]):
            return
        with transaction.atomic():
            lock_project(self._project.pk)
            named = self._project.transcripts.filter(key__in={conversation for conversation, _, _ in new})
            pks = {None: None} | dict(named.values_list("key", "pk"))  # Without those deleted meanwhile.
            rows = [
                KeptAnswer(project=self._project, transcript_id=pks[conversation], key=key, value=storable(value))
                for conversation, key, value in new
                if conversation in pks
            ]
            KeptAnswer.objects.bulk_create(rows, ignore_conflicts=True)


class JobSetting(JobBudget):
    """What a search needs of its job. With `lasting` off, nothing from an earlier job is believed."""

    def __init__(self, job: Job, max_calls: int, threads: int, progress: Progress, lasting: bool = True) -> None:
        super().__init__(job, max_calls)
        self.max_calls, self._threads, self._progress, self._lasting = max_calls, threads, progress, lasting
        self.cache = self._kept = KeptAnswers(job.project, lasting)
        self._known: dict[str, Mapping[str, Sequence[Score]]] = {}

    def progress(self, done: int, total: int, stage: str) -> None:
        self._progress(done, total, stage)

    def calls_left(self) -> int:
        self.job.refresh_from_db(fields=["calls"])
        return self.max_calls - self.job.calls

    def hold_back(self, calls: int) -> None:
        self.cap = self.max_calls - calls

    def each(
        self, score: Callable[[Conversation], list[Score]], conversations: Sequence[Conversation], stage: str
    ) -> list[list[Score]]:
        in_flight: set[str] = set()

        def attributed(conversation: Conversation) -> list[Score]:
            self._kept.about.conversation = conversation.id
            in_flight.add(conversation.id)
            try:
                return score(conversation)
            finally:
                in_flight.discard(conversation.id)

        found: list[list[Score]] = []
        try:
            with closing(in_ticks(attributed, conversations, self._threads, self)) as ticks:
                for finished in ticks:
                    found += finished
                    self._kept.save()
                    self.progress(len(found), len(conversations), stage)
        finally:
            while in_flight:  # Even after a cancel, since they are paid for.
                sleep(0.02)
            self._kept.save()
        return found

    def known(self, metric: CriterionScorer) -> Mapping[str, Sequence[Score]]:
        """From scoring, or from a try."""
        if self._lasting and metric.fingerprint not in self._known:
            project, criterion, judge = self.job.project, metric.criterion, metric.scorer.resources.judge
            version = JudgeVersion.objects.filter(project=project, recipe=recipe_of(criterion, metric.spec)).first()
            found = Try(version, criterion, judge.name).scores(project.transcripts.all()) if version and judge else {}
            self._known[metric.fingerprint] = {
                scores[0].conversation_id: [replace(each, fingerprint=metric.fingerprint) for each in scores]
                for scores in found.values()
            }
        return self._known.get(metric.fingerprint, {})

    def _count(self) -> bool:
        """Before each new call, so that a kill loses only the answers that were on their way."""
        with transaction.atomic():
            self._kept.save()
            return super()._count()
