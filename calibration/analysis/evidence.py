"""All that a report is computed from, as parallel arrays: a million ratings take about 25 MB.

A conversation is its position in `Conversations.ids`, a rater theirs in `Evidence.raters`. A mask has one entry per
conversation. Times are seconds since the epoch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from annotate.rubrics.schema import Rubric
from calibration.analysis.earlier import Look
from calibration.stats.arrays import Bools, Floats, Ints

ALL_TRANSCRIPTS = "all transcripts"
FlagWhen = Literal[">=", "<="]


class RatingKind(IntEnum):
    RATING = 0
    EXTRA = 1  # A tie-break or a screening follow-up: decides the verdict, stays out of agreement.
    REPEAT = 2  # The same rater on the same item again: only measures their consistency.
    ADJUDICATION = 3  # Overrides the verdict, and counts nowhere else.


@dataclass(frozen=True)
class Labels:
    """A text for each conversation, as a position in `names`. -1: it has none."""

    names: Sequence[str]
    codes: Ints


@dataclass(frozen=True)
class Conversations:
    """The project's conversations, rated or not. Of a large one's unrated, only some."""

    ids: Sequence[str]
    assistant_turns: Ints  # How many. A per-turn criterion needs a verdict on each.
    scenario: Labels | None = None
    metadata: Mapping[str, Labels] = field(default_factory=dict)
    sealed: Bools | None = None
    left_out: int = 0  # How many more it has. None of those is rated or drawn.


@dataclass(frozen=True)
class Ratings:
    """One criterion's current ratings, less practice, pilot, gold and unblinded ones.

    A rater has at most one RATING or EXTRA for an item.
    """

    answers: Sequence[str]  # Canonical answers, in any order, that `answer` points into.
    conversation: Ints
    turn: Ints  # 0 for the whole conversation.
    rater: Ints
    answer: Ints
    kind: Ints
    time: Floats  # NaN for an imported rating. For an adjudication, only its place in their order.


@dataclass(frozen=True)
class RandomDraw:
    """The finished start of one random order, or what was imported as randomly drawn.

    A conversation that the order has reached belongs here even if it was first rated for another reason: leaving it
    out would bias the draw.
    """

    population: str
    drawn: Bools
    planned: int | None = None  # A size fixed in advance. Nothing is certified before it is reached.


@dataclass(frozen=True)
class FlagRule:
    metric: str
    fingerprint: str
    flag_when: FlagWhen
    threshold: float
    line: Literal["threshold", "verdict", "rank"] = "threshold"  # Fitted, the judge's own, or the riskiest few.
    parts: Sequence[Mapping[str, Any]] = ()  # A combination's weights,
    intercept: float = 0.0  # and what they are added to.


@dataclass(frozen=True)
class Bands:
    """Of a draw by score: the finished start of each band's random order."""

    sizes: Sequence[int]  # When it was drawn: the flagged, the unflagged and the unscored.
    conversation: Ints
    band: Ints
    early: bool  # Easy conversations finish first, and some band has too few yet.


@dataclass(frozen=True)
class ScoreDraw:
    number: int  # Among the study's draws by score, from 1.
    bands: Bands
    rules: Mapping[str, FlagRule]  # By criterion id.


@dataclass(frozen=True)
class Sampling:
    """How the rated conversations came to be rated. One outside every draw and not targeted is of unknown origin."""

    draws: Sequence[RandomDraw] = ()
    targeted: Bools | None = None
    unfinished: Bools | None = None  # Still waiting for ratings, so it has no verdict yet. Imports are finished.
    out_of_agreement: Bools | None = None  # Under screening: all but the share that gets every rater.
    first_rated: Floats | None = None  # When its first rating was stored. NaN or unset: before any metric was tried.
    by_score: Sequence[ScoreDraw] = ()
    banded: Bools | None = None  # Rated because a draw by score took it, for the study or an audit.
    # The quick pass:
    unchecked: Bools | None = None  # It went to the other raters only if the first one called them.
    checked: Bools | None = None  # It went to them by lot, whatever the first one said,
    cleared: Bools | None = None  # and that one saw nothing wrong.


@dataclass(frozen=True)
class Scores:
    conversation: Ints
    turn: Ints  # 0 for the whole conversation.
    value: Floats  # NaN: could not be scored. Use float64, since a threshold is one of these values.


@dataclass(frozen=True)
class ScoredVersion:
    name: str
    scores: Mapping[str, Scores]  # By criterion id. Those under "" are tried on every criterion.
    fingerprint: str = ""
    first_tried: float = 0.0
    trained_on: Bools | None = None
    rewrites: int = 0  # Earlier sets of scores under this fingerprint. Each counts as a version that was tried.
    # By criterion id: the last time that it got scores which a report of misses there could have shaped.
    late: Mapping[str, float] = field(default_factory=dict)
    independent: bool = False  # A lead has stated that it was made with none of the ratings in view.
    # Keyed like `scores`. Of a metric's versions the highest is current, or else the last tried.
    rank: Mapping[str, int] = field(default_factory=dict)
    # By criterion id: the learning set as it was when this version came.
    learned: Mapping[str, Bools] = field(default_factory=dict)
    # By criterion id, where its origin is on record: what else was in view of whoever shaped it.
    seen: Mapping[str, Bools] = field(default_factory=dict)

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.name, self.fingerprint, self.rewrites


@dataclass(frozen=True)
class Audit:
    """Fresh random ratings that check a threshold, and that therefore never help to fit one."""

    name: str
    population: Bools  # All the conversations that were drawn from, rated or not.
    drawn: Bools  # The finished start of the audit's random order.
    rules: Mapping[str, FlagRule] = field(default_factory=dict)  # By criterion id. Missing: the report's best metric.
    unflagged_only: bool = False  # The population holds only what the rule did not flag.
    bands: Bands | None = None  # With these, `population` holds only what was taken. 0.1.0 drew without.
    week: str = ""  # The Monday of a weekly review.


@dataclass(frozen=True)
class Evidence:
    project: str
    rubric: Rubric
    raters: Sequence[str]
    conversations: Conversations
    ratings: Mapping[str, Ratings]  # By criterion id. A criterion may be missing.
    sampling: Sampling = Sampling()
    own_sampling: Mapping[str, Sampling] = field(default_factory=dict)  # For a criterion that was drawn differently.
    metrics: Sequence[ScoredVersion] = ()
    audits: Sequence[Audit] = ()
    looks: int = 1  # Reports made on a growing sample, this one included.
    seconds_per_conversation: float | None = None  # One rater's usual time, for the planner.
    seed: int = 0
    earlier: Mapping[str, Sequence[Look]] = field(default_factory=dict)  # By criterion id, oldest first.
    # Stored evidence replays by the rules that its report was made under. 1: `min_alpha` applied to the whole scale,
    # unscored conversations and looks cost nothing, and only a log of alerts was partly scored.
    # 2: a look at a hopeless metric cost as much as any.
    rules: int = 3

    def sampling_for(self, criterion_id: str) -> Sampling:
        return self.own_sampling.get(criterion_id, self.sampling)
