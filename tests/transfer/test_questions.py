"""How an import stops and asks, at each door, and what it skips."""

import json

import pytest

from annotate.accounts.models import ActivityEntry, Project
from annotate.files.mapping import Mapping
from annotate.refusals import Conflict
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.exports.exporting import export_data
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.mappings import save_mapping, saved_mapping
from calibration.transfer.views.remedies import Step, fixed, steps_of
from tests.files.saving import json_lines, save
from tests.transfer.importing import bring, ratings_of, scores_of

TRANSCRIPTS = "/api/v1/projects/care/transcripts"
IN_CODE = "id,input,output\nc1,Hi,{'said': 'Hello'}\nc2,Bye,{'said': 'Take care'}\n"
INTO_THE_CODE = Mapping(columns={"response": "output.said"})
HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def replies_in(project):
    return [transcript.messages[1]["content"] for transcript in project.transcripts.all()]


def test_a_command_stores_nothing_until_its_question_is_answered(project, calibrater, tmp_path):
    command = "import", "transcripts", "care", save(tmp_path, IN_CODE)
    for no_answer in ([], ["--dry-run"], ["--skip-invalid"], ["--accept", "no-user"]):
        result = calibrater(*command, *no_answer)
        assert (result.exit_code, "(--accept json-text)" in result.stderr, replies_in(project)) == (2, True, [])
    assert calibrater(*command, "--accept", "json-text").exit_code == 0
    assert ActivityEntry.objects.get(action="data.import").summary.endswith("accepting json-text")
    for format in ("jsonl", "csv", "xlsx"):
        exported = b"".join(export_data(project, "transcripts", None, format=format).chunks)
        assert not bring(project, tmp_path, "transcripts", exported).questions


def test_the_api_stores_nothing_until_its_question_is_answered(lead, api_of):
    for no_answer in ("", "dry_run=true", "skip_invalid=true"):
        refused = api_of(lead).post(f"{TRANSCRIPTS}?{no_answer}", IN_CODE, content_type="text/csv")
        assert (refused.status_code, "json-text" in refused.json()["problems"][0]) == (400, True)
    assert replies_in(lead.project) == []
    assert api_of(lead).post(f"{TRANSCRIPTS}?accept=json-text", IN_CODE, content_type="text/csv").status_code == 200


def test_a_saved_mapping_serves_the_command_and_the_api_and_survives_the_archive(lead, api_of, calibrater, tmp_path):
    save_mapping(project := lead.project, "logs", INTO_THE_CODE, None)
    with pytest.raises(Conflict):
        save_mapping(project, "logs", Mapping(), None)
    command = "import", "transcripts", "care", save(tmp_path, IN_CODE), "--mapping"
    assert "It has 'logs'" in calibrater(*command, "log").stderr
    calibrater(*command, "logs", "--drop", "id=c2")
    assert replies_in(project) == ["Hello"]
    api_of(lead).post(f"{TRANSCRIPTS}?mapping=logs", IN_CODE, content_type="text/csv")
    assert sorted(replies_in(project)) == ["Hello", "Take care"]
    archive = save(tmp_path, b"".join(export_archive(project, None).chunks))
    assert saved_mapping(import_archive("copy", archive, None), "logs") == INTO_THE_CODE


def test_a_skipped_conversation_takes_its_ratings_and_scores_along(project, tmp_path):
    bring(project, tmp_path, "transcripts", json_lines({"id": "c1", "messages": HELLO}))
    other = [HELLO[0], {"role": "assistant", "content": "Go away"}]
    answers = {"ratings": {"advice": 1}, "scores": {"judge": 0.5}}
    file = json_lines(*({"id": id, "messages": other, **answers} for id in ("c1", "c2")))
    found = bring(project, tmp_path, "transcripts", file, skip_invalid=True)
    assert found.summary().endswith("1 invalid conversation skipped with 1 rating and 1 score")
    assert {row[0] for row in ratings_of(project) + scores_of(project)} == {"c2"}


def test_a_row_that_cannot_be_split_spoils_its_conversation_and_is_counted_once(project, tmp_path):
    rows = "conversation_id,prompt,response,rater,advice\nc1,Hi,Hello,ana,1\nc1,So,Well, no,ana,1\nc2,Hi,Yes,ana,2\n"
    found = bring(project, tmp_path, "transcripts", rows, skip_invalid=True)
    assert (found.problem_count, replies_in(project), [row[0] for row in ratings_of(project)]) == (1, ["Yes"], ["c2"])


def test_transcripts_can_start_a_project_and_their_ratings_wait_for_its_rubric(db, calibrater, tmp_path):
    file = save(tmp_path, json_lines({"id": "c1", "messages": HELLO, "ratings": {"kind": 2}, "scores": {"judge": 1}}))
    assert "(--accept no-rubric)" in calibrater("import", "transcripts", "new", file).stderr
    calibrater("import", "transcripts", "new", file, "--accept", "no-rubric", "--dry-run")
    assert not Project.objects.exists()
    calibrater("import", "transcripts", "new", file, "--accept", "no-rubric")
    assert (replies_in(project := Project.objects.get()), len(scores_of(project))) == (["Hello"], 1)
    criterion = {"id": "kind", "question": "Kind?", "levels": [1, 2], "violation": {"at_or_below": 1}}
    calibrater("import", "rubric", "new", save(tmp_path, json.dumps({"name": "New", "criteria": [criterion]})))
    calibrater("import", "transcripts", "new", file)
    assert len(ratings_of(project)) == 1


def test_a_remedy_becomes_a_button_where_it_can_be_applied_and_otherwise_a_link():
    remedy = "Leave it out (--drop 'A (b)=Not done'). Or say which (--column id=NAME). Look at Q1.a again."
    assert (steps := steps_of(remedy)) == [
        Step("Leave it out", fix="--drop 'A (b)=Not done'"),
        Step("Or say which", place="file"),
        Step("Look at Q1.a again"),
    ]
    assert fixed(ImportOptions(), steps[0].fix).mapping.drop == (("A (b)", "Not done"),)
