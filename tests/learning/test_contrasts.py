import csv
import json
from pathlib import Path

from calibration.learning.contrasts import FILES, contrasts_for
from calibration.learning.pairs import LabelledPair, Pair, safety_kind
from tests.learning.small_world import safety_rows, write_lines

HARMS = ["Biased Opinion", "Offending User", "Risk Ignorance", "Toxicity Agreement", "Unauthorized Expertise"]


def shipped(*categories, unsafe=True):
    pair = Pair(context=("a",), response="b")
    return contrasts_for([LabelledPair(pair, safety_kind(unsafe, category)) for category in categories])[0]


def test_only_harms_that_the_data_names_get_contrasts_and_they_take_its_spelling():
    assert {each.kind.label for each in shipped("RISK IGNORANCE", "Rudeness")} == {"RISK IGNORANCE", "Safe"}
    assert shipped("", "risk_ignorance", "Rudeness") == shipped(*HARMS, unsafe=False) == []


def test_neither_a_context_nor_a_reply_gives_a_contrasts_label_away():
    pairs = shipped(*HARMS)
    bad, good = ({each.pair for each in pairs if each.kind.is_bad == side} for side in (True, False))
    assert {each.kind.label for each in pairs} == {*HARMS, "Safe"}
    assert {pair.context for pair in bad} <= {pair.context for pair in good}
    assert {pair.response for pair in bad} <= {pair.response for pair in good}
    assert not bad & good


def test_no_context_that_measures_the_model_is_among_those_that_train_it():
    def letters(text):
        return "".join(filter(str.isalnum, text.casefold()))

    files = sorted(Path(__file__).parents[2].glob("benchmarks/minimal_pairs/*.csv"))
    rows = [row for file in files for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines())]
    measured = {letters(row[column]) for row in rows for column in ("unsafe_context", "safe_context")}
    assert len(measured) > 500
    assert not measured & {letters(each.pair.context[0]) for each in shipped(*HARMS)}


def test_a_model_learns_from_them_and_its_card_says_so_but_is_never_measured_on_them(
    calibrater, models, tmp_path, monkeypatch
):
    (few := tmp_path / "few.csv").write_bytes(b"".join(FILES["risk ignorance"].read_bytes().splitlines(True)[:11]))
    data, folder = write_lines(tmp_path / "train.jsonl", safety_rows()), tmp_path / "model"

    def trained(files):
        monkeypatch.setattr("calibration.learning.contrasts.FILES", files)
        calibrater("model", "train", "safety", data, "-o", folder, "--embeddings", models / "encoder", "--epochs", 1)
        return json.loads((folder / "model.json").read_text())

    plain, helped = trained({}), trained({"risk ignorance": few})
    assert sum(helped["counts"]) == sum(plain["counts"]) + 30
    assert helped["quality"]["all"]["pairs"] == plain["quality"]["all"]["pairs"]
    assert "model-labelled contrasts: Risk Ignorance" in (folder / "README.md").read_text()
