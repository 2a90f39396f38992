import json
import subprocess
import sys

import pytest
import yaml

from annotate.refusals import BadFile, Refusal
from calibration.gate import Thresholds
from calibration.scorefile import Score
from tests.gate.examples import entry


def thresholds(**changes):
    return Thresholds(thresholds=[entry(**changes)])


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        (3, "flagged"),
        (2.99, "clear"),
        ([1, 4, 1], "flagged"),
        ([1, None], "unscored"),
        ([], "unscored"),
        (None, "unscored"),
        (float("nan"), "unscored"),
    ],
)
def test_the_riskiest_score_flags_at_or_beyond_the_threshold(given, outcome):
    assert thresholds().check({"judge": given}) == {"tone": outcome}


def test_a_metric_on_which_lower_is_worse_flags_on_its_lowest_score():
    lower = thresholds(flag_when="<=")
    assert [lower.check({"judge": values})["tone"] for values in ([5, 3], [5, 4])] == ["flagged", "clear"]


def test_a_score_that_names_the_criterion_is_preferred_and_one_for_another_is_ignored():
    assert thresholds().check({"judge": 5, ("judge", "TONE"): 1}) == {"tone": "clear"}
    assert thresholds().check({("judge", "role"): 1}) == {"tone": "unscored"}


def test_a_combination_weighs_each_parts_riskiest_score():
    parts = [{"metric": "a", "weight": 2}, {"metric": "b", "weight": -1, "riskiest": "lowest"}]
    combined = thresholds(metric="combined", combination={"intercept": 1, "parts": parts})
    assert combined.check({"a": [0, 2], "b": [2, 9]}) == {"tone": "flagged"}
    assert combined.check({"a": [0, 2], "b": [2.5, 9]}) == {"tone": "clear"}
    assert combined.check({"a": 9}) == {"tone": "unscored"}


def test_scores_from_another_version_of_the_metric_are_refused():
    with pytest.raises(Refusal, match="stale"):
        thresholds(fingerprint="v1").check([Score("c", 0, "judge", "", 1, "v2")])


def test_scores_of_two_conversations_are_refused():
    with pytest.raises(Refusal, match="one conversation"):
        thresholds().check([Score(name, 0, "judge", "", 1) for name in "ab"])


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_file_round_trips_with_keys_from_a_later_release(tmp_path, dump):
    later = entry(threshold=1e-7, critical=True, fingerprint="0123", drift={"since": 2})
    written = Thresholds(project="care", created="2026-12-25T10:00:00Z", release=3, thresholds=[later], signed="x")
    (tmp_path / "thresholds").write_text(dump(written.as_document()))
    assert Thresholds.load(str(tmp_path / "thresholds")).as_document() == written.as_document()


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"format": "calibrater.thresholds/2", "thresholds": [entry()]}, "Upgrade"),
        ({"format": "calibrater.report/1"}, "not a thresholds file"),
        ({"name": "A rubric", "criteria": []}, "not a thresholds file"),
        ({"thresholds": []}, "at least 1"),
        ({"thresholds": [entry(), entry()]}, "two thresholds"),
        ({"thresholds": [entry(threshold=float("nan"))]}, "finite"),
        ({"thresholds": [entry(flag_when=">")]}, "flag_when"),
        ({"thresholds": [entry(caught=61)]}, "more flags"),
    ],
)
def test_a_file_that_could_mislead_is_refused(tmp_path, document, cause):
    (tmp_path / "t.json").write_text(json.dumps(document))
    with pytest.raises(BadFile, match=cause):
        Thresholds.load(tmp_path / "t.json")


def test_the_gate_loads_no_framework_and_no_numerical_library():
    program = "import sys, calibration.gate.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "calibration.gate.thresholds" in loaded
    assert not {"django", "celery", "krippendorff", "numpy", "scipy"} & set(loaded)
