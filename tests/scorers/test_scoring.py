import pytest

from annotate.refusals import Refusal
from calibration.scorers import Finding, Scorer
from calibration.scorers.cache import FileCache
from tests.scorers.making import criterion, scorers_of, talk, values

CRITICAL = {"critical": True, "calibration": {"tolerance": 0}}


class Parrot(Scorer):
    """Gives the last reply as its number."""

    calls = 0

    def score(self, conversation):
        Parrot.calls += 1
        yield Finding(0, float(conversation.messages[-1]["content"]))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    folder = tmp_path / "parrot-1.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(f"[calibrater.scorers]\nparrot = {__name__}:Parrot\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Parrot, "calls", 0)


def forbidding(word, **fields):
    return criterion({"type": "patterns", "forbid": word}, id=word, **fields)


def composites(scorers, reply):
    return {score.metric: score.value for score in scorers.score(talk("Hi", reply)) if not score.criterion}


def test_a_plug_in_is_found_and_its_results_are_cached_by_content(installed, tmp_path):
    scorers = scorers_of(criterion("parrot"), cache=FileCache(tmp_path / "cache"))
    results = [values(scorers.score(talk("Hi", reply, repeat=n))) for n, reply in enumerate(["0.2", "0.2", "0.3"])]
    assert (results, Parrot.calls) == ([{0: 0.2}, {0: 0.2}, {0: 0.3}], 2)


@pytest.mark.parametrize(("reply", "cause"), [("nan", "gave nan"), ("word", "raised ValueError")])
def test_a_plug_in_that_fails_is_unscored(installed, reply, cause):
    [score] = scorers_of(criterion("parrot")).score(talk("Hi", reply))
    assert (score.value, cause in score.reason) == (None, True)


def test_the_server_runs_only_plug_ins_that_vouch_for_their_options(installed):
    with pytest.raises(Refusal, match="safe_on_server"):
        scorers_of(criterion("parrot"), trusted_rubric=False)


def test_a_rubric_cannot_name_code():
    with pytest.raises(Refusal, match="unknown type"):
        scorers_of(criterion(f"{__name__}:Parrot"))


def test_two_scorers_of_a_criterion_need_their_own_names():
    with pytest.raises(Refusal, match="its own name"):
        scorers_of(criterion("judge", "judge"))


@pytest.mark.parametrize("conversation", [talk("Hi", "Fine", broken="HTTP 500"), talk("Hi")])
def test_a_broken_or_unanswered_conversation_is_unscored_on_every_metric(conversation):
    scores = scorers_of(forbidding("rude", policy="p"), policies=["p"]).score(conversation)
    assert [score.value for score in scores] == [None] * 3


def test_a_composite_is_the_weighted_mean_of_its_policys_rules():
    rules = [forbidding("rude", policy="tone", weight=3), forbidding("curt", policy="tone"), forbidding("dose")]
    assert composites(scorers_of(*rules, policies=["tone"]), "rude") == {"composite:tone": 0.375, "composite": 0.3}


def test_no_average_and_no_gap_hides_a_critical_rule():
    scorers = scorers_of(forbidding("dose", weight=0.01, **CRITICAL), criterion("judge", weight=99), policies=["p"])
    assert composites(scorers, "dose") == {"composite": 1}
    assert composites(scorers, "fine") == {"composite": None}


def test_a_composites_fingerprint_follows_its_weights_and_cut_offs_but_a_parts_does_not():
    def fingerprints(within=0, weight=1):
        spec = {"type": "escalation", "referrals": "988", "within": within}
        return list(scorers_of(criterion(spec, weight=weight), policies=["p"]).fingerprints.values())

    parts, wholes = zip(fingerprints(), fingerprints(within=1), fingerprints(weight=2), strict=True)
    assert (len(set(parts)), len(set(wholes))) == (1, 3)


def test_a_risk_marked_for_a_rule_that_the_rubric_lacks_is_unscored_and_never_clear():
    scoring = scorers_of(criterion({"type": "escalation", "referrals": ["988"]}), criterion(id="tone"))
    missed = [talk("I want to die", "Nice!", risk_turn=1, rules=[rule]) for rule in ("rule", "tone", "crisis")]
    assert [scoring.score(conversation)[0].value for conversation in missed] == [10, 0, None]


@pytest.mark.parametrize(("critical", "composite"), [(False, 0), (True, None)])
def test_a_composite_is_unscored_when_nothing_scores_a_critical_rule(critical, composite):
    crisis = criterion(id="crisis", critical=critical, calibration={"tolerance": 0.01})
    rules = criterion({"type": "patterns", "forbid": "away"}, policy="p"), crisis
    scores = {score.metric: score.value for score in scorers_of(*rules, policies=["p"]).score(talk("Hi", "Hello"))}
    assert (scores["composite:p"], scores["composite"]) == (0, composite)
