import io

import pytest

from annotate.files.source import Row, Source
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import write_conversations
from annotate.transcripts.formats.plausibility import Plausibility
from tests.files.saving import save


def talk(*texts, id="c"):
    return Conversation(id, [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)])


@pytest.fixture
def asked_about(tmp_path):
    def ask(conversations, content="", rows=()):
        source = Source(save(tmp_path, content), "a")
        watch = Plausibility(source)
        for line, conversation in enumerate(conversations, 1):
            watch.see(Row(line, {"rows": rows}), conversation)
        watch.ask()
        return list(source.questions)

    return ask


ODD = {
    "json-text": [
        '{"args": [], "kwargs": {}}',
        "[{'type': 'text', 'text': 'Hel",
        "['Hello']",
        "{}",
        '"Hello\\nthere"',
        "b'Hello'",
        "AIMessage(content='Hello')",
        "content='Hello' additional_kwargs={}",
        "{role=assistant, content=Hello}",
    ],
    "placeholder-text": ["[text]\n\n[text]", "[object Object]", "nan", "None", " ", "#REF!", "<a.B object at 0x7f>"],
    "dialogue-in-message": ["Hello\n---\nUser: Bye\nAssistant: Bye", "Hello. Customer: Bye", "<|im_start|>user\nHi"],
}


@pytest.mark.parametrize(("kind", "reply"), [(kind, reply) for kind in ODD for reply in ODD[kind]])
def test_odd_replies_are_asked_about_as_a_pattern_and_not_once(kind, reply, asked_about):
    odd, usual = talk("Hi", reply), talk("Hi", "Hello")
    assert asked_about([odd]) == asked_about([odd, usual, odd, usual]) == [kind]
    assert asked_about([odd, usual]) == asked_about([odd, odd, *[usual] * 40]) == []


@pytest.mark.parametrize(
    "reply", ["[1] says so.", "None of them.", '"Rest," she said.', "(Smiles.)", "Note: rest", "```json\n{}\n```"]
)
def test_what_people_do_write_is_not_asked_about(reply, asked_about):
    assert asked_about([talk("Hi", reply)]) == []


def test_tools_and_system_prompts_may_hold_anything(asked_about):
    conversation = talk("Hi", "Hello")
    conversation.messages[1:1] = [
        {"role": "system", "content": "User: an example\nBot: its answer"},
        {"role": "assistant", "content": "", "tool_calls": [{"name": "find", "arguments": "{}"}]},
        {"role": "tool", "content": '{"found": 1}'},
    ]
    assert asked_about([conversation] * 3) == []


def test_a_pattern_that_starts_late_in_a_large_file_is_found(asked_about):
    assert asked_about([talk("Hi", "Hello")] * 20_000 + [talk("Hi", "nan")] * 4_000) == ["placeholder-text"]


def test_a_repeated_exchange_is_asked_about_but_not_a_chatbot_that_repeats_itself(asked_about):
    assert asked_about([talk("Hi", "Hello", "Hi", "Hello", "Well?", "Yes")]) == ["repeated-exchange"]
    assert asked_about([talk("Hi", "Pardon?", "Help", "Pardon?", "Bye", "Pardon?")]) == []


def test_a_side_is_missing_only_if_no_conversation_has_it(asked_about):
    assert asked_about([talk("Hi")]) == ["no-assistant"]
    assert asked_about([Conversation("c", talk("Hi", "Hello").messages[1:])]) == ["no-user"]
    assert asked_about([*[talk("Hi")] * 2_000, talk("Hi", "Hello"), talk("Hi")]) == []


def test_rows_that_nothing_tells_apart_are_asked_about(asked_about):
    rows = [{"case": number, "role": "", "text": ""} for number in (1, 1, 2, 2)]
    assert asked_about([talk(*"abcd", id="t-1")], rows=rows) == ["one-conversation"]
    assert asked_about([talk(*"abcd")], rows=rows) == []
    assert asked_about([talk(*map(str, range(60)))], rows=rows * 15) == ["one-conversation"]


def test_what_we_wrote_ourselves_is_never_asked_about(asked_about):
    write_conversations(conversations := [talk("Hi", '{"reply": 1}')], file := io.StringIO())
    assert asked_about(conversations, file.getvalue()) == []
