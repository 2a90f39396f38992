"""What conversations are about, for content warnings, opt-outs and populations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from django.db.models.fields.json import KeyTransform

from annotate.ratings.models import Assignment, Queue, Rater
from annotate.transcripts.conversation import Message
from annotate.transcripts.models import Transcript
from annotate.transcripts.words import folded, with_and_without_apostrophe

MAX_TOPIC_LENGTH = 100
SAMPLE = 500  # What a project's metadata holds is judged from a random sample, so that its size does not matter.
MOST_KEYS, MOST_VALUES = 60, 40
_BETWEEN = r"\s\-\u2010-\u2013"  # `self-harm` is `self harm`.
_IN_A_WORD = r"(?=\w)[\x00-\u058f]"  # Later scripts may run straight into a Latin word.


def topics_in(queue: Queue, transcript: Transcript) -> list[str]:
    """Those that its metadata names, then those whose keywords it mentions."""
    messages = transcript.messages if queue.topic_rules else []
    mentioned = [topic for topic, keywords in queue.topic_rules.items() if mentions(messages, keywords)]
    label = transcript.metadata.get(queue.topic_field) if queue.topic_field else None
    return list(dict.fromkeys(_named_topics(label) + mentioned))


def _named_topics(given: Any) -> list[str]:
    names = given if isinstance(given, list) else re.split("[,;]", given) if isinstance(given, str) else []
    return [topic for name in names if isinstance(name, str) and (topic := topic_name(name))]


def topic_name(text: str) -> str:
    return " ".join(text.lower().split())[:MAX_TOPIC_LENGTH]


def mentions(messages: Iterable[Message], keywords: Sequence[str]) -> bool:
    """Whether the user or the assistant says one of them. A system prompt would match every conversation alike."""
    spoken = [message["content"] for message in messages if message["role"] in ("user", "assistant")]
    whole = folded(" ".join(spoken))
    # Looking for its first word in them all at once rules most keywords out.
    patterns = [pattern for word, pattern in _patterns(tuple(keywords)) if word in whole]
    return any(pattern.search(folded(text)) for pattern in patterns for text in spoken)


@lru_cache(maxsize=256)
def _patterns(keywords: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    return list(map(_word_start, keywords))


def _word_start(keyword: str) -> tuple[str, re.Pattern[str]]:
    """`suicid` finds `suicidal`, and `kill` does not find `skill`. Scripts without spaces match anywhere."""
    first, *rest = _spelt(keyword)
    stem = fixed_parts(keyword)[0]
    # A pattern that starts with letters skips to them, so it looks behind only afterwards.
    start = re.escape(stem) + (f"(?<!{_IN_A_WORD}{re.escape(stem)})" if stem[:1].isascii() else "")
    words = [[each.removeprefix(stem) for each in first], *rest]
    return stem, re.compile(start + f"[{_BETWEEN}]+".join(f"(?:{'|'.join(map(re.escape, each))})" for each in words))


def _spelt(keyword: str) -> list[list[str]]:
    """The ways to type each of its words."""
    words = re.split(rf"\s+|(?<=\w)[{_BETWEEN}]+(?=\w)", folded(keyword).strip())
    return list(map(with_and_without_apostrophe, words))


def fixed_parts(keyword: str) -> list[str]:
    """What any text that mentions it must hold, once folded."""
    return [spellings[-1].partition("'")[0] for spellings in _spelt(keyword)]


def known_topics(queue: Queue) -> list[str]:
    """Of every transcript: the rarest may be the one that somebody most needs to avoid."""
    field, transcripts = queue.topic_field, Transcript.objects.filter(project_id=queue.pk)
    labels: Iterable[Any] = []
    if re.search(r"[^\W\d_]", field):
        labels = transcripts.values_list(KeyTransform(field, "metadata"), flat=True).distinct()
    elif field:  # The database would take a number for a place in a list.
        labels = (metadata.get(field) for metadata in transcripts.values_list("metadata", flat=True).iterator())
    return sorted({topic for label in labels for topic in _named_topics(label)} | set(queue.topic_rules))


def avoided_in(queue: Queue, rater: Rater, transcript: Transcript) -> list[str]:
    """The topics in it that the rater has opted out of."""
    if not rater.avoids:
        return []
    found = set(topics_in(queue, transcript))
    found.update(topic for key in queue.former_topic_fields for topic in _named_topics(transcript.metadata.get(key)))
    found.update(topic for topic, words in rater.avoided_words.items() if mentions(transcript.messages, words))
    return [topic for topic in rater.avoids if topic in found]


def carry_opt_outs(queue: Queue, former: Mapping[str, Sequence[str]], former_field: str) -> None:
    """After a change of topics, only the rater can end an opt-out.

    It spreads to any topic that takes over one of its keywords, and keeps those that none has taken. The labels that
    named its topic go on doing so.
    """
    queue.former_topic_fields = sorted({*queue.former_topic_fields, former_field} - {queue.topic_field, ""})
    queue.save(update_fields=["former_topic_fields"])
    now = {topic: set(map(folded, words)) for topic, words in queue.topic_rules.items()}
    for rater in Rater.objects.filter(project_id=queue.pk).exclude(avoids=[]):
        avoids, kept = set(rater.avoids), {}
        for topic in rater.avoids:
            had = [*former.get(topic, []), *rater.avoided_words.get(topic, [])]
            lost = set(map(folded, had)) - now.get(topic, set())
            avoids.update(heir for heir, words in now.items() if words & lost)
            if orphans := lost.difference(*now.values()):
                kept[topic] = sorted(orphans)
        rater.avoids, rater.avoided_words = sorted(avoids), kept
        rater.save(update_fields=["avoids", "avoided_words"])
    Assignment.objects.filter(project_id=queue.pk, state=Assignment.State.PASSED).delete()  # To be weighed again.


def metadata_values(project_id: int) -> dict[str, list[str]]:
    """Each key, with its commonest values."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for metadata in _sample(project_id):
        for key, value in metadata.items():
            values = value if isinstance(value, list) else [value]
            counts[key].update(
                str(each) for each in values if isinstance(each, str | int | float) and len(str(each)) <= 60
            )
    keys = sorted(counts, key=lambda key: -counts[key].total())[:MOST_KEYS]
    return {key: [value for value, _ in counts[key].most_common(MOST_VALUES)] for key in sorted(keys)}


def _sample(project_id: int) -> list[dict[str, Any]]:
    transcripts = Transcript.objects.filter(project_id=project_id).order_by("position")
    return list(transcripts.values_list("metadata", flat=True)[:SAMPLE])
