import os
import stat

import pytest

from annotate.kit.atomic import draft_of
from annotate.kit.batches import light_batches
from annotate.kit.command_line import table
from annotate.kit.downloads import attachment
from annotate.kit.progress import progress_bar
from annotate.kit.words import counted, listed


def test_a_file_stands_until_its_successor_is_whole(tmp_path):
    (target := tmp_path / "scores.csv").write_text("old")
    with pytest.raises(UnicodeError), draft_of(target) as draft:
        draft.write_text("é", encoding="ascii")
    assert target.read_text() == "old"
    with draft_of(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


def test_a_folder_appears_whole_and_never_replaces_one_that_holds_something(tmp_path):
    def write(name):
        with draft_of(tmp_path / "model") as draft:
            draft.mkdir()
            (draft / name).touch()

    write("first")
    with pytest.raises(OSError, match="not empty"):
        write("second")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["first", "model"]


def test_a_link_stays_a_link_and_a_pipe_a_pipe(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    with draft_of(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    os.mkfifo(pipe := tmp_path / "pipe")
    with draft_of(pipe) as draft:
        assert draft == pipe
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_an_attachment_streams_chunks_and_quotes_its_name():
    whole, streamed = attachment("é", "text/plain", 'a"b.txt'), attachment(iter([b"a", b"b"]), "text/csv", "é.csv")
    assert (whole.content, whole["Content-Disposition"]) == ("é".encode(), r'attachment; filename="a\"b.txt"')
    assert (streamed.streaming, streamed.getvalue(), streamed["Content-Type"]) == (True, b"ab", "text/csv")
    assert streamed["Content-Disposition"] == "attachment; filename*=utf-8''%C3%A9.csv"


def test_a_log_hears_only_of_a_stage_that_lasts(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    with progress_bar() as progress:
        progress(0, 0, "Nothing")
        progress(1, 2, "Quick")
        progress(1, 4, "Slow")
        now[0] += 31
        progress(2, 4, "Slow")
    said = capsys.readouterr().err
    assert "Slow:  50%" in said
    assert "Quick" not in said
    assert "Nothing" not in said


def test_a_table_lines_up():
    assert table([("Rule", "Scenarios"), ("self-harm", "3")]) == ["Rule       Scenarios", "self-harm  3"]


def test_words_for_counts_and_lists():
    assert [counted(1, "reply", "replies"), counted(1200, "rating")] == ["1 reply", "1,200 ratings"]
    assert [listed("abcde"[:size], 3) for size in (0, 1, 3, 5)] == ["", "a", "a, b and c", "a, b and 3 more"]


def test_a_batch_ends_at_its_size_or_its_weight():
    assert list(light_batches([1, 1, 1, 9, 1], 2, int, 5)) == [[1, 1], [1, 9], [1]]
    assert list(light_batches([9, 1, 1], 3, int, 5)) == [[9], [1, 1]]
