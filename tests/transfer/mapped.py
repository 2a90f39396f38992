"""Reads a file as an import does, but with no database and no capped process."""

from dataclasses import astuple, dataclass, field

from annotate.files.mapping import Mapping
from annotate.files.source import Source
from annotate.files.spelling import Unreadable
from annotate.refusals import BadFile, Problem
from annotate.rubrics.schema import Criterion
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.records import Judgment, Measurement
from calibration.scorefile import Score
from calibration.transfer.imports.answers import FIELDS, Answers
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.rating_table import RatingRow
from calibration.transfer.imports.reading import FileReader, Many
from calibration.transfer.imports.rules import ImportRules, NameSpellings

CRITERIA = [
    Criterion(id="care", question="How caring is it?", levels=[1, 2, 3, 4, 5], violation={"at_or_below": 2}),
    Criterion(id="manner", question="?", scope="turn", levels=["Warm", "Dry", "Rude"], violation={"any_of": ["Rude"]}),
    Criterion(id="ok", question="Ok?", scale="nominal", levels=["pass", "fail"], violation={"any_of": ["fail"]}),
]
STORED = {"a": [2, 4, 6], "b": [2, 4, 6], "greets": [1, 3, 5]}  # Each with its replies.


@dataclass
class Outcome:
    conversations: list = field(default_factory=list)
    ratings: list = field(default_factory=list)
    scores: list = field(default_factory=list)
    problems: list = field(default_factory=list)
    asked: dict = field(default_factory=dict)
    taken: dict = field(default_factory=dict)


def outcome_of(path, kind, criteria=CRITERIA, stored=STORED, rater="", metric="", **mapping):
    options = ImportOptions(kind=kind, rater=rater, metric=metric, mapping=Mapping(**mapping))
    rules = ImportRules(criteria, options, NameSpellings("rater", []), NameSpellings("metric", []))
    source, replies, found = Source(path, "file"), dict(stored), Outcome()
    reader = FileReader(source, options, rules.criteria, lambda ids: ids & replies.keys(), lambda: iter(replies))
    try:
        for entry in reader.entries():
            if isinstance(entry, Problem):
                found.problems.append(str(entry))
                continue
            for _, item in entry.one_by_one() if isinstance(entry, Many) else [entry]:
                try:
                    _keep(item, rules, source, replies, found)
                except Unreadable as error:
                    found.problems.append(str(error))
        rules.finish(source)
    except BadFile as refusal:
        found.problems.append(str(refusal))
    found.asked, found.taken = {kind: str(question) for kind, question in source.questions.items()}, reader.taken
    return found


def _keep(item, rules, source, replies, found):
    item = rules.from_judgment(item, source) if isinstance(item, Judgment) else item
    item = rules.from_measurement(item, source) if isinstance(item, Measurement) else item
    if isinstance(item, Conversation):
        replies[item.id] = item.assistant_turns
        found.conversations.append(item)
    elif isinstance(item, Score):
        score = _held_to(rules.scores, "scores", astuple(item), replies, source)
        found.scores.append(score[:5])
    elif item:
        found.ratings.append(RatingRow(*_held_to(rules.ratings, "ratings", item, replies, source)))


def _held_to(rule, table, row, replies, source):
    answers = Answers.of(table)
    answers.add(*zip((1, 1, *row)))
    answers["replies"] = [tuple(replies[row[0]])]
    rule(answers, source)
    for _, error in answers.faults:
        raise error
    return next(answers.rows(*FIELDS[table]))
