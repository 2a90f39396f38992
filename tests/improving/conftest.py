import pytest


@pytest.fixture(autouse=True)
def no_local_model(monkeypatch):
    monkeypatch.setattr("calibration.improving.local.installed", lambda extra: False)
