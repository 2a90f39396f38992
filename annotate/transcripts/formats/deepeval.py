"""A DeepEval test run."""

from collections.abc import Iterator

from annotate.files.spelling import label
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.messages import read_messages
from annotate.transcripts.formats.parts import text_of
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Measurement,
    conversation,
    mapping,
    objects,
    present,
)

_CASES = ("testCases", "conversationalTestCases")


def recognises(fields: Fields, reading: FileReading) -> bool:
    return any(isinstance(_run(fields).get(name), list) for name in _CASES)


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    for case in (case for name in _CASES for case in objects(_run(fields).get(name))):
        turns = objects(case.get("turns") or case.get("testCases")) or [case]
        messages = [message for turn in turns for message in _messages(turn, reading)]
        # Every run numbers its cases alike, so the id comes from the content.
        found = conversation(None, messages, present(case, "name", "scenario", "expectedOutput", "expectedOutcome"))
        yield found
        for metric in objects(case.get("metricsData")):
            reason = label(metric.get("error") or metric.get("reason"))
            yield Measurement(found.id, label(metric.get("name")), metric.get("score"), reason)


def _run(fields: Fields) -> Fields:
    return mapping(fields.get("testRunData")) or fields


def _messages(turn: Fields, reading: FileReading) -> list[Message]:
    calls = {"tool_calls": turn.get("toolsCalled")}
    if "role" in turn:
        return read_messages([turn | calls], reading)
    reply = {"role": "assistant", "content": turn.get("actualOutput"), **calls}
    return read_messages([{"role": "user", "content": text_of(turn.get("input"))}, reply], reading)


FORMAT = Format("DeepEval", recognises, parse, telltales=(*_CASES, "testRunData"))
