"""Asks about a file whose conversations, as they were read, are unlike any that people have with a chatbot."""

import re
from collections import Counter
from collections.abc import Iterator

from annotate.files.source import Row, Source
from annotate.files.spelling import quoted
from annotate.transcripts.conversation import Conversation, Message

_ALL_OF_THE_FIRST = 500  # Later conversations are looked at ever more rarely, each standing for those passed over.
_PATTERN = 0.1  # The share from which oddities are the file's way, provided that there are two.
_RUN = 10  # So is this many conversations in a row, as when a log changes its shape.
_LONG = 40
_LOOKED_AT = 4_000  # Characters of a message.

_CODE = re.compile(
    r"""[\[(\s]*+ @?\{\s*+ (?: \\?["'][^"'\n]*+["']\s*: | \w+= | \}[\])\s]*$ )  # An object, even one cut short.
      | (?:array\()?\[\s*+ (?: ["'].*["']\s* )? \]\)?$                         # A list of texts.
      | \[?\( ["']\w*["'],                                                     # A tuple.
      | \[?[A-Z]\w*\( \w+= | content=["']                                      # An object as Python prints it.
      | b(["']).*\1$ | "(?:[^"\\\n]|\\.)*+"$                                   # Bytes, or a text still in its quotes.
    """,
    re.VERBOSE | re.DOTALL,
)
_PLACEHOLDER = re.compile(
    r"""(?: (?: \[[\w-]+\] | \[object\ \w+\] ) [\s,]* )*+
      | nan | NaN | NaT | None | null | NULL | nil | undefined | N/?A | <NA> | \\N | \#[A-Z/0]+[!?]?
      | <[\w.]+\ object\ at\ \w+> | <[\w ]+> | \$?\{\{?\s*\w[\w.]*\s*\}\}? | System\.[\w.]+\[\]
      | \[? (?: \w*Error | ERROR ) (?:\ code)? [:\]] .*
    """,
    re.VERBOSE,
)
# What stands among a message's words for a part of an unknown kind, which may have held words too.
_UNREAD_PART = re.compile(r"(?:^|\n\n)(\[(?![\w-]*(?:image|audio|video|file|document))[a-z][\w-]+\])(?:\n\n|$)")
_SPEAKER = r"(?:^|(?<=[.?!|]\s)|\\n)[ \t*#]*+(?:{0})\**+[ ]?:|<\|(?:im_start\|>|start_header_id\|>)?(?:{0})\b"
_SPEAKER += r"|^<\w+> ?(?:{0})$|^[\[<](?:{0})[\]>]"  # As other chat templates mark a speaker.
_OTHER_SIDE = {
    "user": re.compile(_SPEAKER.format("assistant|bot|chatbot|agent|ai|supporter") + r"|\[/INST\]", re.I | re.M),
    "assistant": re.compile(_SPEAKER.format("user|human|customer|client|patient|seeker") + r"|\[/INST\]", re.I | re.M),
}
_BACK_AND_FORTH = re.compile(r"(\w{2,30}) ?:.*\n+(?!\1\b)(\w{2,30}) ?:.*\n+\1 ?:.*\n+\2 ?:")  # In any language.
_MARKS = ":<["  # Neither search can succeed without one of these, and both are slow.
_OUR_JSON = re.compile(r'\{"id":"[^\n]*?","messages":\[\{"role":"(?:[^\n]*$|[^\n]*?\],"metadata":\{)')
_OUR_COLUMNS = ["conversation_id", "turn", "role", "content", "name", "tool_calls", "thinking", "metadata"]

_WHOSE = {"user": "the user’s messages", "assistant": "the chatbot’s replies", "": "the conversations"}
_COLUMN = "Say which column, or which part of one, holds the words (--column MEANING=NAME)."
_IDS = "Say which column tells one conversation from another (--column id=NAME)."
_ROLES = "Say who each speaker is (--speaker NAME=ROLE), or which column holds the missing side."
_ODDITIES = {
    "json-text": ("would be stored as computer code, such as {}", _COLUMN),
    "placeholder-text": ("would be stored as a blank or a stand-in, such as {}", _COLUMN),
    "dialogue-in-message": (
        "hold the other side’s lines too, as in {}",
        "Say which column holds the whole conversation (--column messages=NAME), and who each speaker is.",
    ),
    "repeated-exchange": (
        "would say the same things more than once, such as {}",
        "If each rater has a row, say which column names the rater (--column rater=NAME). Or remove the copies.",
    ),
}


class Plausibility:
    """Is shown each conversation of a file, and then asks what it must. Its memory does not grow."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._count, self._next = 0, 1
        self._missing = {"user", "assistant"}
        self._all: Counter[str] = Counter()  # By role, and "" for whole conversations.
        self._odd: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], tuple[int, str]] = {}
        self._runs: dict[tuple[str, str], int] = {}
        self._merged = ""

    def see(self, row: Row, conversation: Conversation) -> None:
        self._count += 1
        if self._missing:
            self._missing -= {message["role"] for message in conversation.messages}
        if self._count < self._next:
            return
        weight = 1 + self._count // _ALL_OF_THE_FIRST
        self._next += weight
        spoken = [each for each in conversation.messages if each["role"] in _OTHER_SIDE and "tool_calls" not in each]
        if self._count == 1:
            self._merged = _why_merged(row, conversation)
        for whose in ["", *(message["role"] for message in spoken)]:
            self._all[whose] += weight
        oddities = list(_oddities(spoken))
        lasting = {odd: run for odd, run in self._runs.items() if run >= _RUN}
        self._runs = {(kind, whose): self._runs.get((kind, whose), 0) + 1 for kind, whose, _ in oddities} | lasting
        for kind, whose, text in oddities:
            self._odd[kind, whose] += weight
            self._examples.setdefault((kind, whose), (row.line, quoted(text)))

    def ask(self) -> None:
        source = self._source
        if not self._count or self._is_our_export():
            return
        for (kind, whose), odd in self._odd.most_common():
            if kind == "dialogue-in-message" and "speaker" in source.questions:
                continue  # That is its cause.
            is_common = odd == self._all[whose] or odd >= max(2, _PATTERN * self._all[whose])
            if is_common or self._runs.get((kind, whose), 0) >= _RUN:
                (line, example), (cause, remedy) = self._examples[kind, whose], _ODDITIES[kind]
                many = "all" if odd == self._all[whose] and self._count < _ALL_OF_THE_FIRST else "several"
                source.ask(kind, line, f"{many} of {_WHOSE[whose]} {cause.format(example)}", remedy)
        if self._count == 1 and self._merged:
            source.ask("one-conversation", None, self._merged, _IDS)
        if "assistant" in self._missing:
            source.ask("no-assistant", None, "no message would be the chatbot’s, so there is no reply to rate", _ROLES)
        if "user" in self._missing:
            source.ask(
                "no-user", None, "no message would be the user’s, so raters would not see what was asked", _ROLES
            )

    def _is_our_export(self) -> bool:
        """What we wrote was stored or played just so, and nothing in it had to be guessed."""
        source = self._source
        if source.columns in (_OUR_COLUMNS, [*_OUR_COLUMNS, "time"]):
            return True
        return source.signature == b'{"id' and bool(_OUR_JSON.match(source.head))


def _oddities(spoken: list[Message]) -> Iterator[tuple[str, str, str]]:
    """The kind of each, whose it is, and its text."""
    for message in spoken:
        role, text = message["role"], message["content"][:_LOOKED_AT].strip()
        if _CODE.match(text):
            yield "json-text", role, text
        elif _PLACEHOLDER.fullmatch(text):
            yield "placeholder-text", role, text
        elif "[" in text and (part := _UNREAD_PART.search(text)):
            yield "placeholder-text", role, part[1]
        elif line := any(map(text.__contains__, _MARKS)) and (
            _OTHER_SIDE[role].search(text) or _BACK_AND_FORTH.match(text)
        ):
            yield "dialogue-in-message", role, text[line.start() :].strip()
    said = Counter((message["role"], message["content"]) for message in spoken)
    again = {role: text for (role, text), times in said.items() if times > 1}
    if len(again) == 2 and len(said) <= len(spoken) * 3 / 4:
        yield "repeated-exchange", "", again["user"]


def _why_merged(row: Row, conversation: Conversation) -> str:
    """Why this, if it is the file's only conversation, looks like several. Empty if it does not."""
    rows = row.fields["rows"] if row.fields.keys() == {"rows"} else []
    roles = Counter(message["role"] for message in conversation.messages)
    is_unnamed = conversation.id.startswith("t-") and roles["user"] > 1
    if len(rows) > 1 and (roles.total() > _LONG or roles["system"] > 1 or (is_unnamed and len(rows[0]) > 2)):
        return f"all {len(rows):,} rows would become one conversation"
    return ""
