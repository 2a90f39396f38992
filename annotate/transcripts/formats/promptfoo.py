"""promptfoo's results, as one JSON document or as JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterator

from annotate.files.json_rows import decoded
from annotate.files.spelling import label
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.formats.messages import looks_like_messages, read_messages
from annotate.transcripts.formats.pairs import exchange
from annotate.transcripts.formats.parts import text_of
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

# How older versions, and code that graders run, report a failure: as a score of 0 with such a reason.
_FAILURE = re.compile(
    r"API (call )?error|Could not (extract JSON|perform remote grading)|No output$|[\w-]+ produced malformed response"
    r"|Custom function threw error|(Python|Ruby) code execution failed|(Scoring function|Webhook) error"
)


def recognises(fields: Fields, reading: FileReading) -> bool:
    return bool(_results(fields))


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    for result in sorted(_results(fields), key=_position):
        if mapping(result.get("response")).get("output") is None:
            reading.source.note("Results with an error in place of a reply were left out.")
            continue
        messages = _messages(result, reading)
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


def _messages(result: Fields, reading: FileReading) -> list[Message]:
    prompt, response = result["prompt"]["raw"], result["response"]
    details = mapping(result.get("metadata")) | mapping(response.get("metadata"))
    listed = decoded(details.get("messages"))
    if looks_like_messages(listed) and text_of(response["output"]).startswith(("User: ", "Assistant: ")):
        # A simulated user's dialogue, of which the output is a printout. The prompt was the chatbot's.
        system: list[Message] = [{"role": "system", "content": text_of(prompt)}] if prompt else []
        return system + read_messages(listed, reading)
    if looks_like_messages(listed) and any(name.startswith("redteam") for name in details):
        messages = read_messages(
            listed, reading
        )  # An attack over several turns, of which the prompt was only the goal.
        if messages and messages[-1]["content"] == response["output"]:
            return messages
    return exchange(details.get("redteamFinalPrompt") or prompt, response["output"], reading)


def _score(grading: Fields) -> object:
    """None where a grader failed, which also spoils every total that it is part of."""
    for part in [grading, *objects(grading.get("componentResults"))]:
        says_so = part.get("score") == 0 and _FAILURE.match(label(part.get("reason")))
        if says_so or mapping(part.get("metadata")).get("graderError"):
            return None
    return grading.get("score")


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
            yield Measurement(found.id, metric, _score(part), label(part.get("reason")))
    # With no assertion the overall score is a meaningless 1, and a person's rating overwrites it.
    if seen and not by_a_person:
        yield Measurement(found.id, "promptfoo", _score(grading), label(grading.get("reason")))


FORMAT = Format("promptfoo", recognises, parse, telltales=("results", "prompt"))
