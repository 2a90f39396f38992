"""Whether the other columns of a table of conversations hold ratings or scores."""

from itertools import islice

from annotate.files.columns import ANSWER, RATER, Criteria, cells_of, criterion_of, match_columns, names_in, without
from annotate.files.doubts import is_share, looks_like_answers
from annotate.files.json_rows import decoded
from annotate.files.mapping import Mapping
from annotate.files.paths import flattened
from annotate.files.source import Row
from annotate.files.tables import is_unnamed
from annotate.transcripts.formats import pairs
from annotate.transcripts.formats.files import conversation_columns
from annotate.transcripts.formats.origins import IN_PARTS, PLACED
from annotate.transcripts.formats.records import FileReading, attached_keys, objects
from calibration.transfer.imports.findings import ImportOptions

_SAMPLED_MESSAGES = 2000
_OF_A_MESSAGE = {"content", "text", "value", "message", "utterance", "parts", "body", "tool_calls", "name", "thinking"}
_RAGAS = {"reference", "retrieved_contexts"}  # Beside `user_input`.


def other_columns(reading: FileReading) -> list[Row]:
    """The sample, without what the conversations' parser reads."""
    read = {"metadata", "tool_calls", "thinking", *conversation_columns(reading)}
    read.update(*(attached_keys(row.fields) for row in reading.sample))
    if reading.format is pairs.FORMAT and any(pairs.has_label(row.fields, reading) for row in reading.sample):
        read.add("label")
    return without(reading.sample, read - reading.spoken_for)


def ask_about_messages(reading: FileReading, criteria: Criteria) -> None:
    """A message's other keys are not kept."""
    listed = (decoded(row.fields.get(reading.messages_column)) for row in reading.sample)
    said = islice((message for messages in listed for message in objects(messages)), _SAMPLED_MESSAGES)
    rows = [Row(0, flattened(message)) for message in said if len(message) > 2]
    for name in names_in(rows):
        is_own = name.partition(".")[0] in _OF_A_MESSAGE or name.count(".") > 1
        cells = [] if is_own else [cell for cell in cells_of(rows, name) if not cell.startswith(("[", "{"))]
        if looks_like_answers(name, cells, criteria):
            cause = f"its messages' {name} would be left out, but may hold ratings or scores"
            reading.source.ask("dropped-answers", None, cause, "Import those from a table, with a row for each.")


def mapping_beside(reading: FileReading, sample: list[Row]) -> Mapping:
    """For the rows as `placed_rows` gives them."""
    names = [name for name in names_in(sample) if name not in reading.spoken_for and not is_unnamed(name)]
    columns = [("id", PLACED["id"])]
    if "user_input" in reading.source.columns and not _RAGAS.isdisjoint(names):
        columns += [("score", name) for name in names if is_share(name, cells_of(sample, name))]
    if reading.format in IN_PARTS:
        return reading.mapping.updated(Mapping(columns=(*columns, ("turn", PLACED["turn"])), turns="messages"))
    return reading.mapping.updated(Mapping(columns=tuple(columns)))


def kinds_beside(
    reading: FileReading, sample: list[Row], mapping: Mapping, options: ImportOptions, criteria: Criteria
) -> list[str]:
    free = [name for name in names_in(sample) if name not in mapping.names()]
    found = match_columns([*free, *mapping.stated.values()], {**RATER, "metric": "metric", **ANSWER}, mapping.stated)
    are_stated = bool(mapping.names("value", *criteria))
    are_named = {"criterion", "value"} <= found.keys() or any(criterion_of(n, reading.source, criteria) for n in free)
    wanted = {f"{meaning}s" for meaning in ("rating", "score") if mapping.names(meaning)}
    if options.kind != "transcripts":
        is_attached = any(attached_keys(row.fields) for row in reading.sample)
        if not is_attached and (
            are_stated or are_named or mapping.criterion or "value" in found or options.kind == "scores"
        ):
            wanted.add(options.kind)
    elif are_stated or are_named or (mapping.criterion and not wanted):
        is_rated = options.rater or "rater" in found
        if not is_rated and (options.metric or "metric" in found):
            wanted.add("scores")
        elif is_rated or are_stated or mapping.criterion:
            wanted.add("ratings")
    return sorted(wanted)
