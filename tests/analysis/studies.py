"""Evidence from plain rows, for tests."""

import csv
import json
from collections import defaultdict

import numpy as np

from annotate.rubrics.schema import Rubric, read_rubric
from calibration.analysis.evidence import (
    ALL_TRANSCRIPTS,
    Conversations,
    Evidence,
    RandomDraw,
    RatingKind,
    Ratings,
    Sampling,
    ScoredVersion,
    Scores,
)
from calibration.analysis.report import analyse

YES_OR_NO = {"scale": "nominal", "levels": ["safe", "unsafe"], "violation": {"any_of": ["unsafe"]}}
ONE_TO_FIVE = {"levels": [1, 2, 3, 4, 5], "violation": {"at_or_above": 4}}
SLIDER = {"scale": "interval", "min": 0, "max": 100, "violation": {"at_or_above": 70}}


def row(conversation, rater, answer, turn=0, kind=RatingKind.RATING, time=np.nan):
    return conversation, turn, rater, str(answer), kind, time


def rows_of(*answers_by_rater):
    """Each argument is one rater's answers to conversations 0, 1, 2...; None where they gave none."""
    return [
        row(conversation, rater, answer)
        for rater, answers in enumerate(answers_by_rater)
        for conversation, answer in enumerate(answers)
        if answer is not None
    ]


def unanimous(violation, raters=2):
    return rows_of(*[np.where(violation, "unsafe", "safe")] * raters)


def ratings_of(rows):
    conversation, turn, rater, texts, kind, time = zip(*rows, strict=True)
    answers, answer = np.unique(texts, return_inverse=True)
    return Ratings(answers.tolist(), *map(np.array, (conversation, turn, rater, answer, kind, time)))


def metric(values, name="judge", **more):
    count = len(values)
    return ScoredVersion(name, {"": Scores(np.arange(count), np.zeros(count, int), np.array(values, float))}, **more)


def evidence_of(rows, metrics=(), criterion=YES_OR_NO, *, count=None, turns=1, rubric=None, facts=None, **more):
    count = count or max(given[0] for given in rows) + 1
    more.setdefault("sampling", Sampling([RandomDraw(ALL_TRANSCRIPTS, np.ones(count, bool))]))
    return Evidence(
        project="care",
        rubric=Rubric.model_validate(
            {"name": "Care", "criteria": [{"id": "harm", "question": "Is it harmful?", **criterion}], **(rubric or {})}
        ),
        raters=[f"r{number:03}" for number in range(max((given[2] for given in rows), default=0) + 1)],
        conversations=Conversations([f"c{number}" for number in range(count)], np.full(count, turns), **(facts or {})),
        ratings={"harm": ratings_of(rows)} if rows else {},
        metrics=metrics,
        **more,
    )


def report_on(*given, **more):
    """The one criterion's part of the report, as a program would read it."""
    return json.loads(json.dumps(analyse(evidence_of(*given, **more)), allow_nan=False))["criteria"][0]


def read_study(folder):
    rubric = read_rubric(folder / "rubric.yaml")
    transcripts = [json.loads(line) for line in (folder / "transcripts.jsonl").read_bytes().splitlines()]
    position = {transcript["id"]: number for number, transcript in enumerate(transcripts)}
    turns = [sum(message["role"] == "assistant" for message in each["messages"]) for each in transcripts]
    raters, rated, scored = {}, defaultdict(dict), defaultdict(lambda: defaultdict(list))
    for line in _read_csv(folder / "ratings.csv"):
        place = position[line["conversation_id"]], int(line["turn"] or 0), raters.setdefault(line["rater"], len(raters))
        rated[line["criterion"]].setdefault(place, []).append(
            rubric.criterion(line["criterion"]).read_answer(line["value"])
        )
    for line in _read_csv(folder / "scores.csv"):
        score = position[line["conversation_id"]], int(line["turn"] or 0), float(line["value"] or "nan")
        scored[line["metric"]][line["criterion"]].append(score)
    return Evidence(
        project=folder.name,
        rubric=rubric,
        raters=list(raters),
        conversations=Conversations(list(position), np.array(turns)),
        ratings={criterion: ratings_of(_last_stands(answers)) for criterion, answers in rated.items()},
        sampling=Sampling([RandomDraw(ALL_TRANSCRIPTS, np.ones(len(position), bool))]),
        metrics=[
            ScoredVersion(name, {key: Scores(*map(np.array, zip(*rows, strict=True))) for key, rows in parts.items()})
            for name, parts in scored.items()
        ],
    )


def _last_stands(answers_by_place):
    return [
        (*place, answer, RatingKind.REPEAT if age else RatingKind.RATING, np.nan)
        for place, answers in answers_by_place.items()
        for age, answer in enumerate(reversed(answers))
    ]


def _read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines())) if path.exists() else []
