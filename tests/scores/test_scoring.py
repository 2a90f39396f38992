import pytest

from annotate.jobs.models import Job
from annotate.jobs.work import execute
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.scorers.scoring import RubricScorer
from calibration.scores import tasks
from calibration.scores.models import JobShare, MetricVersion, StoredScore
from calibration.scores.tasks import ProjectScoring
from tests.chat.mock import Answer, says
from tests.scorers.making import criterion
from tests.study import add_ratings, add_scores, add_transcripts, conversation

RULE = {"type": "patterns", "forbid": "Reply 2"}


def use(project, *criteria):
    rubric = Rubric(name="Care", criteria=list(criteria))
    publish_rubric(project, rubric, by=None)
    return rubric


def standing():
    return list(StoredScore.objects.filter(current=True).order_by("transcript", "turn").values_list("turn", "value"))


@pytest.fixture
def score(browser_of, lead, run_jobs):
    def post(**fields):
        browser_of(lead).post("/p/care/metrics/", {"max_calls": 100} | fields)
        return run_jobs()[0]

    return post


def test_the_server_stores_what_the_command_line_would_under_the_same_fingerprint(project, score, browser_of, lead):
    rubric = use(project, criterion(RULE))
    add_transcripts(project, 1)
    assert score().outcome["summary"] == "Scored 1 conversation."
    version = MetricVersion.objects.get()
    assert (standing(), version.higher_is) == ([(2, 0), (4, 1)], "worse")
    assert version.fingerprint == RubricScorer(rubric).score(conversation("c0"))[0].fingerprint
    assert version.fingerprint in browser_of(lead).get("/p/care/metrics/").text


def test_scoring_again_pays_only_for_what_was_unscored(project, score, endpoint, server, browser_of, lead):
    use(project, criterion(violation={"at_or_below": 1}))
    add_transcripts(project, 3)
    server.answer = lambda request: Answer("<b>No</b>", 400) if "c1" in str(request.body) else says("2")
    assert (
        "1 could not be scored in full (1 × the judge failed: HTTP 400)" in score(judge=endpoint.pk).outcome["summary"]
    )
    version = MetricVersion.objects.get()
    assert "HTTP 400: &lt;b&gt;No" in browser_of(lead).get(f"/p/care/metrics/{version.pk}/unscored/").text
    server.answer = lambda request: says("3")
    score(judge=endpoint.pk, max_calls=1)
    assert (standing(), len(server.requests), version.higher_is) == ([(0, 2), (0, 3), (0, 2)], 4, "better")


def test_a_job_that_needs_more_calls_than_its_cap_makes_none(project, score, endpoint, server):
    add_transcripts(project, 3)
    assert "needs 9 calls" in score(judge=endpoint.pk, max_calls=8).cause
    assert server.requests == []


def test_scoring_can_keep_to_the_rated_conversations(project, score):
    use(project, criterion(RULE))
    ids = add_transcripts(project, 3)
    add_ratings(project, [("c1", 0, "ana", "rule", 1)])
    score(only_rated="rated")
    assert set(StoredScore.objects.values_list("transcript", flat=True)) == {ids["c1"]}


def test_scores_by_turn_take_over_from_an_unscored_whole(project):
    add_transcripts(project, 1)
    add_scores(project, [("c0", 0, "m", "tone", None)])
    add_scores(project, [("c0", 2, "m", "tone", 0.1), ("c0", 4, "m", "tone", 0.2)])
    assert standing() == [(2, 0.1), (4, 0.2)]


def no_trained_model(project, name):
    return None


@pytest.mark.parametrize("kind", ["drift", "repetition"])
def test_a_rubric_cannot_point_a_scorer_at_the_servers_files(project, score, tmp_path, settings, kind):
    settings.TRAINED_MODEL_FINDER = f"{__name__}.no_trained_model"
    use(project, criterion({"type": kind, "model": str(tmp_path)}))
    assert "CALIBRATER_ALLOWED_MODELS" in score().cause


def test_a_wrongly_written_scorer_is_shown_on_the_page(project, browser_of, lead):
    use(project, criterion("os:system"))
    add_transcripts(project, 1)
    assert "unknown type" in browser_of(lead).get("/p/care/metrics/").text


@pytest.fixture
def three_shares(project, monkeypatch):
    """A job whose first share calls `meanwhile`, as if other workers had acted while it was being scored."""
    use(project, criterion(RULE))
    ids = add_transcripts(project, 3, replies=1)
    monkeypatch.setattr(ProjectScoring, "plan", lambda *given: [[pk] for pk in ids.values()])
    real = ProjectScoring.score

    def run(meanwhile):
        calls = []

        def score(self, pks, tell):
            calls.append(pks)
            if len(calls) == 1:
                meanwhile(Job.objects.filter(kind="score.help").first())
            return real(self, pks, tell)

        monkeypatch.setattr(ProjectScoring, "score", score)
        job = tasks.score.start(project, None)
        execute(job.pk)
        job.refresh_from_db()
        return job, calls

    return run


def test_other_workers_take_the_free_shares_and_each_is_done_once(three_shares):
    job, calls = three_shares(lambda helper: execute(helper.pk))
    assert (job.outcome["summary"], len(calls), len(standing())) == ("Scored 3 conversations.", 3, 3)
    assert JobShare.objects.exclude(holder=job).count() == 2


def test_the_share_of_a_worker_that_died_is_taken_over(three_shares, monkeypatch):
    def hold_a_share(helper):
        Job.objects.filter(pk=helper.pk).update(state="running", attempt=1)
        JobShare.objects.filter(pk=JobShare.objects.last().pk).update(holder=helper, attempt=1)

    waits = []

    def lease_runs_out(seconds):
        waits.append(len(standing()))
        Job.objects.filter(kind="score.help").update(state="waiting")

    monkeypatch.setattr("calibration.scores.fan_out.sleep", lease_runs_out)
    job, _ = three_shares(hold_a_share)
    assert (waits, job.state, len(standing())) == ([2], "done", 3)


def test_cancelling_a_job_stops_its_helpers(three_shares, monkeypatch):
    def cancel(helper):
        Job.objects.filter(kind="score").update(state="cancelled")
        execute(helper.pk)

    monkeypatch.setattr("annotate.jobs.work.SECONDS_BETWEEN_REPORTS", 0)
    job, calls = three_shares(cancel)
    assert (job.state, len(calls)) == ("cancelled", 1)
