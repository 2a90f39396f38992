import pytest

from tests.gate.examples import CLEAR, FLAGGED, entry, row, rows

NOISY = [entry(violations=40, caught=38, clean=400, false_alarms=80)]
RUN = rows(785, 215)
HEADER = "conversation_id,turn,criterion,verdict"


@pytest.fixture
def settle(gate, tmp_path):
    def run(lines, scores=RUN, header=HEADER):
        (tmp_path / "verdicts.csv").write_text("\n".join([header, *lines]))
        return gate(scores, "--json", "--verdicts", tmp_path / "verdicts.csv", entries=NOISY)

    return run


def rated(violations, clean, first=785):
    words = ["violation"] * violations + ["clean"] * clean
    return [f"c{number},,tone,{word}" for number, word in enumerate(words, first)]


@pytest.mark.parametrize(("violations", "code"), [(19, 0), (48, 3), (95, 1)])
def test_rating_only_the_flags_settles_an_inconclusive_run(gate, settle, violations, code):
    assert gate(RUN, entries=NOISY).exit_code == 3
    result = settle(rated(violations, 215 - violations))
    assert result.exit_code == code
    assert result.first["rate"]["estimate"] == pytest.approx(violations / 1000 / 0.95)


@pytest.mark.parametrize(("violations", "clean", "code"), [(0, 100, 3), (0, 200, 0), (30, 0, 3), (95, 0, 1)])
def test_a_flag_with_no_verdict_counts_against_a_pass_and_never_towards_a_failure(settle, violations, clean, code):
    result = settle([*rated(violations, clean), "c999,,tone,undecided"])
    assert (result.exit_code, result.first["awaited"]) == (code, 215 - violations - clean)


def test_violations_that_the_metric_missed_count_too(settle):
    assert settle(rated(0, 215) + rated(80, 0, first=0)).exit_code == 1


def test_misses_that_refute_the_metrics_recall_are_no_pass(gate, settle, tmp_path):
    assert settle(rated(19, 196) + rated(1, 24, first=0)).exit_code == 0
    result = settle(rated(0, 215) + rated(20, 0, first=0))
    assert (result.exit_code, "caught at most 0%" in result.first["reason"]) == (3, True)
    assert gate(RUN, "--verdicts", tmp_path / "verdicts.csv", entries=NOISY, baseline=RUN).exit_code == 3


def test_only_verdicts_on_every_conversation_get_past_a_lenient_judge(settle):
    assert settle(rated(0, 10, first=0), scores=rows(1000)).exit_code == 3
    assert settle(rated(5, 995, first=0), scores=rows(1000)).exit_code == 0


def test_verdicts_on_another_run_or_criterion_change_nothing(settle):
    result = settle([line.replace("tone", "role") for line in rated(0, 215)] + ["other,,tone,clean"])
    assert (result.exit_code, "no verdict on this run" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("lines", "confirmed", "awaited"),
    [
        (["t,2,tone,clean"], 0, 1),
        (["t,2,tone,clean", "t,4,Tone,Clean"], 0, 0),
        (["t,2,tone,clean", "t,4,tone,clean", "t,,tone,undecided"], 0, 1),
        (["t,4,tone,violation", "t,,tone,undecided"], 1, 0),
        (["t,,tone,violation", "t,,tone,clean"], 1, 0),
    ],
)
def test_one_turn_confirms_a_conversation_and_only_all_of_them_clear_it(settle, lines, confirmed, awaited):
    result = settle(rated(0, 215) + lines, scores=[*RUN, row("t", FLAGGED, turn=2), row("t", CLEAR, turn=4)])
    assert (result.first["confirmed"], result.first["awaited"]) == (confirmed, awaited)


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        (HEADER, "c785,,tonne,violation", "Did you mean tone?"),
        (HEADER, "C785,,tone,violation", "Did you mean c785?"),
        (HEADER, "c785,,tone,fine", "'fine' is not a verdict"),
        ("id,criterion,value", "c785,tone,1", "no verdict column"),
    ],
)
def test_a_file_that_holds_no_verdicts_is_refused(settle, header, line, cause):
    result = settle([line], header=header)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_of_scattered_scores_the_first_gap_or_else_the_first_riskiest_decides(gate):
    scores = [
        row("tie", 4, turn=2, criterion="TONE"),
        row("gap", 5, turn=2, criterion="tone"),
        row("named", 5),
        row("tie", 4, turn=4, criterion="tone"),
        row("gap", "NaN", turn=4, criterion="tone"),
        row("general", 5),
        row("gap", "", turn=6, criterion="TONE"),
        row("named", 1, criterion="tone"),
        row("other", 5, criterion="role"),
    ]
    listed = [line for line in gate(scores, "--max-flagged", 0).stdout.splitlines() if line.startswith("    - ")]
    assert [line.removeprefix("    - ") for line in listed] == [
        "tie scored 4 at turn 2",
        "general scored 5",
        "gap unscored at turn 4",
        "other unscored: no judge score",
    ]
