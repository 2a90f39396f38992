"""Where most conversations are unrated, only a sample of those is read. No figure may show it."""

from dataclasses import replace

import pytest

from annotate.ratings.models import Band
from annotate.transcripts.store import store_transcripts
from calibration.analysis.evidence import FlagRule
from calibration.analysis.report import analyse
from calibration.plans.stages import scores_by_metric
from calibration.reports.coverage import add_coverage
from calibration.reports.drawing import band_sizes, bands_by, bands_under, draw
from calibration.reports.gathering import gather
from calibration.reports.learning_set import LearningSet
from calibration.scores.models import MetricVersion
from tests.reports.studies import add_study, report_on
from tests.study import add_ratings, add_scores, conversation

SAMPLE = "calibration.reports.access.FAIR_SAMPLE"


@pytest.fixture
def production(project):
    """A study of 30, and 60 that nobody has rated, of which the judge flags 6."""
    add_study(project, 15, 15)
    store_transcripts(project, [conversation(f"p{n}") for n in range(60)])
    add_scores(project, [(f"p{n}", 0, "judge", "advice", 0.95 if n < 6 else 0.01) for n in range(60)])
    return project


def test_leaving_out_the_unrated_changes_no_figure_of_a_report(production, monkeypatch):
    def report():
        findings = analyse((gathered := gather(production)).evidence)
        add_coverage(gathered, findings)
        return findings, gathered.evidence.conversations

    add_scores(production, [("p59", 0, "elsewhere", "advice", 1.0)])  # It has been tried, wherever it scored.
    draw(production, None, 4, "judge")
    whole, everyone = report()
    monkeypatch.setattr(SAMPLE, 0)
    found, some = report()
    assert (len(everyone.ids), everyone.left_out, len(some.ids), some.left_out) == (90, 0, 34, 56)
    assert found == whole
    assert (found["conversations"], found["criteria"][0]["metrics_tried"]) == (90, 2)


def test_an_unrated_copy_still_binds_rated_ones_together_for_learning(project, monkeypatch):
    copy = replace(conversation("rated"), id="copy", metadata={"scenario": "s"})
    store_transcripts(project, [conversation("rated"), copy, conversation("repeat", scenario="s"), conversation("x")])
    add_ratings(project, [(key, 0, "ana", "advice", 1) for key in ("rated", "repeat")])
    monkeypatch.setattr(SAMPLE, 0)
    found = LearningSet(project, "advice")
    assert list(found.study.evidence.conversations.ids) == ["copy", "rated", "repeat"]
    assert found.with_repeats([False, True, False]).all()


def test_a_learning_sets_lots_follow_a_chain_of_unrated_ones(project, monkeypatch):
    copy = replace(conversation("m"), id="n", metadata={"scenario": "s"})
    store_transcripts(project, [conversation("m"), copy, conversation("a", scenario="s")])
    add_ratings(project, [("m", 0, "ana", "advice", 1)])
    monkeypatch.setattr(SAMPLE, 0)
    assert list(LearningSet(project, "advice").study.evidence.conversations.ids) == ["a", "m", "n"]


def test_a_model_that_learned_from_unrated_ones_stands_the_same_whichever_are_sampled(production, monkeypatch):
    report_on(production)
    add_scores(production, [(f"c{n}", 0, "model", "advice", 0.9 if n < 15 else 0.1, "0a1b") for n in range(30)])
    MetricVersion.objects.get(name="model").trained_on.add(production.transcripts.get(key="p0"))
    whole = analyse(gather(production).evidence)
    monkeypatch.setattr(SAMPLE, 0)
    assert analyse(gather(production).evidence) == whole


def test_a_draw_goes_by_the_version_that_scored_all_and_not_by_the_one_that_scored_first(project, monkeypatch):
    store_transcripts(project, [conversation(f"p{n}") for n in range(200)])
    add_scores(project, [(f"p{n}", 0, "judge", "advice", n % 10 / 10, "v1") for n in range(40)])
    add_scores(project, [(f"p{n}", 0, "judge", "advice", n % 10 / 10, "v2") for n in range(200)])
    monkeypatch.setattr(SAMPLE, 40)
    monkeypatch.setattr("calibration.reports.drawing.FAIR_SAMPLE", 40)
    known = [("advice", FlagRule("judge", "v1", ">=", 0.5))]
    monkeypatch.setattr("calibration.reports.drawing._thresholds_so_far", lambda project: known)
    bands, rules = bands_by(project, "judge")
    assert (rules["advice"].fingerprint, set(bands.values())) == ("v2", {0, 1})


def test_a_draw_bands_every_conversation_where_a_plan_estimates(production, monkeypatch):
    sizes, is_exact = band_sizes(production, "judge")
    assert is_exact
    assert sizes == [list(bands_by(production, "judge")[0].values()).count(band) for band in Band]
    monkeypatch.setattr(SAMPLE, 45)
    sizes, is_exact = band_sizes(production, "judge")
    assert (sum(sizes), is_exact, len(bands_by(production, "judge")[0])) == (90, False, 90)
    assert scores_by_metric(production) == {"judge": 1}


@pytest.mark.parametrize(("flag_when", "expected"), [(">=", [0, 1, 0, 2, 2, 0]), ("<=", [0, 0, 1, 2, 2, 1])])
def test_a_band_goes_by_the_riskiest_turn_and_a_gap_leaves_it_unscored(project, flag_when, expected):
    turns = {"mixed": (0.1, 0.9), "low": (0.1, 0.2), "high": (0.8, 0.9), "gap": (0.9, None), "none": (), "any": ()}
    pks = store_transcripts(project, list(map(conversation, turns)))
    rows = [(key, 2 * n, "judge", "advice", value) for key in turns for n, value in enumerate(turns[key], 1)]
    add_scores(project, [*rows, ("any", 0, "judge", "", 0.9), ("low", 0, "judge", "", 0.9)])
    bands = bands_under(project, {"advice": FlagRule("judge", "", flag_when, 0.5)}, project.transcripts, pks.values())
    assert [bands[pks[key]] for key in turns] == expected
