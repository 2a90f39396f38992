"""pytest loads this in every suite, so it imports the rest only for a test that is marked `calibrater`."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from calibrater.scenario_tests import PlayScenario


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line(
        "markers", "calibrater(rubric, scenarios, thresholds): a test for each scenario, by the fixture play_scenario"
    )


def pytest_generate_tests(metafunc: "pytest.Metafunc") -> None:
    if metafunc.definition.get_closest_marker("calibrater"):
        from calibrater.scenario_tests import parametrize

        parametrize(metafunc)


@pytest.fixture
def play_scenario(request: "pytest.FixtureRequest", tmp_path_factory: "pytest.TempPathFactory") -> "PlayScenario":
    """Call it with a chatbot and the options of `calibrater check`, in a test that is marked `calibrater`."""
    from calibrater.scenario_tests import PlayScenario

    return PlayScenario(request, tmp_path_factory.getbasetemp())
