import io
import subprocess
import sys

import pytest

from annotate.refusals import BadFile
from calibration.scorefile import Score, read_scores, write_scores
from tests.files.saving import json_lines, save, workbook

SCORES = [Score("c1", 0, "judge", "tone", 0.25), Score("c1", 0, "judge", "role", None)]


@pytest.mark.parametrize(
    "content",
    [
        "conversation_id,turn,metric,criterion,value\nc1,,judge,tone,0.25\nc1,,judge,role,\n",
        "Scores\n\n;Conversation ID;Metric;Criterion;Score\n0;c1;judge;tone;0,250\n1; c1 ;judge;role;NaN\n",
        "id,metric,tone,role\nc1,judge,2.5e-1,NaN\n",
        json_lines(*({"id": "c1", "metric": "judge", "criterion": s.criterion, "value": s.value} for s in SCORES)),
        workbook(a=[["id", "metric", "criterion", "value"], ["c1", "judge", "tone", 0.25], ["c1", "judge", "role"]]),
    ],
    ids=["long", "typed", "wide", "json lines", "workbook"],
)
def test_scores_read_the_same_in_any_layout(tmp_path, content):
    assert read_scores(save(tmp_path, content)) == SCORES


def test_a_wide_table_with_no_metric_named_has_a_metric_in_each_column(tmp_path):
    scores = read_scores(save(tmp_path, ",id,text,a,b\n0,c1,Hello,1,2\n"))
    assert [(score.metric, score.criterion, score.value) for score in scores] == [("a", "", 1), ("b", "", 2)]


@pytest.mark.parametrize("typed", ["1,234.5", "1.234,5", "1 234,5", "1’234.5", "１２３４.５"])
def test_grouped_digits_are_read_and_a_row_of_totals_is_not(tmp_path, typed):
    scores = read_scores(save(tmp_path, f"id\tturn\twords\nc1\tNA\t{typed}\nTotal\t\t{typed}\n"))
    assert scores == [Score("c1", 0, "words", "", 1234.5)]


def test_every_field_survives_writing_and_reading(tmp_path):
    scores = [Score("-c", 2, "m", "", -1e-7, "v1", "angry", 3, '=SUM("a")\r\nwhy'), *SCORES]
    write_scores(scores, text := io.StringIO())
    assert read_scores(save(tmp_path, text.getvalue())) == scores


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2.02410E+19,,m,,1", "a spreadsheet has rounded"),
        ('c1,,m,,"1,234"', "decimals or thousands"),
        ("c1,,m,,inf", "'inf' is not a number"),
        ("c1,,m,,#DIV/0!", "not a number"),
        ("c1,1.5,m,,1", "the turn is '1.5'"),
        (",,m,,1", "conversation_id is empty"),
        ("c1,,,,1", "the metric is empty"),
        ("c1,,m", "cut short"),
    ],
)
def test_a_bad_row_gets_its_line_and_cause(tmp_path, row, message):
    with pytest.raises(BadFile, match=f"line 2: .*{message}"):
        read_scores(save(tmp_path, f"conversation_id,turn,metric,criterion,value\n{row}\n"))


def test_a_long_id_that_a_workbook_holds_as_a_number_is_named_as_rounded(tmp_path):
    with pytest.raises(BadFile, match="a spreadsheet has rounded"):
        read_scores(save(tmp_path, workbook(a=[["id", "metric", "value"], [2.0241031145103e19, "m", 1]])))


def test_reading_scores_loads_neither_django_nor_numpy():
    code = "import sys, calibration.scorefile; sys.exit(bool({'django', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_values_that_python_takes_as_equal_stay_apart(tmp_path):
    rows = ({"id": key, "metric": "judge", "value": 1} for key in (1, True, "1", 1.0))
    assert [score.conversation_id for score in read_scores(save(tmp_path, json_lines(*rows)))] == [
        "1",
        "true",
        "1",
        "1",
    ]


def test_each_bad_row_is_refused_once_for_its_first_fault(tmp_path):
    content = "id,turn,a,b\nc1,2,1,2\nc2,2,3,x\n,-1,y,z\nc4,2,y,z\nc5,-1,1,2\n"
    with pytest.raises(BadFile) as refusal:
        read_scores(save(tmp_path, content))
    assert [(problem.line, problem.cause) for problem in refusal.value.problems] == [
        (3, "'x' is not a number"),
        (4, "id is empty"),
        (5, "'y' is not a number"),
        (6, "the turn is '-1'"),
    ]


def test_doubts_far_into_a_file_come_in_its_order_with_their_first_lines(tmp_path):
    rows = [f"c{number},judge,0.5,ok\n" for number in range(3000)]
    rows[2500:2504] = ["c1,judge,1,later\n", "x,judge,1,cancelled\n", "y,judge,-1,cancelled\n", "z,judge,-1,ok\n"]
    with pytest.raises(BadFile) as refusal:
        read_scores(save(tmp_path, "".join(["id,metric,value,status\n", *rows])))
    assert [(problem.line, problem.cause[:16]) for problem in refusal.value.problems] == [
        (2502, "this row would r"),
        (2503, "a value would be"),
        (2504, "-1 would be a sc"),
    ]
