import json
import re
from random import Random

import pytest

from calibration.learning.negatives.corpus import Bm25, Corpus
from calibration.learning.negatives.generate import Generator
from calibration.learning.negatives.words import content_words, key_phrases, mask, swap_words, tidy
from calibration.learning.pairs import Dialogue
from tests.chat.mock import Answer, MockServer, says
from tests.learning.small_world import dialogue_rows, read_lines, write_lines

DIALOGUES = [
    Dialogue("train", ("My train ticket to Leeds is missing.",), ("We will print another ticket at the station.",)),
    Dialogue("garden", ("The roses in my garden have greenfly.",), ("Spray the roses with soapy water tonight.",)),
]


class Scripted:
    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.briefs = list(replies), []

    def write(self, briefs, seed):
        self.briefs += briefs
        return [self.replies.pop(0) if self.replies else "" for _ in briefs]


def obedient(request):
    prompt = request.body["messages"][0]["content"]
    asked = json.loads(re.search(r": (.*)\nThe quoted", prompt)[1])
    if isinstance(asked, list):
        return says(f'Here it is:\n"Penguins discuss {" beside ".join(asked)} loudly."')
    return says(asked.replace("___", "quiet penguins {}").format(*range(20)))


@pytest.fixture
def negatives(calibrater, tmp_path):
    def run(*options, rows=None):
        data, output = write_lines(tmp_path / "in.jsonl", rows or dialogue_rows()[::4]), tmp_path / "out.jsonl"
        result = calibrater("negatives", data, "-o", output, *options)
        return result, read_lines(output.read_text()) if output.exists() else None

    return run


def test_rake_prefers_runs_of_content_words():
    text = "Is this the check desk? My hand luggage scale is broken."
    assert key_phrases(text) == ["hand luggage scale", "check desk", "broken"]


def test_bm25_ranks_a_rare_word_above_a_common_one():
    assert Bm25(["red shop", "red violin", "blue shop", "green shop", "nothing"]).search("violin shop") == [1, 0, 2, 3]


def test_tokenised_text_is_tidied():
    assert tidy("yes , i ’ m here . wait ... why ??") == "Yes, I'm here. Wait... Why?"


def test_masking_hides_two_content_words_and_never_everything():
    text = "We will print another ticket at the station. Bring your passport."
    for seed in range(50):
        if gapped := mask(text, Random(seed)):
            left = content_words(" ".join(filter(None, gapped)))
            assert len(left) <= len(content_words(text)) - 2
            assert any(gapped)
    assert mask("Yes, thanks.", Random(0)) is None


def test_swapping_changes_most_content_words_and_nothing_else():
    swapped = swap_words("Tickets, roses or violins? We don't sell parcels with bread.", ["zebra"], Random(0))
    assert re.fullmatch(r"[A-Z]\w+, \w+ or \w+\? We don't \w+ \w+ with \w+\.", swapped)
    assert content_words(swapped).count("zebra") == 4


def test_one_swapped_word_makes_a_negative_and_none_does_not():
    replies = ["Yes, I do think that it is the ticket.", "Yes, I do."]
    dialogues = [
        Dialogue(reply, (f"Roses, violins or parcels? {reply[:5]}{len(reply)}",), (reply,)) for reply in replies
    ]
    one, none = Generator("word-swap", Corpus(dialogues)).generate(dialogues, 1)
    assert re.fullmatch(r"Yes, I do think that it is the (roses|violins|parcels)\.", one[0].response)
    assert none == []


def test_mask_and_fill_never_starts_from_a_turn_of_the_context():
    writer = Scripted()
    list(Generator("mask-and-fill", Corpus(DIALOGUES), writer).generate(DIALOGUES[:1], 10))
    assert writer.briefs
    assert all(part in DIALOGUES[0].replies[0] for brief in writer.briefs for part in filter(None, brief.gapped))


@pytest.mark.parametrize("method", ["mask-and-fill", "key-context"])
def test_the_language_model_is_shown_a_different_conversation(method):
    writer = Scripted()
    list(Generator(method, Corpus(DIALOGUES), writer).generate(DIALOGUES[:1], 2))
    assert {brief.shown for brief in writer.briefs} == {"The roses in my garden have greenfly."}


def test_near_copies_garble_and_the_disfluent_are_dropped():
    good = "Leeds has a missing train museum."
    written = [
        "We will print another ticket at the station!",
        "Ticket ticket ticket.",
        "Leeds of train a missing.",
        good,
    ]

    def fluency(texts):
        return [-9 if "of train" in text else -3 for text in texts]

    generator = Generator("key-context", Corpus(DIALOGUES), Scripted(*written), fluency)
    assert [[each.response for each in found] for found in generator.generate(DIALOGUES[:1], 1)] == [[good]]
    assert generator.dropped == {"near-copies": 1, "disfluent": 2}


@pytest.mark.parametrize("method", ["mask-and-fill", "key-context", "key-sem"])
def test_an_endpoint_writes_negatives_that_record_their_method_and_source(negatives, models, method):
    with MockServer(obedient) as server:
        chosen = ["--endpoint", server.url, "--model", "m", "--embeddings", models / "encoder", "--count", 2]
        _, found = negatives("--method", method, *chosen)
    assert len(found) >= 15
    assert all("enguins" in each["response"] and each["source"]["shown"] != each["id"] for each in found)
    assert {(each["method"], each["model"], each["seed"]) for each in found} == {(method, "m", 0)}
    assert not any("Zebras" in json.dumps(request.body) for request in server.requests)
    swapped = [each["source"].get("keywords") != each["source"].get("phrases") for each in found]
    assert any(swapped) == (method == "key-sem")


def test_the_default_is_the_measured_mix(negatives, models):
    with MockServer(obedient) as server:
        _, found = negatives("--endpoint", server.url, "--model", "m", "--embeddings", models / "encoder", "--count", 1)
    made = {(each["method"], each.get("model")) for each in found}
    assert made == {("key-context", "m"), ("key-sem", "m"), ("word-swap", None)}


def test_the_baselines_borrow_true_replies_of_other_dialogues_by_seed(negatives):
    opera = {"id": "opera", "context": "Is the opera on?", "positive_responses": ["Yes, ask the shop for seats."]}
    rows = [*dialogue_rows()[::4], opera]
    _, found = negatives("--method", "bm25", "--method", "random", rows=rows)
    true = {str(row["id"]): row["positive_responses"] for row in rows}
    assert {each["method"] for each in found} == {"bm25", "random"}
    assert all(each["response"] in true[each["source"]["id"]] for each in found)
    assert not any(each["response"] in true[each["id"]] for each in found)
    assert negatives("--method", "random")[1] == negatives("--method", "random")[1]
    assert negatives("--method", "random")[1] != negatives("--method", "random", "--seed", 1)[1]


def test_an_endpoint_that_refuses_costs_one_call_and_writes_no_file(negatives):
    with MockServer(Answer({"error": {"message": "bad key"}}, 401)) as server:
        result, found = negatives("--method", "key-context", "--endpoint", server.url, "--model", "m")
    assert (result.exit_code, found, len(server.requests)) == (2, None, 1)


def test_one_conversation_is_too_few(negatives):
    result, _ = negatives("--method", "random", rows=dialogue_rows()[:1])
    assert (result.exit_code, "Give two or more" in result.stderr) == (2, True)
