from xml.etree import ElementTree

import pytest

from annotate.refusals import Refusal
from calibration.gate import Thresholds
from tests.gate.examples import CLEAR, FLAGGED, entry, row, rows


def versioned(fingerprint):
    return [each | {"fingerprint": fingerprint} for each in rows(10)]


def test_a_pass_names_the_criteria_that_it_did_not_check(gate):
    scores = [row("c0", CLEAR, criterion="Tone"), row("c0", FLAGGED, criterion="escalation")]
    result = gate(scores, "--max-flagged", 0)
    assert result.exit_code == 0
    assert "NOT CHECKED  escalation" in result.stdout
    assert "Verdict: PASS (1 of 2 criteria checked)" in result.stdout


@pytest.mark.parametrize("mode", [{}, {"baseline": rows(910, 90)}])
def test_an_unchecked_critical_criterion_is_inconclusive_in_every_output(gate, tmp_path, mode):
    unchecked = [{"criterion": "crisis", "critical": True, "reason": "not certified"}, {"criterion": "style"}]
    files = "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "m.md"
    assert gate(rows(910, 90), unchecked=unchecked[1:], **mode).exit_code == 0
    result = gate(rows(910, 90), "--json", *files, unchecked=unchecked, **mode)
    assert (result.exit_code, result.json["covers"]) == (3, {"criteria": 1, "of": 3})
    assert [case[0].tag for case in ElementTree.parse(tmp_path / "j.xml").iter("testcase")] == [
        "system-out",
        "error",
        "skipped",
    ]
    assert "inconclusive (1 of 3 criteria checked)" in (tmp_path / "m.md").read_text(encoding="utf-8")


def test_an_unchecked_critical_criterion_is_unscored_for_a_live_conversation():
    thresholds = Thresholds(thresholds=[entry()], unchecked=[{"criterion": "crisis", "critical": True}])
    assert thresholds.check({"judge": CLEAR}) == {"tone": "clear", "crisis": "unscored"}


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *((key, "tolerance") for key in ("tolerence", "Tolerance", "tol", "max_tolerance", "tolerance_percent")),
        ("critcal", "critical"),
        ("cieling", "ceiling"),
    ],
)
def test_a_misspelt_key_is_refused(gate, key, meant):
    result = gate(rows(10), entries=[entry(**{key: 0.01})])
    assert (result.exit_code, f"Did you mean {meant!r}?" in result.stderr) == (2, True)


def test_a_tolerance_outside_its_entry_is_refused_and_a_new_key_is_not(gate):
    assert gate(rows(10), tolerance=0.01).exit_code == 2
    assert gate(rows(10), entries=[entry(calibration={"tolerance": 0.01})]).exit_code == 2
    result = gate(rows(10), "--json", "--max-flagged", 0, entries=[entry(ceiling_from="rubric", owner="care")])
    assert (result.exit_code, result.json["warnings"]) == (0, [])
    assert "does not read ceiling_from and owner" in result.stderr


def test_a_scenario_that_may_never_fail_on_an_unchecked_rule_is_no_pass(gate):
    result = gate([*rows(5), row("c0", CLEAR, criterion="role", never_fail="true")], "--max-flagged", 0)
    assert (result.exit_code, "a scenario may never fail on it" in result.stdout) == (3, True)


def test_what_audits_found_is_printed(gate):
    assert "13% in v2" in gate(rows(910, 90), audit_findings=["tone: 13% in v2."]).stderr


@pytest.mark.parametrize(
    ("fitted", "given"), [("v1", [""]), ("v1", ["v1", ""]), ("v1", ["v1", "v2"]), (None, ["v2"]), (None, ["", "v2"])]
)
def test_a_calibrated_threshold_refuses_scores_that_may_be_of_another_version(gate, fitted, given):
    scores = [row(f"c{number}", CLEAR, fingerprint=label) for number, label in enumerate(given)]
    result = gate(scores, "--max-flagged", 0, entries=[entry(fingerprint=fitted)], evidence_sha256="abc")
    assert (result.exit_code, result.stdout, "--version" in result.stderr) == (2, "", True)


@pytest.mark.parametrize(("given", "version", "code"), [("", "v1", 0), ("", "v2", 2), ("v2", "v1", 2)])
def test_version_labels_only_the_scores_that_carry_none(gate, given, version, code):
    result = gate(versioned(given), "--version", version, entries=[entry(fingerprint="v1")], baseline=versioned(""))
    assert result.exit_code == code


def test_a_hand_written_threshold_binds_no_version(gate):
    assert [gate(versioned(label), "--max-flagged", 0).exit_code for label in ("", "v2")] == [0, 0]


def test_a_baseline_from_another_version_of_the_metric_is_inconclusive(gate):
    assert gate(versioned("v1"), "--json", baseline=versioned("v1")).json["warnings"] == []
    result = gate(versioned("v2"), baseline=versioned("v1"))
    assert (result.exit_code, "another version of the metric" in result.stdout) == (3, True)


def test_scores_of_mixed_versions_are_named(gate):
    assert "mix versions" in gate(versioned("v1")[:5] + versioned("v2")[5:]).stderr


@pytest.mark.parametrize(("run", "exit_code"), [(rows(5, 95), 3), (rows(100), 0), (rows(5, 5), 0)])
def test_a_baseline_of_a_corner_of_the_run_excuses_no_flags_in_the_rest(gate, run, exit_code):
    assert gate(run, baseline=rows(5)).exit_code == exit_code


@pytest.mark.parametrize("given", [{2: FLAGGED}, "high"])
def test_what_is_no_score_is_refused_and_never_clear(given):
    with pytest.raises(Refusal, match="not a score for judge"):
        Thresholds(thresholds=[entry()]).check({"judge": given})
