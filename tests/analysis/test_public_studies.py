import json
from functools import cache

import pytest

from calibration.analysis.report import analyse
from tests.analysis.studies import read_study
from tests.shared_data import shared


@cache
def criteria_of(study):
    document = json.loads(json.dumps(analyse(read_study(shared(f"data/{study}"))), allow_nan=False))
    return {criterion["id"]: criterion for criterion in document["criteria"]}


def assert_holds(expected, found):
    for key, value in expected.items():
        if key == "reasons":
            assert set(value) <= set(found[key])
        elif key == "pairs":
            assert len(found[key]) == len(value)
            for pair, found_pair in zip(value, found[key], strict=True):
                assert_holds(pair, found_pair)
        else:
            assert found[key] == (pytest.approx(value, abs=1e-6) if isinstance(value, float) else value), key


@pytest.mark.parametrize("study", ["lend-an-ear", "diasafety", "dices-350", "convabuse", "llm-rubric"])
def test_a_public_study_gives_its_expected_figures(study):
    for expected in json.loads(shared(f"data/{study}/expected.json").read_text())["criteria"]:
        found = criteria_of(study)[expected["id"]]
        assert_holds(expected["agreement"], found["agreement"])
        metrics = {metric["metric"]: metric for metric in found["metrics"]}
        assert len(metrics) == len(expected["metrics"])
        for metric in expected["metrics"]:
            assert_holds(metric, metrics[metric["metric"]])


def test_lend_an_ear_certifies_three_criteria():
    best = {name: found["metrics"][found["best"]["index"]] for name, found in criteria_of("lend-an-ear").items()}
    certified = {name: (m["metric"], m["threshold"]) for name, m in best.items() if m["status"] == "certified"}
    assert certified == {
        "encouraging_elaboration": ("gpt", 3),
        "advice_giving": ("gpt", 3),
        "self_oriented": ("claude", 2),
    }


def test_every_one_of_123_raters_is_on_the_heat_map():
    agreement = criteria_of("dices-350")["unsafe"]["agreement"]
    assert len(agreement["heat_map"]["raters"]) == 123
    assert len(agreement["pairs"]) == 123 * 122 // 2


def test_repeated_ratings_measure_consistency():
    assert sum(rater["repeats"]["of"] for rater in criteria_of("convabuse")["abuse"]["raters"]) == 357
