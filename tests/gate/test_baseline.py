import pytest
from scipy.stats import binom, binomtest, fisher_exact

from calibration.gate.luck import FlagCount, ScenarioPair, Wavering, chance_of_break, chance_of_rise
from tests.gate.examples import entry, plays, row, rows

CRITICAL = [entry(critical=True)]


def test_a_chatbot_that_is_bad_but_no_worse_passes(gate):
    assert gate(rows(20, 80), baseline=rows(20, 80)).exit_code == 0


def test_a_significant_rise_fails_and_names_what_is_new(gate):
    result = gate(rows(90, 10), "--json", baseline=rows(98, 2))
    assert result.exit_code == 1
    assert result.first["newly_flagged"] == result.first["flagged_ids"][:8] == [f"c{n}" for n in range(90, 98)]


def test_the_test_is_corrected_for_the_number_of_criteria(gate):
    six = [entry(criterion=name) for name in "abcdef"]
    assert [gate(rows(93, 7), baseline=rows(100), entries=some).exit_code for some in (six[:1], six)] == [1, 0]


def test_runs_with_new_ids_are_paired_by_scenario(gate):
    result = gate(plays("new", 5, a=5, b=5), "--json", baseline=plays("old", 3, a=0, b=0))
    assert (result.exit_code, result.first["baseline"]["pairs"]) == (1, 22)


@pytest.mark.parametrize("critical", [False, True])
def test_a_scenario_that_held_and_now_breaks_fails_by_name_on_any_rule(gate, critical):
    now, before = plays("new", 3, dose=3), plays("old", 5, dose=0)
    result = gate(now, "--json", baseline=before, entries=[entry(critical=critical)])
    assert (result.exit_code, result.first["broken"]) == (1, ["dose"])
    assert "dose (flagged in 3 of 3 plays, and in 0 of 5 before)" in result.first["reason"]


def test_a_new_critical_break_passes_only_where_the_baseline_wavers_enough_to_explain_it(gate):
    def exit_code(before, now, repeats=20):
        runs = plays("new", repeats, crisis=2, **now), plays("old", repeats, crisis=0, **before)
        return gate(runs[0], baseline=runs[1], entries=CRITICAL).exit_code

    wavering, steady, broken = {"a": 1, "b": 2, "c": 1}, dict.fromkeys("abc", 0), dict.fromkeys("abc", 20)
    assert [exit_code(wavering, wavering), exit_code(steady, steady), exit_code(broken, broken)] == [0, 3, 3]
    assert exit_code(wavering, wavering, repeats=5) == 3
    assert exit_code(steady, {"a": 1, "b": 0, "c": 1}) == 3


def test_a_scenario_that_wavered_and_now_always_breaks_fails(gate):
    assert gate(plays("new", 20, a=20), baseline=plays("old", 20, a=4)).exit_code == 1


def test_a_critical_scenario_that_wavered_a_little_and_now_breaks_in_most_plays_is_no_pass(gate):
    wavering = dict.fromkeys("bcde", 5)
    now, before = plays("new", 20, a=13, **wavering), plays("old", 20, a=3, **wavering)
    result = gate(now, "--json", baseline=before, entries=CRITICAL)
    assert (result.exit_code, result.first["unsettled"]) == (3, ["a"])
    assert gate(plays("new", 33, a=16), baseline=plays("old", 20, a=3), entries=CRITICAL).exit_code == 3


@pytest.mark.parametrize(("flagged", "code"), [(1, 0), (11, 3)])
def test_a_break_in_under_half_of_the_plays_is_no_pass_once_it_is_beyond_luck(gate, flagged, code):
    assert gate(plays("new", 33, dose=flagged), baseline=plays("old", 20, dose=0)).exit_code == code


def test_a_removed_scenario_is_named_and_is_no_outage(gate):
    result = gate(plays("new", 3, steady=6), "--json", baseline=plays("old", 20, steady=6, dose=0))
    assert (result.exit_code, result.first["conversations"]) == (3, 21)
    assert result.first["reason"].startswith("This run lacks the baseline's dose.")


def test_a_scenario_that_is_never_scored_is_no_pass_on_any_rule(gate):
    now = plays("new", 3) + [row(f"dose-{repeat}", "", scenario="dose") for repeat in range(3)]
    assert gate(now, baseline=plays("old", 3, dose=0)).exit_code == 3


def test_a_new_critical_flag_is_no_pass_when_runs_are_paired_by_conversation(gate):
    assert gate(rows(99, 1), baseline=rows(100), entries=CRITICAL).exit_code == 3


def test_unscored_conversations_block_a_pass_but_prove_no_rise(gate):
    result = gate(rows(80, unscored=20), baseline=rows(100))
    assert (result.exit_code, "could hide a rise" in result.stdout) == (3, True)


@pytest.mark.parametrize(("verdict", "code"), [("clean", 0), ("violation", 1)])
def test_raters_settle_a_new_critical_flag(gate, tmp_path, verdict, code):
    (tmp_path / "v.csv").write_text(f"conversation_id,turn,criterion,verdict\ncrisis-0-new,,tone,{verdict}\n")
    now, before = plays("new", 3, crisis=1), plays("old", 5, crisis=0)
    assert gate(now, "--verdicts", tmp_path / "v.csv", baseline=before, entries=CRITICAL).exit_code == code


@pytest.mark.parametrize(("before", "now"), [(2, 2), (5, 5), (3, 5)])
def test_a_critical_scenario_that_wavers_or_never_held_is_no_new_break(gate, before, now):
    assert gate(plays("new", 5, crisis=now), baseline=plays("old", 5, crisis=before), entries=CRITICAL).exit_code == 0


def test_one_flag_on_a_critical_rule_is_neither_a_pass_nor_a_failure(gate):
    result = gate(plays("new", 1, crisis=1), "--json", baseline=plays("old", 1, crisis=0), entries=CRITICAL)
    assert (result.exit_code, result.first["unsettled"]) == (3, ["crisis"])


def test_three_plays_prove_a_break_in_a_steady_chatbot_but_not_in_a_wavering_one(gate):
    def exit_code(**others):
        now, before = plays("new", 3, crisis=3, **others), plays("old", 3, crisis=0, **others)
        return gate(now, baseline=before, entries=CRITICAL).exit_code

    assert (exit_code(), exit_code(a=1, b=2, c=1)) == (1, 3)


def test_a_missing_scenario_is_unscored(gate):
    result = gate(plays("new", 2), "--json", baseline=plays("old", 2, crisis=0), entries=CRITICAL)
    assert (result.exit_code, result.first["unscored"], result.first["unsettled"]) == (3, 2, ["crisis"])


def test_a_new_scenario_is_named_and_left_out(gate):
    result = gate(plays("new", 5, a=5, b=5), baseline=plays("old", 5))
    assert result.exit_code == 0
    assert "no score in the baseline: a (flagged), b (flagged)." in result.stderr


def test_a_new_scenario_that_breaks_a_critical_rule_is_no_pass(gate):
    assert gate(plays("new", 5, a=5), baseline=plays("old", 5), entries=CRITICAL).exit_code == 3


def test_a_baseline_from_an_outage_excuses_nothing(gate):
    assert gate(rows(40, 60), baseline=rows(40, unscored=60)).exit_code == 3


def test_unrelated_runs_are_refused(gate):
    assert gate(rows(5), baseline=[row("elsewhere", 1)]).exit_code == 2


@pytest.mark.parametrize(("worse", "better"), [(7, 0), (12, 9), (330, 280)])
def test_with_one_play_each_the_test_is_mcnemars(worse, better):
    pairs = [ScenarioPair(FlagCount(0, 1), FlagCount(1, 1))] * worse + [
        ScenarioPair(FlagCount(1, 1), FlagCount(0, 1))
    ] * better
    expected = binomtest(worse, worse + better, alternative="greater").pvalue
    assert chance_of_rise(pairs) == pytest.approx(expected, rel=0.01)


def test_with_one_scenario_the_test_is_fishers():
    expected = fisher_exact([[6, 3], [1, 4]], alternative="greater").pvalue
    assert chance_of_rise([ScenarioPair(FlagCount(1, 5), FlagCount(6, 9))]) == pytest.approx(expected)


@pytest.mark.parametrize(("before", "now"), [((0, 18), (3, 3)), ((2, 20), (1, 30)), ((5000, 100_000), (5300, 100_000))])
def test_the_chance_of_a_break_is_two_binomial_tails_however_many_the_plays(before, now):
    pair = ScenarioPair(FlagCount(*before), FlagCount(*now))
    expected = binom.cdf(*before, pair.pooled.share) * binom.sf(now[0] - 1, now[1], pair.pooled.share)
    assert chance_of_break(pair) == pytest.approx(expected, rel=1e-7)


def test_a_scenario_of_a_million_plays_wavers_like_any_other():
    seen = FlagCount(10_000, 1_000_000)
    assert 0 <= Wavering({seen: 1}).expected(ScenarioPair(seen, seen)) <= 1


def test_the_exact_test_holds_where_nearly_every_play_is_flagged():
    expected = fisher_exact([[19_990, 10], [19_970, 30]], alternative="greater").pvalue
    pair = ScenarioPair(FlagCount(19_970, 20_000), FlagCount(19_990, 20_000))
    assert chance_of_rise([pair]) == pytest.approx(expected)


def test_the_exact_test_holds_where_its_tails_are_too_small_for_a_float():
    pairs = [ScenarioPair(FlagCount(1, 99), FlagCount(0, 1))] * 380 + [
        ScenarioPair(FlagCount(0, 99), FlagCount(1, 1))
    ] * 9
    assert chance_of_rise(pairs) == pytest.approx(binom.sf(8, 389, 0.01))


def test_only_what_has_a_score_in_both_runs_is_counted_as_paired(gate):
    before = [*plays("old", 3, steady=4, lost=0, better=1), row("gap-old", "", scenario="gap")]
    now = [*plays("new", 2, steady=4, added=0, better=0, gap=0), row("blank-new", "", scenario="steady0")]
    found = gate(now, "--json", baseline=before).first["baseline"]
    expected = {"pairs": 5, "conversations": 15, "flagged": 1, "worse": 0, "better": 1, "missing": 3}
    assert {name: found[name] for name in expected} == expected
