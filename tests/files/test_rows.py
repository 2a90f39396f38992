import gzip
import io
import json
import os
import threading

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from annotate.files import json_rows, source, writing
from annotate.files.rows import or_refuse, read_rows
from annotate.files.source import open_source
from annotate.files.writing import WRITERS
from annotate.refusals import BadFile, Refusal
from tests.files.saving import save, workbook

CLEAN = 'id,text\n1,café “olé”\n2,"a, b"\n'
ROWS = [{"id": "1", "text": "café “olé”"}, {"id": "2", "text": "a, b"}]


def rows_of(path, **options):
    with open_source(path, **options) as opened:
        return or_refuse(read_rows(opened, {"id", "text"}))


def fields_of(path, **options):
    return [row.fields for row in rows_of(path, **options)]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "id;text\n1;café “olé”\n2;a, b\n",
        "id\ttext\n1\tcafé “olé”\n2\ta, b",
        "sep=|\nid|text\n1|café “olé”\n2|a, b",
        'id, text\n1, café “olé”\n2, "a, b"\n',
        f"Study of March\nExported by,someone\n,\n{CLEAN},\n\n",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("2,", "id,text\n2,"),
        gzip.compress(CLEAN.encode("utf-16")),
        json.dumps(ROWS, indent=2),
        "\n\n".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        CLEAN + "\u200b,\xa0\n",
        workbook(notes=[["Read me"]], data=[["Title"], [], ["id", "text"], [1, "café “olé”"], [2.0, "a, b"]]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert fields_of(save(tmp_path, content)) == ROWS


def test_rows_know_their_lines(tmp_path):
    assert [row.line for row in rows_of(save(tmp_path, 'id,text\n1,"a\nb"\n\n2,c\n'))] == [2, 5]
    assert [row.line for row in rows_of(save(tmp_path, ROWS))] == [2, 6]
    assert [row.line for row in rows_of(save(tmp_path, workbook(a=[[], [], ["id", "text"], [1, "a"]])))] == [4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text\n1,"never closed\n2,b\n', "line 2: a quotation mark"),
        ("id,text\n1,a,b\n", "line 2: this row has 3 cells"),
        ("id,text,ID\n1,a,2\n", "two columns are named 'ID'"),
        ('{"id": 1}\n{"id": "cut', "line 2: the JSON stops"),
        ('[\n{"id": 1},\n{"id": 2}', "line 3: the JSON stops"),
        ('[\n{"id": 1},\n{"id": oops}]', "line 3: this is not valid JSON"),
        ('oops\n{"id": 1}\n', "line 1: this is not valid JSON"),
        ('{"id": 1}\n7\n', "line 2: '7' is not a JSON object"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested too deeply"),
        ("id,text\n1,“é” “é”\n2,".encode() + b"\xff", "line 3: it is not valid utf-8"),
        (gzip.compress(CLEAN.encode())[:-6], "damaged gzip"),
        (workbook(a=[["id"]])[:300], "damaged ZIP"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_broken_file_gets_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(BadFile, match=message):
        rows_of(save(tmp_path, content))


@pytest.mark.parametrize("wrap", ["{}", "[{}]"])
def test_nothing_that_a_database_rejects_gets_through(tmp_path, wrap):
    record = r'{"a\u0000": "x\u0000y", "b": "\ud83d!", "c": NaN, "id": 20241031145103738386}'
    assert fields_of(save(tmp_path, wrap.format(record))) == [
        {"a": "xy", "b": "\ufffd!", "c": None, "id": 20241031145103738386}
    ]


def test_an_array_streams_across_any_buffer_boundary(tmp_path, monkeypatch):
    records = [{"id": number, "text": 'é"\\ ' * number, "flags": [True, None, -1.5e-3]} for number in range(30)]
    for size in (3, 7, 64):
        monkeypatch.setattr(json_rows, "CHUNK", size)
        assert fields_of(save(tmp_path, records)) == records


def test_a_small_gzip_cannot_unpack_beyond_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(BadFile, match="over 1 MB"):
        rows_of(save(tmp_path, gzip.compress(b"a" * 3_000_000)))


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_takes_all_memory(tmp_path):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(BadFile, match="stray cells"):
        rows_of(save(tmp_path, content.getvalue()))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()]).start()
    assert fields_of(pipe) == ROWS


def written(kind, rows):
    return b"".join(WRITERS[kind].chunks(["id", "text"], rows))


TEXTS = st.text(st.sampled_from("=+-@'\"\t\r\n,; 1é") | st.characters(min_codepoint=1, codec="utf-8"), max_size=12)


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=20))
def test_any_text_survives_writing_and_reading(tmp_path_factory, kind, texts):
    content = written(kind, [["x", text] for text in texts])
    assert [row["text"] for row in fields_of(save(tmp_path_factory.getbasetemp(), content))] == texts


def test_a_formula_is_written_as_text_and_a_negative_number_as_a_number():
    content = written("csv", [["=1+1", "@cmd"], ["+1", "-x"], ["-2", -0.5]])
    assert content.decode().splitlines()[1:] == ["'=1+1,'@cmd", "'+1,'-x", "-2,-0.5"]


def test_rows_beyond_a_sheet_continue_on_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 2)
    monkeypatch.setattr("annotate.files.rows.is_capped", lambda: True)  # A reader that is reused would not know that.
    content = written("xlsx", [[str(number), "a"] for number in range(5)])
    assert [row["id"] for row in fields_of(save(tmp_path, content))] == list("01234")


def test_a_text_too_long_for_a_cell_is_refused_and_not_cut():
    with pytest.raises(Refusal, match="Export as CSV"):
        written("xlsx", [["c1", "a" * 40_000]])
