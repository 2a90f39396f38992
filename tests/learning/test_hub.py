"""The hub is a stand-in that writes to a real cache."""

from types import SimpleNamespace

import pytest

from annotate.refusals import Refusal
from calibration.learning.hub import find_model, installed
from harness.services import missing

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    if not installed("models"):
        missing("the models extra")
    hub = SimpleNamespace(main=OLD, online=True, files=["config.json", "tokenizer.json", "model.safetensors"])
    cache = tmp_path / "models--owner--model"

    def model_info(repository, revision):
        if not hub.online:
            raise OSError("offline")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in hub.files])

    def download(repository, file, revision):
        folder = cache / "snapshots" / (revision or hub.main)
        for made in (folder, cache / "refs"):
            made.mkdir(parents=True, exist_ok=True)
        if not revision:
            (cache / "refs" / "main").write_text(hub.main)
        (folder / file).write_text(folder.name + file)
        return folder / file

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return hub


def test_onnx_weights_come_first_although_only_the_others_are_cached(hub):
    hub.files.append("model.onnx")
    assert not find_model("owner/model", onnx=False).is_onnx
    assert find_model("owner/model").is_onnx


def test_a_model_without_onnx_weights_runs_from_the_others_and_then_needs_no_network(hub):
    fetched, hub.online = find_model("owner/model", onnx=False), False
    assert find_model("owner/model").digest == fetched.digest


def test_fetching_other_weights_does_not_move_a_model_to_a_newer_commit(hub):
    hub.files.append("model.onnx")
    before, hub.main = find_model("owner/model").digest, NEW
    assert find_model("owner/model", onnx=False).folder.name == OLD
    assert find_model("owner/model").digest == before


def test_a_pinned_revision_is_loaded_whatever_is_cached_and_then_needs_no_network(hub):
    hub.files.append("model.onnx")
    find_model("owner/model")
    assert find_model(f"owner/model@{NEW}").folder.name == NEW
    hub.online = False
    assert [find_model(name).folder.name for name in (f"owner/model@{NEW}", "owner/model")] == [NEW, OLD]


def test_weights_are_not_chosen_by_guess_when_the_hub_cannot_be_asked(hub):
    hub.files.append("model.onnx")
    cached, hub.online = find_model("owner/model", onnx=False), False
    with pytest.raises(Refusal, match="name the folder"):
        find_model("owner/model")
    assert find_model(str(cached.folder)).digest == cached.digest
