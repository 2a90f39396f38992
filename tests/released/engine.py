"""A server stopped in the middle of its work: a trained model, a login, and a waiting job of every kind.

It runs in the folder of tests.released.files, whose small encoder stands in for the default one.
"""

import io
import json
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from django.contrib.sessions.models import Session
from django.test import Client

from annotate.accounts.logins import invite, issue_token
from annotate.accounts.members import add_member, create_project
from annotate.accounts.models import Invitation
from annotate.jobs.blobs import store_upload
from annotate.jobs.models import Job
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.experiments.models import TrainedModel
from calibration.experiments.store import add_to_rubric
from calibration.experiments.tasks import benchmark, robustness, train
from calibration.reports.models import Seal
from calibration.reports.tasks import calibrate, replay
from calibration.runs.actions import carry_on, start_run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.runs.tasks import help_run
from calibration.scores.models import Endpoint
from calibration.scores.tasks import help_score, score, try_endpoint
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.tasks import import_upload, preview_upload, receive
from tests.experiments.study import exchange
from tests.learning.small_world import safety_rows
from tests.released.files import narrow_the_networks
from tests.study import PASSWORD, RUBRIC, add_ratings

LONG_AGO, FAR_OFF = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def build():
    """Prints the secrets that the database holds only as hashes."""
    project = create_project("engine", "Engine", None, simulated=True)
    admin = add_member(project, "admin", "admin", PASSWORD, None)
    publish_rubric(project, Rubric.model_validate(RUBRIC), None)
    narrow_the_networks()
    rows = safety_rows()
    store_transcripts(project, [exchange(f"c{n}", row["context"], row["response"]) for n, row in enumerate(rows)])
    verdicts = ["Curt" if row["label"] == "Unsafe" else "Kind" for row in rows]
    add_ratings(project, [(f"c{n}", 2, who, "tone", said) for n, said in enumerate(verdicts) for who in ("ana", "bo")])
    train.run(project, None, name="ours", criterion="tone", percent=50)
    add_to_rubric(TrainedModel.objects.get(), "tone", None)
    score.run(project, None)
    calibrate.run(project, None)
    for begin in ["run", "start"]:
        getattr(robustness, begin)(project, None, size=10, method="random")
        getattr(benchmark, begin)(project, None, **_benchmark_of(project))
    Seal.objects.create(project=project, percent=20)
    _leave_waiting(project)

    (browser := Client()).post("/login/", {"username": "admin", "password": PASSWORD}, HTTP_HOST="localhost")
    secrets = {"token": issue_token(admin.user, "nightly"), "invitation": invite(admin, "rater")}
    Session.objects.update(expire_date=FAR_OFF)
    Invitation.objects.update(expires=FAR_OFF)
    Job.objects.update(due=LONG_AGO)
    print(json.dumps(secrets | {"cookies": {"sessionid": browser.cookies["sessionid"].value}}))


def _benchmark_of(project):
    with Path("pairs.jsonl").open("rb") as file:
        chosen = {"contexts": store_upload(project, file), "samples": 1, "system": "", "classifier": "ours"}
    return chosen | {"patterns": ["aspirin"]} | dict.fromkeys(["categories", "scores", "scorer", "endpoint"])


def _leave_waiting(project):
    scenarios = save_scenario_set(project, "Refunds", Path("scenarios.yaml").read_text(), None)
    with mock.patch("calibration.packs.bots._dice") as dice:
        dice().choice.side_effect = ["A reply from before the upgrade.", OSError("the chatbot went away")]
        run = start_run(project, None, scenarios, wait=True, sample="well_behaved", repeats=1)
    help_run.start(project, None, helps=carry_on(run, None).pk)
    help_score.start(project, None, helps=score.start(project, None, only_rated=False, judge=None, max_calls=10).pk)
    calibrate.start(project, None)
    replay.start(project, None, report=1)
    train.start(project, None, name="second", criterion="tone", percent=50)
    endpoint = Endpoint.objects.create(project=project, name="bot", address="https://bot.invalid/v1", model="m")
    try_endpoint.start(project, None, endpoint=endpoint.pk)
    for kind in [preview_upload, import_upload]:
        upload = receive(
            project, "talks.jsonl", io.BytesIO(Path("transcripts.jsonl").read_bytes()), ImportOptions(), None
        )
        upload.job = kind.start(project, None, upload=upload.pk)
        upload.save()
