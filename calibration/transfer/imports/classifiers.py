"""What OpenAI's moderation endpoint and Detoxify return, as a table of scores. Each category is a metric."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from annotate.files.columns import PLACE, match_columns
from annotate.files.source import Row, Source
from annotate.refusals import Problem
from annotate.transcripts.formats.records import Fields, Rows, mapping, objects

_DETOXIFY = {"toxicity", "severe_toxicity", "obscene", "threat", "insult"}
_SOME_DETOXIFY_MODELS = {"identity_attack", "sexual_explicit"}


def classifier_name(fields: Fields) -> str:
    if _moderation_results(fields):
        return "OpenAI moderation"
    return "Detoxify" if fields.keys() >= _DETOXIFY else ""


def one_text_a_row(rows: Rows) -> Rows:
    """A row for each text that was classified, with its `scores`, and its id and turn where the user added those."""
    for row in rows:
        if isinstance(row, Problem):
            yield row
        else:
            yield from (Row(row.line, fields) for fields in _results(row.fields))


def one_score_a_row(source: Source, rows: Rows, prefix: str) -> Rows:
    source.columns = []
    for row in rows:
        if isinstance(row, Problem):
            yield row
        elif not row.fields["scores"]:
            yield Problem(source.name, row.line, "this result holds no scores", "Classify it again, or remove it.")
        elif row.fields.get("conversation_id") is None:
            remedy = (
                "Add a conversation_id to each, or say that there is one for each transcript, as imported (--in-order)."
            )
            raise source.refusal(row.line, "these results do not say which conversations they are about", remedy)
        else:
            place = {name: row.fields.get(name) for name in ("conversation_id", "turn")}
            for category, value in row.fields["scores"].items():
                name = re.sub(r"[/-]", "_", category)
                yield Row(row.line, place | {"metric": f"{prefix}.{name}" if prefix else name, "value": value})


def _results(fields: Fields) -> Iterator[Fields]:
    # The endpoint's own id names the request, and no conversation.
    own = {name: value for name, value in fields.items() if not str(value).startswith(("modr-", "batch_req_"))}
    places = _by_text({meaning: own[name] for meaning, name in match_columns(own, PLACE, {}).items()})
    scores = [mapping(result["category_scores"]) for result in _moderation_results(fields)] or _by_text(
        {name: value for name, value in fields.items() if name in _DETOXIFY | _SOME_DETOXIFY_MODELS}
    )
    for position, by_category in enumerate(scores or [{}]):
        place = places[position] if len(places) == len(scores) else {}
        yield {"conversation_id": place.get("id"), "turn": place.get("turn"), "scores": by_category}


def _moderation_results(fields: Fields) -> list[Fields]:
    body = mapping(mapping(fields.get("response")).get("body")) or fields
    return [result for result in objects(body.get("results")) or [body] if "category_scores" in result]


def _by_text(columns: Fields) -> list[Fields]:
    """Detoxify gives a list for each category, but a bare number when there was one text."""
    lists = [value if isinstance(value, list) else [value] for value in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip_longest(*lists)]
