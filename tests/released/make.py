"""Saves what this version stores for a small simulated study, for every later version to open.

    python -m tests.released.make

Run it once for a release that changes a stored format, and list that in tests/flows/test_released.py.
Never change the folder of an earlier one.
"""

import json
import lzma
import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.install import ROOT, Install

HERE = Path(__file__).parent
SECRET_KEY = "only-for-the-released-test-databases"
ENDPOINT_KEY = "not-a-real-key"


def unpack(packed, path):
    path.write_bytes(lzma.decompress(packed.read_bytes()))
    return path


def unpack_files(release, folder):
    with tarfile.open(release / "files.tar.xz") as packed:
        packed.extractall(folder)  # Our own file. Python 3.11.2 has no `filter`.
    return folder


def in_folder(folder, step):
    """Runs a half of tests.released.files."""
    environment = os.environ | _hub_in(folder) | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    line = [sys.executable, "-m", "tests.released.files", step]
    return subprocess.run(line, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def _hub_in(folder):
    return {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}


def keyed(install, files=None):
    install.environment |= {"CALIBRATER_SECRET_KEY": SECRET_KEY} | (_hub_in(files) if files else {})
    install.cwd = files
    return install


def save_study(release, scratch):
    install = keyed(Install(scratch / "study", server=""))
    install.python("from tests.released.study import build; build()")
    install.run("export", "archive", "care", "-o", release / "archive.zip")
    install.run("export", "thresholds", "care", "--released", "-o", release / "thresholds.json")
    install.run("export", "scores", "care", "-o", release / "scores.csv")
    _save_backup(install, release / "database.sqlite3.xz")


def save_files(release, scratch):
    (folder := scratch / "files").mkdir()
    in_folder(folder, "write")
    install = keyed(Install(scratch / "exports", server=""))
    install.run("import", "archive", "care", release / "archive.zip")
    for name in ["rubric.yaml", "transcripts.jsonl", "ratings.csv", "ratings.xlsx"]:
        install.run("export", name.partition(".")[0], "care", "-o", folder / f"exported-{name}")
    with tarfile.open(release / "files.tar.xz", "w:xz") as packed:
        packed.add(folder, ".")
    _save_json(in_folder(folder, "read"), release / "files.json")
    _save_json(install.python("from tests.released.names import show; show()"), release / "names.json")


def save_engine(release, scratch):
    install = keyed(Install(scratch / "engine", server=""), unpack_files(release, scratch / "beside"))
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate", "-v0"], env=install.environment, check=True)
    _save_json(install.python("from tests.released.engine import build; build()"), release / "engine-logins.json")
    install.run("export", "archive", "engine", "-o", release / "engine-archive.zip")
    _save_backup(install, release / "engine-backup.sqlite3.xz")


def _save_backup(install, path):
    install.run("backup", "-o", plain := install.home / "backup")
    path.write_bytes(lzma.compress(plain.read_bytes()))


def _save_json(text, path):
    path.write_text(json.dumps(json.loads(text), indent=1) + "\n")


def main():
    (release := HERE / version("calibrater")).mkdir()
    with TemporaryDirectory() as scratch:
        for save in [save_study, save_files, save_engine]:
            save(release, Path(scratch))


if __name__ == "__main__":
    main()
