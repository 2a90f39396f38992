"""LangSmith's runs. Those of one thread make one conversation; `session_id` is the project."""

from collections.abc import Iterator
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import label, quoted
from annotate.transcripts.formats.calls import Feedback
from annotate.transcripts.formats.parts import first_of
from annotate.transcripts.formats.records import Fields, FileReading, mapping, objects, present
from annotate.transcripts.formats.trace_files import of_unknown_source, trace_format
from annotate.transcripts.formats.traces import Kind, Step

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat_model"), "model"),
    **dict.fromkeys(("tool", "retriever", "embedding", "prompt", "parser"), "aside"),
}
_BY_A_PERSON = "app"
_BY_A_MACHINE = {"model", "auto_eval", "evaluator", "__ls_composite_feedback"}


def recognises(fields: Fields, reading: FileReading) -> bool:
    return "inputs" in fields and "messages" not in fields


def records(fields: Fields) -> Iterator[tuple[str, Fields]]:
    trace = label(first_of(fields, "trace_id", "parent_run_id", "id"))
    runs = [fields]
    for run in runs:  # It grows as it is walked.
        runs += [child | {"parent_run_id": run.get("id")} for child in objects(decoded(run.get("child_runs")))]
        yield trace, run | {"trace_id": trace, "child_runs": None}


def steps(runs: list[Fields], reading: FileReading) -> Iterator[Step]:
    threads = [_metadata(run) | present(run, "thread_id") for run in runs]
    named = [label(first_of(each, "thread_id", "session_id", "conversation_id")) for each in threads]
    for run, own, thread in zip(runs, threads, named, strict=True):
        above = decoded(run.get("parent_run_ids"))
        yield Step(
            id=label(run.get("id")) or "run",
            trace=run["trace_id"],
            parent=label(run.get("parent_run_id") or (above[-1] if isinstance(above, list) and above else "")),
            kind=_KINDS.get(label(run.get("run_type")).lower(), "wrapper"),
            start=run.get("start_time"),
            given=decoded(run.get("inputs")),
            returned=decoded(run.get("outputs")),
            session=thread if any(named) else run["trace_id"],
            user=label(own.get("user_id")),
            failed=bool(run.get("error")),
            metadata=present(run, "name", "tags", "start_time") | present(own, "user_id", "ls_model_name"),
            feedback=list(_feedback(run, reading)),
        )


def _metadata(run: Fields) -> Fields:
    return mapping(mapping(decoded(run.get("extra"))).get("metadata")) | mapping(decoded(run.get("metadata")))


def _feedback(run: Fields, reading: FileReading) -> Iterator[Feedback]:
    """A run has only the statistics of its feedback, unless whoever exported it has added each piece."""
    pieces = objects(decoded(first_of(run, "feedback", "feedbacks")))
    for piece in pieces:
        source, name = mapping(piece.get("feedback_source")), label(piece.get("key"))
        value = piece.get("value") if piece.get("score") is None else piece["score"]
        if source.get("type") == _BY_A_PERSON:
            rater = label(first_of(source, "user_name", "user_id"))
            if (answer := piece["value"] if label(piece.get("value")) else value) is not None:
                yield Feedback(name, answer, label(piece.get("comment")), rater)
        else:
            failed = mapping(piece.get("extra")).get("error") or piece.get("error")
            score = _score(name, None if failed else value, {label(source.get("type"))}, reading)
            yield score._replace(comment=label(piece.get("comment")))
    for name, statistics in mapping(decoded(run.get("feedback_stats"))).items():
        if all(piece.get("key") != name for piece in pieces):
            yield from _summarised(name, mapping(statistics), reading)


def _summarised(name: str, statistics: Fields, reading: FileReading) -> Iterator[Feedback]:
    listed = statistics["sources"] if isinstance(statistics.get("sources"), list) else []
    sources = {label(mapping(source).get("type", source)) for source in listed}
    words = list(mapping(statistics.get("values")))
    value = statistics["avg"] if statistics.get("avg") is not None else words[0] if len(words) == 1 else None
    if value is None and not words and not statistics.get("errors"):
        reading.source.note(f"Feedback named {quoted(name)} holds only comments, which were left out.")
    elif _BY_A_PERSON not in sources:
        yield _score(name, None if statistics.get("errors") else value, sources, reading)
    elif sources == {_BY_A_PERSON} and statistics.get("n") == 1:
        yield Feedback(name, words[0] if words else value, rater="")
    else:
        cause = f"it holds only the average of several people's answers to {quoted(name)}, which would be left out"
        reading.source.ask("several-values", None, cause, 'Give each run its list_feedback() under "feedback".')


def _score(name: str, value: Any, sources: set[str], reading: FileReading) -> Feedback:
    return Feedback(name, value) if sources and sources <= _BY_A_MACHINE else of_unknown_source(name, value, reading)


FORMAT = trace_format("LangSmith", recognises, records, steps, ("run_type", "dotted_order"))
