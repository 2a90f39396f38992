import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from annotate.kit.atomic import draft_of
from annotate.kit.scratch import ScratchFolder, clear_abandoned

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from annotate.kit.atomic import draft_of
with draft_of(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("a whole copy")
    os.kill(os.getpid(), 9)
"""


def test_what_a_killed_process_left_is_cleared_by_the_next(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "first"])
    assert len(list(tmp_path.rglob("first"))) == 1
    with draft_of(tmp_path / "second") as draft:
        draft.write_text("")
    assert [path.name for path in tmp_path.iterdir()] == ["second"]


def test_the_copy_that_a_killed_restore_was_saving_goes_at_the_next_command(db, calibrater, settings, tmp_path):
    settings.HOME = tmp_path
    (backups := tmp_path / "backups").mkdir()
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, backups / "before-restore"])
    assert list(backups.iterdir())
    calibrater("export", "rubric", "care")
    assert list(backups.iterdir()) == []


def test_a_folder_that_is_in_use_stays_and_is_private(tmp_path):
    with ScratchFolder(tmp_path) as folder:
        clear_abandoned(tmp_path)
        assert (folder.is_dir(), folder.parent.stat().st_mode & 0o077) == (True, 0)
    assert list(tmp_path.iterdir()) == []


def test_many_at_once_never_disturb_each_other(tmp_path):
    def use(number):
        with ScratchFolder(tmp_path) as folder:
            (folder / "file").write_text(str(number))
            clear_abandoned(tmp_path)
            return int((folder / "file").read_text())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(use, range(300))) == list(range(300))
    assert list(tmp_path.rglob("file")) == []
