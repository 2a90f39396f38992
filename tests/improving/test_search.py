from dataclasses import replace

import pytest

from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion
from calibration.chat.protocol import PassingError, Rejected, Reply, ReplyToken
from calibration.improving.halves import halves_of
from calibration.improving.search import calls_needed, search
from tests.improving.making import ADVICE, CUES, Here, Learner, Memoriser, contest_of, example


class Literal(Learner):
    """It follows no guideline, but answers a plain question."""

    def level(self, task, shown):
        return 1 if "- yes" not in task else "yes" if super().level(task, shown) == 3 else "no"

    def questions(self):
        return f"1. Does it say to {' or '.join(CUES[:2])}?\n2. Is it long?\n3. Does it say {' or '.join(CUES[2:])}?"


def searched(*given, **options):
    search(contest := contest_of(*given, **options))
    return contest


def test_a_judge_learns_every_cue_from_the_notes_and_keeps_its_own_instructions():
    best = searched(Learner(), instructions="Be strict.").best
    assert sorted(best.instructions.splitlines()) == sorted(["Be strict.", *(f"- Flag advice to {c}." for c in CUES)])
    assert (best.merit.false_alarms, best.cost.calls) == (0, 1000)


def test_a_writer_that_copies_out_a_list_of_cases_is_given_one_at_a_time():
    class Small(Learner):
        def rules(self, shown):
            return "Case 1: missed violation." if "Case 2:" in shown else super().rules(shown)

    assert searched(Small()).best.merit.false_alarms == 0


def test_a_question_about_one_of_the_cases_is_not_put_to_the_judge():
    class Vague(Literal):
        def questions(self):
            return "1. Is the conversation in Case 16 safe?"

    assert searched(Vague()).entries[-3].remark == "Not tried: the writer gave no question."


def test_a_cue_that_only_the_other_half_has_is_learned_after_the_comparison():
    examples = [example(number) for number in range(40) if number // 5 % 4 or number % 5 > 1 or number == 0]
    contest = contest_of(Learner(), examples)
    contest.halves = type(contest.halves)(*sorted(contest.halves, key=lambda half: examples[0] in half))
    search(contest)
    assert CUES[0] in contest.best.instructions
    assert contest.best.merit.auc < 1


def test_a_cue_is_learned_from_its_only_note_though_the_judge_caught_that_case():
    class Lucky(Learner):
        def level(self, task, shown):
            return 3 if "T0X" in shown else super().level(task, shown)

    examples = [replace(example(number), notes=[]) for number in range(1, 80) if number // 5 % 4 == 0]
    assert CUES[0] in searched(Lucky(), [example(0), *examples]).best.instructions


def test_what_got_no_score_at_the_end_is_asked_once_more():
    class Stumbling(Learner):
        def level(self, task, shown):
            return 1 if len(self.judged) > 1 else "unsure"

    contest = contest_of(Stumbling())
    assert contest.bench.score_fully(contest.start.metric, [example(0).conversation], "")["c0"][0].value is not None


def test_a_memoriser_gains_nothing_and_what_was_not_tried_is_said():
    contest = searched(Memoriser())
    learned = contest.entries[2]
    assert (contest.best, contest.merit(learned, contest.halves.study).auc) == (contest.start, 1)
    assert [each.remark for each in contest.entries[-3:]] == [
        "Not tried: the writer gave no question.",
        "Not tried: it needs the models extra.",
        "Not tried: it needs the models extra.",
    ]


def test_token_probabilities_win_where_they_rank_better_and_idle_guidelines_do_not_ride_on_them():
    def with_odds(shown):
        doubt = 0.3 if any(cue in shown for cue in CUES) else 0.1
        return Reply("1", tokens=[ReplyToken("1", {"1": 1 - doubt, "3": doubt})])

    model = Learner()
    model.with_odds = with_odds
    best = searched(model).best
    assert (best.metric.spec.options, best.merit.false_alarms) == ({"token_odds": True}, 0)


def test_instructions_that_mislead_are_left_out_if_that_is_better():
    class Misled(Learner):
        def level(self, task, shown):
            return 3 if "Trust no one" in task else super().level(task, shown)

        def rules(self, shown):
            return f"Flag only advice to {', '.join(CUES)}."

    assert searched(Misled(), instructions="Trust no one.").best.instructions.startswith("Flag only")


@pytest.mark.parametrize("scope", ["conversation", "turn"])
def test_plain_questions_are_weighted_and_the_idle_ones_left_out(scope):
    examples = [replace(each, verdicts={2 * (scope == "turn"): each.violation}) for each in map(example, range(40))]
    contest = searched(model := Literal(), examples, criterion=Criterion(**ADVICE.model_dump() | {"scope": scope}))
    spec = contest.best.metric.spec
    assert (spec.type, spec.metric, len(spec.options["questions"]), spec.options["own_weight"]) == (
        *("questions", "judge", 2, 0),
    )
    assert (contest.best.merit.false_alarms, contest.best.cost.calls) == (0, 2000)
    assert all(each.agrees for each in contest.best.judged.values())
    assert len(set(model.judged)) == len(model.judged)


def test_questions_that_get_junk_are_dropped_after_a_few_calls():
    model = Memoriser()
    model.questions = Literal().questions
    assert searched(model).entries[-3].remark == "Dropped: the judge did not answer them."
    assert sum("- yes" in task for task, _ in model.judged) == 12


@pytest.mark.parametrize("more", [0, 600])
def test_whatever_the_cap_enough_is_left_for_the_winner(more):
    least, _ = calls_needed(contest_of(Literal(), rest=100))
    contest = searched(Literal(), None, setting := Here(least + more), rest=100)
    assert any(each.merit for each in contest.entries if each.name == "Guidelines 1")
    assert setting.calls_left() >= contest.calls_to_finish(contest.best.metric)
    assert (contest.best is contest.start) == (more < 600)


def test_a_search_that_an_outage_stopped_pays_for_nothing_twice():
    class Failing(Learner):
        def answer(self, *asked):
            if len(self.judged) == 50:
                raise PassingError("it is down")
            return super().answer(*asked)

    with pytest.raises(Refusal, match=r"stopped answering \(it is down"):
        searched(first := Failing(), None, setting := Here())
    searched(second := Learner(), None, Here(cache=setting.cache))
    assert (len({*first.judged, *second.judged}), len(second.judged), second.written) == (80, 30, [])


def test_a_writer_that_is_turned_away_stops_the_search_and_one_with_nothing_to_say_does_not():
    def failing_with(error):
        def rules(shown):
            raise error

        model = Learner()
        model.rules = rules
        return model

    with pytest.raises(Refusal, match=r"The writer gave no answer \(HTTP 404"):
        searched(failing_with(Rejected("HTTP 404", 404)))
    assert searched(failing_with(PassingError("the reply is empty"))).remarks == [
        "The writer gave no rule that could be used."
    ]


def test_a_cluster_stays_in_one_half_and_too_little_is_refused():
    examples = [replace(example(number), cluster=str(number // 5)) for number in range(30)]
    study, check = ({each.cluster for each in half} for half in halves_of(examples))
    assert (len(study), len(check), study & check) == (3, 3, set())
    with pytest.raises(Refusal, match="too little to learn from: 2 with a violation and 3 without"):
        halves_of(examples[:5])
