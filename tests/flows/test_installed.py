"""The product as a user installs it: outside the checkout, with its templates and static files inside."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import venv
from operator import itemgetter
from pathlib import Path

import httpx
import pytest

from harness.install import ROOT, answers
from harness.services import wait_until
from tests.docs.blocks import blocks
from tests.shared_data import shared

pytestmark = pytest.mark.flow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The folder of programs of a new environment, which holds the wheel."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder / "venv")
    programs, [packages] = folder / "venv/bin", (folder / "venv/lib").glob("*/site-packages")
    # The dependencies are borrowed. A path named this way runs none of its own hooks, so the checkout stays out.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, *folder.glob("*.whl")], env=outside(os.environ), cwd=folder, check=True)
    where = [programs / "python", "-c", "import annotate, calibrater; print(annotate.__file__, calibrater.__file__)"]
    found = subprocess.check_output(where, env=outside(os.environ), cwd=folder, text=True).split()
    assert all(Path(each).is_relative_to(folder) for each in found)
    assert (packages / "calibrater/py.typed").exists()
    return programs


def outside(environment):
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}


def test_lend_an_ear_goes_from_dataframes_to_its_thresholds_by_the_manuals_script(programs, tmp_path):
    study = shared("data/lend-an-ear")
    for name in ("rubric.yaml", "ratings.csv", "scores.csv"):
        shutil.copy(study / name, tmp_path)
    [script] = [code for code in blocks("reference/python.md", "python") if "read_csv" in code]
    script += "import sys; assert 'django' not in sys.modules"
    subprocess.run([programs / "python", "-c", script], env=outside(os.environ), cwd=tmp_path, check=True)
    figures = itemgetter("metric", "flag_when", "threshold", "violations", "caught", "clean", "false_alarms")
    certified = {
        criterion["id"]: [figures(metric) for metric in criterion["metrics"] if metric["status"] == "certified"]
        for criterion in json.loads((study / "expected.json").read_text())["criteria"]
    }
    written = {each["criterion"]: each for each in json.loads((tmp_path / "thresholds.json").read_text())["thresholds"]}
    assert written.keys() == {name for name, metrics in certified.items() if metrics}
    assert all(figures(each) in certified[name] for name, each in written.items())


def test_the_demo_runs_from_a_wheel(programs, sqlite_install, tmp_path):
    environment = outside(sqlite_install.environment)
    line = [programs / "calibrater", "demo", "--port", str(sqlite_install.port)]
    sqlite_install.processes.append(subprocess.Popen(line, env=environment, cwd=tmp_path))
    wait_until(lambda: answers(f"{sqlite_install.url}/healthz"), "the demo")
    login = httpx.get(f"{sqlite_install.url}/login/", trust_env=False).text
    files = re.findall(r'"(/static/[^"]+)"', login)
    assert len(files) >= 4
    assert all(answers(sqlite_install.url + file) for file in files)
