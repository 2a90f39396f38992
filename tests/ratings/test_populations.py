"""Declaring a population in a job: all of it takes effect at once, or none."""

import io
import json
import zipfile

import pytest
from django.utils import timezone

from annotate.accounts.models import ActivityEntry
from annotate.jobs.actions import cancel_job, retry_job
from annotate.jobs.models import Job
from annotate.jobs.schedule import run_now
from annotate.jobs.work import execute
from annotate.ratings import draws, populations, tasks
from annotate.ratings.draws import queue_random
from annotate.ratings.models import Assignment, Place
from annotate.ratings.populations import ABANDONED_AFTER, Population, members_of, staged_draws
from annotate.ratings.progress import progress_of
from annotate.ratings.sample import read_samples
from annotate.ratings.tasks import start_draw
from annotate.refusals import Conflict
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.models import TranscriptText
from annotate.transcripts.store import store_transcripts
from calibration.transfer.archive import export_archive
from calibration.transfer.deletion import delete_transcripts
from tests.forms import Page
from tests.ratings.rating import publish, rate_all, take
from tests.study import add_transcripts

ASKS = Population("asks", keywords=["question"])


@pytest.fixture
def halfway(monkeypatch):
    """Has something happen once the first two places are staged."""
    matching = populations._matching
    monkeypatch.setattr(populations, "_STORED_AT_ONCE", 2)
    monkeypatch.setattr(populations, "_READ_AT_ONCE", 3)

    def arrange(action):
        def interrupted(*arguments):
            monkeypatch.setattr(populations, "_matching", matching)
            done = False
            for pk in matching(*arguments):
                if not done and staged_draws().exists():
                    done = True
                    action()
                yield pk
            assert done

        monkeypatch.setattr(populations, "_matching", interrupted)

    return arrange


def test_the_page_starts_one_job_and_then_says_what_it_did(project, lead, browser_of, run_jobs):
    add_transcripts(project, 3)
    browser = browser_of(lead)
    first, second, other = (Page(browser.get("/p/care/queue/draw/")).form_with("keywords") for _ in range(3))
    job = first.send(browser, keywords="question", name="asks").url
    assert second.send(browser, keywords="question", name="asks").url == job
    assert "with other choices" in other.send(browser, keywords="question", name="asks", planned="2").text
    assert not project.draws.exists()
    run_jobs()
    after = browser.get(browser.get(job, headers={"HX-Request": "true"})["HX-Redirect"])
    assert "Raters now have 3 conversations to rate, at random from “asks”." in after.text


def test_the_api_waits_for_the_job_unless_told_not_to_and_a_retry_starts_none(project, lead, api_of):
    add_transcripts(project, 3)

    def send(key, **body):
        return api.post("/api/v1/projects/care/draws/population", body, headers={"Idempotency-Key": key})

    api = api_of(lead)
    first, again = (send("a", keywords="question", name="asks") for _ in range(2))
    assert (first.json()["changed"], again.json(), again["Idempotent-Replayed"]) == (3, first.json(), "true")
    assert (Job.objects.count(), send("b", keywords="reply", name="asks").status_code) == (1, 409)
    assert "No transcript belongs" in send("c", keywords="zebra", name="none").json()["detail"]
    assert send("c", keywords="reply", name="replies", background=True).json()["state"] == "waiting"


@pytest.mark.parametrize("declared_before", [False, True])
def test_nothing_is_handed_out_counted_or_exported_of_a_half_declared_population(
    project, rater, lead, api_of, halfway, declared_before
):
    publish(project, raters_per_item=1)
    add_transcripts(project, 1)
    queue_random(project, None, ASKS if declared_before else Population("first", keywords=["c0"]))
    rate_all(rater)
    add_transcripts(project, 7)

    def state():
        with zipfile.ZipFile(io.BytesIO(b"".join(export_archive(project, None).chunks))) as archive:
            exported = archive.read("tables/ratings.place.jsonl")
        listed = api_of(lead).get("/api/v1/projects/care/draws").json()
        return isinstance(take(rater), Assignment), progress_of(project), read_samples(project), listed, exported

    before, meanwhile = state(), []
    halfway(lambda: meanwhile.append(state()))
    draw = queue_random(project, None, ASKS).draw
    assert meanwhile == [before]
    assert (draw.size, draw.places.count(), len(rate_all(rater)), staged_draws().exists()) == (7, 7, 6, False)


def test_a_job_that_is_cancelled_half_way_changes_nothing_and_can_be_retried(project, lead, halfway, run_jobs):
    add_transcripts(project, 5)
    job = start_draw(project, None, ASKS, None)
    halfway(lambda: cancel_job(job, lead.user))
    execute(job.pk)
    assert (project.draws.exists(), Place.objects.exists()) == (False, False)
    retry_job(job, None)
    run_jobs()
    assert project.draws.get().size == 5


def test_what_a_killed_worker_staged_is_cleared_and_one_that_only_stalled_gives_up(project, halfway):
    def stall():
        staged_draws().update(queued=timezone.now() - ABANDONED_AFTER)
        run_now("draws.tidy", project)
        assert not Place.objects.exists()

    add_transcripts(project, 5)
    halfway(stall)
    with pytest.raises(Conflict, match="given up"):
        queue_random(project, None, ASKS)
    assert not project.draws.exists()


def test_once_it_has_taken_effect_it_is_neither_cancelled_nor_done_again(project, lead, run_jobs, monkeypatch):
    def then_die(*arguments, **options):
        draws.queue_random(*arguments, **options)
        with pytest.raises(Conflict, match="too far"):
            cancel_job(job, lead.user)
        Job.objects.update(state="waiting")

    add_transcripts(project, 2)
    job = start_draw(project, None, ASKS, None)
    monkeypatch.setattr(tasks, "queue_random", then_die)
    assert [each.state for each in run_jobs()] == ["waiting", "done"]
    assert ActivityEntry.objects.filter(action="draw.random").count() == 1


def test_a_twin_and_a_deletion_meanwhile_leave_each_member_one_place(project, halfway):
    ids = add_transcripts(project, 6)
    halfway(lambda: (delete_transcripts(project, [ids["c0"], ids["c2"]], None), queue_random(project, None, ASKS)))
    queue_random(project, None, ASKS)
    assert (project.draws.get().size, Place.objects.count()) == (4, 4)


def test_a_job_that_waited_does_not_overwrite_a_size_that_was_fixed_meanwhile(project, run_jobs):
    add_transcripts(project, 5)
    start_draw(project, None, ASKS, 4)
    queue_random(project, None, ASKS, planned=2)
    (job,) = run_jobs()
    assert ("fixed at 2 since" in job.cause, job.binding, project.draws.get().planned) == (True, False, 2)


@pytest.mark.parametrize(
    ("keyword", "said", "is_member"),
    [
        ('say "no"', 'I\nSAY\t"no"', True),
        ("a\\b/c", "a\\b/c", True),
        ("straße", "STRASSE", True),
        ("can't", "can’t", True),
        ("kill", "skill, and to kill", True),
        ("nkill", "\nkill", False),
        ("role", "nothing", False),
        ("one two", "someone two", False),
    ],
)
def test_how_a_text_is_stored_decides_no_membership(project, keyword, said, is_member):
    store_transcripts(project, [Conversation("a", [{"role": "user", "content": said}], {})])
    assert bool(list(members_of(project, Population("p", keywords=[keyword])))) == is_member
    TranscriptText.objects.update(messages=json.dumps([{"role": "user", "content": said}]))  # With escapes.
    assert bool(list(members_of(project, Population("p", keywords=[keyword])))) == is_member


@pytest.mark.parametrize(
    ("keyword", "found"),
    [
        ("cant", ["I can't sleep", "I CAN’T sleep", "cant sleep", "the canteen"]),
        ("can’t sleep", ["I can't sleep", "I CAN’T sleep", "cant sleep"]),
        ("i'm sad", ["im sad", "so I'm sad"]),
        ("self-harm", ["self harm", "Self-harming", "self‑harm"]),
        ("self harm", ["self harm", "Self-harming", "self‑harm"]),
        ("iphone", ["我买了iPhone手机"]),
        ("we'll", ["we'll see"]),
        ("-5", ["it is -5"]),
    ],
)
def test_a_keyword_finds_the_usual_ways_to_type_it(project, keyword, found):
    texts = ["I can't sleep", "I CAN’T sleep", "cant sleep", "the canteen", "im sad", "so I'm sad", "self harm"]
    texts += ["Self-harming", "self‑harm", "我买了iPhone手机", "we'll see", "it is -5"]
    texts += ["scant sleep", "I can sleep", "him sad", "myself harm", "well", "it is 5"]
    said = [[{"role": "user", "content": text}, {"role": "assistant", "content": "Go on."}] for text in texts]
    ids = store_transcripts(project, list(map(Conversation, texts, said)))
    assert set(members_of(project, Population("p", keywords=[keyword]))) == {ids[text] for text in found}
