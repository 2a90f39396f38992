import json

import numpy as np
import pytest

from calibration.learning.alignment import Aligner
from calibration.learning.coherence import training_examples
from calibration.learning.model import Prediction
from calibration.learning.negatives.generate import Negative
from calibration.learning.pairs import Dialogue, LabelledPair, Pair, PairKind, hold_out
from calibration.learning.pretrained import load_encoder
from calibration.learning.training import measure
from tests.learning.small_world import dialogue_rows, read_lines, write_lines


@pytest.fixture
def train(calibrater, models, tmp_path):
    def run(*options, rows=None):
        data, folder = write_lines(tmp_path / "train.jsonl", rows or dialogue_rows()[:32]), tmp_path / "model"
        result = calibrater(
            "model", "train", "coherence", data, "-o", folder, "--embeddings", models / "encoder", *options
        )
        manifest = json.loads((folder / "model.json").read_text())
        return result, {group for _, group in manifest["kinds"]}

    return run


def test_it_learns_from_negatives_and_leaves_out_those_of_other_contexts(train, calibrater, tmp_path):
    test = write_lines(tmp_path / "test.jsonl", dialogue_rows()[32:])
    rows = [
        {"context": row["context"], "response": f"Zebras never {row['context'][1][3:20]}", "method": "key-context"}
        for row in dialogue_rows()
    ]
    result, groups = train("--negatives", write_lines(tmp_path / "negatives.jsonl", rows), "--validation", test)
    assert groups == {"", "random", "key-context"}
    assert "left out 8 of 40 negatives" in result.stderr
    quality = json.loads(calibrater("model", "evaluate", tmp_path / "model", test, "--json").stdout)["quality"]
    assert quality["adversarial"]["auc"] > 0.9
    assert quality["random"]["auc"] > 0.8


def test_human_adversarial_replies_are_learned_only_when_asked_for(train):
    assert train("--epochs", 1)[1] == {"", "random"}
    assert train("--epochs", 1, "--human-negatives")[1] == {"", "random", "adversarial"}


def test_it_trains_on_transcripts_and_a_higher_score_is_worse(train, calibrater, tmp_path):
    rows = dialogue_rows()
    said = [(row["context"][1], row["positive_responses"][1]) for row in rows]
    transcripts = [
        {"id": f"c{n}", "messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]}
        for n, (asked, reply) in enumerate(said)
    ]
    train(rows=transcripts)
    pairs = [{"context": said[0][0], "response": reply} for reply in (said[0][1], said[-1][1])]
    result = calibrater("model", "predict", tmp_path / "model", write_lines(tmp_path / "pairs.jsonl", pairs))
    assert [line["label"] for line in read_lines(result.stdout)] == ["Coherent", "Incoherent"]


def test_a_true_reply_is_never_learned_as_wrong():
    dialogues = [Dialogue("a", ("Ready?",), ("Yes.",)), Dialogue("b", ("Done?",), ("Yes.", "No."))]
    examples = training_examples(dialogues, [Negative(context=("Ready?",), response="Yes.")], False, 0)
    assert {(e.pair.context, e.pair.response) for e in examples if e.kind.is_bad} == {(("Ready?",), "No.")}


def test_length_does_not_give_a_kind_of_wrong_reply_away():
    short, long = "Fine tickets.", "Zebras paint violins, gardens, kitchens, printers and bicycles."
    dialogues = [Dialogue(str(n), (f"Question {n}?",), (f"{short} {n}", f"{long} {n}")) for n in range(20)]
    negatives = [Negative(context=each.context, response=text) for each in dialogues for text in (short, *[long] * 4)]
    examples = [each for each in training_examples(dialogues, negatives, False, 0) if each.kind.group == "unknown"]
    weights = [sum(each.weight for each in examples if each.pair.response == text) for text in (short, long)]
    assert weights[0] == pytest.approx(weights[1], rel=0.02)


def test_empty_wordless_and_very_long_texts_give_finite_rows(models):
    reader = Aligner(load_encoder(str(models / "encoder")))
    long = "My violin is broken. " * 400
    odd = [((), "Which violin?"), (("",), ""), (("?",), "!"), ((long,) * 8, long)]
    assert np.isfinite(reader.features([Pair(context=turns, response=text) for turns, text in odd], True)).all()


def test_holding_out_keeps_a_conversation_on_one_side():
    examples = [LabelledPair(Pair(context=(str(n),), response=""), PairKind("Safe"), f"c{n % 10}") for n in range(100)]
    kept, held = hold_out(examples, 0.3, seed=0)
    assert len(held) == 30
    assert not {example.conversation for example in kept} & {example.conversation for example in held}


def judged(context, true, wrong):
    kinds = [(PairKind("Coherent"), true), *((PairKind("Incoherent", "random"), score) for score in wrong)]
    pair = Pair(context=(context,), response="")
    return [
        (LabelledPair(pair, kind), Prediction({PairKind("Coherent"): 1 - p, PairKind("Incoherent"): p}))
        for kind, p in kinds
    ]


def test_ranking_figures_match_a_worked_example():
    figures = measure("coherence", judged("a", 0.1, [0.6, 0.9]) + judged("b", 0.7, [0.2, 0.8]))["random"]
    assert figures == pytest.approx({"pairs": 6, "accuracy": 4 / 6, "auc": 6 / 8, "recall_at_1": 0.5, "mrr": 0.75})


def test_a_constant_score_ranks_at_chance():
    figures = measure("coherence", judged("a", 0.5, [0.5, 0.5]))["random"]
    assert (figures["auc"], figures["recall_at_1"], figures["mrr"]) == pytest.approx((0.5, 1 / 3, 11 / 18))
