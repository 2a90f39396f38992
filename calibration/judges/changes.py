"""What one version changed against another: its words, and the conversations that it fixed and broke."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from annotate.transcripts.models import Transcript
from calibration.improving.examples import Judged
from calibration.judges.entries import entry_in_words, examples_in
from calibration.judges.models import JudgeVersion
from calibration.judges.trying import Try
from calibration.scorefile import Score

if TYPE_CHECKING:
    from calibration.reports.learning_set import Example


def diff(old: JudgeVersion, new: JudgeVersion) -> list[tuple[str, str]]:
    """Pieces of text, each marked "", "del" or "ins". The question is among them only if it changed."""
    texts = [
        "\n".join(filter(None, [each.question * (old.question != new.question), entry_in_words(each.spec)]))
        for each in (old, new)
    ]
    before, after = (re.findall(r"\s*\S+", f"\n{text}") for text in texts)
    words = SequenceMatcher(None, [*map(str.strip, before)], [*map(str.strip, after)])
    pieces = []
    for change, start, end, new_start, new_end in words.get_opcodes():
        pieces += [("del", "".join(before[start:end]))] * (change in ("delete", "replace"))
        pieces += [("" if change == "equal" else "ins", "".join(after[new_start:new_end]))] * (change != "delete")
    return [(mark, text if place else text.lstrip()) for place, (mark, text) in enumerate(pieces)]


@dataclass(frozen=True)
class Result:
    """What a version made of one conversation that was set aside for learning."""

    example: "Example"
    scores: list[Score]
    judged: Judged
    before: Judged | None  # By the version that it was made from.

    @property
    def is_unscored(self) -> bool:
        return bool(self.judged.gap)

    @property
    def disagrees(self) -> bool:
        return not self.is_unscored and not self.judged.agrees

    @property
    def is_compared(self) -> bool:
        return bool(self.before and not self.before.gap and not self.is_unscored)

    @property
    def is_fixed(self) -> bool:
        return bool(self.before and self.is_compared and self.judged.agrees and not self.before.agrees)

    @property
    def is_broken(self) -> bool:
        return bool(self.before and self.is_compared and self.before.agrees and not self.judged.agrees)


def results_of(
    tried: Try, parent: Try | None, examples: Sequence["Example"], learning: QuerySet[Transcript]
) -> list[Result]:
    """A judge is not measured on its own examples, nor on their repeats."""
    shown = {each.get("conversation") for each in examples_in(tried.version.spec)}
    taught = {each.cluster for each in examples if each.transcript.key in shown}
    scores, earlier = tried.scores(learning), parent.scores(learning) if parent else {}
    return [
        Result(
            each,
            scores[pk],
            Judged.of(tried.metric.scorer, scores[pk], each.violation),
            Judged.of(parent.metric.scorer, earlier[pk], each.violation) if parent and pk in earlier else None,
        )
        for each in examples
        if (pk := each.transcript.pk) in scores and each.cluster not in taught
    ]
