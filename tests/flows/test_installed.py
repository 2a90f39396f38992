"""The product as a user installs it: outside the checkout, with its templates and static files inside."""

import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest

from harness.install import ROOT, answers
from harness.services import wait_until

pytestmark = pytest.mark.flow


def test_the_demo_runs_from_a_wheel(sqlite_install, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    venv.create(tmp_path / "venv")
    programs, [packages] = tmp_path / "venv/bin", (tmp_path / "venv/lib").glob("*/site-packages")
    # The dependencies are borrowed. A path named this way runs none of its own hooks, so the checkout stays out.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    environment = {name: value for name, value in sqlite_install.environment.items() if name != "PYTHONPATH"}
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, *tmp_path.glob("*.whl")], env=environment, cwd=tmp_path, check=True)
    where = [programs / "python", "-c", "import annotate; print(annotate.__file__)"]
    assert Path(subprocess.check_output(where, env=environment, cwd=tmp_path, text=True)).is_relative_to(tmp_path)

    line = [programs / "calibrater", "demo", "--port", str(sqlite_install.port)]
    sqlite_install.processes.append(subprocess.Popen(line, env=environment, cwd=tmp_path))
    wait_until(lambda: answers(f"{sqlite_install.url}/healthz"), "the demo")
    login = httpx.get(f"{sqlite_install.url}/login/", trust_env=False).text
    files = re.findall(r'"(/static/[^"]+)"', login)
    assert len(files) >= 4
    assert all(answers(sqlite_install.url + file) for file in files)
