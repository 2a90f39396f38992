from itertools import product

import pytest

from annotate.files import source, tables
from annotate.files.rows import read_batches, read_rows
from annotate.files.source import Row, open_source
from annotate.files.spelling import Unreadable, plain_numbers, read_number
from annotate.refusals import BadFile
from tests.files.saving import save

UNTIDY = (
    "Scores of March\r\n\r\nid,text\r\n"
    + "plain,row\r\n" * 40
    + 'a,"two\r\nlines\rthree"\r\n'
    + "\r\n , \u200b\r\nid,text\r\n```\r\n"
    + "\ufeffb,'=1+\x001\r\n"
    + "Total,3\r\n\r\nc,one,too many\r\né\r\nTotal,4\r\n\r\n\r\n"
)


@pytest.mark.parametrize(("characters", "rows"), [(1, 1), (2, 1), (7, 2), (50, 3), (1 << 15, 50)])
def test_a_table_reads_the_same_wherever_its_blocks_end(tmp_path, monkeypatch, characters, rows):
    for module in (source, tables):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", characters)
    monkeypatch.setattr(tables, "_AT_A_TIME", rows)
    with open_source(save(tmp_path, UNTIDY)) as file:
        found = [
            (each.line, *each.fields.values()) if isinstance(each, Row) else (each.line, each.cause)
            for each in read_rows(file, {"id", "text"})
        ]
    assert found == [
        *((line, "plain", "row") for line in range(4, 44)),
        (44, "a", "two\r\nlines\rthree"),
        (51, "b", "=1+1"),
        (52, "Total", "3"),
        (54, "this row has 3 cells, and the header has 2"),
        (55, "é"),
    ]
    assert file.notes[1:] == ["Line 56 is a row of totals, and was ignored."]


def test_a_batch_of_long_rows_holds_few(tmp_path):
    with open_source(save(tmp_path, "id,text\n" + "a,b\n" * 100 + f"a,{'b' * 2000}\n" * 2000)) as file:
        sizes = [len(batch.lines) for batch in read_batches(file, {"id", "text"})]
    assert (sum(sizes), max(sizes[1:])) == (2100, 50)


@pytest.mark.parametrize(("fault", "cause"), [('"open,1\n', "a quotation mark opens"), ("x" * 50_000, "one record")])
def test_a_late_fault_is_refused_at_its_line(tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(source, "MAX_RECORD_CHARACTERS", 45_000)
    content = "id,text\n" + 'a,"b\nc"\n' * 5000 + fault
    with pytest.raises(BadFile, match=f"line 10002: {cause}"), open_source(save(tmp_path, content)) as file:
        list(read_rows(file, {"id", "text"}))


@pytest.mark.parametrize("decimal_comma", [False, True])
def test_a_plain_number_is_what_any_reading_of_it_gives(decimal_comma):
    cells = ["".join(parts) for parts in product(["", "-", "+", "1", ".", ",", "234", "e", " ", "_"], repeat=3)]
    plain = 0
    for cell in [*cells, "1e999", "9" * 400, 10**400, "inf", "nan", "٣", True, None, [1], 3, 0.5]:
        try:
            expected = read_number(cell, decimal_comma)
        except Unreadable:
            expected = None
        for neighbour in ("2", "n/a"):
            found, _ = plain_numbers([cell, neighbour], decimal_comma)
            assert found in (None, expected), cell
            plain += found is not None
    assert plain > 100
