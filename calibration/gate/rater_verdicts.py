"""The raters' verdicts on a run's conversations, from the file that `export verdicts` writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from annotate.files.columns import ANSWER, PLACE, SAMPLED_ROWS, TableLayout, expected_names, match_columns
from annotate.files.rows import or_refuse, peek, read_rows
from annotate.files.source import Source, open_source
from annotate.files.spelling import Unreadable, label, quoted, read_name
from annotate.refusals import Problem
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.scorefile import ScoreColumns

VOCABULARY = {**PLACE, "criterion": ANSWER["criterion"], "verdict": "verdict"}
WORDS = {"violation": True, "clean": False, "undecided": None, "": None}

Judged = tuple[str, str, int, bool | None]  # A criterion, a conversation, a turn, and whether it is a violation.


def read_verdicts(path: Path, scores: ScoreColumns, criteria: Iterable[str]) -> dict[str, dict[str, bool]]:
    """By criterion in lower case, then by conversation of this run. Undecided ones are left out."""
    turns = defaultdict(set)
    for conversation, turn in zip(scores.conversation_id, scores.turn, strict=True):
        turns[conversation].add(turn)
    known, ids = [name.casefold() for name in criteria], {name.casefold(): name for name in turns}
    found: dict[tuple[str, str], dict[int, bool | None]] = defaultdict(dict)
    with open_source(path) as source:
        for criterion, conversation, turn, violation in or_refuse(_rows(source)):
            # A near miss would lose a violation. Other names are those of other runs and criteria.
            if conversation not in turns and (meant := ids.get(conversation.casefold())):
                raise source.refusal(None, f"no score is for {quoted(conversation)}", f"Did you mean {meant}?")
            if conversation in turns and criterion not in known:
                for meant in get_close_matches(criterion, known, n=1, cutoff=0.8):
                    raise source.refusal(None, f"no threshold is for {quoted(criterion)}", f"Did you mean {meant}?")
            elif conversation in turns:
                own = found[criterion, conversation]
                own[turn] = own.get(turn) or violation
    verdicts: dict[str, dict[str, bool]] = defaultdict(dict)
    for (criterion, conversation), own in found.items():
        whole = {WHOLE_CONVERSATION}
        needed = whole if WHOLE_CONVERSATION in own else (turns[conversation] - whole or whole)
        if any(own.values()) or all(own.get(turn) is False for turn in needed):
            verdicts[criterion][conversation] = any(own.values())
    return dict(verdicts)


def _rows(source: Source) -> Iterator[Judged | Problem]:
    sample, rows = peek(read_rows(source, expected_names(VOCABULARY)), SAMPLED_ROWS)
    names = list(dict.fromkeys([*source.columns, *(name for row in sample for name in row.fields)]))
    layout = TableLayout(match_columns(names, VOCABULARY, {}), {}, [])
    wanted = {"id": "conversation_id", "criterion": "criterion", "verdict": "verdict"}
    if missing := [name for meaning, name in wanted.items() if meaning not in layout.columns]:
        raise source.refusal(None, f"it has no {missing[0]} column", "Give the file that `export verdicts` writes.")
    for row in rows:
        if isinstance(row, Problem):
            yield row
            continue
        try:
            if not (criterion := read_name(layout.get(row, "criterion"), "criterion")):
                raise Unreadable("the criterion is empty", "Name the criterion that was rated.")
            if (word := label(layout.get(row, "verdict")).casefold()) not in WORDS:
                raise Unreadable(f"{quoted(word)} is not a verdict", "Write violation, clean or undecided.")
            yield criterion.casefold(), *layout.place(row), WORDS[word]
        except Unreadable as error:
            yield source.problem(row.line, error)
