"""Scoring with a rubric file, for the commands and for a user's own program."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self

from annotate.files.source import Source
from annotate.files.spelling import Unreadable, storable
from annotate.refusals import Refusal
from annotate.rubrics.schema import read_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.messages import read_messages
from annotate.transcripts.formats.records import FileReading
from calibration.chat.protocol import Chatbot
from calibration.scorefile import Score
from calibration.scorers.cache import Cache
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer

JUDGE_KEY = "CALIBRATER_JUDGE_KEY"


class LiveScorer:
    """Scores one conversation at a time, for monitoring. Load it once; threads may share it."""

    def __init__(self, scorers: RubricScorer) -> None:
        self._scorers = scorers

    @classmethod
    def load(
        cls,
        rubric: str | PathLike[str],
        *,
        judge: str | None = None,
        judge_model: str | None = None,
        timeout: float = 60,
    ) -> Self:
        from calibration.chat.connect import connect

        chatbot = connect(judge, judge_model, key_variable=JUDGE_KEY, timeout=timeout) if judge else None
        return cls(load_scorers(Path(rubric), chatbot))

    def score(self, messages: Iterable[dict[str, Any]], conversation_id: str = "live") -> list[Score]:
        """Takes OpenAI or Anthropic messages. What cannot be scored has the value None, and its reason says why."""
        try:
            read = read_messages(storable(list(messages)), FileReading(Source(Path(), "the messages")))
        except Unreadable as error:
            raise ValueError(str(error)) from error
        return self._scorers.score(Conversation(conversation_id, read))


def load_scorers(rubric: Path, judge: Chatbot | None = None, cache: Cache | None = None) -> RubricScorer:
    def locate_model(name: str) -> str:
        folder = rubric.parent / Path(name).expanduser()
        return str(folder.resolve()) if folder.is_dir() else name

    scorers = RubricScorer(read_rubric(rubric), Resources(judge, locate_model, cache=cache or Cache()))
    if not scorers.metrics:
        raise Refusal(f"{rubric} lists no scorers. Add some, or name a judge and its model.")
    scorers.fingerprints  # noqa: B018  A missing model is refused now, before anything is paid for.
    return scorers
