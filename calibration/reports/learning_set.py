"""A criterion's learning set: the rated conversations that a judge may learn from. The rest are kept to certify it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.batches import batches
from annotate.kit.database import Among, snapshot
from annotate.kit.words import counted
from annotate.ratings.draws import ask_another_rating
from annotate.ratings.models import Rating
from annotate.ratings.outcomes import AskedAgain
from annotate.ratings.sheet import Quote
from annotate.refusals import Refusal
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.models import Transcript
from calibration.analysis.splitting import choose_for_learning, violations_needed
from calibration.analysis.study import Study
from calibration.reports.gathering import gather
from calibration.reports.models import SetAside
from calibration.reports.sealing import first_look_transcripts, learning_transcripts, seal_the_rest, standing_seal
from calibration.stats.arrays import Bools, Ints


@dataclass(frozen=True)
class Answer:
    rater: str
    turn: int  # 0: the whole conversation.
    value: str
    title: str
    is_violation: bool
    note: str
    quote: str
    is_adjudication: bool


@dataclass(frozen=True)
class Example:
    transcript: Transcript
    conversation: Conversation
    violation: bool
    turns: dict[int, bool]  # Whether each rated turn is a violation. 0: the whole conversation.
    cluster: int  # Shared by a scenario's repeats, a conversation's parts, and identical texts.
    answers: list[Answer]


class LearningSet:
    """As it stands. It is empty until `set_aside` has been called."""

    def __init__(self, project: Project, criterion_id: str) -> None:
        with snapshot():
            self.project, self.gathered = project, gather(project)
            self.study = Study(self.gathered.evidence, criterion_id)
            self.criterion = self.study.criterion
            self.pks = self.gathered.pks
            gathered = Transcript.objects.filter(Among("pk", self.pks.tolist()))
            # In the evidence's order.
            rows = sorted(gathered.values_list("key", "pk", "sha256", "scenario", "continues"))
            self.texts = [row[2:4] for row in rows]
            self._firsts = [row[4] or row[0] for row in rows]
            self.aside = self._among(learning_transcripts(project, self.criterion.id))
            self.read = self._among(first_look_transcripts(project))
        self.members = self.aside & self.study.everything & ~self.study.audited & ~self.study.sealed

    def __len__(self) -> int:
        return int(self.members.sum())

    @property
    def violations(self) -> int:
        return self.study.violations_in(self.members)

    @property
    def clean(self) -> int:
        return len(self) - self.violations

    def examples(self) -> Iterator[Example]:
        """In a fixed random order, a cluster's together."""
        rows = np.flatnonzero(self.members)
        for batch in batches(rows[np.argsort(self._lots[rows], kind="stable")].tolist(), 200):
            pks, given = self.pks[batch].tolist(), defaultdict(list)
            transcripts = self.project.transcripts.select_related("text").in_bulk(pks)
            pool = self.gathered.rubric_version.criterion_ids[self.criterion.id]
            ratings = Rating.objects.filter(transcript__in=pks, criterion=pool, current=True)
            counting = ratings.filter(kind__in=[*Rating.VOTES, Rating.Kind.ADJUDICATION]).select_related("rater")
            for rating in counting.order_by("turn", "pk"):
                given[rating.transcript_id].append(rating)
            for row, pk in zip(batch, pks, strict=True):
                if transcript := transcripts.get(pk):  # Not deleted meanwhile.
                    conversation, violation = transcript.as_conversation(), bool(self.study.verdicts.violation[row])
                    answers = [self._answer(rating, conversation) for rating in given[pk]]
                    yield Example(transcript, conversation, violation, self.turns(row), int(self._lots[row]), answers)

    def turns(self, row: int) -> dict[int, bool]:
        verdicts = self.study.verdicts
        items = range(*np.searchsorted(verdicts.items.conversation, [row, row + 1]))
        return {
            int(verdicts.items.turn[i]): bool(verdicts.item_violation[i]) for i in items if verdicts.item_decided[i]
        }

    @cached_property
    def needed(self) -> int:
        return violations_needed(self.study)

    def topped_up(self, percent: int = 0) -> Bools:
        """What it would hold after `set_aside`. A share that was sealed by hand gives nothing."""
        chosen = choose_for_learning(self.study, self._lots, self.members | self.read, self.needed, percent)
        if (seal := standing_seal(self.project)) and seal.percent:
            chosen &= ~self.study.sealed
        return chosen | self.members

    def with_repeats(self, conversations: Bools) -> Bools:
        return np.isin(self._lots, self._lots[conversations])

    def _among(self, transcripts: QuerySet[Transcript]) -> Bools:
        return np.isin(self.pks, np.fromiter(transcripts.values_list("pk", flat=True), np.int64))

    def _answer(self, rating: Rating, conversation: Conversation) -> Answer:
        quote = Quote.read(rating.quote).text(conversation.messages) if rating.quote else ""
        said = rating.title_in(self.criterion), self.criterion.is_violation(rating.value), rating.note, quote
        return Answer(rating.rater.name, rating.turn, rating.value, *said, rating.kind == Rating.Kind.ADJUDICATION)

    @cached_property
    def _lots(self) -> Ints:
        """Fixed, and the same for every criterion. It has a hash of its own, since positions order the queue."""
        ids, first = self.study.evidence.conversations.ids, dict[tuple[str, str], int]()
        links = [
            (row, first.setdefault(shared, row))
            for row, (sha256, scenario) in enumerate(self.texts)
            for shared in (("text", sha256), ("scenario", scenario), ("conversation", self._firsts[row]))
            if shared[1]
        ]
        ends = np.array(links, np.int64).reshape(-1, 2).T
        groups = connected_components(coo_array((np.ones(len(links)), tuple(ends)), (len(ids), len(ids))))[1]
        lots = []
        for row in np.unique(groups, return_index=True)[1].tolist():
            unit = f"scenario:{scenario}" if (scenario := self.texts[row][1]) else f"conversation:{ids[row]}"
            lots.append(int.from_bytes(hashlib.sha256(f"training:{self.project.seed}:{unit}".encode()).digest()))
        return np.array([lot % 10**18 for lot in lots], np.int64)[groups]


def set_aside(project: Project, criterion_id: str, by: User | None, percent: int = 0) -> LearningSet:
    """Fixes the learning set, or adds to it what has been chosen since. With a percent, at least that share."""
    found = LearningSet(project, criterion_id)
    new = found.topped_up(percent) & ~found.members
    if not (new.any() or (len(found) and standing_seal(project) is None)):
        return found
    own, texts = {"project": project, "criterion": found.criterion.id}, {found.texts[row] for row in new.nonzero()[0]}
    with transaction.atomic():
        lock_project(project.pk)
        present = project.transcripts.filter(Among("pk", found.pks[new | found.members].tolist()))  # Not deleted.
        seal_the_rest(project, list(present.values_list("pk", flat=True)))
        rows = [SetAside(**own, sha256=sha256, scenario=scenario) for sha256, scenario in sorted(texts)]
        SetAside.objects.bulk_create(rows, ignore_conflicts=True)
        if rows:
            said = f"Set {counted(int(new.sum()), 'conversation')} aside for learning {found.criterion.id}"
            record(project, by, "learning.set_aside", said)
    return LearningSet(project, criterion_id)


def send_back(transcript: Transcript, criterion_id: str, by: User | None) -> AskedAgain:
    """To one more rater, who is not told why. Rating only the rest's misses again would flatter a judge."""
    if not learning_transcripts(transcript.project, criterion_id).filter(pk=transcript.pk).exists():
        raise Refusal(f"{transcript.key} is not set aside for learning, so it was not sent back.")
    return ask_another_rating(transcript.project, by, transcript)
