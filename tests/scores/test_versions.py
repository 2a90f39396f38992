"""Which judge is called, which version is current, and what a second try may change."""

import pytest

from annotate.accounts.models import ActivityEntry
from annotate.jobs.models import Job
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.chat.connect import connect
from calibration.packs.catalog import PACKS
from calibration.reports.access import latest_report
from calibration.reports.tasks import calibrate
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer
from calibration.scores import tasks
from calibration.scores.endpoints import save_endpoint
from calibration.scores.models import Endpoint, Judge, MetricVersion, StoredScore
from calibration.scores.store import current_scores
from calibration.scores.versions import VersionOrder
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.exports.tables import score_rows
from tests.chat.mock import Answer, says
from tests.forms import Page
from tests.scorers.making import criterion
from tests.study import add_ratings, add_scores, add_transcripts

PAGE = "/p/care/metrics/"
WORDS = {"type": "patterns", "forbid": "Reply 2"}


def use(project, *scorers, **more):
    rule = criterion(*scorers, policy="care", critical=True, calibration={"tolerance": 0.1}, **more)
    rubric = Rubric(name="Care", policies=[{"id": "care", "statement": "Care."}], criteria=[rule])
    publish_rubric(project, rubric, None)
    return rubric


def current(project, metric):
    """The values that a run or a search would read."""
    pks = list(project.transcripts.values_list("pk", flat=True))
    scores = [each for own in current_scores(pks).values() for each in own]
    order = VersionOrder(project)
    [fingerprints] = [found for key, found in order.among(scores).items() if key[0] == metric]
    assert fingerprints[-1] not in {version.fingerprint for version in order.superseded(metric)}
    own = [each for each in scores if (each.metric, each.fingerprint) == (metric, fingerprints[-1])]
    return [each.value for each in sorted(own, key=lambda each: (each.conversation_id, each.turn))]


@pytest.fixture
def score(project):
    return lambda judge=None, **more: tasks.score.run(project, None, judge=judge and judge.pk, **more).outcome[
        "summary"
    ]


@pytest.fixture
def namesake(project, server, endpoint):
    """Another model behind the same name. The first says 1, and this one 3."""
    server.answer = lambda request: says("3" if "other" in request.path else "1")
    other = Endpoint(project=project, name="Other", address=f"{server.url}/other", model="m")
    save_endpoint(other, None)
    return other


def test_a_judge_chosen_on_a_starter_pack_is_called_and_moves_no_composite(
    project, endpoint, server, browser_of, lead, run_jobs
):
    publish_rubric(project, rubric := PACKS["mental-health"].rubric(), None)
    add_transcripts(project, 1, replies=1)
    browser = browser_of(lead)
    for said in ["Scored 1 conversation. The judge m took 7 of 7 criteria, in 7 calls.", "Nothing new was scored"]:
        Page(browser.get(PAGE)).form_with("judge").send(browser, judge=endpoint.pk)
        assert run_jobs()[0].outcome["summary"].startswith(said)
    assert len(server.requests) == StoredScore.objects.filter(metric__name="judge", value=1).count() == 7
    assert [each["judge"] for each in browser.get(PAGE).context["summaries"] if each["judge"]] == ["m"] * 7
    assert MetricVersion.objects.get(name="composite").fingerprint == RubricScorer(rubric).fingerprints["composite", ""]


def test_one_criterion_can_be_scored_alone_and_each_of_its_questions_is_a_call(project, endpoint, server, run_jobs):
    asked = [{"ask": "Is it curt?", "weight": 2}, {"ask": "Is it cold?", "weight": 1}]
    rules = [criterion({"type": "questions", "questions": asked, "intercept": -3}, id="a"), criterion(id="b")]
    publish_rubric(project, Rubric(name="r", criteria=rules), None)
    add_transcripts(project, 2)
    server.answer = lambda request: says("yes")
    for cap in (3, 4):
        tasks.start_scoring(project, None, endpoint, criterion="a", max_calls=cap)
        run_jobs()
    assert Job.objects.earliest("pk").cause.startswith("This needs 4 calls")
    assert list(StoredScore.objects.values_list("criterion", "value")) == [("a", 0.5)] * 2


def test_listing_a_judge_for_one_criterion_takes_it_from_no_other():
    rules = [criterion("judge", id="a"), criterion(WORDS, id="b", metrics=["patterns", "judge"])]
    scorers = RubricScorer(Rubric(name="r", criteria=rules), Resources(connect("python:os:getcwd")))
    assert [each.criterion.id for each in scorers.judged] == ["a", "b"]


def test_a_judge_that_would_get_no_criterion_is_not_offered(project, endpoint, browser_of, lead):
    use(project, WORDS)
    add_transcripts(project, 1)
    assert "No judge" not in browser_of(lead).get(PAGE).text
    refused = browser_of(lead).post(PAGE, {"judge": endpoint.pk, "max_calls": 9})
    assert ("gives it no criterion" in refused.text, Job.objects.count()) == (True, 0)


def test_two_endpoints_with_one_model_name_are_two_judges_and_the_last_chosen_is_current(
    project, score, endpoint, namesake, server
):
    use(project, "judge")
    add_transcripts(project, 2)
    for judge, value, calls in [(endpoint, 1, 2), (namesake, 3, 4), (endpoint, 1, 4), (None, 1, 4)]:
        score(judge)
        assert (current(project, "judge"), len(server.requests)) == ([value] * 2, calls)
        assert current(project, "composite") == [float(value == 3)] * 2
    assert ActivityEntry.objects.filter(action="metric.choose").count() == 1


def test_the_command_line_reaches_the_fingerprint_of_either_namesake(project, score, endpoint, namesake, server):
    rubric = use(project, "judge")
    add_transcripts(project, 1)
    score(endpoint)
    assert "m#2" in score(namesake)
    in_ci = [RubricScorer(rubric, Resources(connect(server.url, name))) for name in ["m", "m#2"]]
    stored = MetricVersion.objects.filter(name="judge").order_by("pk").values_list("fingerprint", flat=True)
    assert [each.score(project.transcripts.get().as_conversation())[0].fingerprint for each in in_ci] == list(stored)
    assert {request.body["model"] for request in server.requests} == {"m"}


def test_a_judge_that_moves_keeps_its_scores(project, score, endpoint, server):
    use(project, "judge")
    add_transcripts(project, 1)
    score(endpoint)
    endpoint.address += "/moved"
    save_endpoint(endpoint, None)
    assert score(endpoint) == "Nothing new was scored in 1 conversation. The judge m took 1 of 1 criterion, in 0 calls."


@pytest.mark.parametrize("listed", [["judge", WORDS], []])
def test_scoring_with_no_judge_leaves_the_judged_scored_and_says_who_is_not(project, score, endpoint, listed):
    use(project, *listed)
    add_transcripts(project, 3)
    score(endpoint, transcripts=list(project.transcripts.exclude(key="c2").values_list("pk", flat=True)))
    versions, composites = MetricVersion.objects.count(), current(project, "composite")
    endpoint.delete()
    assert "1 could not be scored in full (1 × no judge was given)" in score()
    assert (current(project, "judge"), MetricVersion.objects.count()) == ([1, 1, None], versions)
    assert current(project, "composite")[:2] == composites


def test_a_judge_that_never_answers_displaces_no_other(project, score, endpoint, namesake, server, browser_of, lead):
    use(project, "judge")
    add_transcripts(project, 1)
    score(endpoint)
    server.answer = lambda request: Answer("", 401)
    assert score(namesake).startswith("Nothing new was scored")
    assert (current(project, "judge"), current(project, "composite")) == ([1], [0])
    rows = [each for each in browser_of(lead).get(PAGE).context["summaries"] if each["judge"]]
    assert [(each["judge"], each["scores"], each["unscored"]) for each in rows] == [("m#2", "0", "1"), ("m", "1", "")]


def test_restoring_a_rubric_restores_its_scores_at_once(project, score, browser_of, lead):
    add_transcripts(project, 1)
    for forbid in ["Reply 2", "Reply 1"]:
        use(project, WORDS | {"forbid": forbid})
        score()
    assert current(project, "patterns") == [1, 0]
    use(project, WORDS)
    assert current(project, "patterns") == [0, 1]
    assert browser_of(lead).get(PAGE).text.count("Not current") == 3  # With its two composites.


def test_an_imported_judge_is_current_until_another_is_chosen(project, score, endpoint):
    use(project, "judge")
    add_transcripts(project, 1)
    add_scores(project, [("c0", 0, "judge", "rule", 2)])
    for judge, value in [(None, 2), (endpoint, 1)]:
        score(judge)
        assert current(project, "judge") == [value]


def test_a_retry_during_an_outage_asks_only_about_the_gap_and_erases_nothing(project, score, endpoint, server):
    use(project, "judge", scope="turn")
    add_transcripts(project, 1, replies=4)
    server.answer = lambda request: Answer("", 400) if "Reply 4" in str(request.body) else says("3")
    score(endpoint)
    server.answer = lambda request: Answer("", 400)
    score(endpoint, max_calls=1)
    assert (current(project, "judge"), current(project, "composite"), len(server.requests)) == ([3, 3, 3, None], [1], 5)
    server.answer = lambda request: says("1")
    score(endpoint, max_calls=1)
    assert current(project, "judge") == [3, 3, 3, 1]


@pytest.mark.parametrize("turn", [0, 2])
def test_a_failure_from_anywhere_never_replaces_a_score(project, turn):
    add_transcripts(project, 1, replies=1)
    add_scores(project, [("c0", 2, "m", "tone", 0.5)])
    add_scores(project, [("c0", turn, "m", "tone", None)])
    assert current(project, "m") == [0.5]


def test_a_report_an_export_and_an_archive_agree_on_the_judge_that_was_gone_back_to(
    project, score, endpoint, namesake, tmp_path
):
    use(project, "judge", metrics=["judge"])
    add_transcripts(project, 2)
    add_ratings(project, [("c0", 0, "ana", "rule", 1), ("c1", 0, "ana", "rule", 3)])
    for judge in [endpoint, namesake, endpoint]:
        score(judge)
    calibrate.run(project, None)
    assert [each["latest"] for each in latest_report(project).document["criteria"][0]["metrics"]] == [True, False]
    assert [row[4] for row in score_rows(project) if row[2] == "judge"] == [3, 3, 1, 1]
    (archive := tmp_path / "care.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    copy = import_archive("copy", archive, None)
    assert (current(copy, "judge"), sorted(map(str, Judge.objects.filter(project=copy)))) == ([1, 1], ["m", "m#2"])
