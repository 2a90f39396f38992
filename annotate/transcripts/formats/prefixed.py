"""Text in which each turn starts with its speaker: `Seeker: ...`, `USER: ...`. It may be a file or a cell."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, pairwise

from annotate.files.json_rows import LINE_END
from annotate.files.source import Row
from annotate.files.spelling import MAX_ID, Unreadable, key, quoted
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.messages import MAX_SPEAKERS, known_role, role_of
from annotate.transcripts.formats.records import FileReading

_PREFIX = re.compile(
    r"""[ \t]*+ (?:[\[(][\d\s:./,TZAPMapm-]{4,30}[\])][ \t]*)?  # A time, as chat logs have.
        \*{0,2} (?P<speaker>[^\W\d_][\w.'’-]{0,30}(?:[ ][\w.'’-]{1,30}){0,2}) \*{0,2}
        (?:[ ][\[(][^\])]{1,30}[\])])?  # A time or a name, as in `Agent (Sam):`.
        [ ]?(?::(?!//)|：) (?:\*\*)? [ \t]*""",
    re.VERBOSE,
)
_DIVIDER = re.compile(r"\s*(-{3,}|={3,})\s*")
# Words that start a line of a reply far more often than they name a speaker.
_HEADING = re.compile(
    r"note|tip|hint|example|warning|important|remember|step|option|summary|subject|re|p\.?s\.?|source|date|time"
    r"|address|phone|e-?mail|website|total|price|answer|question|reason|result|output",
    re.IGNORECASE,
)
_PERSON = re.compile(r"agent|support(er)?|helper|counsell?or|therapist|listener|advisor|tutor")
_MACHINE = re.compile(r"(chat)?(bot|gpt)|ai|model")


def looks_prefixed(text: object, reading: FileReading) -> bool:
    if not isinstance(text, str):
        return False
    lines = [line for line in LINE_END.split(text, maxsplit=200)[:200] if line.strip()]
    names = [match["speaker"] for line in lines if (match := _PREFIX.match(line))]
    if lines and _PREFIX.match(lines[0]):
        return len(set(names)) > 1 or known_role(names[0], reading) is not None
    return {"user", "assistant"} <= {known_role(name, reading) for name in names}


def read_prefixed(text: str, reading: FileReading) -> list[Message]:
    lines = LINE_END.split(text.strip())
    prefixes = [_PREFIX.match(line) for line in lines]
    roles = {name: role_of(name, reading) for name in _speakers([m["speaker"] for m in prefixes if m], reading)}
    starts = [(number, match) for number, match in enumerate(prefixes) if match and match["speaker"] in roles]
    _ask_about_glued(prefixes, roles, reading)
    ask_about_handover(reading)
    if not starts:
        raise Unreadable(f"{quoted(text)} names no speaker", "Start each turn with one, as in `User: Hello`.")
    ends = [number for number, _ in starts[1:]] + [len(lines)]
    messages: list[Message] = []
    if preface := "\n".join(lines[: starts[0][0]]).strip():
        reading.source.note("Text before the first speaker was kept as a system message.")
        messages.append({"role": "system", "content": preface})
    for (start, match), end in zip(starts, ends, strict=True):
        content = "\n".join([lines[start][match.end() :], *lines[start + 1 : end]]).strip()
        if (role := roles[match["speaker"]]) != "ignore":
            messages.append({"role": role, "content": content})
    return messages


def _speakers(names: list[str], reading: FileReading) -> list[str]:
    """Tells the speakers from the `Note:` and `Step 1:` that start lines inside a turn."""
    counts = Counter(names)
    known = {name: role for name in counts if (role := known_role(name, reading))}
    speakers = [name for name in known if reading.mapping.role_of(name)]
    for side in ("user", "assistant"):
        speakers += _voices([name for name in known if known[name] == side and name not in speakers], side)
    missing = len({"user", "assistant"} - {known[name] for name in speakers})
    strangers = sorted((name for name in counts if name not in known), key=lambda n: (n != names[0], -counts[n]))
    if missing == 2 or (missing and (reading.assistants or len(names) > 1)):
        _offer(strangers[:missing], reading)
        speakers += strangers[:missing]
    for name, role in known.items():
        if role in ("system", "tool") and name not in speakers:
            speakers.append(name)
            if name in names[1:]:
                reading.source.note(f"Lines that start with “{name}:” became {role} messages.")
    return speakers


def _voices(names: list[str], side: str) -> list[str]:
    """One name speaks for each side, so a reply that lists `Model: X200`, or `user: admin`, stays whole."""
    main = max(names, key=lambda name: (not name.islower(), key(name) == side), default="")
    return [name for name in names if key(name) == key(main) and (main.islower() or not name.islower())]


def _ask_about_glued(prefixes: list[re.Match[str] | None], speakers: Collection[str], reading: FileReading) -> None:
    """About each name that stays inside somebody's turn, though it is written as the speakers' names are."""
    styles = {_style(match) for match in prefixes if match and match["speaker"] in speakers}
    names = [m["speaker"] for m in prefixes if m and m["speaker"] not in speakers and _style(m) in styles]
    if glued := [name for name in dict.fromkeys(names) if _may_speak(name, reading)]:
        _offer(glued, reading)
        cause = f"lines that start with “{glued[0]}:” would be stored inside the message before them"
        remedy = f"If that is somebody speaking, say in which role (--speaker {glued[0]}=ROLE)."
        reading.source.ask("speaker", None, cause, remedy)


def _style(prefix: re.Match[str]) -> tuple[bool, ...]:
    """Whether it is indented, bold and in lower case."""
    return prefix[0][0].isspace(), "**" in prefix[0], prefix["speaker"].islower()


def _may_speak(name: str, reading: FileReading) -> bool:
    first, *rest = name.split()
    is_sentence = any(word.islower() for word in rest) and not known_role(rest[-1], reading)
    return bool(known_role(first, reading)) or not (_HEADING.fullmatch(first) or is_sentence)


def _offer(names: list[str], reading: FileReading) -> None:
    """For the user to give each a role."""
    for name in names:
        if len(reading.speakers) < MAX_SPEAKERS:
            reading.speakers.setdefault(name, None)


def ask_about_handover(reading: FileReading) -> None:
    """A file's "Agent" is its chatbot only if it has no "Bot" too, and naming one of them says nothing of the other."""
    chatbots = {key(name) for name, role in reading.speakers.items() if role == "assistant"}
    for name, role in reading.speakers.items():
        if role == "assistant" and len(chatbots) > 1 and _PERSON.fullmatch(key(name)):
            cause = f"{name} would be stored as the chatbot, though the file names another chatbot too"
        elif role == "user" and _MACHINE.fullmatch(key(name)):
            cause = f"{name} would be stored as the user"
        else:
            continue
        if not reading.mapping.role_of(name):
            reading.source.ask("speaker", None, cause, f"Say in which role that one speaks (--speaker {name}=ROLE).")


def text_rows(reading: FileReading) -> Iterator[Row]:
    """A text file's conversations, named after it, and numbered if there are several."""
    reading.source.is_dialogue = True
    texts, name = _texts(reading), reading.source.stem[: MAX_ID - 10]
    opening = list(islice(texts, 2))
    for number, (line, text) in enumerate(chain(opening, texts), 1):
        yield Row(line, {"id": f"{name}-{number}" if name and len(opening) > 1 else name, "conversation": text})


def _texts(reading: FileReading) -> Iterator[tuple[int, str]]:
    """A line of `---` or `===` before a speaker starts the next one."""
    start, held = 1, list[str]()
    for (number, line), (_, following) in pairwise(_filled_lines(reading)):
        if _DIVIDER.fullmatch(line) and (not following or starts_with_speaker(following, reading)):
            if held:
                yield start, "".join(held)
            held = []
        else:
            start = start if held else number
            held.append(line)
    if held:
        yield start, "".join(held)


def starts_with_speaker(line: str, reading: FileReading) -> bool:
    match = _PREFIX.match(line)
    return match is not None and bool(reading.assistants or known_role(match["speaker"], reading))


def _filled_lines(reading: FileReading) -> Iterator[tuple[int, str]]:
    """Each line with the blank ones after it, and then an empty one to end on."""
    start, held = 0, ""
    for number, line in enumerate(reading.source.lines(), 1):
        if line.strip():
            if held.strip():
                yield start, held
            start, held = number, ""
        held += line
    yield start, held
    yield start, ""
