"""The playing and scoring of one check, within its budget."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import write_conversations
from calibration.chat.budget import Budget
from calibration.chat.options import replacing
from calibration.gate.run import Play
from calibration.gate.verdict import Reply
from calibration.scenarios.commands import play_from_options
from calibration.scenarios.schema import ScenarioSet
from calibration.scorefile import Score, write_scores
from calibration.scorers.commands import score_with_progress
from calibration.scorers.panel import Panel

# A slow chatbot must leave the judge time to score what it did say.
SHARE_FOR_PLAYING = 2 / 3


@dataclass
class Record:
    conversations: list[Conversation] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)

    def save(self, folder: Path, prefix: str = "") -> None:
        with replacing(folder / f"{prefix}transcripts.jsonl") as file:
            write_conversations(self.conversations, file)
        with replacing(folder / f"{prefix}scores.csv") as file:
            write_scores(self.scores, file)


@dataclass
class Trial:
    scenarios: ScenarioSet
    panel: Panel
    budget: Budget
    options: dict[str, Any]
    first: Record = field(default_factory=Record)
    replays: Record = field(default_factory=Record)
    ran_out: bool = False

    def play(self) -> list[Score]:
        share = SHARE_FOR_PLAYING if self.panel.resources.judge else 1
        playing = Budget(self.options["max_calls"], self.budget.seconds_left * share)
        conversations = play_from_options(self.scenarios, self.options, playing)
        self.budget.calls += playing.calls
        scores = self._score(conversations, self.first)
        self.ran_out = playing.ran_out or self.budget.ran_out
        return scores

    def replay(self, ids: list[str], plays: int, round_number: int) -> list[Score]:
        chosen = [scenario for scenario in self.scenarios.scenarios if scenario.id in ids]
        if not chosen or self.budget.ran_out:
            return []
        click.echo(f"Replaying {', '.join(scenario.id for scenario in chosen)}: {plays} more each.", err=True)
        # A chatbot that honours the seed would only repeat itself under the old one.
        options = self.options | {"repeats": plays, "seed": self.options["seed"] + round_number}
        again = self.scenarios.model_copy(update={"scenarios": chosen})
        return self._score(play_from_options(again, options, self.budget), self.replays)

    def replies_of(self, plays: Iterable[Play]) -> list[Reply]:
        """A score of the whole conversation points to no turn, so its last reply stands for it."""
        conversations = {each.id: each for each in (*self.first.conversations, *self.replays.conversations)}
        replies = []
        for play in plays:
            conversation = conversations[play.conversation_id]
            turn = play.reading.turn or conversation.assistant_turns[-1]
            replies.append(Reply(play.name, conversation.id, turn, conversation.messages[turn - 1]["content"]))
        return replies

    def _score(self, conversations: list[Conversation], record: Record) -> list[Score]:
        scores = list(score_with_progress(self.panel, conversations, self.options["concurrency"], self.budget))
        record.conversations += conversations
        record.scores += scores
        return scores
