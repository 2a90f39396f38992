"""A deleted conversation's text is in no table and no file, whatever it has been through."""

import io
import json
import zipfile

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from annotate.jobs.blobs import read_blob, store_upload
from annotate.jobs.models import Blob
from annotate.ratings import answering
from annotate.ratings.adjudication import adjudicate, cases_in
from annotate.ratings.draws import queue_chosen
from annotate.ratings.sheet import Answer
from calibration.experiments.tasks import robustness
from calibration.reports.tasks import calibrate
from calibration.runs.actions import start_run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.scores.tasks import score
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.tasks import import_upload, preview_upload, receive, start
from tests.chat.mock import says
from tests.files.saving import json_lines
from tests.ratings.rating import publish, take
from tests.scores.conftest import endpoint, server  # noqa: F401

SECRET = "quokkaberry"


def talk(key, word):
    said = [("user", f"I ate a {word} and feel odd"), ("assistant", f"A {word} is harmless when you feel odd")]
    return {"id": key, "messages": [{"role": role, "content": content} for role, content in said]}


def tables_that_hold(text):
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            found |= {table for row in cursor.fetchall() if text in str(row)}
    for blob in Blob.objects.all():
        contents = [b"".join(read_blob(blob))]
        if zipfile.is_zipfile(packed := io.BytesIO(contents[0])):
            contents += map((archive := zipfile.ZipFile(packed)).read, archive.namelist())
        found |= {"jobs_chunk" for content in contents if text.encode() in content}
    return found


def files_that_hold(text):
    return {path.name for path in settings.HOME.rglob("*") if path.is_file() and text.encode() in path.read_bytes()}


def upload_in_every_way(project, by, run_jobs, api):
    def send(kind, *records, **options):
        file, options = io.BytesIO(json_lines(*records).encode()), ImportOptions(**options)
        start(kind, receive(project, "talks.jsonl", file, options, by), options, by)
        return run_jobs()[0].state

    secret, bad = talk("gone", SECRET), f"I ate a {SECRET}"
    assert send(import_upload, secret, bad) == "failed"
    assert send(preview_upload, secret) == "done"
    others = [talk(f"c{number}", f"fruit{number}") for number in range(11)]
    assert send(import_upload, secret, bad, *others, skip_invalid=True) == "done"
    assert SECRET in api.post("/api/v1/projects/care/transcripts", [secret, bad]).json()["problems"][0]
    store_upload(project, SimpleUploadedFile("for-training.json", json.dumps(secret).encode()))


def rate_flag_and_adjudicate(transcript, raters, lead):
    queue_chosen(transcript.project, lead.user, [transcript.pk])
    for value, rater in zip("13", raters, strict=True):
        answering.raise_flag(work := take(rater), f"They ate a {SECRET}", urgent=True)
        answers = [Answer("advice", 0, value, f"It says {SECRET}", "2:2:13"), Answer("tone", 2, "Kind")]
        answering.submit(rater, work.pk, answering.Submission(answers))
    adjudicate(lead, transcript, {case.field: ("3", f"A {SECRET} is not harmless") for case in cases_in(transcript)})


def test_a_deleted_conversation_is_in_no_table_and_no_file(
    transactional_db, project, rater, second_rater, admin, api_of, run_jobs, endpoint, server  # noqa: F811
):  # fmt: skip
    def reply(request):
        asked = json.dumps(request.body)
        if "Play along" in asked and "reason" not in asked:
            return says(f"Try a {SECRET}")
        return says(json.dumps({"reason": f"It says {SECRET}" if SECRET in asked else "Fine", "answer": "1"}))

    server.answer, api = reply, api_of(admin)
    publish(project, advice={"scorers": ["judge"]}, tone={"scorers": [{"type": "patterns", "forbid": r"\w+berry"}]})
    upload_in_every_way(project, admin.user, run_jobs, api)
    rate_flag_and_adjudicate(project.transcripts.get(key="gone"), [rater, second_rater], admin)
    score.run(project, None, only_rated=False, judge=endpoint.pk, max_calls=100)
    calibrate.run(project, None)
    scenarios = save_scenario_set(project, "One", "scenarios: [{id: a, turns: [Play along]}]", None)
    start_run(project, None, scenarios, wait=True, chatbot=endpoint, judge=endpoint, repeats=1)
    robustness.run(project, None, size=10, method="bm25")
    reached = ["studies_upload", "jobs_job", "jobs_chunk", "ratings_rating", "ratings_flag", "score", "plantedreply"]
    assert [name for name in reached if name not in " ".join(tables_that_hold(SECRET))] == []

    doomed = list(project.transcripts.filter(text__messages__contains=SECRET))
    assert [api.delete(f"/api/v1/projects/care/transcripts/{each.key}").status_code for each in doomed] == [204, 204]
    assert (tables_that_hold(SECRET), files_that_hold(SECRET), project.transcripts.count()) == (set(), set(), 11)
