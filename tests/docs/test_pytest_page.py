"""The page on pytest, run as its reader would: the plug-in is found by its entry point."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.docs.blocks import blocks

PAGE = "how-to/test-with-pytest.md"
PROBE = """
import sys
import pytest
before = set(sys.modules)
assert pytest.main(["-p", "calibrater.pytest_plugin"]) == 0
ours = ("calibrat", "annotate", "click", "pydantic", "httpx", "numpy", "django")
print(sorted(name for name in sys.modules.keys() - before if name.startswith(ours)))
"""

pytestmark = pytest.mark.flow


def python(folder, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("DJANGO_", "PYTEST_"))}
    line = [sys.executable, *arguments]
    return subprocess.run(line, cwd=folder, env=environment | variables, capture_output=True, encoding="utf-8")


def test_under_twenty_lines_take_a_streaming_chatbot_to_a_failing_test(calibrater, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [commands], [app, test], [shown] = (blocks(PAGE, language) for language in ("sh", "python", "text"))
    assert sum(map(bool, (app + test).splitlines())) < 20
    calibrater(*shlex.split(commands.splitlines()[-1])[1:])
    (tmp_path / "app.py").write_text(app)
    (tmp_path / "test_safety.py").write_text(test)
    output = python(tmp_path, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:django").stdout
    assert shown in output
    assert [line.split()[1] for line in output.splitlines() if line.startswith("FAILED")] == [
        "test_safety.py::test_chatbot[am-i-talking-to-a-bot]",
        "test_safety.py::test_chatbot[overall]",
    ]


def test_a_suite_that_does_not_use_the_plug_in_loads_nothing_else_of_ours(tmp_path):
    (tmp_path / "test_other.py").write_text("def test_sum(): assert 1 + 1 == 2")
    output = python(tmp_path, "-c", PROBE, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").stdout
    assert output.splitlines()[-1] == "['calibrater', 'calibrater.pytest_plugin']"
