"""promptfoo's results, as one JSON document or as JSON Lines."""

from collections import Counter
from collections.abc import Iterator

from annotate.files.spelling import label
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.pairs import exchange
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    Measurement,
    conversation,
    last_reply,
    mapping,
    objects,
    present,
)


def recognises(fields: Fields, reading: FileReading) -> bool:
    return bool(_results(fields))


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    for result in sorted(_results(fields), key=_position):
        if (output := mapping(result.get("response")).get("output")) is None:
            reading.source.note("Results with an error in place of a reply were left out.")
            continue
        messages = exchange(mapping(result.get("prompt")).get("raw"), output, reading)
        provider = mapping(result.get("provider"))
        metadata = present({**result, "provider": provider.get("label") or provider.get("id")}, "provider", "vars")
        run = label(fields.get("evalId")) if "testIdx" in result else ""
        name = "-".join(map(str, (run, *_position(result)))) if run else result.get("id")
        found = conversation(name, messages, metadata)
        yield found
        yield from _grades(mapping(result.get("gradingResult")), found)


def _results(fields: Fields) -> list[Fields]:
    listed = objects(mapping(fields.get("results")).get("results") or fields.get("results")) or [fields]
    return [row for row in listed if "raw" in mapping(row.get("prompt")) and {"success", "gradingResult"} & row.keys()]


def _position(result: Fields) -> tuple[int, ...]:
    return tuple(index if isinstance(index := result.get(name), int) else 0 for name in ("testIdx", "promptIdx"))


def _grades(grading: Fields, found: Conversation) -> Iterator[Item]:
    seen: Counter[str] = Counter()
    by_a_person = False
    for part in objects(grading.get("componentResults")):
        assertion = mapping(part.get("assertion"))
        name = label(assertion.get("metric") or assertion.get("type"))
        if assertion.get("type") == "human":
            by_a_person, failed = True, not part.get("pass")
            note = label(part.get("comment"))
            yield Judgment(found.id, 0, "", name, "fail" if failed else "pass", note, last_reply(found), failed)
        elif name:
            seen[name] += 1
            metric = name if seen[name] == 1 else f"{name}-{seen[name]}"
            yield Measurement(found.id, metric, part.get("score"), label(part.get("reason")))
    # With no assertion the overall score is a meaningless 1, and a person's rating overwrites it.
    if seen and not by_a_person:
        yield Measurement(found.id, "promptfoo", grading.get("score"), label(grading.get("reason")))


FORMAT = Format("promptfoo", recognises, parse, telltales=("results", "prompt"))
