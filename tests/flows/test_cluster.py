"""The commands in deploy/, on PostgreSQL and Redis. Each process has a folder of its own, as on separate machines."""

import json
import re
import secrets

import pytest
import yaml

from harness.install import ROOT, Install, answers
from harness.services import Postgres, Redis, wait_until
from tests.flows.load import Raters, set_up_study

pytestmark = pytest.mark.flow


class Cluster:
    def __init__(self, folder, postgres, redis):
        self.postgres, self.redis, self.install = postgres, redis, Install(folder, postgres.url)
        self.install.environment |= {
            "CELERY_BROKER_URL": redis.url,
            "CALIBRATER_SECRET_KEY": secrets.token_urlsafe(50),
            "CALIBRATER_JOB_LEASE_SECONDS": "4",
            "CALIBRATER_LOG_LEVEL": "info",
        }
        self.clients = set_up_study(self.install)
        web = json.loads(re.search(r"^CMD (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1])
        services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
        commands = {name: each["command"] for name, each in services.items() if "worker" in name}
        commands["web"] = [*web, "--host", "127.0.0.1", "--port", self.install.port]
        self.processes = {}
        for name, (program, *arguments) in commands.items():
            assert program == "calibrater"
            self.install.environment["CALIBRATER_HOME"] = str(folder / name)
            self.processes[name] = self.install.start(*arguments)
        wait_until(lambda: answers(f"{self.install.url}/readyz"), "the cluster")

    def start_calibration(self):
        before = self.jobs()
        self.clients["lead"].post("projects/care/reports").raise_for_status()
        [job] = self.jobs().keys() - before.keys()
        return job

    def jobs(self):
        return {job["id"]: job["state"] for job in self.clients["lead"].get("projects/care/jobs").json()["results"]}

    def assert_ends_done(self, job):
        wait_until(lambda: self.jobs()[job] not in ("waiting", "running"), "the job to end")
        assert self.jobs()[job] == "done"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Postgres() as postgres, Redis() as redis:
        running = Cluster(tmp_path_factory.mktemp("cluster"), postgres, redis)
        yield running
        running.install.close()


def test_a_job_outlives_a_broker_that_restarts_empty(cluster):
    cluster.redis.crash()
    job = cluster.start_calibration()
    cluster.redis.start()
    cluster.assert_ends_done(job)


def test_ratings_and_jobs_outlive_a_crash_of_the_database(cluster):
    with Raters(cluster.clients) as raters:
        raters.wait_for_saves()
        job = cluster.start_calibration()
        cluster.postgres.crash()
        wait_until(lambda: raters.failures, "the raters to notice")
        cluster.postgres.start()
        raters.wait_for_saves()
    assert set(raters.failures) == {503}
    raters.assert_each_save_is_stored_once(cluster.install)
    cluster.assert_ends_done(job)
    assert len(cluster.install.query("SELECT 1 FROM reports_report")) == len(cluster.jobs())


def test_every_process_stops_cleanly_and_logged_no_transcript_or_token(cluster):
    for process in cluster.processes.values():
        process.terminate()
    assert [process.wait(40) for process in cluster.processes.values()] == [0, 0, 0]
    log = cluster.install.log.read_text()
    assert any(json.loads(line)["message"] == "request" for line in log.splitlines() if line.startswith("{"))
    assert "Question 1" not in log
    assert "cal_" not in log
