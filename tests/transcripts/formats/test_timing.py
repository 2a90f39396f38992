import json
from datetime import UTC, datetime

import pytest

from annotate.files.mapping import Mapping
from annotate.refusals import BadFile
from annotate.transcripts.formats.files import read_conversations
from tests.files.saving import save

NOON = datetime(2024, 3, 4, 12, tzinfo=UTC)
SAID = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def read(folder, content, *columns):
    text = content if isinstance(content, str) else json.dumps({"id": "c", "messages": SAID} | content)
    return read_conversations(save(folder, text), Mapping(columns=columns))


@pytest.mark.parametrize("given", ["2024-03-04T12:00:00Z", "2024-03-04T07:00-05:00", 1709553600, "1709553600000"])
def test_a_time_is_read_and_is_no_metadata(tmp_path, given):
    [found] = read(tmp_path, {"time": given})
    assert (found.time, found.metadata) == (NOON, {})


@pytest.mark.parametrize(
    "given", ["yesterday", "2024-13-45", "0001-01-01", "1970-01-01", "9999-12-31", "03/04/2024", []]
)
def test_a_bad_absurd_or_ambiguous_time_is_refused_with_a_way_out(tmp_path, given):
    with pytest.raises(BadFile, match=r"the time .*--column time="):
        read(tmp_path, {"time": given})
    assert read(tmp_path, {"time": given}, "time=")[0].time is None


def test_a_usual_name_is_taken_for_the_time_but_refuses_nothing(tmp_path):
    assert read(tmp_path, {"created_at": "2024-03-04T12:00:00Z"})[0].time == NOON
    for other in [{"created_at": "soon"}, {"time": 1.25}, {"time": "09:14"}]:
        [found] = read(tmp_path, other)
        assert (found.time, found.metadata) == (None, other)


def test_a_table_of_messages_began_at_its_earliest_and_any_row_may_show_that_the_day_comes_first(tmp_path):
    rows = ["a,assistant,Hello,04/03/2024 12:01", "a,user,Hi,04/03/2024 12:00", "b,user,Hey,13/03/2024 09:00"]
    first, _ = read(tmp_path, "\n".join(["conversation_id,role,content,sent_at", *rows]), "time=sent_at")
    assert (first.time, first.messages) == (NOON.replace(tzinfo=None), SAID)
