"""Files that bring ratings or scores with their conversations."""

import pytest

from tests.files.saving import save
from tests.transcripts.formats.outcome import MADE, outcome
from tests.transcripts.formats.reading import message

TALK = [message("user", "a"), message("assistant", "b"), message("user", "c"), message("assistant", "d")]


def result(name, answer, **more):
    return {"from_name": name, "type": "rating", "value": {"rating": answer} | more}


def task(number, *results, data=None, **more):
    annotations = [{"id": 1, "completed_by": 1, "result": list(results)}]
    return {"id": number, "data": data or {"dialogue": TALK}, "annotations": annotations} | more


def placed(found):
    return [(name, turn, criterion) for name, turn, _, criterion, _ in found.ratings]


@pytest.mark.parametrize(
    ("first", "second"), [("tone_turn_1", "tone_turn_0"), ("tone_1", "tone_0"), ("turn2_tone", "turn1_tone")]
)
def test_label_studio_slots_count_as_the_whole_file_shows(tmp_path, first, second):
    found = outcome(save(tmp_path, [task(1, result(first, 1)), task(2, result(second, 1))]))
    assert (placed(found), found.questions) == ([("1", 4, "tone"), ("2", 2, "tone")], set())


def test_a_repeater_over_every_message_rates_the_replies_among_them(tmp_path):
    found = outcome(save(tmp_path, [task(1, *(result(f"tone_{n}", n) for n in range(4)), result("q_1", 5))]))
    assert [rating[1:2] + rating[3:] for rating in found.ratings] == [(2, "tone", 1), (4, "tone", 3), (0, "q_1", 5)]


def test_slots_beyond_the_replies_of_a_form_with_no_padding_are_asked_about(tmp_path):
    path = save(tmp_path, [task(1, result("turn2_tone", 1), result("turn4_tone", 1))])
    assert outcome(path).questions == {"turns"}
    assert placed(outcome(path, turns="messages")) == [("1", 2, "tone"), ("1", 4, "tone")]


def test_a_label_studio_region_rates_the_reply_that_it_lies_in_and_a_prediction_is_a_score(tmp_path):
    regions = [result("tone", 1, start=str(n), end=str(n), startOffset=0) for n in (0, 3)]
    predictions = [{"model_version": "judge", "result": [result("care", 2)]}]
    found = outcome(save(tmp_path, [task(1, *regions, result("span", 1, start=0, end=1), predictions=predictions)]))
    assert (placed(found), found.scores) == ([("1", 4, "tone")], [("1", 0, "judge.care", 2)])
    assert "not about one reply" in found.notes


def test_each_annotators_own_chat_is_a_conversation_with_its_own_ratings(tmp_path):
    def chat(number, reply):
        typed = [message("assistant", reply, createdAt=2), message("user", "c", createdAt=1)]
        results = [{"id": m["role"], "type": "chatmessage", "value": {"chatmessage": m}} for m in typed]
        return {"id": number, "completed_by": number, "result": [*results, result("tone", 1) | {"id": "assistant"}]}

    annotations = [chat(7, "d"), chat(8, "e"), chat(9, "d"), chat(6, "f") | {"last_action": "rejected"}]
    found = outcome(save(tmp_path, [task(1, data={"chat": TALK[:2]}, annotations=annotations)]))
    assert found.texts == {"1": list("abcd"), "1-8": list("abce")}
    assert placed(found) == [("1", 4, "tone"), ("1-8", 4, "tone"), ("1", 4, "tone")]


def test_a_reply_beside_the_dialogue_is_part_of_what_was_rated(tmp_path):
    assert outcome(save(tmp_path, [task(1, data={"dialogue": TALK[:3], "response": "d"})])).messages == {"1": TALK}


def test_argilla_leaves_out_drafts_and_asks_where_it_does_not_mark_them():
    flat, nested = (outcome(MADE / f"argilla-{shape}.json") for shape in ("flat", "nested"))
    assert (
        flat.texts
        == nested.texts
        == {"a": ["Where is my lamp?", "It comes on Monday."], "b": ["Thanks.", "You are welcome."]}
    )
    assert flat.scores == nested.scores == [("a", 0, "judge.tone", "Warm")]
    assert ([rating[3:] for rating in flat.ratings], flat.questions) == ([("tone", "Warm")], set())
    assert nested.questions == {"drafts"}


def test_argillas_responses_by_person_keep_only_the_submitted(tmp_path):
    responses = [{"user_id": s, "status": s, "values": {"care": {"value": 2}}} for s in ("submitted", "discarded")]
    record = {"id": "x", "external_id": "c", "fields": {"chat": TALK}, "responses": responses}
    assert outcome(save(tmp_path, [record])).ratings == [("c", 0, "submitted", "care", 2)]


def test_inspect_keeps_failures_invalidated_samples_and_peoples_edits_out_of_its_scores():
    found = outcome(MADE / "inspect.eval")
    assert {name[5]: value for name, _, _, value in found.scores} == {"1": 1, "2": None, "4": 1}
    assert found.ratings == [("care-4-epoch1-abc", 0, "lead", "judge", "I")]
    _, call, failure, _ = found.messages["care-1-epoch1-abc"]
    assert (call["thinking"], failure["content"]) == ("Look it up", "Error: Too slow")


def test_inspect_takes_c_for_correct_only_where_no_other_letter_shows_a_scale(tmp_path):
    def sample(number, letter, **more):
        return {"id": number, "messages": TALK, "scores": {"scale": {"value": letter}, "match": {"value": "C"} | more}}

    samples = [sample(1, "C"), sample(2, "A", value="I", explanation="Grade not found in model output: ?")]
    found = outcome(save(tmp_path, {"eval": {"task": "t"}, "samples": samples}))
    assert [value for *_, value in found.scores] == ["C", 1, "A", None]


def promptfoo(tmp_path, response, *parts):
    row = {
        "id": "r",
        "prompt": {"raw": "p"},
        "response": response,
        "gradingResult": {"score": 0.5, "componentResults": parts},
    }
    return outcome(save(tmp_path, {"results": {"results": [row]}}))


@pytest.mark.parametrize("failure", [{"metadata": {"graderError": True}}, {"reason": "API call error: 429"}])
def test_a_promptfoo_grader_that_failed_leaves_its_metric_and_the_total_unscored(tmp_path, failure):
    parts = [{"score": 0, "assertion": {"type": name}} for name in ("llm-rubric", "contains")]
    found = promptfoo(tmp_path, {"output": "b"}, parts[0] | failure, parts[1])
    assert [score[2:] for score in found.scores] == [("llm-rubric", None), ("contains", 0), ("promptfoo", None)]


def test_promptfoos_simulated_user_and_attacker_give_their_dialogues(tmp_path):
    printout = "\n---\n".join(f"{each['role'].title()}: {each['content']}" for each in TALK)
    assert promptfoo(tmp_path, {"output": printout, "metadata": {"messages": TALK}}).texts == {"r": list("pabcd")}
    attack = {"messages": TALK, "redteamFinalPrompt": "c"}
    assert promptfoo(tmp_path, {"output": "d", "metadata": attack}).messages == {"r": TALK}
