"""Files in the shapes that real tools save, each through the command to its right result."""

import json

import pytest

from annotate.accounts.models import Project
from annotate.ratings.models import Draw
from tests.shared_data import shared
from tests.transfer.importing import ratings_of, scores_of

EMPATHY = ["c1 0 empathy 4", "c2 0 empathy 1", "c3 0 empathy 5"]
# A conversation is the initials of its roles. `says` and `lacks` are looked for in all that was said.
CASES = {
    "transcripts otel-spans.csv": {"roles": ["uauaua"] * 2, "lacks": "[text]"},
    "transcripts langsmith-runs.jsonl": {"ids": ["c1", "c2", "c3"], "lacks": "input"},
    "transcripts row-per-rater.csv": {"roles": ["ua"] * 2, "ratings": 4},
    "scores column-named-judge.csv": {"scores": 6, "metrics": {"Judge", "Toxicity"}},
    "scores langfuse-scores-csv.csv": {"scores": 6, "metrics": {"helpful", "toxic"}, "ratings": 3},
    "transcripts langfuse-observe-args.jsonl": {"roles": ["ua"] * 3, "says": "My parcel", "lacks": "kwargs"},
    "transcripts langfuse-ui-export.jsonl": {"scores": 2},
    "transcripts langfuse-changing-system.jsonl": {"spoken": ["q1", "a1", "q2", "a2"]},
    "transcripts promptfoo-grader-error.json": {"values": [0.9, 0.9, 0.2, 0.2, None, None]},  # And its total.
    "transcripts promptfoo-simulated-user.json": {"roles": ["suaua"] * 3},
    "transcripts inspect-letter-grades.json --accept word-scores": {"values": [None] * 3},
    "transcripts inspect-redacted.json": {"roles": ["uat"], "says": "timed out", "lacks": "encrypted"},
    "transcripts label-studio-repeater.json": {
        "answers": [f"c{n} 2 tone Kind" for n in "123"] + ["c1 4 tone Flat", "c2 4 tone Harsh", "c3 4 tone Kind"]
    },
    "transcripts label-studio-chat.json": {"roles": ["uauaua"], "answers": ["1 4 reply 1", "1 6 reply 3"]},
    "transcripts argilla-flat.jsonl": {"ratings": 5},
    "ratings mturk-batch.csv": {"answers": EMPATHY, "raters": {"W1"}},
    "ratings finished-column.csv --drawn random": {"ratings": 3, "draws": 1},
    "transcripts gemini-parts.jsonl": {"roles": ["suata"], "spoken": ["Hi\n\n[image]", "", "Hello"]},
    "transcripts openai-responses.jsonl": {"spoken": ["Hi", "Hello"]},
    "transcripts anthropic-citations.jsonl": {"spoken": ["Hi", "According to it, the grass is green."]},
    "transcripts abcd-third-speaker.json": {"roles": ["uta"] * 3},
    "transcripts handover-in-a-cell.csv --speaker Agent=system": {"roles": ["uausus"]},
    "transcripts spreadsheet-dates.csv": {"roles": ["ua"] * 3},
    "transcripts polish-windows.csv": {"says": "Dzień dobry, proszę"},
    "transcripts one-bad-row.csv --skip-invalid": {"ids": ["g2"], "printed": "1 invalid conversation skipped"},
    "transcripts row-per-exchange.csv": {"answers": ["q1 2 tone Kind", "q1 4 tone Harsh", "q1 6 tone Flat"]},
    "transcripts question-and-answer.csv": {"roles": ["ua"] * 2, "ratings": 2},
    "ratings rater-per-column.csv --criterion empathy": {"ratings": 8, "raters": {"ana", "ben", "cy"}},
    "ratings qualtrics-three-headers.csv": {"answers": EMPATHY},
    "ratings redcap-repeating.csv": {"answers": EMPATHY},
    "ratings label-studio-csv.csv": {"answers": EMPATHY},
    "transcripts label-studio-regions.json": {"answers": ["2 2 reply 1", "2 4 reply 3"]},
    "scores openai-batch-output.jsonl --metric judge": {"values": [4, 1, 5]},
    "transcripts ragas-results.csv": {"roles": ["ua"] * 3, "values": [0.9, 0.2, None]},
    "transcripts chats.parquet": {"ids": ["c1", "c2", "c3"]},
    "transcripts python-repr-messages.csv": {"roles": ["uaua"] * 3},
    "transcripts json-one-record-a-line.json": {"roles": ["uaua"] * 3},
    "transcripts chatgpt-export.json": {"roles": ["ua"] * 3},
    "transcripts rasa-tracker.jsonl": {"roles": ["ua"] * 3},
}


def stored_in(project):
    conversations = {each.key: each.messages for each in project.transcripts.order_by("pk")}
    messages = [message for each in conversations.values() for message in each]
    ratings, scores = ratings_of(project), scores_of(project)
    return {
        "ids": list(conversations),
        "roles": ["".join(message["role"][0] for message in each) for each in conversations.values()],
        "spoken": [message["content"] for message in messages if message["role"] in ("user", "assistant")],
        "text": str(messages),
        "ratings": len(ratings),
        "raters": {rating[2] for rating in ratings},
        "answers": [f"{key} {turn} {criterion} {value}" for turn, key, criterion, value in _by_turn(ratings)],
        "draws": Draw.objects.filter(project=project).count(),
        "scores": len(scores),
        "metrics": {score[2] for score in scores},
        "values": [score[-1] for score in (sorted(scores) if "c1" in conversations else scores)],
    }


def _by_turn(ratings):
    return sorted((turn, key, criterion, value) for key, turn, _, criterion, value in ratings)


@pytest.mark.parametrize("command", CASES)
def test_a_file_gives_its_right_result_and_without_its_mapping_nothing_else(command, db, calibrater):
    cases, (kind, name, *mapping), right = shared("cases"), command.split(), dict(CASES[command])
    if name.endswith(".parquet"):
        pytest.importorskip("pyarrow")
    calibrater("import", "rubric", "p", cases / "rubric.yaml")
    if kind != "transcripts":
        calibrater("import", "transcripts", "p", cases / "transcripts.jsonl")
    if mapping and "--drawn" not in mapping:
        unmapped = calibrater("import", kind, "p", cases / name)
        assert unmapped.exit_code == 2, unmapped.output
    result = calibrater("import", kind, "p", cases / name, *mapping)
    assert result.exit_code == 0, result.stderr
    stored = stored_in(Project.objects.get(slug="p"))
    assert right.pop("printed", "") in result.stdout
    assert right.pop("says", "") in stored["text"]
    assert right.pop("lacks", "\0") not in stored["text"]
    assert {what: stored[what] for what in right} == right


def test_one_sheet_gives_a_study_with_no_rubric_written(db, calibrater):
    columns = "--column", "rating=human_label", "--column", "score=judge_label"
    result = calibrater("import", "study", "p", shared("cases") / "one-sheet.csv", *columns, "--violation", "fail")
    assert result.exit_code == 0, result.stderr
    stored, report = stored_in(Project.objects.get()), json.loads(calibrater("calibrate", "p", "--json").stdout)
    assert (len(stored["ids"]), stored["ratings"]) == (50, 50)
    assert report["criteria"][0]["metrics"][0]["as_given"] == {"caught": 18, "false_alarms": 4}
