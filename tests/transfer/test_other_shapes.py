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
