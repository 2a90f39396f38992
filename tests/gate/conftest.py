import csv
import json

import pytest
from click.testing import CliRunner

from annotate.config.cli import main
from tests.gate.examples import entry

COLUMNS = ["conversation_id", "turn", "metric", "criterion", "value", "fingerprint", "scenario", "reason", "never_fail"]


@pytest.fixture
def gate(tmp_path):
    """Runs the command on rows of scores, and parses its output when asked for JSON."""

    def write(name, rows):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(rows)
        return str(tmp_path / name)

    def run(rows, *options, entries=None, baseline=None, **keys):
        thresholds = tmp_path / "thresholds.json"
        thresholds.write_text(
            json.dumps({"format": "calibrater.thresholds/1", "thresholds": entries or [entry()]} | keys)
        )
        options += () if baseline is None else ("--baseline", write("baseline.csv", baseline))
        result = CliRunner().invoke(main, ["gate", str(thresholds), write("scores.csv", rows), *map(str, options)])
        if "--json" in options and result.exit_code != 2:
            result.json = json.loads(result.stdout)
            result.first = result.json["criteria"][0]
        return result

    return run
