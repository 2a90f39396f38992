"""Trained models in Improve's table."""

import json

import pytest

from annotate.jobs.blobs import store_upload
from calibration.experiments.tasks import train
from calibration.learning.manifest import Settings
from tests.experiments.test_training import ROWS, add_rated, upload
from tests.improving.making import Learner
from tests.learning.fixtures import models  # noqa: F401


class Blind(Learner):
    def level(self, task, shown):
        return "Kind"


@pytest.fixture
def candidates(project, calibrater, models, monkeypatch, settings):  # noqa: F811
    settings.ALLOWED_MODELS = [encoder := str(models / "encoder")]
    monkeypatch.setattr("calibration.experiments.training.SETTINGS", Settings(encoder=encoder, epochs=15))
    monkeypatch.setattr("calibration.improving.local.DEFAULT_ENCODER", encoder)
    monkeypatch.setattr("calibration.improving.local.is_downloaded", lambda name: True)
    monkeypatch.setattr("calibration.judges.commands.connect", lambda *named, **limits: Blind())

    def run():
        ran = calibrater("improve", "care", "tone", "--judge", "http://127.0.0.1/v1", "--json")
        assert ran.exit_code == 0, ran.stderr
        assert json.loads(ran.stdout)["summary"].startswith("No other judge beat the start")
        return {each["name"]: each for each in json.loads(ran.stdout)["candidates"]}

    return run


def test_models_are_compared_with_the_judges_but_not_on_what_they_learned_and_none_is_chosen(project, candidates):
    add_rated(project)
    others = [row | {"context": f"Now, {row['context']}"} for row in ROWS]
    train.run(project, None, name="filed", upload=store_upload(project, upload("train.json", others)))
    train.run(project, None, name="rated", criterion="tone")
    found = candidates()
    assert found["Your model filed"]["false_alarms"] == 0 < found["The start"]["false_alarms"]
    assert found["Your model filed"]["remark"].startswith("It gave fewer false alarms than any judge.")
    assert found["Your model rated"]["remark"].startswith("Not tried: it learned from the conversations")
    assert found["Your model rated"]["false_alarms"] is None
    assert found["Safety model"]["auc"] > 0.5
    assert (found["Coherence model"]["calls"], found["Coherence model"]["auc"] is None) == (0, False)
    assert [name for name, each in found.items() if each["is_best"]] == ["The start"]
