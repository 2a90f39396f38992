import shutil

import numpy as np
import pytest

from annotate.refusals import Refusal
from calibration.learning.pretrained import load_classifier, load_encoder


def test_a_vector_does_not_depend_on_the_texts_beside_it(models):
    encoder = load_encoder(str(models / "encoder"))
    alone, together = encoder.encode(["my ticket"]), encoder.encode(["the shop ignores my letters", "my ticket", ""])
    assert together[1] == pytest.approx(alone[0])
    assert np.linalg.norm(together, axis=1) == pytest.approx(1)


def test_the_end_of_a_long_text_is_read(models):
    start = "my ticket is missing " * 300
    one, other = load_encoder(str(models / "encoder")).encode([start + "violin " * 300, start + "garden " * 300])
    assert one @ other < 0.9


def test_a_text_that_is_too_long_gets_no_answer_but_its_windows_do(models):
    classifier, text = load_classifier(str(models / "toxicity")), "hello " * 100 + "idiot"
    short, long = classifier.classify(["idiot", text])
    assert (short["toxic"] > 0.9, long) == (True, None)
    odds = [result["toxic"] for result in classifier.classify(classifier.windows(text))]
    assert odds[0] < 0.1
    assert odds[-1] > 0.9


def test_a_model_of_the_wrong_kind_is_refused(models):
    with pytest.raises(Refusal, match="not a text-classification model"):
        load_classifier(str(models / "encoder"))
    with pytest.raises(Refusal, match="no word vectors"):
        load_encoder(str(models / "toxicity"))


def test_weights_in_a_pickle_are_never_opened(models, tmp_path):
    folder = shutil.copytree(models / "encoder", tmp_path / "pickled")
    (folder / "model.onnx").rename(folder / "pytorch_model.bin")
    with pytest.raises(Refusal, match="ONNX or safetensors"):
        load_encoder(str(folder))


def test_a_damaged_model_and_a_missing_folder_are_named(models, tmp_path):
    folder = shutil.copytree(models / "encoder", tmp_path / "cut")
    (folder / "model.onnx").write_bytes(b"cut short")
    with pytest.raises(Refusal, match="cut cannot be loaded"):
        load_encoder(str(folder))
    with pytest.raises(Refusal, match="neither a folder nor a hub name"):
        load_encoder(str(tmp_path / "absent"))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr("calibration.learning.hub.find_spec", lambda module: None)
    with pytest.raises(Refusal, match=r"pip install '\.\[models\]'"):
        load_encoder()
