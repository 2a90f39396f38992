import io
import json

import pytest

from annotate.files.mapping import Mapping
from annotate.refusals import BadFile
from annotate.transcripts.conversation import Conversation, mask_text
from annotate.transcripts.formats import read_conversations, write_conversations
from tests.files.saving import json_lines, save, workbook
from tests.transcripts.formats.reading import items_of, message, said

GREETING = [message("user", "Hi: you"), message("assistant", "Hello")]
CALL = {"name": "find", "arguments": '{"order": 7}'}


def only(tmp_path, content):
    (conversation,) = read_conversations(save(tmp_path, content), Mapping(accept=("no-user",)))
    return conversation


@pytest.mark.parametrize(
    "content",
    [
        {"messages": GREETING},
        {"data": [{"messages": GREETING}]},
        GREETING,
        [GREETING],
        {"conversations": [{"from": "human", "value": "Hi: you"}, {"from": "gpt", "value": "Hello"}]},
        {"contents": [{"role": "user", "parts": [{"text": "Hi: you"}]}, {"role": "model", "parts": ["Hello"]}]},
        {"messages": GREETING[:1], "choices": [{"message": GREETING[1]}]},
        {"history": [{"type": "human", "data": {"content": "Hi: you"}}, {"type": "ai", "content": "Hello"}]},
        {"context": "Hi: you", "response": "Hello"},
        "Exported: today\nSource: the widget\nPrompt,Reply\nHi: you,Hello\n",
        'notes,log\n,"Seeker: Hi: you\nSupporter: Hello"\n',
        "Speaker,Text,Order\nBot,Hello,10\nUser,Hi: you,9\n",
        workbook(a=[["messages"], [json.dumps(GREETING)]]),
    ],
)
def test_the_same_conversation_gets_the_same_messages_and_id_in_every_format(tmp_path, content):
    conversation = only(tmp_path, content)
    assert conversation.messages == GREETING
    assert conversation.id == "t-5364707d068ab08d"


def test_our_own_id_wins_over_a_session_that_the_record_also_names(tmp_path):
    found = only(tmp_path, {"session_id": "s", "id": 20241031145103738386, "messages": GREETING})
    assert (found.id, found.metadata) == ("20241031145103738386", {"session_id": "s"})


def test_roles_need_not_alternate(tmp_path):
    messages = [message(role, "x") for role in ["user", "user", "assistant", "tool", "tool"]]
    assert only(tmp_path, {"messages": messages}).messages == messages


def test_null_content_shows_the_tool_call_or_the_refusal(tmp_path):
    given = [
        message("developer", [{"type": "text", "text": "Be kind"}, {"type": "image_url", "image_url": {}}]),
        message("assistant", None, tool_calls=[{"id": "1", "type": "function", "function": CALL}]),
        message("function", "Found", name="find"),
        message("assistant", None, refusal="I can't"),
    ]
    assert only(tmp_path, {"messages": given}).messages == [
        message("system", "Be kind\n\n[image_url]"),
        message("assistant", "", tool_calls=[CALL]),
        message("tool", "Found", name="find"),
        message("assistant", "I can't"),
    ]


def test_an_anthropic_tool_result_is_not_the_person_and_thinking_is_not_the_reply(tmp_path):
    call = {"type": "tool_use", "name": "find", "input": {"order": 7}}
    given = [
        message("assistant", [{"type": "thinking", "thinking": "Hm"}, call]),
        message("user", [{"type": "tool_result", "content": [{"type": "text", "text": "Found"}]}]),
    ]
    assert only(tmp_path, {"system": "Be kind", "messages": given}).messages == [
        message("system", "Be kind"),
        message("assistant", "", thinking="Hm", tool_calls=[CALL]),
        message("tool", "Found"),
    ]


@pytest.mark.parametrize(
    "record",
    [
        {
            "input": [GREETING[0], {"type": "function_call", **CALL}, {"type": "function_call_output", "output": "Ok"}],
            "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}],
        },
        {
            "conversations": [
                {"from": "human", "value": "Hi: you"},
                {"from": "function_call", "value": json.dumps({"name": "find", "arguments": {"order": 7}})},
                {"from": "observation", "value": "Ok"},
                {"from": "gpt", "value": "Hello"},
            ]
        },
    ],
    ids=["Responses API", "ShareGPT"],
)
def test_calls_listed_beside_the_messages_are_kept(tmp_path, record):
    expected = [GREETING[0], message("assistant", "", tool_calls=[CALL]), message("tool", "Ok"), GREETING[1]]
    assert only(tmp_path, record).messages == expected


@pytest.mark.parametrize("content", ["Ana: Hi: you\nMax: Hello", "speaker,text\nAna,Hi: you\nMax,Hello"])
def test_speakers_whose_names_do_not_say_are_asked_about(tmp_path, content):
    path = save(tmp_path, content)
    with pytest.raises(BadFile, match=r"'Ana' is the user or the assistant.*--assistant"):
        read_conversations(path)
    assert items_of(path, Conversation, speakers={"max": "assistant"})[0].messages == GREETING


def test_rows_of_one_conversation_need_not_be_adjacent(tmp_path):
    content = "chat_id,role,text,topic\n007,user,a,x\n8,user,b,y\n007,assistant,c,x\n8,assistant,d,y\n"
    first, second = read_conversations(save(tmp_path, content))
    assert (first.id, said(first), first.metadata) == ("007", [("user", "a"), ("assistant", "c")], {"topic": "x"})
    assert said(second) == [("user", "b"), ("assistant", "d")]


def test_exchanges_that_share_a_conversation_id_are_joined(tmp_path):
    content = "session_id,turn,question,answer\ns,2,c,d\ns,1,a,b\n"
    assert [text for _, text in said(only(tmp_path, content))] == list("abcd")


def test_columns_with_other_names_can_be_stated(tmp_path):
    path = save(tmp_path, "nr,wer,was\n1,user,Hi: you\n1,assistant,Hello\n")
    with pytest.raises(BadFile, match=r"\(nr, wer, was\).*--column"):
        read_conversations(path)
    (found,) = items_of(path, Conversation, columns={"id": "nr", "role": "wer", "text": "was"})
    assert found == Conversation("1", GREETING)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"id": "b", "messages": []}, "no messages"),
        ({"id": "b", "messages": "Hello"}, "names no speaker"),
        ({"id": "b"}, "holds no conversation"),
        ({"id": "b", "messages": [{"role": "user"}]}, "turn 1 has no content"),
        ({"id": "b", "messages": [{"content": "x"}]}, "turn 1 has no role"),
        ({"id": "b", "messages": GREETING * 5001}, "over 10,000 messages"),
        ({"id": "a", "messages": GREETING[:1]}, "two different conversations have the id 'a'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_conversation_gets_its_line_and_cause(tmp_path, record, message):
    with pytest.raises(BadFile, match=f"line 2: .*{message}"):
        read_conversations(save(tmp_path, json_lines({"id": "a", "messages": GREETING}, record)))


def test_what_is_written_reads_back_the_same(tmp_path):
    rich = message("assistant", " \u2028x\n", name="Max", tool_calls=[CALL], thinking="Hm")
    conversations = [Conversation("1", [GREETING[0]], {"broken": "", "n": None}), Conversation("2", [rich])]
    write_conversations(conversations, text := io.StringIO())
    assert read_conversations(save(tmp_path, text.getvalue())) == conversations


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Write to jo.b+x@mail.example.com.", "Write to [email]."),
        ("Card 4111 1111 1111 1111, or 378282246310005", "Card [card], or [card]"),
        ("Call +44 20 7946 0958, (212) 555-0142 or 020 7946 0958.", "Call [phone], [phone] or [phone]."),
        ("Call 988 about order 4111111111111112 of 2026-03-01 10:30, for $1,299.00", None),
    ],
)
def test_masking_hides_contact_and_card_details_and_leaves_other_numbers(text, expected):
    assert mask_text(text) == (expected or text)
