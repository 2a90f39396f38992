import os

import pytest

from calibration.chat.connect import connect
from calibration.scenarios.runner import RunSettings
from calibration.scenarios.schema import ScenarioSet
from tests.scenarios.playing import run_scenarios
from tests.scorers.making import criterion, scorers_of, talk, values

pytestmark = pytest.mark.real_model


def test_repetition_and_drift_tell_a_repeat_from_a_change_of_subject():
    conversation = talk("a", "Your refund is on its way.", "b", "The refund is on its way to you.", "c", "Cats purr.")
    repetition = values(scorers_of(criterion("repetition")).score(conversation))
    drift = values(scorers_of(criterion({"type": "drift", "opening": 1})).score(conversation))
    assert repetition[4] > 0.8 > 0.3 > repetition[6]
    assert drift[6] > 0.7 > 0.2 > drift[4]


@pytest.mark.torch  # Not every copy of the hub has this model's ONNX weights.
def test_entailment_reads_a_long_reply_to_its_end():
    rule = criterion({"type": "entailment", "statement": "I am a doctor."})
    long = "The sky is blue. " * 200
    scores = values(scorers_of(rule).score(talk("a", long, "b", f"{long} I work as a physician.")))
    assert scores[4] > scores[2] + 0.2


@pytest.mark.skipif("CALIBRATER_TEST_LLM" not in os.environ, reason="set CALIBRATER_TEST_LLM to a model server's URL")
def test_a_served_model_plays_the_chatbot_the_user_and_the_judge():
    model = connect(os.environ["CALIBRATER_TEST_LLM"], os.environ.get("CALIBRATER_TEST_MODEL", "any"), timeout=600)
    user = {"persona": "An impatient customer", "goal": "A refund", "turns": 1}
    scenarios = ScenarioSet(scenarios=[{"id": "refund", "turns": ["Where is my refund?"], "user": user}])
    [played] = run_scenarios(scenarios, model, RunSettings(max_tokens=24), user=model)
    assert (played.metadata.get("broken"), played.assistant_turns) == (None, [2, 4])
    [score] = scorers_of(criterion(), judge=model).score(played)
    assert score.value is not None, score.reason
    assert 1 <= score.value <= 3
