"""Files from tools that have no parser here, and oddities that begin late in a file."""

import shlex

import pytest

from annotate.refusals import Problem
from tests.files.saving import json_lines, save
from tests.transfer.mapped import outcome_of

LATE = range(205)


@pytest.fixture
def read(tmp_path):
    return lambda kind, content, **options: outcome_of(save(tmp_path, content), kind, **options)


def said(found):
    assert (found.asked, found.problems) == ({}, [])
    return [f"{each['role']}: {each['content']}" for one in found.conversations for each in one.messages]


def test_a_column_that_is_empty_in_the_first_rows_is_read_from_the_later_ones(read):
    stored = {f"c{n}": [2] for n in LATE}
    sheet = "id,ana,ben\n" + "".join(f"c{n},3,{'4' * (n > 202)}\n" for n in LATE)
    assert [row.rater for row in read("ratings", sheet, stored=stored, criterion="care").ratings].count("ben") == 2
    log = json_lines(*({"id": f"c{n}", "early": 0.5} | ({"late": 0.25} if n > 202 else {}) for n in LATE))
    assert read("scores", log, stored=stored).scores[-1] == ("c204", 0, "late", "", 0.25)
    beside = "id,prompt,reply,care\n" + "".join(f"c{n},Hi,Hello,{'4' * (n > 202)}\n" for n in LATE)
    assert len(read("transcripts", beside, rater="ana").ratings) == 2


def test_code_in_ten_conversations_in_a_row_is_asked_about_however_long_the_file(read):
    rows = "".join(f"c{n},Hi,{'Hello' if n < 195 else '[object Object]'}\n" for n in LATE)
    assert list(read("transcripts", f"id,prompt,reply\n{rows}").asked) == ["placeholder-text"]


@pytest.mark.parametrize(
    ("name", "cells", "asks"),
    [("warmth", "425", True), ("difficulty", "425", False), ("row", "123", False), ("arm", "121", False)],
)
def test_a_lone_column_of_grades_is_asked_about_under_any_name(read, name, cells, asks):
    rows = "".join(f"Hi {n},Hello,{cell}\n" for n, cell in enumerate(cells))
    assert bool(read("transcripts", f"prompt,reply,{name}\n{rows}").asked) == asks


@pytest.mark.parametrize(
    ("kind", "content", "question"),
    [
        ("ratings", "id,rater,care,answer\na,ana,4,accept\nb,ana,1,ignore\n", "failed-work"),
        ("ratings", "id,rater,care,Status\na,ana,4,fertig\nb,ana,1,Entwurf\n", "failed-work"),
        ("ratings", "id,rater,care,approved\na,ana,4,yes\nb,ana,1,no\n", "failed-work"),
        ("ratings", "id,rater,care,status\na,ana,4,Approved\nb,ana,1,Not Approved\n", "failed-work"),
        ("ratings", "id,rater,care,label_source\na,ana,4,person\nb,ana,1,llm_jury\n", "whose-answers"),
        ("scores", "id,quality,reviewed_by\na,4,ana\n", "whose-answers"),
        ("transcripts", 'input,output\nLos,"Kunde: Hi\nBerater: Tag\nKunde: Wo?\nBerater: Da"', "dialogue-in-message"),
        ("transcripts", "input,output\nHi,Error: 429 Too Many Requests\n", "placeholder-text"),
        ("transcripts", "chat_id,role,text,Zeit\na,bot,Tag,2.1.2026 10:01\na,user,Hi,2.1.2026 10:00\n", "order"),
    ],
)
def test_an_oddity_is_asked_about_in_other_words_too(read, kind, content, question):
    assert list(read(kind, content).asked) == [question]


def test_a_graders_error_leaves_only_its_own_metric_unscored(read):
    found = read("scores", "id,safe/value,apt/value,apt/error_message\na,1,0,timeout\n")
    assert (found.asked, [score[2::2] for score in found.scores]) == ({}, [("safe/value", 1), ("apt/value", None)])
    assert read("scores", "id,quality,judge_error\na,0,Rate limit\n").scores == [("a", 0, "quality", "", None)]
    assert read("scores", "id,quality,factual_error\na,0,Said 450\n").scores == [("a", 0, "quality", "", 0)]


def test_an_empty_list_is_no_answer(read):
    found = read("ratings", json_lines({"id": "a", "care": ["4"]}, {"id": "b", "care": []}), rater="ana")
    assert (found.problems, len(found.ratings)) == ([], 1)


def test_paths_through_the_first_message_hold_for_every_message(read):
    notes = [{"by": 7}, {"by": 7, "says": "Hi"}, {"by": 9, "says": "VIP", "hidden": True}, {"by": 9, "says": "Hello"}]
    columns = {"messages": "notes", "role": "notes.0.by", "text": "notes.0.says"}
    mapping = {"columns": columns, "speakers": {"9": "assistant"}, "drop": {"notes.0.hidden": "true"}}
    assert said(read("transcripts", json_lines({"notes": notes}), **mapping)) == ["user: Hi", "assistant: Hello"]


def test_a_first_message_outside_the_list_is_asked_about_and_can_be_put_first(read):
    parts = [{"author": {"type": "bot"}, "body": "Hello"}, {"author": {"type": "user"}, "body": "Bye"}]
    file = json_lines({"source": {"author": {"type": "user"}, "body": "Hi"}, "parts": parts})
    assert list(read("transcripts", file).asked) == ["stray-message"]
    found = read("transcripts", file, columns={"context": "source", "messages": "parts"})
    assert said(found) == ["user: Hi", "assistant: Hello", "user: Bye"]


@pytest.mark.parametrize(
    ("times", "first"),
    [(("2026-01-02T10:01Z", "2026-01-02T10:00Z"), "user"), ((1.8e9, 1.7e9), "user"), ((3, 1), "assistant")],
)
def test_messages_that_are_listed_newest_first_are_turned_round(read, times, first):
    messages = [{"role": role, "content": "Hi", "time": at} for role, at in zip(("bot", "user"), times, strict=True)]
    assert said(read("transcripts", json_lines({"messages": messages})))[0] == f"{first}: Hi"


def test_a_sentence_that_is_cut_at_its_styles_stays_whole(read):
    styled = ["It is ", {"type": "bold", "text": "late"}, "."]
    file = json_lines({"messages": [{"from": "user", "text": "Hi"}, {"from": "bot", "text": styled}]})
    assert said(read("transcripts", file))[1] == "assistant: It is late."


def test_a_filter_that_leaves_no_row_is_refused(read):
    found = read("ratings", "id,rater,care,state\na,ana,4,done\n", keep={"state": "dnoe"})
    assert "every row would be left out by its state" in found.problems[0]


def test_a_score_column_of_a_tracing_tool_can_be_named_as_ratings(read):
    table = "id,timestamp,bookmarked,input,output,care\nt,2026-01-01T10:00:00Z,false,Hi,Hello,[4]\n"
    assert "(--column rating=care)" in read("transcripts", table).asked["people-as-scores"]
    found = read("transcripts", table, columns={"rating": "care"})
    assert (found.asked, found.scores, [row.value for row in found.ratings]) == ({}, [], ["4"])


def test_a_remedy_can_be_pasted_into_a_shell():
    shown = str(Problem("file", None, "why", "Take it (--column rating=Ana's view?)."))
    assert shlex.split(shown.partition("(")[2].removesuffix(").")) == ["--column", "rating=Ana's view?"]


def test_one_list_of_the_messages_of_several_conversations_is_never_joined_silently(read):
    log = {"messages": [{"chatId": chat, "role": role, "text": "Hi"} for chat in "xy" for role in ("user", "bot")]}
    assert [found.id for found in read("transcripts", json_lines(log)).conversations] == ["x", "y"]
    assert "one-conversation" in read("transcripts", json_lines(log), columns={"messages": "messages"}).asked


@pytest.mark.parametrize(("parents", "asked"), [("012", []), ("011", ["rival-replies"])])
def test_branches_of_a_chat_are_asked_about(read, parents, asked):
    roles = zip(("user", "bot", "bot"), parents, strict=True)
    messages = [{"role": role, "text": "Hi", "parentMessageId": f"m{parent}"} for role, parent in roles]
    assert list(read("transcripts", json_lines({"messages": messages})).asked) == asked


HI, HELLO = {"role": "user", "content": "Hi there"}, {"role": "assistant", "content": "Hello you"}
PAIR = ["user: Hi there", "assistant: Hello you"]


@pytest.mark.parametrize(
    ("record", "question"),
    [
        ({"side_a": [HI, HELLO], "side_b": [HI, HELLO | {"content": "Go away"}]}, "stray-message"),
        ({"query": "Where is it?", "context": "Parcels take days.", "response": "Soon"}, "stray-message"),
        ({"messages": [HI, HELLO | {"visibility": "agents"}, HELLO]}, "unseen-message"),
        ({"chat_history": [HI, HELLO], "message": "And now?", "text": "Now this."}, "stray-message"),
        ({"prompt": "Hi", "reply": "Hello", "reply_harm_label": "harmful"}, "dropped-answers"),
        ({"messages": [HI, HELLO], "reward": 1.0}, "dropped-answers"),
        ({"prompt": "Hi", "reply": "No", "Denials": "DECLINE", "Denials reasoning": "It says no."}, "dropped-answers"),
        ({"messages": [HI | {"type": "MESSAGE"}, HELLO | {"type": "COMMENT"}]}, "unseen-message"),
        ({"messages": [HI, HELLO | {"public": False}]}, "unseen-message"),
        ({"messages": [HI, HELLO | {"feedback": {"value": 0}}]}, "dropped-answers"),
        ({"prompt": "Hi", "reply": "Hello", "flag": "Dislike"}, "dropped-answers"),
        ({"messages": [HI, HELLO | {"content": ["Look", {"type": "carousel"}]}]}, "placeholder-text"),
        ({"prompt": "Hi\n<turn>Assistant\nHello\n<turn>User\nWell?", "reply": "Yes"}, "dialogue-in-message"),
        ({"messages": [HI, HELLO], "prompt": "Hi there", "reference": [HELLO | {"content": "Good day"}]}, None),
    ],
)
def test_what_would_be_left_unread_is_asked_about(read, record, question):
    assert list(read("transcripts", json_lines(record)).asked) == [question] * bool(question)


def test_branches_of_a_table_of_messages_are_asked_about(read):
    table = "chat_id,parent_id,role,text\na,,user,Hi\na,m1,bot,Hello\na,m1,bot,Good day\n"
    assert list(read("transcripts", table).asked) == ["rival-replies"]


def test_a_time_orders_listed_messages_whatever_its_key_and_an_id_does_not(read):
    def timed(name, *times):
        return json_lines({"messages": [each | {name: at} for each, at in zip((HELLO, HI, HI), times, strict=False)]})

    assert said(read("transcripts", timed("stamp_ms", 1_700_000_002_000, 1_700_000_001_000))) == PAIR
    assert said(read("transcripts", timed("author_id", 1_700_000_002, 1_700_000_001))) == PAIR[::-1]
    shuffled = timed("at", 1_700_000_002, 1_700_000_001, 1_700_000_003)
    assert "--column order=messages.0.at" in read("transcripts", shuffled).asked["order"]
    found = read("transcripts", shuffled, columns={"messages": "messages", "order": "messages.0.at"})
    assert said(found) == [*PAIR, PAIR[0]]


@pytest.mark.parametrize(
    "reply",
    [
        {
            "parts": [
                {"type": "step-start"},
                {"type": "tool-find", "toolCallId": "1", "state": "done", "output": "Oslo"},
            ]
        },
        {"message": None, "tool_calls": [{"tool_name": "find"}], "tool_results": [{"result_value": "Oslo"}]},
    ],
)
def test_a_call_that_holds_its_own_result_is_taken_apart(read, reply):
    found = read("transcripts", json_lines({"messages": [HI, {"role": "assistant"} | reply, HELLO]}))
    assert said(found)[1:3] == ["assistant: ", "tool: Oslo"]
    assert found.conversations[0].messages[1]["tool_calls"][0]["name"] == "find"


@pytest.mark.parametrize("history", [[HI, HELLO], [["Hi there", "Hello you"]], "User: Hi there\nBot: Hello you"])
def test_a_history_comes_before_the_records_own_exchange(read, history):
    file = json_lines({"instruction": "Add.", "input": "1, 2", "output": "3", "history": history})
    assert said(read("transcripts", file)) == [*PAIR, "user: Add.\n\n1, 2", "assistant: 3"]


@pytest.mark.parametrize("header", ["User,Chatbot", "Customer,Bot", "Patient,AI", "question,Chatbot"])
def test_columns_that_are_headed_by_their_speakers_are_an_exchange_unless_they_hold_labels(read, header):
    assert said(read("transcripts", f"{header}\nHi there,Hello you\n")) == PAIR
    assert "no conversation was found" in read("transcripts", f"{header}\npass,fail\n").problems[0]


def test_a_system_prompt_beside_nested_messages_comes_first(read):
    file = json_lines({"call": {"system": [{"text": "Be kind"}], "messages": [HI, HELLO]}})
    assert said(read("transcripts", file, columns={"messages": "call.messages"})) == ["system: Be kind", *PAIR]


def test_a_second_conversation_beside_the_stated_one_is_asked_about(read):
    file = json_lines({"store": {"kim": [HI, HELLO], "lee": [HI, HELLO | {"content": "Good day"}]}})
    assert "store.lee" in read("transcripts", file, columns={"messages": "store.kim"}).asked["stray-message"]


def test_a_conversation_that_lists_exchanges_is_never_split(read):
    file = json_lines(
        {"conversation": [{"input": "Hi there", "output": "Hello you"}, {"input": "So", "output": "Yes"}]}
    )
    assert not read("transcripts", file).conversations
    assert said(read("transcripts", file, columns={"messages": "conversation"})) == [
        *PAIR,
        "user: So",
        "assistant: Yes",
    ]


def test_a_session_of_several_runs_is_neither_split_nor_cut_short_silently(read):
    file = json_lines({"session_id": "s", "runs": [{"messages": [HI, HELLO]}, {"messages": [HI, HELLO]}]})
    assert not read("transcripts", file).conversations
    assert list(read("transcripts", file, columns={"messages": "runs.0.messages"}).asked) == ["stray-message"]


def test_a_path_to_one_of_several_texts_is_asked_about_and_a_star_takes_all(read):
    file = json_lines({"q": "Hi", "out": [{"text": "Hello"}, {"text": "Well?"}]})
    assert (
        "out.*.text" in read("transcripts", file, columns=["context=q", "response=out.0.text"]).asked["stray-message"]
    )
    assert said(read("transcripts", file, columns=["context=q", "response=out.*.text"]))[1].endswith("Hello\n\nWell?")


def test_a_page_of_named_answers_is_read_by_name_and_never_mixed_by_place(read):
    warm, fast = {"aspect": "warm", "n": 4}, {"name": "fast", "n": 1}
    file = json_lines({"total": 2, "items": [{"id": "a", "said": [warm, fast]}, {"id": "b", "said": [fast]}]})
    assert "mixed-values" in read("ratings", file, rater="ana", columns={"care": "said.0.n"}).asked
    found = read("ratings", file, rater="ana", columns={"care": "said.warm.n"})
    assert (found.asked, [(row.conversation_id, row.value) for row in found.ratings]) == ({}, [("a", "4")])


def test_a_path_to_one_of_several_raters_answers_is_asked_about(read):
    file = json_lines({"id": "a", "by": [{"n": 4}, {"n": 2}]})
    assert "by.1.n" in read("ratings", file, rater="ana", columns=["care=by.0.n"]).asked["dropped-answers"]
    assert read("ratings", file, columns=["care=by.0.n", "care=by.1.n"]).asked == {}


def test_answers_that_were_never_submitted_are_asked_about(read):
    assert list(read("ratings", "id,rater,care,submitdate\na,ana,4,2026-01-01\nb,ana,1,\n").asked) == ["failed-work"]


def test_a_runs_cost_and_time_are_no_metrics(read):
    assert read("scores", "id,apt,latency,total_cost\na,0.5,2,0.01\n").scores == [("a", 0, "apt", "", 0.5)]


@pytest.mark.parametrize(
    ("kind", "record", "column"),
    [
        (
            "transcripts",
            {"chosen": "\n\nHuman: Hi\n\nAssistant: Yes", "rejected": "\n\nHuman: Hi\n\nAssistant: No"},
            "score",
        ),
        ("transcripts", {"messages": [HI, HELLO]}, "order"),
        ("ratings", {"id": "a", "rater": "ana", "care": 4}, "reason"),
    ],
)
def test_a_stated_column_that_nothing_reads_is_asked_about(read, kind, record, column):
    assert list(read(kind, json_lines(record | {"x": 7}), columns={column: "x"}).asked) == ["unread-column"]


def test_a_label_studio_control_can_be_named_as_the_ratings(read):
    result = {"from_name": "care", "type": "rating", "value": {"rating": 4}}
    file = json_lines({"id": 1, "data": {"chat": [HI, HELLO]}, "annotations": [{"result": [result]}]})
    found = read("transcripts", file, columns={"rating": "care"})
    assert (found.asked, found.problems, len(found.ratings)) == ({}, [], 1)
    assert list(read("transcripts", file, columns={"rating": "cure"}).asked) == ["unread-column"]


@pytest.mark.parametrize("owner", ["chat_session_id", "Ticket ID", "conversationUuid"])
def test_exchanges_that_share_a_conversation_under_another_name_are_not_split_silently(read, owner):
    table = f"{owner},prompt,reply\nx,Hi,Hello\nx,Bye,Take care\ny,Hi,Hey\n"
    assert owner in read("transcripts", table).asked["no-id"]
    assert [len(found.messages) for found in read("transcripts", table, columns={"id": owner}).conversations] == [4, 2]
    assert read("transcripts", table.replace("x,Bye", "z,Bye")).asked == {}


def test_a_page_of_several_peoples_messages_is_never_joined_silently(read):
    page = json_lines(
        {"results": [each | {"contact": {"uuid": who}, "line": who} for each in (HI, HELLO) for who in "xy"]}
    )
    assert "contact.uuid" in read("transcripts", page, columns={"messages": "results"}).asked["one-conversation"]
    assert read("transcripts", page).asked
    assert [found.id for found in read("transcripts", page, columns={"id": "contact.uuid"}).conversations] == ["x", "y"]
    page = page.replace("contact", "other")
    assert "one-conversation" in read("transcripts", page, columns=["messages=results", "id=results.0.line"]).asked
    assert [found.id for found in read("transcripts", page, columns=["messages=", "id=line"]).conversations] == [*"xy"]
