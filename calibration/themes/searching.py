"""Finding the conversations that are most like a theme's, by their words and then, with the local model, by meaning."""

import heapq
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from annotate.accounts.models import Project
from annotate.kit.paging import pages
from annotate.kit.progress import Progress
from annotate.ratings.models import Reading
from annotate.ratings.readings import unread
from annotate.ratings.sheet import Quote
from annotate.transcripts.conversation import Message
from calibration.themes.likeness import BY_WORDS, Likeness, Words

LONGEST = 1500  # Characters of one message.
USUAL = 1000  # Conversations that say which words are rare.
MOST_EXAMPLES = 20
SHORTLIST = 300


class Passage(NamedTuple):
    """A reply, with what the user said before it."""

    turn: int
    text: str


def passages_of(messages: Sequence[Message]) -> list[Passage]:
    """With no system prompt, which would make all conversations alike."""
    found, said = [], list[str]()
    for turn, message in enumerate(messages, 1):
        said += [message["content"][:LONGEST]] * (message["role"] in ("user", "assistant"))
        if message["role"] == "assistant" or turn == len(messages):
            found.append(Passage(turn, "\n".join(said)))
            said = []
    return found


def _meant_by(reading: Reading, likeness: Likeness) -> str:
    """The passage that its reader quoted, or else the one that is most like the note."""
    passages = passages_of(reading.transcript.messages)
    if reading.quote:
        return next(each.text for each in passages if each.turn >= Quote.read(reading.quote).turn)
    return passages[int(likeness.between([reading.note, *(each.text for each in passages)])[0, 1:].argmax())].text


def find_like(
    project: Project, notes: Sequence[Reading], likeness: Likeness, size: int, progress: Progress
) -> list[tuple[int, int]]:
    """Unread transcripts, each with the turn that is most alike, best first. It reads them all, a page at a time."""
    notes, candidates = notes[:MOST_EXAMPLES], unread(project)
    examples = [_meant_by(each, likeness) for each in notes]
    usual = project.transcripts.order_by("position").values_list("text__messages", flat=True)[:USUAL]
    words = Words([each.text for stored in usual for each in passages_of(json.loads(stored))])
    wanted = words.vectors([*examples, *(f"{each.note} {each.quoted}" for each in notes)]).sum(axis=0)

    def best_passages() -> Iterator[tuple[float, int, Passage]]:
        done, total, seen = 0, candidates.count(), {each.transcript.sha256 for each in notes}
        for page in pages(candidates, "pk", "sha256", "text__messages", size=200):
            progress(done := done + len(page), total, "Searching")
            for pk, sha256, stored in page:
                if sha256 not in seen and (passages := passages_of(json.loads(stored))):
                    seen.add(sha256)
                    scores = words.vectors([each.text for each in passages]) @ wanted
                    yield float(scores.max()), pk, passages[int(scores.argmax())]

    found = [each for each in heapq.nlargest(SHORTLIST, best_passages()) if each[0] > 0]
    if found and likeness is not BY_WORDS:
        progress(0, 0, "Comparing the closest by meaning")
        cosines = likeness.between([*examples, *(passage.text for _, _, passage in found)])
        found = [found[at] for at in np.argsort(-cosines[: len(examples), len(examples) :].mean(axis=0), kind="stable")]
    return [(pk, passage.turn) for _, pk, passage in found[:size]]
