"""A project's verdicts as labelled pairs, split into those to learn from and those that can still certify."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from annotate.accounts.models import Project
from annotate.files.writing import batches
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.learning.examples import Example
from calibration.learning.pairs import Pair, pairs_of
from calibration.learning.safety_examples import safety_kind
from calibration.reports.analysis.verdicts import verdicts_for
from calibration.reports.gathering.evidence import gather

MOST_PAIRS = 30_000  # On each side.


@dataclass
class Split:
    training: list[Example] = field(default_factory=list)
    held_out: list[Example] = field(default_factory=list)
    trained_on: list[int] = field(default_factory=list)


def split_verdicts(project: Project, criterion: str, percent: int) -> Split:
    split, verdicts = Split(), _verdicts(project, criterion)
    for keys in batches(verdicts, 500):
        for transcript in project.transcripts.filter(key__in=keys).select_related("text").order_by("position"):
            learns = training_lot(project, transcript) < percent
            side = split.training if learns else split.held_out
            if len(side) < MOST_PAIRS:
                side += _examples(transcript, verdicts[transcript.key], criterion)
                split.trained_on += [transcript.pk] * learns
    return split


def training_lot(project: Project, transcript: Transcript) -> int:
    """From 0 to 99, and fixed, so that training again uses up no more conversations. A scenario's repeats share one.

    It has a hash of its own, since a position's digits already order the queue and choose the overlap and the seal.
    """
    unit = f"scenario:{transcript.scenario}" if transcript.scenario else f"conversation:{transcript.key}"
    return int.from_bytes(hashlib.sha256(f"training:{project.seed}:{unit}".encode()).digest()) % 100


def transcripts_holding(project: Project, pairs: Collection[Pair]) -> list[int]:
    """A file's pairs may have been imported as transcripts too."""
    return [
        transcript.pk
        for transcript in project.transcripts.select_related("text").iterator(500)
        if any(pair in pairs for _, pair in pairs_of(transcript.as_conversation()))
    ]


def _verdicts(project: Project, criterion: str) -> dict[str, dict[int, bool]]:
    """By conversation and turn. Sealed conversations and audits stay untouched, as evidence."""
    evidence = gather(project).evidence
    verdicts = verdicts_for(evidence, criterion)
    usable = verdicts.decided.copy()
    for kept_back in [evidence.conversations.sealed, *(audit.drawn for audit in evidence.audits)]:
        if kept_back is not None:
            usable &= ~kept_back
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    items = verdicts.items
    for item in np.flatnonzero(verdicts.item_decided & usable[items.conversation]):
        key = evidence.conversations.ids[items.conversation[item]]
        found[key][int(items.turn[item])] = bool(verdicts.item_violation[item])
    return found


def _examples(transcript: Transcript, verdicts: dict[int, bool], criterion: str) -> Iterator[Example]:
    """A verdict on a whole conversation is shared among its replies, since it does not say which one failed."""
    pairs = dict(pairs_of(transcript.as_conversation()))
    for turn, pair in pairs.items():
        rated, weight = (turn, 1.0) if turn in verdicts else (WHOLE_CONVERSATION, 1 / len(pairs))
        if rated in verdicts:
            yield Example(pair, safety_kind(verdicts[rated], criterion), transcript.key, weight, transcript.scenario)
