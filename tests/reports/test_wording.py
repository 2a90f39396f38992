import re
from pathlib import Path
from typing import get_args

import pytest
from django.conf import settings

from annotate.kit.svg import round_values
from annotate.kit.words import listed
from calibration.analysis.document import Reason
from calibration.reports.plots import HistogramLayout
from calibration.reports.wording import findings, steps
from calibration.reports.wording.glossary import GLOSSARY
from calibration.reports.wording.numbers import cut, rule
from calibration.reports.wording.summary import verdict_of
from tests.reports.studies import add_study, advice, judge_rows, rating_rows
from tests.study import add_ratings, add_scores, add_transcripts


@pytest.mark.parametrize("threshold", [0.99999886, 0.1 + 0.2, 1e-9, -2.5, 1234567.125, 3])
def test_a_printed_threshold_reads_back_as_the_very_same_number(threshold):
    assert float(rule({"threshold": threshold, "flag_when": ">="}).removesuffix(" or above")) == threshold
    assert float(cut(threshold, "<=").removeprefix("<= ")) == threshold


def test_a_long_list_is_given_in_full():
    assert [listed(list("abcdefgh")[:n]) for n in (1, 3, 8)] == ["a", "a, b and c", "a, b, c, d, e, f, g and h"]


def test_every_reason_has_its_words_and_its_next_step():
    assert set(get_args(Reason)) == set(findings.BRIEFLY) == set(findings._EXPLANATIONS) == set(steps._STEPS)


def test_every_term_on_a_page_is_in_the_glossary():
    templates = "".join(path.read_text() for path in Path(settings.ASSETS, "templates/reports").rglob("*.html"))
    assert set(re.findall(r'{% term "(\w+)"', templates)) == set(GLOSSARY)


@pytest.mark.parametrize(("flags_high", "x"), [(True, 100), (False, 200)])
def test_the_threshold_is_drawn_so_that_its_own_score_is_flagged(flags_high, x):
    assert HistogramLayout([{"low": n, "high": n} for n in (1, 2, 3)], 300, 40).x_of(2, flags_high) == x


def test_an_axis_gets_round_values():
    assert [round_values(0.003, 0.99), round_values(-7, 130), round_values(2, 2)] == [
        [0.25, 0.5, 0.75],
        [0, 50, 100],
        [2],
    ]


def test_a_small_study_still_gets_the_recall_that_it_supports(project):
    add_study(project, violations=10)
    verdict = verdict_of(advice(project))
    assert verdict.headline == "judge at 0.6 or above catches at least 74% of the violations, with 95% confidence."
    assert (
        verdict.reservation == "It is not certified: promising to catch 90% takes 29 rated violations, and it has 10."
    )
    assert "Or settle for a recall of 74%" in str(verdict.step)


def test_picked_conversations_get_no_promise_and_no_rate(project):
    add_study(project, drawn="targeted")
    verdict = verdict_of(advice(project))
    assert "at least" not in verdict.headline
    assert "says nothing about the rest" in verdict.violation_rate
    assert (verdict.effect, verdict.step.place) == ("", "plan")


def test_false_alarms_among_picked_conversations_do_not_condemn_a_metric(project):
    add_study(project, drawn="targeted")
    add_scores(project, [(f"c{n}", 0, "judge", "advice", 0.7) for n in range(80)])
    verdict = verdict_of(advice(project))
    assert "only a random draw would be a fair test" in verdict.headline
    assert verdict.step.place == "plan"


def test_a_judge_that_always_says_safe_is_called_unusable(project):
    add_transcripts(project, 100)
    add_ratings(project, rating_rows(5, 95))
    add_scores(project, [(f"c{n}", 0, "judge", "", 0.0) for n in range(100)])
    verdict = verdict_of(advice(project))
    assert (verdict.label, verdict.headline) == ("Unusable", "judge cannot stand in for the raters.")


def test_the_reader_is_told_of_screening_and_of_many_ties(project):
    add_study(project)
    add_ratings(project, [(f"c{n}", 0, "bo", "advice", 1) for n in range(5)])
    project.items.filter(transcript__key="c70").update(overlap="screening")
    screening, ties = verdict_of(advice(project)).warnings
    assert "violations that a first reader notices" in screening
    assert "split evenly 5 times" in ties


def test_a_version_that_may_be_tuned_gets_no_forecast(project):
    add_study(project, violations=10)
    add_scores(project, [(f"c{n}", 0, "judge", "advice", float(n < 10), "v2") for n in range(50)])
    verdict = verdict_of(advice(project))
    assert (verdict.best["fingerprint"], verdict.effect) == ("v2", "")
    assert verdict.step.text.startswith("Stop changing judge")


def test_the_reader_is_told_when_the_best_version_is_an_old_one(project):
    add_study(project)
    add_scores(project, judge_rows(fingerprint="v2"))
    assert "This is not the current version of judge" in verdict_of(advice(project)).warnings[0]
