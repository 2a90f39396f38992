import pytest

from annotate.files import encoding as guessing
from annotate.refusals import BadFile
from benchmarks.legacy_encodings import CONVERSATIONS, outcome
from tests.files.saving import save
from tests.files.test_rows import fields_of


@pytest.mark.parametrize(("encodings", "messages"), CONVERSATIONS, ids=lambda value: value[0][:8])
def test_a_short_conversation_is_read_in_its_own_encoding_and_one_message_is_never_misread(
    tmp_path, encodings, messages
):
    for encoding in encodings.split():
        assert outcome(tmp_path / "file", messages, encoding) == "right"
        assert "wrong" not in {outcome(tmp_path / "file", [message], encoding) for message in messages}


@pytest.mark.parametrize(
    "text", ["é", "ş", "猫", "🙂", "Ã©", "+AGE- ~{<:Ky~}", "<meta charset='koi8-r'> ż", "\x1b[0m é"]
)
def test_utf8_is_never_garbled(tmp_path, text):
    assert fields_of(save(tmp_path, f"id,text\n1,{text}"))[0]["text"] == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1250"])
def test_letters_that_come_only_late_in_a_large_file_decide(tmp_path, encoding):
    text = "Źle śpię i boli mnie głowa"
    content = b"id,text\n" + b"1,%s\n" % (b"a" * 1000) * 1500 + f"2,{text}\n".encode(encoding)
    assert fields_of(save(tmp_path, content))[-1]["text"] == text


def test_utf8_beyond_the_sample_of_one_long_line_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(guessing, "_CHUNK", 1 << 18)
    text = "a" * 300_000 + "żółć" * 50_000
    assert fields_of(save(tmp_path, f'[{{"text": "{text}"}}]'))[0]["text"] == text


@pytest.mark.parametrize("text", ["It’s late", "José", "She said “no” – twice"])
def test_english_from_windows_needs_no_question(tmp_path, text):
    assert fields_of(save(tmp_path, f"id,text\n1,{text}".encode("cp1252")))[0]["text"] == text


def test_an_uncertain_encoding_is_asked_about_with_a_word_as_read(tmp_path):
    path = save(tmp_path, "id,text\n1,Ayşe".encode("cp1254"))
    with pytest.raises(BadFile, match=r"encoding is uncertain: read as .*, it says 'Ay.e'.*--encoding"):
        fields_of(path)
    assert fields_of(path, encoding="cp1254")[0]["text"] == "Ayşe"


def test_files_of_two_encodings_joined_are_refused_where_the_second_begins(tmp_path):
    line = "1,Je suis très déçue\n"
    with pytest.raises(BadFile, match="line 4: it is not valid utf-8"):
        fields_of(save(tmp_path, f"id,text\n{line * 2}".encode() + (line * 6).encode("cp1252")))
