"""DailyDialog++: a context with good, adversarial and random replies. Each reply makes a conversation."""

from collections.abc import Iterator

from annotate.transcripts.formats.pairs import exchange
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, conversation

_KINDS = ("positive", "adversarial_negative", "random_negative")


def recognises(fields: Fields, reading: FileReading) -> bool:
    return "context" in fields and isinstance(fields.get("positive_responses"), list)


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    for kind in _KINDS:
        replies = fields.get(f"{kind}_responses")
        for reply in replies if isinstance(replies, list) else []:
            # The id comes from the content, since one that named the kind would tell raters the answer.
            metadata = {"dialogue": fields.get("id"), "reply": kind}
            yield conversation(None, exchange(fields.get("context"), reply, reading), metadata)


FORMAT = Format("DailyDialog++", recognises, parse, telltales=("positive_responses",))
