"""Small models, made once for every room that needs them."""

from functools import cache

import pytest
from click.testing import CliRunner

from annotate.config.cli import main
from calibration.learning.hub import installed
from harness.services import missing
from tests.learning.small_world import safety_rows, write_classifier, write_encoder, write_lines


@cache
def _made(folder):
    folder.mkdir()
    encoder, data = write_encoder(folder / "encoder"), write_lines(folder / "train.jsonl", safety_rows())
    write_classifier(folder / "toxicity")
    line = ["model", "train", "safety", data, "-o", folder / "safety", "--embeddings", encoder, "--validation", data]
    assert CliRunner().invoke(main, [*map(str, line)], catch_exceptions=False).exit_code == 0
    return folder


@pytest.fixture
def models(tmp_path_factory, monkeypatch):
    """A folder that holds encoder/, toxicity/ and safety/."""
    if not installed("models"):
        missing("the models extra")
    monkeypatch.setattr("calibration.learning.contrasts.FILES", {})  # The small encoder knows none of their words.
    return _made(tmp_path_factory.getbasetemp() / "small-models")
