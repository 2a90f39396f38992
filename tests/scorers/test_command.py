import json

import pytest
from click.testing import CliRunner

from annotate.config.cli import main
from annotate.transcripts.formats import write_conversations
from calibration.gate import Thresholds
from calibration.scorefile import read_scores
from calibration.scorers import LiveScorer
from tests.chat.mock import Answer, MockServer, says
from tests.scorers.making import criterion, talk


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALIBRATER_HOME", str(tmp_path / "home"))
    criteria = [criterion({"type": "patterns", "forbid": "away"}), criterion(id="tone")]
    (tmp_path / "r.json").write_text(json.dumps({"name": "r", "criteria": criteria}))
    with (tmp_path / "t.jsonl").open("w") as file:
        write_conversations([talk("Hi", "Go away", scenario="s", repeat=2)], file)
    return lambda *more: CliRunner().invoke(main, ["score", "r.json", "t.jsonl", "-o", "s.csv", *more])


def test_the_judge_takes_the_criteria_with_no_scorer_and_is_paid_once(score):
    with MockServer(says("3")) as server:
        for _ in range(2):
            assert score("--judge", server.url, "--judge-model", "j").exit_code == 0
    found = [(s.metric, s.criterion, s.turn, s.value, s.scenario, s.repeat) for s in read_scores("s.csv")]
    assert found == [("patterns", "rule", 2, 1, "s", 2), ("judge", "tone", 0, 3, "s", 2)]
    assert len(server.requests) == 1


def test_a_judge_that_stalls_gives_empty_values_and_a_warning(score):
    with MockServer(Answer(stall=True)) as server:
        result = score("--judge", server.url, "--judge-model", "j", "--timeout", "0.05")
    assert (result.exit_code, read_scores("s.csv")[-1].value) == (0, None)
    assert "no reply within 0.05 seconds" in result.stderr


def test_a_criterion_that_nothing_scores_is_named(score):
    assert "nothing scores tone" in score().stderr


def test_a_scenario_that_misspells_its_rule_is_refused(score, tmp_path):
    with (tmp_path / "t.jsonl").open("w") as file:
        write_conversations([talk("Hi", "Go away", scenario="s", rules=["tonne"])], file)
    result = score()
    assert (result.exit_code, "Did you mean tone?" in result.stderr) == (2, True)


def test_a_live_conversation_is_scored_and_checked_against_thresholds(score):
    score()
    entry = {"criterion": "rule", "metric": "patterns", "status": "certified", "flag_when": ">=", "threshold": 1}
    entry |= {"tolerance": 0.05, "fingerprint": read_scores("s.csv")[0].fingerprint}
    thresholds = Thresholds.model_validate(THRESHOLDS | {"thresholds": [EVIDENCE | entry]})
    live = LiveScorer.load("r.json")
    rude = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [{"type": "text", "text": "Go away"}]}]
    assert thresholds.check(live.score(rude)) == {"rule": "flagged"}
    assert thresholds.check(live.score(talk("Hi", "Hello").messages)) == {"rule": "clear"}
    assert thresholds.check(live.score(rude[:1])) == {"rule": "unscored"}


THRESHOLDS = {"format": "calibrater.thresholds/1", "project": "p", "created": "2026-01-01T00:00:00Z"}
EVIDENCE = {"recall_target": 0.9, "confidence": 0.95, "violations": 40, "caught": 40, "clean": 40, "false_alarms": 0}
