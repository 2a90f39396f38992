import pytest

from annotate.jobs.models import Job
from annotate.ratings.progress import progress_of
from annotate.ratings.sample import read_samples
from tests.reports.studies import words


@pytest.fixture
def run(play):
    return play()


@pytest.fixture
def send(run, browser):
    return lambda count: words(browser.post(f"{run.get_absolute_url()}send/", {"count": count}, follow=True))


def test_a_second_sample_adds_to_the_first_until_the_run_has_no_more(project, send):
    send(2)
    assert "Queued 1 new conversation, drawn at random" in send(1)
    assert progress_of(project).not_started == 3
    assert "is rated, waiting or set aside. In all, 4 are waiting" in send(3)
    assert "Nothing new was queued" in send(1)


def test_a_cancelled_run_is_sent_as_chosen_and_certifies_nothing(project, run, send):
    run.plays.filter(scenario="calm").update(transcript=None)
    Job.objects.filter(pk=run.job_id).update(state=Job.State.CANCELLED)
    page = send(1)
    assert ("these ratings certify nothing" in page, "at random" in page) == (True, False)
    assert "Queued 1 conversation. The run has no other" in send(5)
    found = read_samples(project)["tone"]
    assert (found.draws, len(found.targeted)) == ([], 2)
