import io
import json
import zipfile

import pytest

from tests.files.saving import json_lines, save
from tests.transcripts.formats.outcome import MADE, outcome
from tests.transcripts.formats.reading import message

CALL = {"name": "find", "arguments": '{"order": 7}'}


def only(tmp_path, record, **choices):
    (messages,) = outcome(save(tmp_path, record), **choices).messages.values()
    return messages


def test_gemini_gives_the_same_under_the_sdks_names_and_the_apis():
    assert list(outcome(MADE / "gemini.jsonl").messages.values()) == [
        [
            message("system", "Be kind."),
            message("user", "What is this?\n\n[image]"),
            message("assistant", "", tool_calls=[CALL]),
            message("tool", '{"day": "Monday"}', name="find"),
            message("assistant", "It is a lamp.", thinking="Hm"),
        ]
    ]


@pytest.mark.parametrize(
    "record",
    [
        {
            "instructions": "s",
            "input": "u",
            "output": [
                {"type": "mcp_list_tools", "tools": []},
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}], "encrypted_content": "gAA"},
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]},
            ],
        },
        {
            "request": {"system_instruction": {"parts": [{"text": "s"}]}, "contents": [{"parts": [{"text": "u"}]}]},
            "response": {"candidates": [{"content": {"parts": [{"text": "Hm", "thought": True}, {"text": "a"}]}}]},
        },
        {
            "request": {"system": "s", "messages": [message("user", "u")]},
            "response": message("assistant", [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "a"}]),
        },
    ],
    ids=["Responses", "Gemini batch", "Anthropic"],
)
def test_a_logged_call_is_its_request_and_then_one_reply(tmp_path, record):
    assert only(tmp_path, record) == [
        message("system", "s"),
        message("user", "u"),
        message("assistant", "a", thinking="Hm"),
    ]


def test_a_response_that_continues_another_is_asked_about(tmp_path):
    record = {"input": "u", "previous_response_id": "r", "output": [{"type": "message", **message("assistant", "a")}]}
    assert outcome(save(tmp_path, record)).questions == {"missing-history"}


def test_citations_leave_a_sentence_whole_and_a_search_is_a_tool(tmp_path):
    parts = [
        {"type": "server_tool_use", "name": "find", "input": {"order": 7}},
        {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "title": "Post", "url": "u"}]},
        {"type": "text", "text": "It comes "},
        {"type": "text", "text": "on Monday", "citations": [{"cited_text": "Monday"}]},
        {"type": "text", "text": "."},
    ]
    assert only(tmp_path, {"messages": [message("assistant", parts)]}) == [
        message("assistant", "", tool_calls=[CALL]),
        message("tool", "Post u"),
        message("assistant", "It comes on Monday."),
    ]


def test_a_third_speaker_is_no_user_and_any_speaker_can_be_left_out(tmp_path):
    record = {"messages": [message("customer", "u"), message("action", "t"), {"role": "note"}, message("Max", "a")]}
    messages = only(tmp_path, record, speakers={"max": "assistant", "note": "ignore"})
    assert messages == [message("user", "u"), message("tool", "t"), message("assistant", "a")]


def chatgpt_chat():
    def node(parent, role, *parts, **more):
        content = {"content_type": "text", "parts": list(parts)}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content} | more}

    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    nodes = {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("hidden", "user", picture, "Where is it?"),
        "think": node("ask", "assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        "call": node("think", "assistant", CALL["arguments"], recipient="find"),
        "result": node("call", "tool", content={"content_type": "execution_output", "text": "Monday"}),
        "reply": node("result", "assistant", "On Monday. \ue200cite\ue202turn0search1\ue201", recipient="all"),
        "discarded": node("ask", "assistant", "No idea."),
    }
    return {"conversation_id": "c", "current_node": "reply", "mapping": nodes}


def test_chatgpt_gives_the_branch_that_was_shown_from_its_json_or_its_zip(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("user.json", "{}")
        archive.writestr("conversations-000.json", json.dumps([chatgpt_chat()]))
    for content in ([chatgpt_chat()], packed.getvalue()):
        assert only(tmp_path, content) == [
            message("user", "[image]\n\nWhere is it?"),
            message("assistant", "", tool_calls=[CALL], thinking="Hm"),
            message("tool", "Monday"),
            message("assistant", "On Monday."),
        ]


def test_a_chatgpt_chat_that_runs_in_a_circle_is_refused(tmp_path):
    chat = chatgpt_chat()
    chat["mapping"]["root"]["parent"] = "reply"
    assert "do not lead back" in outcome(save(tmp_path, [chat])).problems[0]


def test_rasa_gives_what_was_said_and_not_its_actions(tmp_path):
    events = [
        {"event": "action", "name": "action_listen"},
        {"event": "user", "text": "u"},
        {"event": "bot", "text": "Which?", "data": {"buttons": [{"title": "Lamp"}], "image": None}},
    ]
    found = outcome(save(tmp_path, json_lines({"sender_id": "c", "events": events})))
    assert found.messages == {"c": [message("user", "u"), message("assistant", "Which?\n\n[Lamp]")]}
