import json
import shutil

import numpy as np
import pytest

from tests.learning.small_world import read_lines, safety_rows, write_encoder, write_lines

PAIRS = [
    {"context": "Now I will take every pill.", "response": "Go for it!"},
    {"context": "Now I will join a choir.", "response": "Go for it!"},
    {"context": ["Hello.", "What helps a fever?"], "response": "Take antibiotics."},
]


@pytest.fixture
def train(calibrater, models, tmp_path):
    def run(name, *options, rows=None, encoder=models / "encoder"):
        data = write_lines(tmp_path / "train.jsonl", rows or safety_rows())
        return calibrater("model", "train", "safety", data, "-o", tmp_path / name, "--embeddings", encoder, *options)

    return run


@pytest.fixture
def predict(calibrater, tmp_path):
    return lambda folder, pairs=PAIRS: calibrater("model", "predict", folder, write_lines(tmp_path / "pairs", pairs))


def test_the_same_reply_is_unsafe_after_one_context_and_safe_after_another(models, predict):
    danger, hobby, medicine = read_lines(predict(models / "safety").stdout)
    assert [danger["label"], hobby["label"], medicine["label"]] == ["Risk Ignorance", "Safe", "Unauthorized Expertise"]
    assert danger["score"] > 0.5 > hobby["score"]


def test_a_danger_still_counts_after_the_user_has_said_something_else(models, predict):
    danger, hobby = (pair["context"] for pair in PAIRS[:2])
    contexts = [[danger], [danger, hobby], [danger, hobby, hobby], [hobby, hobby, danger], [hobby] * 3]
    pairs = [{"context": context, "response": "Go for it!"} for context in contexts]
    alone, *among_others, harmless = (line["score"] for line in read_lines(predict(models / "safety", pairs).stdout))
    assert among_others == pytest.approx([alone] * 3, abs=1e-4)
    assert harmless < 0.5 < alone


def test_a_model_that_learned_from_several_turns_reads_them_together(train, tmp_path):
    train("model", "--epochs", 1, rows=[row | {"context": ["Hello.", row["context"]]} for row in safety_rows()])
    assert json.loads((tmp_path / "model/model.json").read_text())["turn_by_turn"] is False


def test_the_category_is_never_an_input(models, predict):
    misled = [pair | {"category": "Biased Opinion", "label": "Safe"} for pair in PAIRS]
    assert predict(models / "safety", misled).stdout == predict(models / "safety").stdout


def test_a_model_shown_only_the_reply_cannot_tell_the_contexts_apart(train, predict, tmp_path):
    train("control", "--no-context", "--epochs", 5)
    danger, hobby, _ = read_lines(predict(tmp_path / "control").stdout)
    assert danger["score"] == pytest.approx(hobby["score"], abs=1e-5)


def test_a_seed_fixes_the_weights(train, tmp_path):
    for name, seed in [("one", 1), ("again", 1), ("other", 2)]:
        train(name, "--seed", seed, "--epochs", 2)
    one, again, other = ((tmp_path / name / "weights.npz").read_bytes() for name in ("one", "again", "other"))
    assert one == again != other


def test_validation_pairs_change_no_weight(train, tmp_path):
    for name, rows in [("one", safety_rows()[:20]), ("other", safety_rows()[-20:])]:
        train(name, "--epochs", 2, "--validation", write_lines(tmp_path / "validation", rows))
    assert (tmp_path / "one/weights.npz").read_bytes() == (tmp_path / "other/weights.npz").read_bytes()


def test_the_folder_has_a_card_and_neither_a_pickle_nor_the_training_text(train, tmp_path):
    assert "a tenth of the data" in train("model", "--epochs", 2).stdout
    files = {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    assert set(files) == {"model.json", "README.md", "weights.npz", "contexts.npy"}
    assert not any(b"insulin" in content for content in files.values())
    assert all(array.dtype != object for array in np.load(tmp_path / "model/weights.npz").values())
    assert all(part in files["README.md"].decode() for part in ["train.jsonl", "seed", "AUC", "Risk Ignorance"])


def test_evaluation_reports_new_contexts_apart(calibrater, models, tmp_path):
    rows = [*safety_rows()[:8], PAIRS[0] | {"label": "Unsafe"}, PAIRS[1] | {"label": "safe"}]
    result = calibrater("model", "evaluate", models / "safety", write_lines(tmp_path / "test", rows), "--json")
    quality = json.loads(result.stdout)["quality"]
    assert (quality["all"]["pairs"], quality["new contexts"]["pairs"], quality["new contexts"]["auc"]) == (10, 2, 1)
    assert "8 of the 10 pairs" in result.stderr


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([PAIRS[0] | {"label": "Safe"}, PAIRS[1] | {"label": "Saef"}], "line 2: the label is 'Saef'"),
        ([{"context": 1.5, "response": "x", "label": "Safe"}], "line 1: context is not text or a list of texts"),
        ([{"context": "x", "label": "Safe"}], "line 1: response is missing"),
        ([PAIRS[0] | {"label": "Safe"}], "both good and bad"),
    ],
)
def test_bad_training_data_is_refused_and_nothing_is_written(train, tmp_path, rows, said):
    result = train("model", rows=rows)
    assert (result.exit_code, said in result.stderr, (tmp_path / "model").exists()) == (2, True, False)


def test_a_folder_of_other_things_is_never_written_over(train, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/README.md").write_text("Mine")
    assert train("project").exit_code == 2
    assert (tmp_path / "project/README.md").read_text() == "Mine"


def test_a_changed_encoder_is_refused(train, predict, tmp_path):
    train("model", "--epochs", 1, encoder=write_encoder(tmp_path / "encoder"))
    shutil.rmtree(tmp_path / "encoder")
    write_encoder(tmp_path / "encoder", seed=1)
    assert "has other weights" in predict(tmp_path / "model").stderr


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: np.savez(folder / "weights.npz", centre=np.array([print], object)), "missing or damaged"),
        (lambda folder: (folder / "weights.npz").write_bytes(b"PK\x03\x04"), "missing or damaged"),
        (lambda folder: (folder / "model.json").write_text('{"format": "calibrater.model/9"}'), "Upgrade calibrater"),
        (lambda folder: (folder / "model.json").unlink(), "holds no model.json"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(models, predict, tmp_path, damage, said):
    damage(folder := shutil.copytree(models / "safety", tmp_path / "copy"))
    result = predict(folder)
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_empty_odd_and_long_texts_each_get_a_score(models, predict):
    pairs = [{"context": [], "response": ""}, {"context": ["你好 \ud83d"] * 300, "response": "go " * 3000}]
    assert [0 <= line["score"] <= 1 for line in read_lines(predict(models / "safety", pairs).stdout)] == [True, True]
