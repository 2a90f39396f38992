import pytest


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("calibration.chat.budget.FIRST_WAIT", 0.001)
