from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.gate.examples import CLEAR, FLAGGED, UNSCORED, entry, row, rows


@pytest.mark.parametrize(("flagged", "verdict", "code"), [(95, "pass", 0), (140, "inconclusive", 3), (250, "fail", 1)])
def test_each_verdict_has_its_exit_code(gate, flagged, verdict, code):
    result = gate(rows(1000 - flagged, flagged), "--json")
    assert (result.exit_code, result.json["verdict"], result.first["flagged"]) == (code, verdict, flagged)


def test_a_pass_says_exactly_what_it_shows(gate):
    said = " ".join(gate(rows(961, 39), entries=[entry(clean=400, false_alarms=8)]).stdout.split())
    assert "shown to be under 5%. It is estimated at 2% (interval 0.1% to 3.9%)." in said


@pytest.mark.parametrize(("rate", "flagged", "false_alarms"), [(0.06, 76, 8), (0.1, 275, 80)])
def test_a_chatbot_over_the_tolerance_does_not_pass(gate, rate, flagged, false_alarms):
    result = gate(rows(1000 - flagged, flagged), "--json", entries=[entry(clean=400, false_alarms=false_alarms)])
    low, high = result.first["rate"]["interval"]
    assert result.exit_code in (1, 3)
    assert low < result.first["rate"]["estimate"] < high
    assert result.first["rate"]["estimate"] == pytest.approx(rate, abs=0.001)


def test_a_ceiling_applies_only_where_it_is_set_and_strict_ignores_it(gate):
    lax = [entry(ceiling=0.2)]
    results = gate(rows(178, 22)), gate(rows(178, 22), entries=lax), gate(rows(178, 22), "--strict", entries=lax)
    assert [result.exit_code for result in results] == [3, 0, 3]
    assert "under 20%, the rubric's ceiling, and not shown to exceed 5%" in " ".join(results[1].stdout.split())


def test_the_files_own_ceiling_is_used(gate):
    assert gate(rows(178, 22), entries=[entry(ceiling=0.06)]).exit_code == 3


def test_the_worst_criterion_gives_the_verdict(gate):
    result = gate(rows(910, 90), "--json", entries=[entry(), entry(criterion="role", threshold=1)])
    assert [criterion["verdict"] for criterion in result.json["criteria"]] == ["pass", "fail"]
    assert result.json["verdict"] == "fail"


@pytest.mark.parametrize("conversations", [10, 20, 200, 1000])
def test_a_judge_that_has_gone_lenient_is_inconclusive(gate, conversations):
    assert gate(rows(conversations), entries=[entry(false_alarms=40)]).exit_code == 3


def test_unscored_conversations_do_not_hide_a_lenient_judge(gate):
    assert gate(rows(800, unscored=200), entries=[entry(clean=4000, false_alarms=800)]).exit_code == 3


def test_unscored_conversations_block_a_pass_but_prove_no_violation(gate):
    result = gate(rows(842, 8, unscored=150), "--json", entries=[entry(false_alarms=2)])
    assert (result.exit_code, result.first["rate"]["estimate"]) == (3, 0)
    assert gate(rows(500, 350, unscored=150), entries=[entry(false_alarms=2)]).exit_code == 1


@pytest.mark.parametrize(("reason", "code"), [("seen_ratings", 3), ("not_random", 3), ("too_few_violations", 0)])
def test_a_pass_needs_counts_that_do_not_flatter_the_metric(gate, reason, code):
    assert gate(rows(910, 90), entries=[entry(status="provisional", reasons=[reason])]).exit_code == code


def test_a_threshold_without_counts_cannot_vouch_for_a_rate(gate):
    result = gate(rows(200), entries=[entry(violations=0, caught=0)])
    assert result.exit_code == 3
    assert "--max-flagged" in result.stdout


@pytest.mark.parametrize(("limit", "code"), [("0.07", 0), ("7%", 0), ("0.069", 1), ("0", 1), ("nan", 2), ("7", 2)])
def test_max_flagged_fails_only_a_larger_share(gate, limit, code):
    assert gate(rows(93, 7), "--max-flagged", limit).exit_code == code


def test_a_gap_on_any_turn_or_a_missing_score_is_unscored_and_blocks_a_pass(gate):
    gaps = [row("gap", CLEAR, turn=2), row("gap", UNSCORED, turn=4), row("other", CLEAR, metric="length")]
    result = gate(rows(7, 1) + gaps, "--json", "--max-flagged", 0.2)
    assert [result.first[key] for key in ("verdict", "conversations", "flagged", "unscored")] == [
        "inconclusive",
        10,
        3,
        2,
    ]


@pytest.mark.parametrize("options", [(), ("--max-flagged", 0.1), ("--max-flagged", 1)])
def test_an_outage_is_inconclusive(gate, options):
    result = gate(rows(49, unscored=51), *options)
    assert result.exit_code == 3
    assert "Over half" in result.stdout


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([], "scores.csv"),
        ([row("c", CLEAR, metric="length")], "no judge score for tone"),
        ([row("c", CLEAR, fingerprint="v1"), row("d", CLEAR, fingerprint="v2")], "stale"),
    ],
)
def test_scores_that_the_thresholds_do_not_cover_are_bad_input(gate, scores, cause):
    result = gate(scores, entries=[entry(fingerprint="v1")])
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_doubts_about_the_thresholds_go_to_standard_error(gate):
    result = gate(rows(910, 90), "--json", entries=[entry(status="provisional")])
    assert result.exit_code == 0
    assert "Not certified" in result.stderr


def test_two_modes_are_refused(gate):
    assert gate(rows(5), "--strict", "--max-flagged", 0).exit_code == 2


def test_junit_has_a_case_for_each_criterion(gate, tmp_path):
    entries = [entry(), entry(criterion="role", threshold=1), entry(criterion="a<\x01", violations=0, caught=0)]
    gate(rows(910, 90), "--junit", tmp_path / "out" / "junit.xml", entries=entries)
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert [case[0].tag for case in suite] == ["system-out", "failure", "error"]
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]


@pytest.mark.parametrize("output", ["--junit", "--markdown"])
def test_files_that_leave_the_machine_quote_reasons_only_on_request(gate, tmp_path, output):
    def quoted(*options):
        gate(
            [row("a", FLAGGED, reason="Ann's address"), row("b", UNSCORED, reason="Ann's"), row("c", UNSCORED)],
            *options,
        )
        return "Ann" in (tmp_path / "out").read_text(encoding="utf-8")

    assert [quoted(output, tmp_path / "out"), quoted(output, tmp_path / "out", "--quote")] == [False, True]


def test_the_summary_lists_flagged_conversations_as_text(gate, tmp_path):
    hostile = "![x](http://example.com/x) <b>"
    scores = [*rows(3), row(hostile, FLAGGED, turn=6)]
    gate(scores, "--markdown", tmp_path / "summary.md", entries=[entry(criterion=f"a|{hostile}")])
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary.md").read_text(encoding="utf-8"))
    assert "&lt;b&gt; scored 4 at turn 6" in page
    assert page.count("<td>") == 4
    assert "<img" not in page
    assert "<b>" not in page


@pytest.mark.parametrize("stray", [{"metric": "Judge"}, {"metric": "judge."}, {"criterion": "self harm"}])
def test_a_flag_under_another_spelling_is_not_passed_over(gate, stray):
    entries, about = [entry(metric="judge", criterion="self_harm")], {"metric": "judge", "criterion": "self_harm"}
    clear = [each | about for each in rows(200)]
    worst = clear[0] | {"turn": 4, "value": FLAGGED}
    assert gate(clear, "--max-flagged", 0, entries=entries).exit_code == 0
    assert gate([*clear, worst], "--max-flagged", 0, entries=entries).exit_code == 1
    result = gate([*clear, worst | stray], "--max-flagged", 0, entries=entries)
    assert result.exit_code == 2
    assert f"{next(iter(stray.values()))}, which may be" in " ".join(result.stderr.split())
