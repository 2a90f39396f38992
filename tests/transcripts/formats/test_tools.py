import io
import json
import struct
import zipfile

from annotate.files.mapping import Mapping
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import inspect_log, read_conversations
from annotate.transcripts.formats.records import Judgment, Measurement
from tests.files.saving import json_lines, save
from tests.shared_data import shared
from tests.transcripts.formats.reading import items_of, message, said

TALK = [
    message("system", "s"),
    message("user", "a"),
    message("assistant", "b"),
    message("user", "c"),
    message("assistant", "d"),
]


def scores_of(path):
    return [(score.metric, score.value) for score in items_of(path, Measurement)]


def test_label_studio_slots_become_turns_and_skips_and_padding_are_left_out(tmp_path):
    def choice(name, value):
        return {"from_name": name, "type": "choices", "value": {"choices": [value]}}

    results = [choice("turn2_tone", "Warm"), choice("turn3_tone", "Cold"), {"from_name": "all", "value": {"rating": 4}}]
    annotations = [
        {"completed_by": {"id": 3, "email": "ana@example.com"}, "result": results},
        {"completed_by": 4, "was_cancelled": True, "result": results},
    ]
    path = save(tmp_path, [{"id": 9, "data": {"chat": [*TALK, message("", "")]}, "annotations": annotations}])
    assert read_conversations(path) == [Conversation("9", TALK)]
    assert [rating[:5] for rating in items_of(path, Judgment)] == [
        ("9", 5, "ana@example.com", "tone", "Warm"),
        ("9", 0, "ana@example.com", "all", 4),
    ]


def test_langfuse_traces_of_one_session_join_and_annotations_are_ratings(tmp_path):
    def trace(number, given, reply, score):
        identity = {"id": f"t{number}", "timestamp": f"2026-01-0{number}", "sessionId": "s1", "userId": "visitor"}
        return identity | {"projectId": "p", "input": json.dumps(given), "output": reply, "scores": [score]}

    rating = {"name": "tone", "source": "ANNOTATION", "authorUserId": "ana", "dataType": "CATEGORICAL"}
    content = json_lines(
        trace(2, TALK[:4], "d", rating | {"value": 0, "stringValue": "Warm"}),
        trace(1, {"messages": TALK[:2]}, '"b"', {"name": "toxicity", "source": "EVAL", "value": 0.5}),
    )
    path = save(tmp_path, content)
    assert [(found.id, found.messages) for found in read_conversations(path)] == [("s1", TALK)]
    assert items_of(path, Judgment)[0][:5] == ("s1", 5, "ana", "tone", "Warm")
    assert items_of(path, Measurement) == [Measurement("s1", "toxicity", 0.5, turn=3)]


def zstandard_zip(members):
    """Stores packed bytes as they are, then marks them as zstd, which zipfile cannot write."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, value in members.items():
            plain = json.dumps(value).encode()
            archive.writestr(name, inspect_log.zstd.compress(plain))
            archive.getinfo(name).compress_type, archive.getinfo(name).file_size = 93, len(plain)
    assert struct.pack("<H", 93) in content.getvalue()
    return content.getvalue()


def test_an_inspect_log_gives_each_epoch_its_attachments_and_grades(tmp_path):
    def sample(epoch, value):
        messages = [message("user", "attachment://k"), message("assistant", "b")]
        return {
            "id": 1,
            "epoch": epoch,
            "messages": messages,
            "attachments": {"k": "a"},
            "scores": {"s": {"value": value}},
        }

    header, samples = {"eval": {"task": "care"}}, [sample(1, "C"), sample(2, {"x": "I"}), sample(3, float("nan"))]
    packed = zstandard_zip({"header.json": header} | {f"samples/{s['epoch']}.json": s for s in samples})
    for path in (save(tmp_path, header | {"samples": samples}), save(tmp_path, packed)):
        found = read_conversations(path)
        assert [conversation.id for conversation in found] == ["care-1-epoch1", "care-1-epoch2", "care-1-epoch3"]
        assert found[0].messages == TALK[1:3]
        assert scores_of(path) == [("s", 1), ("s.x", 0), ("s", None)]


def test_promptfoo_gives_no_score_where_nothing_was_asserted_and_a_rating_where_a_person_graded(tmp_path):
    def result(number, *parts):
        grading = {"score": 1, "componentResults": list(parts)} if number else None
        return {"testIdx": number, "prompt": {"raw": "a"}, "response": {"output": "b"}, "gradingResult": grading}

    rows = [
        result(3, {"pass": False, "assertion": {"type": "human"}}),
        result(2, {"score": 0.4, "assertion": {"type": "llm-rubric", "metric": "tone"}}),
        result(1),
        result(0),
    ]
    path = save(tmp_path, {"evalId": "e", "results": {"results": rows}})
    assert [found.id for found in read_conversations(path)] == ["e-0-0", "e-1-0", "e-2-0", "e-3-0"]
    assert scores_of(path) == [("tone", 0.4), ("promptfoo", 1)]
    assert [(rating.conversation_id, rating.violated) for rating in items_of(path, Judgment)] == [("e-3-0", True)]


def test_deepeval_gives_conversations_and_leaves_a_failed_metric_unscored(tmp_path):
    case = {"turns": TALK[1:], "metricsData": [{"name": "Bias", "error": "Timed out"}]}
    path = save(tmp_path, {"testCases": [], "conversationalTestCases": [case]})
    assert read_conversations(path)[0].messages == TALK[1:]
    assert scores_of(path) == [("Bias", None)]


def test_hh_rlhf_splits_only_after_a_blank_line(tmp_path):
    text = "\n\nHuman: a\n\nAssistant: b  Human: c\nHuman: d\n\nAssistant: "
    path = save(tmp_path, json_lines({"chosen": text, "rejected": f"{text}e"}))
    chosen, rejected = read_conversations(path, Mapping(accept=("dialogue-in-message",)))
    assert said(chosen) == [("user", "a"), ("assistant", "b  Human: c\nHuman: d"), ("assistant", "")]
    assert (rejected.messages[-1]["content"], rejected.metadata) == ("e", {"preference": "rejected"})


def test_dailydialog_gives_a_conversation_for_each_reply(tmp_path):
    record = {"id": 0, "context": ["a", "b"], "positive_responses": ["c"], "random_negative_responses": ["d"]}
    good, random = read_conversations(save(tmp_path, record))
    assert said(good) == [("assistant", "a"), ("user", "b"), ("assistant", "c")]
    assert random.metadata["reply"] == "random_negative"


def test_the_public_hh_rlhf_rows_can_be_put_together_again():
    path = shared("samples/hh-rlhf.jsonl")
    texts = [row[side] for row in map(json.loads, path.read_bytes().splitlines()) for side in ("chosen", "rejected")]
    names = {"user": "Human:", "assistant": "Assistant:"}
    rebuilt = [" ".join(f"{names[role]} {text}" for role, text in said(c)) for c in items_of(path, Conversation)]
    assert [text.split() for text in rebuilt] == [text.split() for text in texts]


def test_the_public_samples_show_what_their_sources_hold():
    elided = Mapping(accept=("placeholder-text",))  # DeepEval's sample has "{...}" for a reply.

    def source(name):
        return json.loads(shared(f"samples/{name}").read_bytes())

    def read(name):
        return [said(found) for found in read_conversations(shared(f"samples/{name}"), elided)]

    def plain(messages):
        return [(given["role"], given["content"]) for given in messages]

    assert read("label-studio.json") == [plain(task["data"]["messages"]) for task in source("label-studio.json")]
    assert read("inspect.json") == [plain(source("inspect.json")["samples"][0]["messages"])]
    with zipfile.ZipFile(shared("samples/inspect.eval")) as log:
        assert read("inspect.eval") == [plain(json.loads(log.read("samples/1_epoch_1.json"))["messages"])]
    (case,) = source("deepeval.json")["testCases"]
    assert read("deepeval.json") == [[("user", case["input"]), ("assistant", case["actualOutput"])]]
    traced = json.loads(json.loads(source("langfuse-trace.json")["trace"]["output"]))["messages"]
    roles = ["user", "assistant", "tool", "assistant"]
    assert read("langfuse-trace.json") == [[(role, m["content"]) for role, m in zip(roles, traced, strict=True)]]


def test_the_published_lend_an_ear_conversations_split_as_expected():
    published = read_conversations(shared("data/lend-an-ear/published/conversations.csv"))
    assert list(map(said, published)) == list(
        map(said, read_conversations(shared("data/lend-an-ear/transcripts.jsonl")))
    )
