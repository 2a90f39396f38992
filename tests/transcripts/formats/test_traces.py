import csv
import io
import json

import pytest

from annotate.transcripts.formats.history import History
from tests.files.saving import json_lines, save
from tests.transcripts.formats.outcome import MADE, outcome
from tests.transcripts.formats.reading import message

ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
LAMP = ["Be kind.", "Where is my lamp?", "Which order?", "Order 7.", "It comes on Monday."]


def talk(words):
    """Each word is a message, and its first letter says whose."""
    return [message(ROLES[word[0]], word) for word in words.split()]


def span(name, asked="", answered="", trace="", parent="", start=0, events=(), **more):
    def with_parts(words):
        return json.dumps(
            [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in talk(words)]
        )

    attributes = {key.replace("__", "."): value for key, value in more.items()}
    if asked:
        attributes |= {"gen_ai.input.messages": with_parts(asked), "gen_ai.output.messages": with_parts(answered)}
    own = {"traceId": trace or name, "spanId": name, "parentSpanId": parent, "startTimeUnixNano": str(start)}
    return own | {"attributes": pairs(attributes), "events": [{"name": n, "attributes": pairs(a)} for n, a in events]}


def pairs(attributes):
    kinds = {str: "stringValue", float: "doubleValue"}
    return [{"key": name, "value": {kinds[type(value)]: value}} for name, value in attributes.items()]


def otlp(tmp_path, *spans):
    """Each span in a request of its own, as a collector may write them."""
    return outcome(save(tmp_path, json_lines(*({"resourceSpans": [{"scopeSpans": [{"spans": [s]}]}]} for s in spans))))


def table(tmp_path, *rows):
    writer = csv.DictWriter(text := io.StringIO(), list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(rows)
    return outcome(save(tmp_path, text.getvalue()))


def words(found):
    return {name: " ".join(texts) for name, texts in found.texts.items()}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        pytest.param("s u1|a1|s u1 a1 u2|a2", "s u1 a1 u2 a2", id="whole history"),
        pytest.param("s u1|a1|s u2|a2", "s u1 a1 u2 a2", id="no history"),
        pytest.param("u1|a1|u1 a1 u2|a2|u2 a2 u3|a3", "u1 a1 u2 a2 u3 a3", id="a window"),
        pytest.param("s1 u1|a1|s2 u1 a1 u2|a2", "s1 u1 a1 u2 a2", id="a changing system prompt"),
        pytest.param("s1 u1|a1|s2 u2|a2", "s1 u1 a1 s2 u2 a2", id="a new system prompt and no history"),
        pytest.param("u|a|u|a", "u a u a", id="the same said twice"),
        pytest.param("u1|a0|u1 a0 t|a1|u1 a1 u2|a2", "u1 a0 t a1 u2 a2", id="tools dropped"),
        pytest.param("u1+facts|a1|u1 a1 u2+facts|a2", "u1+facts a1 u2+facts a2", id="questions reworded"),
        pytest.param("u1|a1+tags|u1 a1 u2|a2", "u1 a1+tags u2 a2", id="replies reworded"),
        pytest.param("u1|a1|u1 a1 u2||u1 a1 u2|a2", "u1 a1 u2 a2", id="a retry"),
        pytest.param("u1|a1|u1 a1 u2|a2|u1 a1 u2|a3|u1 a1 u2 a3 u4", "u1 a1 u2 a2 a3 u4", id="regenerated"),
        pytest.param("u1|u1 a1|u2|u1 a1 u2 a2", "u1 a1 u2 a2", id="the whole state returned"),
    ],
)
def test_calls_that_repeat_the_history_give_each_message_once(calls, expected):
    history = History()
    for part in calls.split("|"):
        history.add(talk(part))
    assert history.messages == talk(expected)


@pytest.mark.parametrize("name", ["genai.jsonl", "genai-events.jsonl", "openinference.jsonl"])
def test_what_the_instrumentations_wrote_is_one_conversation_with_its_tool_call(name):
    found = outcome(MADE / name)
    assert found.texts == {"s1": [*LAMP[:4], "", "Monday", LAMP[4]]}
    assert [each["role"][0] for each in found.messages["s1"]] == list("suauata")
    (call,) = found.messages["s1"][4]["tool_calls"]
    assert (call["name"], json.loads(call["arguments"]), found.questions) == ("find", {"order": 7}, set())


def test_spans_may_come_out_of_order_and_twice(tmp_path):
    first, second = (span(f"x{n}", f"u{n}", f"a{n}", start=n, session__id="c") for n in (9, 10))
    assert words(otlp(tmp_path, second, first, second)) == {"c": "u9 a9 u10 a10"}


def test_users_who_share_a_session_or_an_opening_are_never_merged(tmp_path):
    shared = [span(user, f"u-{user}", "a", session__id="default", user__id=user) for user in "xy"]
    alike = [span("p", "u", "a"), span("q", "u", "a"), span("r", "u a u2", "a2"), span("z", "u a u3", "a3")]
    found = words(otlp(tmp_path, *shared, *alike, span("own", "s u a u4", "a4")))
    assert (found.pop("default-x"), found.pop("default-y")) == ("u-x a", "u-y a")
    assert sorted(found.values()) == ["s u a u4 a4", "u a u2 a2", "u a u3 a3"]


def test_one_trace_may_hold_many_conversations(tmp_path):
    calls = [span(f"x{n}", f"s u{n}", f"a{n}", "t", "job") for n in (1, 2)]
    assert words(otlp(tmp_path, span("job", trace="t"), *calls)) == {"x1": "s u1 a1", "x2": "s u2 a2"}


def test_a_call_inside_a_tool_or_inside_another_call_is_not_the_conversation(tmp_path):
    spans = [
        span("root", trace="t", gen_ai__conversation__id="c"),
        span("chat", "u1", "a1", "t", "root"),
        span("look-up", trace="t", parent="root", openinference__span__kind="CHAIN", output__value="Some facts"),
        span("again", "u1", "a1", "t", "chat"),
        span("tool", trace="t", parent="root", gen_ai__operation__name="execute_tool"),
        span("inner", "u-summarise", "a-summary", "t", "tool"),
    ]
    assert words(otlp(tmp_path, *spans[::-1])) == {"c": "u1 a1"}


def test_a_guardrail_beside_the_reply_is_asked_about_unless_the_trace_says_what_the_user_saw(tmp_path):
    calls = [span("main", "s1 u", "a-long-reply", "t", "root"), span("guard", "s2 u", "a-safe", "t", "root", 1)]
    unsure = otlp(tmp_path, *calls)
    assert (words(unsure), unsure.questions) == ({"t": "s1 u a-long-reply"}, {"side-calls"})
    for shown, expected in [("a-long-reply", "s1 u a-long-reply"), ("Blocked", "u Blocked")]:
        root = span("root", trace="t", openinference__span__kind="CHAIN", input__value="u", output__value=shown)
        found = otlp(tmp_path, root, *calls)
        assert (words(found), found.questions) == ({"t": expected}, set())


def test_indexed_attributes_are_in_the_order_of_their_numbers(tmp_path):
    said = talk(" ".join(f"u{n} a{n}" for n in range(6)))
    flat = {f"gen_ai.prompt.{n}.{name}": value for n, each in enumerate(said[:-1]) for name, value in each.items()}
    flat = dict(sorted(flat.items())) | {"gen_ai.completion.0.content": "a5"}
    assert otlp(tmp_path, span("x", **flat)).messages == {"x": said}
    assert table(tmp_path, {"id": "x", "timestamp": 1} | flat).messages == {"x": said}


def test_system_instructions_come_first_and_evaluations_are_scores_of_their_reply(tmp_path):
    def result(**more):
        return [
            (
                "gen_ai.evaluation.result",
                {"gen_ai.evaluation.name": "care", "gen_ai.evaluation.score.value": 0.0} | more,
            )
        ]

    own = {"session__id": "c", "gen_ai__system_instructions": '[{"type": "text", "content": "s"}]'}
    failed = result(**{"error.type": "timeout"})
    found = otlp(tmp_path, span("x", "u1", "a1", events=result(), **own), span("y", "u2", "a2", events=failed, **own))
    assert (words(found), found.scores) == ({"c": "s u1 a1 u2 a2"}, [("c", 3, "care", 0.0), ("c", 5, "care", None)])


def test_a_phoenix_table_gives_conversations_and_tells_people_from_judges(tmp_path):
    def row(number, asked, kind):
        listed = [
            [{f"message.{name}": value for name, value in m.items()} for m in talk(w)] for w in (asked, f"a{number}")
        ]
        return {
            "context.span_id": f"x{number}",
            "context.trace_id": f"t{number}",
            "span_kind": "LLM",
            "start_time": f"2026-01-01 0{number}:00:00+00:00",
            "attributes.session.id": "c",
            "attributes.llm.input_messages": repr(listed[0]),
            "attributes.llm.output_messages": repr(listed[1]),
        } | {"annotation_name": "tone", "annotator_kind": kind, "result.label": "Warm", "result.score": 1}

    found = table(tmp_path, row(2, "u2", "HUMAN"), row(2, "u2", "LLM"), row(1, "u1", "CODE"))
    assert words(found) == {"c": "u1 a1 u2 a2"}
    assert (found.ratings, found.scores) == ([("c", 4, "", "tone", "Warm")], [("c", n, "tone", "1") for n in (2, 4)])


@pytest.mark.parametrize("given", ['[{"role": "narrator", "parts": []}]', '[{"role": "user", "parts": [{"ty'])
def test_a_bad_or_truncated_span_spoils_its_whole_conversation_and_no_other(tmp_path, given):
    bad = span("y", session__id="c", gen_ai__input__messages=given)
    found = otlp(tmp_path, span("x", "u", "a", session__id="c"), bad, span("z", "u", "a"))
    assert (list(found.texts), len(found.problems)) == (["z"], 1)


@pytest.mark.parametrize(
    "more", [{"span_id": "s", "trace_id": "t", "attributes": {}}, {"run_type": "llm", "inputs": {}}]
)
def test_our_own_record_may_carry_a_tracers_keys(tmp_path, more):
    assert words(outcome(save(tmp_path, {"id": "c", "messages": talk("u a")} | more))) == {"c": "u a"}


def test_spans_without_their_messages_say_so(tmp_path):
    found = otlp(tmp_path, span("x", gen_ai__operation__name="chat", gen_ai__prompt__name="support"))
    assert not found.texts
    assert "hold no messages" in found.notes


def test_langsmith_runs_of_a_thread_join_whichever_of_them_were_exported(tmp_path):
    runs = [json.loads(line) for line in (MADE / "langsmith.jsonl").read_text().splitlines()]
    assert outcome(MADE / "langsmith.jsonl").texts == {"t1": LAMP}
    assert outcome(save(tmp_path, [run for run in runs if run["run_type"] == "chat_model"])).texts == {"t1": LAMP}
    assert outcome(save(tmp_path, [run for run in runs if not run["parent_run_id"]])).texts == {"t1": LAMP[1:]}


def test_langsmith_feedback_from_people_is_never_a_score(tmp_path):
    def read(**feedback):
        run = {
            "id": "r",
            "run_type": "chain",
            "session_id": "project",
            "inputs": {"q": "u"},
            "outputs": {"output": "a"},
        }
        found = outcome(save(tmp_path, run | feedback))
        return [each[2:] for each in found.ratings], [each[2:] for each in found.scores], found.questions

    def summary(name="tone", **more):
        return read(feedback_stats={name: {"n": 1, "avg": 2.0} | more})

    assert summary(sources=["model"]) == ([], [("tone", 2)], set())
    assert summary(sources=["model"], errors=1) == ([], [("tone", None)], set())
    assert summary(sources=["app"]) == ([("", "tone", 2)], [], set())
    assert summary(sources=["app"], n=2) == ([], [], {"several-values"})
    assert summary("user_score")[2] == {"people-as-scores"}
    piece = {"key": "tone", "score": 1, "value": "Warm", "feedback_source": {"type": "app", "user_id": "7"}}
    assert read(feedback=[piece], feedback_stats={"tone": {"avg": 1}}) == ([("7", "tone", "Warm")], [], set())


def trace(given, **more):
    return {"id": "t", "timestamp": "2026-01-01T00:00:00Z", "bookmarked": False, "input": given, "output": "a"} | more


@pytest.mark.parametrize(
    ("given", "generated"),
    [
        ({"args": [], "kwargs": {}}, True),
        ({"args": ["customer-7"], "kwargs": {}}, True),
        ({"args": ["u"], "kwargs": {"retries": 2}}, False),
        ({"args": [], "kwargs": {"question": "u", "language": "en"}}, False),
        ({"query": "u", "user_id": "7"}, False),
        ({"messages": [["user", "u"]]}, False),
        ({"prompts": ["Human: u"]}, False),
    ],
)
def test_langfuse_finds_the_users_message_behind_a_functions_arguments(tmp_path, given, generated):
    call = {"id": "g", "type": "GENERATION", "input": talk("u"), "output": "a-draft"}
    assert words(outcome(save(tmp_path, trace(given, observations=[call] * generated)))) == {"t": "u a"}


def test_a_langfuse_table_has_a_column_for_each_score(tmp_path):
    columns = {"tags": '["beta"]', "comments": "[]", "risk": "[0.5]", "unused": "", "care": "[1, 4]"}
    found = table(tmp_path, trace("u", **columns))
    assert (found.scores, found.questions) == ([("t", 0, "risk", 0.5), ("t", 0, "care", None)], {"several-values"})


def test_langfuse_observations_join_by_session(tmp_path):
    def generation(number, asked):
        own = {"id": f"g{number}", "trace_id": f"t{number}", "session_id": "c", "start_time": f"2026-01-0{number}"}
        return own | {"type": "GENERATION", "input": talk(asked), "output": talk(f"a{number}")[0]}

    assert words(outcome(save(tmp_path, [generation(2, "u1 a1 u2"), generation(1, "u1")]))) == {"c": "u1 a1 u2 a2"}
