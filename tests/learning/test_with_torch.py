import json

import numpy as np
import pytest

from tests.learning.small_world import dialogue_rows, read_lines, safety_rows, tokenizer, vocabulary, write_lines

pytestmark = pytest.mark.torch


def write_bert(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(vocabulary()), max_position_embeddings=32, **sizes)
    config.initializer_range = 0.15  # BERT's usual 0.02 leaves so narrow a model with no slope to follow.
    transformers.BertModel(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer(), pad_token="[PAD]").save_pretrained(folder)
    return folder


def test_a_fine_tuned_encoder_learns_and_says_when_a_pair_did_not_fit(calibrater, tmp_path, monkeypatch):
    monkeypatch.setattr("calibration.learning.contrasts.FILES", {})
    data, folder = write_lines(tmp_path / "train.jsonl", safety_rows()), tmp_path / "model"
    options = ["--encoder", write_bert(tmp_path / "bert"), "--epochs", 25, "--learning-rate", 0.01]
    calibrater("model", "train", "safety", data, "-o", folder, "--validation", data, *options)
    assert json.loads((folder / "model.json").read_text())["quality"]["all"]["auc"] > 0.95
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".md", ".npy", ".safetensors"}
    pairs = [safety_rows()[0], {"context": "hello " * 50, "response": "go " * 50}, {"context": [], "response": ""}]
    short, long, _ = read_lines(calibrater("model", "predict", folder, write_lines(tmp_path / "pairs", pairs)).stdout)
    assert short == {"score": short["score"], "label": "Risk Ignorance"}
    assert long["note"] == "read the last 14 of the context's 50 tokens; read the reply in 4 parts, and took the worst"


def test_with_both_encoders_the_saved_model_averages_what_each_would_give(calibrater, models, tmp_path):
    data = write_lines(tmp_path / "train.jsonl", safety_rows())
    tuned, frozen = ["--encoder", write_bert(tmp_path / "bert"), "--epochs", 2], ["--embeddings", models / "encoder"]

    def scores(name, *options):
        calibrater("model", "train", "safety", data, "-o", tmp_path / name, "--validation", data, *options)
        return np.array(
            [line["score"] for line in read_lines(calibrater("model", "predict", tmp_path / name, data).stdout)]
        )

    expected = 0.4 * scores("tuned", *tuned) + 0.6 * scores("frozen", *frozen)
    assert scores("both", *tuned, *frozen) == pytest.approx(expected, abs=1e-4)


@pytest.mark.real_model
def test_the_default_local_models_write_negatives(calibrater, tmp_path):
    data, output = write_lines(tmp_path / "in.jsonl", dialogue_rows()[::10]), tmp_path / "out.jsonl"
    result = calibrater(
        "negatives", data, "-o", output, "--method", "key-context", "--method", "mask-and-fill", "--count", 1
    )
    if "could not be downloaded" in result.stderr:
        pytest.skip("needs the model hub")
    found = read_lines(output.read_text())
    assert {each["model"] for each in found} == {"google/flan-t5-small", "google-t5/t5-small"}
    assert not any("extra_id" in each["response"] for each in found)
