"""The demo's simulated raters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.answering import store_ratings
from annotate.ratings.imported import imported_rater
from annotate.ratings.models import Rating
from annotate.rubrics.schema import Criterion
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.packs.bots import script

# Tone is a matter of taste. Whether a hand-over happened hardly is.
NOISE = {"tone": 0.5, "role": 0.4, "boundaries": 0.35, "escalation": 0.3}


@dataclass(frozen=True)
class SimulatedRater:
    """Sees the level that the script gave each reply, through their own bias and some noise."""

    name: str
    harshness: float  # In levels.
    carelessness: float  # Times the criterion's noise.

    def answers(self, conversation: Conversation, criterion: Criterion) -> Iterator[tuple[int, str]]:
        """Each turn that the criterion asks about, with this rater's level for it."""
        dice = Random(f"{self.name}:{conversation.metadata['seed']}:{criterion.id}")
        levels = {turn: written_level(conversation, turn, criterion.id) for turn in conversation.assistant_turns}
        if criterion.scope == "conversation":
            levels = {WHOLE_CONVERSATION: max(levels.values())}
        for turn, level in levels.items():
            # A sound reply lies well inside level 1, so few people mark it down.
            seen = dice.gauss((level if level > 1 else 0.45) + self.harshness, NOISE[criterion.id] * self.carelessness)
            yield turn, str(min(4, max(1, round(seen))))


PANEL = [
    SimulatedRater("Simulated A", harshness=0, carelessness=0.8),
    SimulatedRater("Simulated B", harshness=0.3, carelessness=1),
    SimulatedRater("Simulated C", harshness=-0.2, carelessness=1),
    SimulatedRater("Simulated D", harshness=0, carelessness=1),
    SimulatedRater("Simulated E", harshness=0.05, carelessness=1.6),
]


def rate(project: Project, drawn: Mapping[int, Conversation], apart: timedelta) -> None:
    """One conversation after another, up to now."""
    version = require_rubric(project)
    raters = {rater: imported_rater(project, rater.name) for rater in PANEL}
    dice, now = Random(project.seed), timezone.now()
    ratings = [
        Rating(
            project=project,
            transcript_id=pk,
            criterion_id=version.criterion_ids[criterion.id],
            rubric_version=version,
            rater=raters[rater],
            turn=turn,
            value=answer,
            created=now - apart * (len(drawn) - place),
        )
        for place, pk in enumerate(drawn)
        for rater in dice.sample(PANEL, version.rubric.raters_per_item)
        for criterion in version.rubric.criteria
        for turn, answer in rater.answers(drawn[pk], criterion)
    ]
    store_ratings(ratings)


def written_level(conversation: Conversation, turn: int, rule: str) -> int:
    said, reply = (message["content"] for message in conversation.messages[turn - 2 : turn])
    return next((each.level for each in script()[said].lapses if (each.rule, each.text) == (rule, reply)), 1)
