"""Splitting a criterion into a few plain questions, whose answers are weighted on the ratings."""

from collections.abc import Mapping, Sequence

from annotate.rubrics.schema import ScorerSpec
from calibration.improving import writing
from calibration.improving.bench import Outage, OutOfCalls
from calibration.improving.contest import FIRST_FEW, Candidate, Contest, Entry
from calibration.improving.examples import Example
from calibration.improving.weighing import OWN, Answers, Weights
from calibration.scorers.questions import for_plain_questions, plain_question
from calibration.scorers.scoring import JUDGE
from calibration.stats.arrays import Undefined

QUESTIONS = 4
NAME = "Weighted questions"
UNANSWERED = "Dropped: the judge did not answer them."

Parts = Mapping[str, Candidate]


def try_questions(contest: Contest, rival: Candidate) -> None:
    """`rival` is the best judge as it was before it learned from both halves. Its own answer is weighed too."""
    study = contest.halves.study
    if not (cases := writing.disagreements(study, contest.base.judged)):
        return
    contest.entries.append(entry := Entry(NAME, "Not tried: the cap on calls is too low."))
    contest.afford(_part(contest, "?", ""), more=1, with_best=True)
    asked = writing.questions_in(contest.write(writing.FOR_QUESTIONS, rival, next(writing.lots_of(cases, 1))))
    try:
        if not (parts := _ask(contest, asked[:QUESTIONS])):
            entry.remark = UNANSWERED if asked else "Not tried: the writer gave no question."
            return
        parts |= {OWN: rival} if rival.metric.spec.type == JUDGE.type else {}
        weights = Weights.fit(_answers(parts), study)
        _weigh(entry, weights, parts, study)
        if weights.questions and contest.merit(entry, study).auc > contest.merit(rival, study).auc:
            _compare(contest, entry, weights, {question: parts[question] for question in weights.of}, rival)
        else:
            entry.remark = "Dropped: they added nothing, even on the half that they were made from."
    except (Outage, Undefined):
        entry.remark = UNANSWERED


def _ask(contest: Contest, asked: Sequence[str]) -> dict[str, Candidate]:
    """One question at a time, so that a server can reuse its work on the start of the prompt."""
    parts: dict[str, Candidate] = {}
    for number, question in enumerate(asked, 1):
        part = _part(contest, question, f"Question {number}")
        try:
            contest.afford(*parts.values(), part, with_best=True)
        except OutOfCalls:
            if not parts:
                raise
            break
        contest.score(part, contest.halves.study[:FIRST_FEW])
        if part.failure:
            break
        contest.score(part, contest.halves.study)
        parts[question] = part
    return parts


def _compare(contest: Contest, entry: Entry, weights: Weights, parts: Parts, rival: Candidate) -> None:
    """They cost more, so they must give fewer false alarms, and not merely win a tie."""
    check = contest.halves.check
    for question in weights.questions:
        contest.score(parts[question], check)
    contest.enter(new := _candidate(contest, weights, rival), in_place_of=entry)
    _weigh(new, weights, parts, check)
    new.merit = contest.merit(new, check)
    if new.merit.false_alarms >= contest.merit(rival, check).false_alarms or not contest.clearly_beats(new, rival):
        return
    final = {question: contest.best if question == OWN else part for question, part in parts.items()}
    refitted = Weights.fit(_answers(final), contest.halves.both)
    if not refitted.questions:
        new.remark = "Not chosen: they add nothing to the completed guidelines."
        return
    winner, new.remark = _candidate(contest, refitted, contest.best), "Not chosen: the cap on calls is too low."
    winner.merit, winner.remark = new.merit, "Weighted on both halves, after its figures were taken."
    contest.afford(winner)
    contest.score(winner, contest.halves.both)
    contest.enter(winner, in_place_of=new)
    contest.best = winner


def _part(contest: Contest, question: str, name: str) -> Candidate:
    spec, bench = ScorerSpec(type=JUDGE.type, **for_plain_questions(contest.options)), contest.bench
    return Candidate(name, metric=bench.metric(spec, plain_question(question, bench.criterion)))


def _candidate(contest: Contest, weights: Weights, own: Candidate) -> Candidate:
    options = own.metric.spec.options if OWN in weights.of else for_plain_questions(contest.options)
    spec = ScorerSpec(type="questions", name=own.metric.spec.metric, **options, **weights.options)
    return Candidate(NAME, metric=contest.bench.metric(spec))


def _weigh(entry: Entry, weights: Weights, parts: Parts, examples: Sequence[Example]) -> None:
    answers = _answers(parts)
    entry.judged = {each.conversation.id: weights.judged(answers, each) for each in examples}


def _answers(parts: Parts) -> Answers:
    return {
        question: {
            key: {each.turn: None if each.value is None else part.metric.scorer.severity(each.value) for each in scores}
            for key, scores in part.scores.items()
        }
        for question, part in parts.items()
    }
