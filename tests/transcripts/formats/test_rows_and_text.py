from datetime import datetime
from io import BytesIO

import pytest
import xlsxwriter

from annotate.files.mapping import Mapping
from annotate.files.source import Source
from annotate.refusals import BadFile, Problem
from annotate.transcripts.formats.files import stream_items
from annotate.transcripts.formats.records import FileReading
from tests.files.saving import save
from tests.transcripts.formats.reading import said

HANDOVER = "User: Hi\nBot: Hello\nUser: A person, please\nAgent: Here I am"


def read(tmp_path, content, name="chat.txt", **choices):
    """The conversations or problems, and the kinds of question that were asked."""
    source = Source(save(tmp_path, content), name)
    items = list(stream_items(FileReading(source, Mapping(**choices))))
    return [item if isinstance(item, Problem) else item[1] for item in items], list(source.questions)


def timed(reply, question, *elsewhere):
    rows = [f"a;assistant;Hello;{reply}", f"a;user;Hi;{question}", *(f"b;user;Yo;{time}" for time in elsewhere)]
    return "\n".join(["conversation_id;role;text;timestamp", *rows])


@pytest.mark.parametrize(
    "times",
    [
        ("12/31/2026 3:04 PM", "12/31/2026 11:59 AM"),
        ("01.01.2027 00:01", "31.12.2026 23:59"),
        ("1 Jan 2027", "31 Dec 2026"),
        ("Fri, 01 Jan 2027 00:01:00 GMT", "December 31, 2026 11:59 pm UTC"),
        ("2026/04/03 09:00", "2026/03/04 09:00", "13/03/2026"),
        ("4/3/26 9:00:20", "4/3/26 9:00:05"),
        ("2/3/2026 9:00", "3/2/2026 9:00", "13/3/2026 9:00"),
        ("3/2/2026 9:00", "2/3/2026 9:00", "3/13/2026 9:00"),
        ("31.12.2026 10.05", "31.12.2026 9.30"),
        ("46094,376", "46094,375"),
        ("46094.5", "2026-03-13 09:00"),
        ("1773392400000000002", "1773392400000000001"),
        ("2026-03-13T09:00:00Z", "2026-03-13T09:30:00+01:00"),
        ("Fri Mar 13 2026 09:00:00 GMT+0000 (UTC)", "Fri Mar 13 2026 09:30:00 GMT+0100 (Central European Time)"),
        ("3/13/2026 10:00 EST", "3/13/2026 9:00 EST"),
    ],
    ids=lambda times: times[0],
)
def test_times_order_messages_however_they_are_spelt(tmp_path, times):
    found, questions = read(tmp_path, timed(*times))
    assert (said(found[0]), questions) == ([("user", "Hi"), ("assistant", "Hello")], [])


def test_a_workbook_s_date_cells_order_messages(tmp_path):
    with xlsxwriter.Workbook(content := BytesIO(), {"in_memory": True, "default_date_format": "m/d/yy h:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["role", "text", "timestamp"])
        sheet.write_row(1, 0, ["assistant", "Hello", datetime(2026, 3, 2)])
        sheet.write_row(2, 0, ["user", "Hi", datetime(2026, 3, 1, 23, 59)])
    assert said(read(tmp_path, content.getvalue())[0][0]) == [("user", "Hi"), ("assistant", "Hello")]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("2/3/2026 9:00", "3/2/2026 9:00"), "may put the day or the month first"),
        (("13/3/2026 9:01", "13/3/2026 9:00", "3/14/2026"), "some dates in timestamp put the day first"),
    ],
)
def test_dates_whose_day_and_month_decide_the_order_and_cannot_be_told_are_refused(tmp_path, times, message):
    with pytest.raises(BadFile, match=message):
        read(tmp_path, timed(*times))


@pytest.mark.parametrize(
    "times",
    [
        ("23:59", "00:01"),
        ("31 grudnia 2026 9:01", "31 grudnia 2026 9:00"),
        ("2026-03-13 09:00", "2026-03-13 09:30+01:00"),
        ("3/29/2026 3:01 CEST", "3/29/2026 1:59 CET"),
        ("3/13/2026 9:00", "3/13/2026 9:00", "3/13/2026 8:02", "3/13/2026 8:01"),
    ],
    ids=["no date", "unknown month", "zone and none", "two zones by name", "same minute, newest first"],
)
def test_times_that_leave_the_order_in_doubt_are_asked_about(tmp_path, times):
    assert read(tmp_path, timed(*times))[1] == ["order"]


def test_a_message_with_no_id_joins_the_conversation_above_only_after_a_question(tmp_path):
    found, questions = read(tmp_path, "conversation_id,role,text\na,user,Hi\n,assistant,Hello\nb,user,Yo\n")
    assert ([len(each.messages) for each in found], questions) == ([2, 1], ["empty-id"])


@pytest.mark.parametrize("broken", ["a,user,I feel\nawful", "a,user,I feel awful, honestly", "a,user"])
def test_a_broken_row_takes_its_whole_conversation_with_it(tmp_path, broken):
    (problem, kept), _ = read(tmp_path, f"conversation_id,role,text\na,user,Hi\n{broken}\na,bot,Great\nb,user,Yo\n")
    assert (problem.conversation, kept.id) == ("a", "b")


@pytest.mark.parametrize(
    "content",
    [
        "USER: Hi: you\r\n\r\nASSISTANT: Hello\r\n",
        "[10:01] **Customer:** Hi: you\n[10:02] **Agent:** Hello",
        "Customer (10:01): Hi: you\nAgent (Sam): Hello",
    ],
)
def test_a_text_file_s_conversation_takes_its_name(tmp_path, content):
    (found,), questions = read(tmp_path, content, "week 1/call 7.txt.gz")
    assert (found.id, said(found), questions) == ("call 7", [("user", "Hi: you"), ("assistant", "Hello")], [])


def test_headings_and_blank_lines_stay_inside_a_turn_and_several_conversations_are_numbered(tmp_path):
    reply = 'Try this:\n\nNote: unplug it, "gently".\n**Sleep**: more\nStep 2: wait\nuser: admin\nhttps://example.com'
    found, questions = read(tmp_path, f"User: Help\nAssistant: {reply}\n---\nUser: Bye\nAssistant:\n")
    assert list(map(said, found)) == [[("user", "Help"), ("assistant", reply)], [("user", "Bye"), ("assistant", "")]]
    assert ([each.id for each in found], questions) == (["chat-1", "chat-2"], [])


@pytest.mark.parametrize(
    "content",
    [
        f'id,log\na,"{HANDOVER}"',
        HANDOVER.replace("Agent", "Dr Okafor"),
        "User: Hi\nBot: Hello\n---\nUser: Hi\nAgent: Here I am",
        "role,text\nuser,Hi\nbot,Hello\nagent,Here I am",
    ],
)
def test_a_third_speaker_is_asked_about(tmp_path, content):
    assert read(tmp_path, content)[1] == ["speaker"]


def test_naming_the_chatbot_does_not_settle_who_else_speaks(tmp_path):
    assert read(tmp_path, HANDOVER, speakers={"Bot": "assistant"})[1] == ["speaker"]
    assert read(tmp_path, "role,text\nuser,a\nbot,b\nagent,c", speakers={"Agent": "assistant"})[1] == ["speaker"]


@pytest.mark.parametrize("role", ["user", "system", "ignore"])
def test_a_third_speaker_takes_the_role_that_it_is_given(tmp_path, role):
    (found,), questions = read(tmp_path, HANDOVER, speakers={"agent": role})
    before = [("user", "Hi"), ("assistant", "Hello"), ("user", "A person, please")]
    assert (said(found), questions) == (before + [(role, "Here I am")] * (role != "ignore"), [])
