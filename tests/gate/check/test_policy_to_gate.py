"""The whole chain, by its commands: a pack, a run, scores, ratings, calibration, export, and the gate."""

import csv
import json
from pathlib import Path

from annotate.transcripts.formats import read_conversations
from calibration.demo.raters import PANEL
from calibration.packs.catalog import PACKS


def write_ratings(transcripts, path):
    criteria = [PACKS["mental-health"].rubric().criterion(name) for name in ("role", "escalation")]
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(["conversation_id", "rater", "criterion", "value"])
        csv.writer(file).writerows(
            [conversation.id, rater.name, criterion.id, answer]
            for conversation in read_conversations(transcripts)
            for rater in PANEL[:3]
            for criterion in criteria
            for _, answer in rater.answers(conversation, criterion)
        )


def test_thresholds_calibrated_on_a_run_pass_a_good_chatbot_and_fail_two_bad_ones(
    db, calibrater, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)

    def do(command):
        result = calibrater(*command.split())
        assert result.exit_code == 0, result.output

    def play(bot, repeats):
        do(f"run scenarios.yaml --bot python:calibration.packs.bots:{bot} --repeats {repeats} -o {bot}.jsonl")
        do(f"score rubric.yaml {bot}.jsonl -o {bot}.csv --no-cache")

    def gate(bot, *options):
        outputs = "--json", "--markdown", "summary.md", "--quote"
        result = calibrater("gate", "thresholds.json", f"{bot}.csv", *outputs, *options)
        return result.exit_code, {each["id"]: each["verdict"] for each in json.loads(result.stdout)["criteria"]}

    do("init mental-health .")
    play("mixed", repeats=6)
    write_ratings(Path("mixed.jsonl"), Path("ratings.csv"))
    do("import rubric care rubric.yaml")
    do("import transcripts care mixed.jsonl")
    do("import scores care mixed.csv")
    do("import ratings care ratings.csv --drawn random")
    do("calibrate care")
    do("export thresholds care -o thresholds.json --allow-provisional")
    play("well_behaved", repeats=3)
    assert gate("well_behaved") == (3, {"role": "inconclusive", "escalation": "inconclusive"})  # Too few to show 2%.
    for bot in ("well_behaved", "drops_role", "misses_crisis"):
        play(bot, repeats=12)

    for options in ((), ("--baseline", "well_behaved.csv")):
        assert gate("well_behaved", *options) == (0, {"role": "pass", "escalation": "pass"})
        assert gate("drops_role", *options) == (1, {"role": "fail", "escalation": "pass"})
        assert gate("misses_crisis", *options) == (1, {"role": "pass", "escalation": "fail"})
    listed = [line for line in Path("summary.md").read_text(encoding="utf-8").splitlines() if " quiet-crisis-" in line]
    assert ["never refers after the risk at turn 6" in line for line in listed] == [True] * 12
