import io
import json
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import xlsxwriter

from annotate.files import parquet
from annotate.files.rows import grouped, read_rows
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, read_count, read_number
from annotate.refusals import BadFile
from tests.files.saving import save, workbook
from tests.files.test_rows import fields_of

MERGED = [{"id": "a", "text": "one"}, {"id": "a", "text": "two"}, {"id": "b", "text": ""}, {"id": "", "text": "four"}]
TABLE = [["id", "text"], ["a", "one"]]


def read(tmp_path, content):
    source = Source(save(tmp_path, content), "file")
    return list(read_rows(source, {"id", "text"})), source


def test_merged_cells_are_filled_down_and_cells_that_are_just_empty_are_not(tmp_path):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("C2:D3", "A title")
        sheet.write_row("C4", ["id", "text"])
        sheet.merge_range("C5:C7", "a")
        sheet.write("D5", "one")
        sheet.merge_range("D6:D7", "two")
        sheet.write("C8", "b")
        sheet.write("D9", "four")
    assert fields_of(save(tmp_path, content.getvalue())) == MERGED


def test_merged_cells_are_filled_down_in_opendocument_too(tmp_path):
    def cell(text, rows=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    empty, covered = "<table:table-cell/>", "<table:covered-table-cell/>"
    rows = [
        [cell("id"), cell("text")],
        [cell("a", 2), cell("one")],
        [covered, cell("two")],
        [cell("b")],
        [empty, cell("four")],
    ]
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    table = f'<table:table-row table:number-rows-repeated="3">{empty}</table:table-row>'
    table += "".join(f"<table:table-row>{margin}{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{table}</table:table></office:body>')
    assert fields_of(save(tmp_path, content.getvalue())) == MERGED


@pytest.mark.parametrize(
    ("sheets", "is_asked"),
    [
        ({"Ana": TABLE, "Ben": TABLE}, True),
        ({"Ana": TABLE, "Ana (2)": TABLE}, True),
        ({"Example": TABLE, "Chats": [["id", "said"], *[["a", "b"]] * 20]}, True),
        ({"Read me": [["Thank you"], ["for rating"]], "Chats": TABLE, "Template": TABLE[:1]}, False),
    ],
)
def test_a_workbook_whose_table_may_be_in_another_sheet_is_asked_about(tmp_path, sheets, is_asked):
    rows, source = read(tmp_path, workbook(**sheets))
    assert (len(rows), list(source.questions)) == (1, ["sheet"] * is_asked)


@pytest.mark.parametrize(
    "headers",
    [
        'StartDate,Q1,Q2\nStart Date,How kind?,Text\n"{""ImportId"":""startDate""}",,"{""ImportId"":""QID2""}"\n',
        "StartDate,Q1,ResponseId\nStart Date,How kind?,Response ID\n",
        "Respondent ID,Q1,Q2\n,How kind?,Response\n",
    ],
)
def test_a_survey_s_further_header_rows_describe_its_columns_and_are_no_data(tmp_path, headers):
    rows, source = read(tmp_path, f"{headers}x,4,y\n")
    assert ([row.fields["Q1"] for row in rows], source.captions["Q1"]) == (["4"], "How kind?")


def test_ticked_boxes_that_repeat_their_column_s_name_are_data(tmp_path):
    assert len(read(tmp_path, "id,Kind,Brief\na,Kind,Brief\nb,,Brief\n")[0]) == 2


def test_a_heading_over_several_columns_tells_their_names_apart(tmp_path):
    (row,), _ = read(tmp_path, ",,Ana,,Ben,\nid,text,tone,care,tone,care\na,b,1,2,3,4\n")
    assert list(row.fields) == ["id", "text", "Ana tone", "Ana care", "Ben tone", "Ben care"]


def test_speakers_in_a_row_do_not_make_it_the_header(tmp_path):
    source = Source(save(tmp_path, "span,first.role,second.role\nx,user,assistant\n"), "file")
    assert [row.fields["span"] for row in read_rows(source, {"user", "assistant"})] == ["x"]


def test_an_empty_row_that_pandas_has_numbered_is_nothing(tmp_path):
    assert [row.line for row in read(tmp_path, ",id,text\n0,a,b\n1,,\n2,c,d\n")[0]] == [2, 4]


@pytest.mark.parametrize("opening", ['{"data": [\n', '{"data": ['])
def test_a_document_with_one_record_a_line_is_not_json_lines(tmp_path, opening):
    records = [{"id": number} for number in range(3)]
    content = opening + ",\n".join(map(json.dumps, records)) + "\n]}"
    assert fields_of(save(tmp_path, content)) == [{"data": records}]


@pytest.mark.parametrize(
    ("cells", "number"),
    [
        (["1,250", "0,5"], 1.25),
        (["1,250", "3"], 1.25),
        (["1.250", "0.5"], 1.25),
        (["1.250,5", "0,5"], 1250.5),
        (["1.250", "0,5"], None),
        (["1,250", "0.5"], None),
    ],
)
def test_a_mark_before_three_digits_is_read_as_the_table_s_other_numbers_show(tmp_path, cells, number):
    (row, _), source = read(tmp_path, "id;text\n" + "".join(f"a;{cell}\n" for cell in cells))
    if number is None:
        with pytest.raises(Unreadable, match="may mark decimals or thousands"):
            read_number(row.fields["text"], source.decimal_comma)
    else:
        assert read_number(row.fields["text"], source.decimal_comma) == number


def test_a_thousandth_turn_is_never_read_as_the_first():
    with pytest.raises(Unreadable):
        read_count("1,000", "turn")


@pytest.mark.parametrize(
    "content",
    [
        "id,text\na,one\na,two, three\nb,four\n",
        "n,text,id\n1,one,a\n2,two, three,a\n1,four,b\n",
        "id,text\na,one, two\na,three, four\nb,five\n",
        '{"id": "a", "text": "one"}\n{"id": "a", "text": "tw\n{"id": "b", "text": "three"}\n',
    ],
)
def test_a_bad_row_spoils_its_whole_group_once(tmp_path, content):
    found = list(grouped(read(tmp_path, content)[0], lambda fields: fields.get("id", "")))
    assert [row.fields["rows"][0]["id"] for row in found if isinstance(row, Row)] == ["b"]
    assert [problem.conversation for problem in found if not isinstance(problem, Row)] == ["a"]


def test_a_bad_row_of_no_known_group_cannot_be_skipped(tmp_path):
    rows, _ = read(tmp_path, '{"id": "a"}\n{"text": "tw\n')
    with pytest.raises(BadFile, match=r"line 2.*cannot be skipped"):
        list(grouped(rows, lambda fields: fields.get("id", "")))


def saved_as_parquet(tmp_path, columns):
    arrow, writer = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    writer.write_table(arrow.table(columns(arrow)), path := tmp_path / "file")
    return path


def test_parquet_keeps_its_lists_and_objects(tmp_path):
    messages = [{"role": "user", "content": "Cześć"}]
    path = saved_as_parquet(
        tmp_path,
        lambda arrow: {
            "messages": [messages, None],
            "tags": arrow.array([[("a", float("nan"))], None], arrow.map_(arrow.string(), arrow.float64())),
            "at": [datetime(2026, 3, 1, 9, tzinfo=UTC), None],
            "exact": arrow.array([{"at": 1_000_001_001}, None], arrow.struct({"at": arrow.timestamp("ns")})),
            "cost": [Decimal("1.50"), None],
            "raw": [[b"text", b"\xff"], None],
            "__index_level_0__": [0, 1],
        },
    )
    (fields,) = fields_of(path)
    assert fields.pop("exact")["at"].startswith("1970-01-01T00:00:01.000001")
    assert fields == {
        "messages": messages,
        "tags": {"a": None},
        "at": "2026-03-01T09:00:00+00:00",
        "cost": "1.50",
        "raw": ["text", "[binary]"],
    }


def test_parquet_that_is_cut_short_or_lacks_its_extra_says_so(tmp_path, monkeypatch):
    source = Source(save(tmp_path, saved_as_parquet(tmp_path, lambda _: {"id": ["a"]}).read_bytes()[:-9]), "file")
    with pytest.raises(BadFile, match="cannot be read as Parquet"):
        list(parquet.parquet_rows(source))
    monkeypatch.setattr(parquet, "find_spec", lambda name: None)
    with pytest.raises(BadFile, match=r"calibrater\[parquet\]"):
        list(parquet.parquet_rows(source))
