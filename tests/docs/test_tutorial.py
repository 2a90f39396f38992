"""Runs the tutorial as a learner would: each command as printed, with the exit code and the output that it quotes."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from markdown_it import MarkdownIt

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
# The one step that is left out, since it downloads. The tests of the installed package cover it.
INSTALL = "python3 -m venv .venv\n. .venv/bin/activate\npip install .\n"
# Each step has a shell of its own, which takes up the folder and the variables that the one before left.
ONE_TERMINAL = """. "$0"; trap '{ export -p; printf "cd %q\\n" "$PWD"; } >"$0"' EXIT; set -e\n"""


class Step(NamedTuple):
    commands: str
    exit_code: int = 0
    quoted: str = ""


def read_tutorial():
    """A shell block is a step. What follows it may say "It exits N" and quote output, with ... for what is left out."""
    steps, workflow = [], None
    for token in MarkdownIt().parse(TUTORIAL.read_text(encoding="utf-8")):
        if token.info == "sh":
            steps.append(Step(token.content))
        elif token.info == "text":
            steps[-1] = steps[-1]._replace(quoted=steps[-1].quoted + token.content)
        elif token.info == "yaml":
            workflow = yaml.safe_load(token.content)
        elif token.type == "fence":
            pytest.fail(f"Nothing checks a block marked {token.info!r}.")
        elif stated := re.search(r"It exits (\d)", token.content):
            steps[-1] = steps[-1]._replace(exit_code=int(stated[1]))
    return steps, workflow


def run(commands, folder):
    environment = {name: value for name, value in os.environ.items() if name in {"HOME", "TMPDIR", "OMP_NUM_THREADS"}}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    (terminal := folder / "terminal").touch()
    lines = []
    with subprocess.Popen(
        ["bash", "-c", ONE_TERMINAL + commands, terminal],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        # A shell that put the tests in the background would have them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as shell:
        try:
            for line in shell.stdout:
                lines.append(line)
                if "Ctrl-C stops it" in line:
                    visit(re.search(r"http://(\S+)", "".join(lines))[1])
                    os.killpg(shell.pid, signal.SIGINT)
            return shell.wait(), "".join(lines)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def visit(address):
    with closing(HTTPConnection(address, timeout=120)) as connection:
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200


def quotes(output, quoted):
    """Whether the output has each quoted piece, in order."""
    pieces = [piece.strip() for line in quoted.splitlines() for piece in line.split("...")]
    return re.search(".*?".join(re.escape(piece) for piece in pieces if piece), output, re.DOTALL) is not None


@pytest.mark.flow
def test_the_tutorial_runs_as_printed(tmp_path):
    (install, *steps), _ = read_tutorial()
    assert install.commands == INSTALL
    for step in steps:
        exit_code, output = run(step.commands, tmp_path)
        assert exit_code == step.exit_code, f"{step.commands}\n{output}"
        assert quotes(output, step.quoted), f"{step.commands}\nThe tutorial quotes:\n{step.quoted}\nIt said:\n{output}"


def test_the_workflow_ends_in_the_step_that_passes_and_its_variant_fails():
    steps, workflow = read_tutorial()
    by_commands = {step.commands.strip(): step for step in steps}
    in_ci = workflow["jobs"]["gate"]["steps"][-1]["run"]
    passing, failing = by_commands[in_ci], by_commands[in_ci.replace("well_behaved", "misses_crisis")]
    assert (passing.exit_code, failing.exit_code) == (0, 1)
    assert "Verdict: PASS" in passing.quoted
    assert "Verdict: FAIL" in failing.quoted


def test_a_quote_must_match_in_order():
    assert quotes("PASS tone\nFAIL role: 8 of 27", "PASS...\n...\nFAIL role")
    assert not quotes("PASS tone\nFAIL role: 8 of 27", "FAIL role\nPASS tone")
    assert not quotes("PASS tone\nFAIL role: 8 of 27", "FAIL role: 9")
