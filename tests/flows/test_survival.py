"""Whatever dies, no acknowledged rating is lost or doubled, and every job ends."""

import json
import resource

import pytest

from harness.services import wait_until
from tests.flows.load import Raters, set_up_study
from tests.study import conversation

pytestmark = pytest.mark.flow

FILE_SIZE = resource.RLIMIT_FSIZE
MANY = 12_000
START_IMPORT = """
from annotate.accounts.models import Project
from calibration.transfer.imports.findings import ImportOptions as Options
from calibration.transfer.tasks import receive
from calibration.transfer.tasks import import_upload

project = Project.objects.get()
upload = receive(project, "many.jsonl", open({path!r}, "rb"), Options(), None)
job = import_upload.start(project, None, upload=upload.pk)
"""


@pytest.fixture(scope="module")
def many_transcripts(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "many.jsonl"
    lines = (json.dumps({"id": f"n{n}", "messages": conversation(f"n{n}").messages}) for n in range(MANY))
    path.write_text("\n".join(lines))
    return path


def transcripts_in(install):
    return install.query("SELECT count(*) FROM transcripts_transcript")[0][0]


def kill_halfway(install, process):
    wait_until(lambda: transcripts_in(install), "the import to begin", pause=0.005)
    process.kill()
    process.wait()
    assert transcripts_in(install) < MANY


def test_the_server_is_killed_during_saves_and_then_stopped_cleanly(install):
    clients = set_up_study(install)
    server = install.serve("--no-worker")
    with Raters(clients) as raters:
        raters.wait_for_saves()
        server.kill()
        server.wait()
        server = install.serve("--no-worker")
        raters.wait_for_saves()
    server.terminate()
    assert server.wait(30) == 0
    assert raters.failures
    raters.assert_each_save_is_stored_once(install)


def test_a_worker_is_killed_during_a_job_whose_message_also_comes_twice(install, many_transcripts):
    install.environment["CALIBRATER_JOB_LEASE_SECONDS"] = "3"
    set_up_study(install, transcripts=0)
    install.python(START_IMPORT.format(path=str(many_transcripts)) + "from annotate.jobs.broker import wake; wake(job)")
    [(lane,)] = install.query("SELECT lane FROM jobs_job")
    kill_halfway(install, install.start("worker", "--lane", lane))
    install.start("worker", "--lane", lane)
    wait_until(lambda: install.query("SELECT 1 FROM jobs_job WHERE ended IS NOT NULL"), "the job to end")
    assert install.query("SELECT state, attempt FROM jobs_job") == [("done", 2)]
    assert transcripts_in(install) == MANY


def test_an_import_killed_halfway_is_completed_by_running_it_again(install, many_transcripts):
    set_up_study(install, transcripts=0)
    kill_halfway(install, install.start("import", "transcripts", "care", many_transcripts))
    install.run("import", "transcripts", "care", many_transcripts)
    assert transcripts_in(install) == MANY


def test_on_a_full_disk_saves_are_refused_until_there_is_room(sqlite_install):
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to take away a running server's disk space")
    clients = set_up_study(sqlite_install)
    server = sqlite_install.serve("--no-worker")
    with Raters(clients) as raters:
        raters.wait_for_saves()
        room = resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        wait_until(lambda: len(raters.failures) > 5, "refusals")
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, room)
        raters.wait_for_saves()
    assert set(raters.failures) == {503}
    raters.assert_each_save_is_stored_once(sqlite_install)


def test_on_a_full_disk_a_command_says_so_and_works_once_there_is_room(sqlite_install, many_transcripts):
    set_up_study(sqlite_install)
    commands = [["import", "transcripts", "care", many_transcripts], ["delete", "project", "care", "--yes"]]
    before = transcripts_in(sqlite_install)
    for arguments in commands:
        full = sqlite_install.run(*arguments, status=2, preexec_fn=lambda: resource.setrlimit(FILE_SIZE, (2**15,) * 2))
        assert (full.stderr.startswith("Error: "), "disk" in full.stderr) == (True, True), full.stderr
    assert transcripts_in(sqlite_install) == before
    sqlite_install.run(*commands[-1])
