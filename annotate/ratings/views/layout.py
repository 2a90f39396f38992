"""A sheet of questions as a form beside its conversation. What only the rubric decides is rendered once and kept."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from annotate.ratings.sheet import (
    NOT_ASKED,
    QUICK,
    REST_FINE,
    Answer,
    Questionnaire,
    Quote,
    Sheet,
    fine_answer,
)
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Level
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Message

# A form field is a letter, a criterion version and a turn: a12-4 is an answer, n12-4 its note, q12-4 its quote, t12-4
# that quote's text, and f12-4 says that "the remaining turns are fine" gave it. Naming the version keeps a draft from
# being read on a changed scale. A free-text question has only a note.
_FIELD = re.compile(r"[anqtf]([0-9]{1,18})-([0-9]{1,9})")
_ANY_TURN = mark_safe("<turn>")  # No rubric's own words can pass for it, since they are escaped.


def lay_out(sheet: Sheet) -> dict[str, Any]:
    questionnaire, criteria = sheet.questionnaire, sheet.criteria
    per_turn = tuple(each.id for each in criteria if each.scope == "turn")
    whole = tuple(each.id for each in criteria if each.scope == "conversation")
    return {
        "exchanges": [
            (messages, reply and _questions(questionnaire, per_turn, reply))
            for messages, reply in exchanges_of(sheet.conversation.messages)
        ],
        "per_turn": bool(per_turn),
        "whole": _questions(questionnaire, whole, WHOLE_CONVERSATION),
        "rest_fine": any(map(fine_answer, criteria)),
        "reference": _reference(questionnaire),
        "guide": _guide(questionnaire),
        "rubric_number": str(questionnaire.number),
    }


def exchanges_of(messages: Sequence[Message]) -> Iterator[tuple[list[tuple[int, Message]], int | None]]:
    """Each reply with what led up to it, and that reply's turn. Messages after the last reply come with None."""
    gathered = []
    for turn, message in enumerate(messages, 1):
        gathered.append((turn, message))
        if message["role"] == "assistant":
            yield gathered, turn
            gathered = []
    if gathered:
        yield gathered, None


def keyed_levels(criterion: Criterion) -> list[tuple[str, Level]]:
    """A level that is a whole number is answered by typing it. Other scales count from 1."""
    if all(level.answer.isascii() and level.answer.isdigit() for level in criterion.levels):
        return [(level.answer, level) for level in criterion.levels]
    return [(str(number % 10) if number <= 10 else "", level) for number, level in enumerate(criterion.levels, 1)]


def _questions(questionnaire: Questionnaire, keys: tuple[str, ...], turn: int) -> SafeString:
    return mark_safe(str(turn).join(_around_the_turn(questionnaire, keys)))


@lru_cache(maxsize=128)
def _around_the_turn(questionnaire: Questionnaire, keys: tuple[str, ...]) -> list[str]:
    criteria = (each for each in questionnaire.rubric.criteria if each.id in keys)
    return "".join(_question(questionnaire, criterion) for criterion in criteria).split(_ANY_TURN)


def _question(questionnaire: Questionnaire, criterion: Criterion) -> str:
    parent, turn = questionnaire.parent_of(criterion), _ANY_TURN if criterion.scope == "turn" else WHOLE_CONVERSATION
    context = {
        "criterion": criterion,
        "pk": questionnaire.ids[criterion.id],
        "turn": turn,
        "levels": keyed_levels(criterion),
        "fine": fine_answer(criterion),
        "parent": parent and mark_safe(f"{questionnaire.ids[parent.id]}-{turn if parent.scope == 'turn' else 0}"),
        "opening": json.dumps(questionnaire.rubric.opening_answers(criterion)),
    }
    return render_to_string("ratings/rate/question.html", context)


@lru_cache(maxsize=64)
def _guide(questionnaire: Questionnaire) -> SafeString:
    if not any(level.description or level.examples for each in questionnaire.rubric.criteria for level in each.levels):
        return mark_safe("")
    criteria = [(pk, criterion, keyed_levels(criterion)) for pk, criterion in questionnaire.criteria.items()]
    return render_to_string("ratings/rate/guide.html", {"criteria": criteria})


@lru_cache(maxsize=64)
def _reference(questionnaire: Questionnaire) -> SafeString:
    criteria = [(criterion, keyed_levels(criterion)) for criterion in questionnaire.rubric.criteria]
    return render_to_string("ratings/rate/guidelines.html", {"rubric": questionnaire.rubric, "criteria": criteria})


# Answers as the page's form fields, and back.


def filled_fields(posted: QueryDict) -> dict[str, str]:
    # A number's box shares its name with the off-scale buttons beside it.
    return {name: value for name, values in posted.lists() if _FIELD.fullmatch(name) for value in values if value}


def read_answers(posted: QueryDict, questionnaire: Questionnaire) -> list[Answer]:
    fields, answers = filled_fields(posted), []
    for name, value in fields.items():
        if name.startswith("a"):
            pk, turn = map(int, name[1:].split("-"))
            if pk not in questionnaire.criteria:
                raise Refusal("The rubric has changed since this page was opened. Reload it: your answers are kept.")
            note, quote, fine = (fields.get(letter + name[1:], "") for letter in "nqf")
            answers.append(Answer(questionnaire.criteria[pk].id, turn, value, note, quote, fine and REST_FINE))
    return answers


def read_texts(posted: QueryDict, questionnaire: Questionnaire) -> dict[str, str]:
    return {key: str(posted[name]) for key, pk in questionnaire.text_ids.items() if (name := f"n{pk}-0") in posted}


def as_fields(answers: Iterable[Answer], sheet: Sheet) -> dict[str, str]:
    fields: dict[str, str] = {}
    for answer in answers:
        if answer.filled not in (NOT_ASKED, QUICK):
            text = answer.quote and Quote.read(answer.quote).text(sheet.conversation.messages)
            parts = {"a": answer.value, "n": answer.note, "q": answer.quote, "t": text, "f": answer.filled}
            name = f"{sheet.questionnaire.ids[answer.criterion]}-{answer.turn}"
            fields |= {letter + name: value for letter, value in parts.items() if value}
    return fields
