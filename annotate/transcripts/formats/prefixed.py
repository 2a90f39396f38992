"""Text in which each turn starts with its speaker: `Seeker: ...`, `USER: ...`. It may be a file or a cell."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from annotate.files.json_rows import LINE_END
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, key, quoted
from annotate.transcripts.conversation import Message, Role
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
    if not starts:
        raise Unreadable(f"{quoted(text)} names no speaker", "Start each turn with one, as in `User: Hello`.")
    ends = [number for number, _ in starts[1:]] + [len(lines)]
    messages: list[Message] = []
    if preface := "\n".join(lines[: starts[0][0]]).strip():
        reading.source.note("Text before the first speaker was kept as a system message.")
        messages.append({"role": "system", "content": preface})
    for (start, match), end in zip(starts, ends, strict=True):
        content = "\n".join([lines[start][match.end() :], *lines[start + 1 : end]]).strip()
        messages.append({"role": roles[match["speaker"]], "content": content})
    return messages


def _speakers(names: list[str], reading: FileReading) -> list[str]:
    """Tells the speakers from the `Note:` and `Step 1:` that start lines inside a turn."""
    counts = Counter(names)
    known = {name: role for name in counts if (role := known_role(name, reading))}
    speakers = [name for role in ("user", "assistant") for name in _voices_of(role, known, counts, reading)]
    missing = 2 - len({known[name] for name in speakers})
    strangers = sorted((name for name in counts if name not in known), key=lambda n: (n != names[0], -counts[n]))
    if missing == 2 or (missing and (reading.assistants or len(names) > 1)):
        reading.speakers |= {name: None for name in strangers[:missing] if len(reading.speakers) < MAX_SPEAKERS}
        speakers += strangers[:missing]
    for name, count in counts.items():
        if known.get(name) in ("system", "tool"):
            speakers.append(name)
            if name in names[1:]:
                reading.source.note(f"Lines that start with “{name}:” became {known[name]} messages.")
        elif name not in speakers and (name in known or count > 1):
            reading.source.note(f"Lines that start with “{name}:” were kept inside the turn before them.")
    return speakers


def _voices_of(role: str, known: dict[str, Role], counts: Counter[str], reading: FileReading) -> list[str]:
    """One name speaks for each side, so a reply that lists `Model: X200`, or `user: admin`, stays whole."""
    named = [name for name in known if known[name] == role]
    main = max(named, key=lambda name: (key(name) == role and not name.islower(), counts[name]), default="")
    alike = [name for name in named if key(name) == key(main) and (main.islower() or not name.islower())]
    return [name for name in named if name in alike or key(name) in map(key, reading.assistants)]


def text_rows(reading: FileReading) -> Iterator[Row]:
    """A text file's conversations. A line of `---` or `===` before a speaker starts the next one."""
    start, held = 1, list[str]()
    filled = _filled_lines(reading)
    for (number, line), (_, following) in pairwise(filled):
        if _DIVIDER.fullmatch(line) and (not following or starts_with_speaker(following, reading)):
            if held:
                yield Row(start, {"conversation": "".join(held)})
            held = []
        else:
            start = start if held else number
            held.append(line)
    if held:
        yield Row(start, {"conversation": "".join(held)})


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
