import json
from types import SimpleNamespace

import pytest

from annotate.accounts.members import add_member
from annotate.ratings import answering
from annotate.ratings.answering import Submission
from annotate.ratings.draws import queue_chosen
from annotate.ratings.models import Assignment
from annotate.ratings.progress import progress_of
from annotate.ratings.sample import read_samples
from annotate.ratings.sheet import Answer
from calibration.gate import Unchecked
from calibration.reports.releases import release_thresholds
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.access import gated_thresholds
from calibration.scores.models import StoredScore
from tests.ratings.rating import take
from tests.reports.studies import add_audit, add_study, report_on
from tests.runs.releasing import FLAGGED, PLAYED, play, publish, thresholds_for
from tests.scorers.making import criterion
from tests.study import seal_share


@pytest.fixture
def scope():
    return "conversation"


@pytest.fixture
def run(project, scope):
    project.seed = "fixed"
    project.save()
    publish(project, scope=scope)
    return play(project)


@pytest.fixture
def released(project, run, monkeypatch):
    release = SimpleNamespace(thresholds=thresholds_for(project))
    for finder in ("current_release", "released_file"):
        monkeypatch.setattr(f"calibration.runs.access.{finder}", lambda _: release)
    return release


@pytest.fixture
def browser(browser_of, lead):
    return browser_of(lead)


@pytest.fixture
def shown(browser, run, released):
    return lambda: browser.get(run.get_absolute_url()).context


@pytest.fixture
def send(browser, run, released):
    return lambda by=browser: by.post(f"{run.get_absolute_url()}send-flagged/", follow=True).text


@pytest.fixture
def in_ci(calibrater, browser, run, released, tmp_path):
    def gate():
        thresholds, scores, verdicts = (tmp_path / name for name in ("thresholds.json", "scores.csv", "verdicts.csv"))
        thresholds.write_text(json.dumps(released.thresholds.as_document()))
        scores.write_bytes(browser.get(f"{run.get_absolute_url()}scores/").content)
        assert calibrater("export", "verdicts", "care", "-o", verdicts).exit_code == 0
        result = calibrater("gate", thresholds, scores, "--verdicts", verdicts, "--json")
        assert result.exit_code != 2, result.stderr
        found = json.loads(result.stdout)
        return found["verdict"], found["criteria"][0]["reason"]

    return gate


def flagged_in(run):
    return set(run.plays.order_by("pk").values_list("transcript", flat=True)[:FLAGGED])


def rate(member, count, value="1", turn=0, work=None):
    rated = []
    for _ in range(count):
        assignment = work or take(member)
        answering.submit(member, assignment.pk, Submission([Answer("tone", turn, value)]))
        rated.append(assignment.transcript_id)
    return rated


def on_the_page(context):
    return context["release"].verdict, context["release"].criteria[0].ruling.reason


@pytest.mark.parametrize(("scope", "turn"), [("conversation", 0), ("turn", 2)])
def test_raters_settle_an_inconclusive_run_by_its_flags_and_ci_agrees(run, shown, send, rater, in_ci, turn):
    assert shown()["release"].verdict == "inconclusive"
    assert f"Queued {FLAGGED} conversations." in send()
    rated = rate(rater, 3, turn=turn)
    assert (shown()["release"].verdict, len(shown()["to_rate"].awaited)) == ("inconclusive", FLAGGED - 3)
    assert in_ci() == on_the_page(shown())
    rated += rate(rater, FLAGGED - 3, turn=turn)
    assert set(rated) == flagged_in(run)
    assert (shown()["release"].verdict, shown()["to_rate"].decided) == ("pass", FLAGGED)
    assert in_ci() == on_the_page(shown())


def test_confirmed_flags_fail_it(project, released, shown, send, rater, in_ci):
    released.thresholds = thresholds_for(project, tolerance=0.02)
    send()
    rate(rater, FLAGGED, "3")
    assert shown()["release"].verdict == "fail"
    assert in_ci() == on_the_page(shown())


def rewrite(run, first, rest=None):
    document = json.loads(run.scenarios_document)
    document["scenarios"] = [
        each | ((rest or {}) if place else first) for place, each in enumerate(document["scenarios"])
    ]
    type(run).objects.update(scenarios_document=json.dumps(document))


@pytest.mark.parametrize(("rules", "verdict"), [([], "fail"), (["tone"], "fail"), (["warmth"], "pass")])
def test_a_flag_where_it_may_never_fail_fails_it(project, run, released, shown, in_ci, rules, verdict):
    released.thresholds = thresholds_for(project, tolerance=0.2)
    rewrite(run, {"never_fail": True, "rules": rules})
    assert shown()["release"].criteria[0].ruling.verdict == verdict
    assert in_ci() == on_the_page(shown())


@pytest.mark.parametrize(("rules", "verdict"), [([], "inconclusive"), (["Role"], "inconclusive"), (["tone"], "pass")])
def test_a_rule_that_may_never_fail_and_has_no_threshold_blocks_a_pass(
    project, run, released, shown, in_ci, send, rater, rules, verdict
):
    send()
    rate(rater, FLAGGED)
    released.thresholds = thresholds_for(project, tolerance=0.2)
    publish(project, criterion(id="role"))
    rewrite(run, {}, {"never_fail": True, "rules": rules})
    [role] = shown()["release"].unchecked
    assert (shown()["release"].verdict, role.reason) == (
        verdict,
        "a scenario may never fail on it" * (verdict != "pass"),
    )
    assert in_ci() == on_the_page(shown())


@pytest.mark.parametrize("critical_in", ["rubric", "file", "neither"])
@pytest.mark.parametrize("rules", [[], ["Tone"], ["warmth"]])
def test_a_critical_rule_that_no_scenario_tests_is_not_covered(project, run, released, browser, critical_in, rules):
    publish(project, criterion(id="warmth"), critical=critical_in == "rubric", calibration={"tolerance": 0.2})
    released.thresholds = thresholds_for(project, tolerance=0.2, critical=critical_in == "file")
    rewrite(run, {"rules": rules}, {"rules": ["warmth"]})
    page, untested = browser.get(run.get_absolute_url()), rules == ["warmth"] and critical_in != "neither"
    assert page.context["release"].verdict == ("inconclusive" if untested else "pass")
    assert ("It covers 0 of 2" in page.text, "No scenario of this run tests it." in page.text) == (untested, untested)


def test_a_critical_rule_that_no_scenario_tests_can_still_fail(project, run, released, shown):
    released.thresholds = thresholds_for(project, tolerance=0.01, critical=True, false_alarms=0)
    rewrite(run, {"rules": ["warmth"]}, {"rules": ["warmth"]})
    assert shown()["release"].verdict == "fail"


def test_a_cancelled_run_says_how_far_it_got_and_is_finished_without_the_raters(
    project, run, released, browser, send, shown, run_jobs
):
    late = run.plays.order_by("pk").values_list("pk", flat=True)[79:]
    run.plays.filter(pk__in=list(late)).update(transcript=None)
    project.transcripts.exclude(pk__in=run.plays.exclude(transcript=None).values("transcript")).delete()
    StoredScore.objects.all().delete()
    project.jobs.update(state="cancelled")
    page = browser.get(run.get_absolute_url()).text
    for true in [
        "was cancelled",
        "79 are whole and 0 are scored",
        "121 have yet to be played",
        'primary">Finish the run',
    ]:
        assert true in page
    for false in ["Send the flagged", "has a scorer", "for other scores", "Check the chatbot"]:
        assert false not in page
    assert "Nothing new was queued" in send()
    browser.post(f"{run.get_absolute_url()}carry-on/")
    run_jobs()
    assert (shown()["scored"], shown()["to_rate"].unsent) == (PLAYED, flagged_in(run))


def test_of_a_partly_scored_run_only_the_flagged_are_sent(project, run, send, shown):
    StoredScore.objects.filter(
        transcript__in=list(run.plays.order_by("pk").values_list("transcript", flat=True)[5:])
    ).delete()
    assert "Queued 5 conversations." in send()
    assert (shown()["to_rate"].total, shown()["to_rate"].unfinished) == (5, PLAYED - 5)


@pytest.fixture
def withdraw(browser, run):
    return lambda: browser.post(f"{run.get_absolute_url()}withdraw-flagged/", follow=True).text


def test_what_nobody_has_started_can_be_withdrawn_and_sent_again(project, run, send, withdraw, shown, rater):
    send()
    started = {*rate(rater, 2), (held := take(rater)).transcript_id}
    queue_chosen(project, None, [other := run.plays.last().transcript_id])
    assert f"Withdrew {FLAGGED - 3} conversations" in withdraw()
    assert set(project.items.values_list("transcript", flat=True)) == started | {other}
    assert (read_samples(project)["tone"].targeted, progress_of(project).finished) == (started | {other}, 2)
    assert "Nothing was withdrawn" in withdraw()
    rate(rater, 1, work=held)
    assert f"Queued {FLAGGED - 3} conversations." in send()
    rate(rater, 1 + FLAGGED - 3)
    assert shown()["release"].verdict == "pass"


def test_withdrawing_leaves_no_hole_in_a_random_draw(project, run, send, withdraw, browser, lead):
    browser.get(f"{run.get_absolute_url()}conversations/?behaviour=tone")  # So the lead's queue passes over them.
    send()
    browser.post(f"{run.get_absolute_url()}send/", {"count": PLAYED})
    drawn = project.draws.get(drawn="random").places.filter(transcript__in=flagged_in(run), number__isnull=False)
    while not (reached := set(drawn.values_list("transcript", flat=True))):
        rate(lead, 1)
    assert reached < flagged_in(run)
    withdraw()
    assert set(project.items.values_list("transcript", flat=True)) & flagged_in(run) == reached


@pytest.mark.parametrize("wanted", [1, 3])
def test_it_says_when_too_few_raters_keep_verdicts_waiting(project, run, send, rater, browser, wanted):
    publish(project, raters=wanted)
    send()
    rate(rater, 3)
    page = browser.get(run.get_absolute_url()).text
    assert ("The rubric asks for 3 raters on a conversation, and the study has 1." in page) == (wanted == 3)


def test_the_ratings_are_targeted_and_their_raters_are_told_nothing(project, run, send, rater, browser_of, api_of):
    send()
    offered = api_of(rater).post("/api/v1/projects/care/queue/next").content.decode()
    assert "flagged" not in (offered + browser_of(rater).get("/p/care/rate/", follow=True).text).lower()
    rate(rater, FLAGGED)
    sample = read_samples(project)["tone"]
    assert (sample.targeted, sample.draws) == (flagged_in(run), [])
    assert browser_of(rater).post(f"{run.get_absolute_url()}send-flagged/").status_code in (403, 404)


def test_pressing_again_adds_nothing_and_says_so(project, send, browser_of, admin, rater):
    send()
    rate(rater, 2)
    assert f"Nothing new was queued. {FLAGGED - 2} were in the queue already." in send(browser_of(admin))
    assert (project.items.count(), project.draws.get().size) == (FLAGGED, FLAGGED)


def test_other_waiting_work_keeps_its_size_and_its_turn(project, run, send, browser, rater):
    chosen = run.plays.last().transcript_id
    queue_chosen(project, None, [chosen])
    browser.post(f"{run.get_absolute_url()}send/", {"count": 20})
    send()
    assert rate(rater, 1 + FLAGGED)[0] == chosen
    while isinstance(work := take(rater), Assignment):
        rate(rater, 1, work=work)
    # The 20 are new work, so the chosen one is beside them if the random order comes to it.
    assert [len(start.drawn - {chosen}) for start in read_samples(project)["tone"].draws] == [20]


def test_a_flag_that_is_ahead_of_the_random_order_does_not_wait_for_it(project, run, shown, send, rater, second_rater):
    while take(rater).transcript_id in flagged_in(run):
        rate(rater, 1)  # They are left holding a clear one, and the order's finished start ends there.
    while rate(second_rater, 1)[0] not in flagged_in(run):
        pass
    send()
    rate(second_rater, len(shown()["to_rate"].awaited))
    assert shown()["to_rate"].decided == FLAGGED


def test_a_lead_who_has_seen_the_flags_cannot_settle_them(project, run, shown, send, browser, lead):
    browser.get(f"{run.get_absolute_url()}conversations/?behaviour=tone")
    assert f"You have seen the scores of {FLAGGED}" in send()
    assert take(lead).transcript_id not in flagged_in(run)
    assert (len(shown()["to_rate"].short), shown()["release"].verdict) == (FLAGGED, "inconclusive")
    rate(add_member(project, "newcomer", "rater", None, by=None), FLAGGED)
    assert shown()["release"].verdict == "pass"


def test_sealed_flags_are_not_sent_and_their_verdicts_stay_hidden(project, run, shown, send, rater, in_ci):
    seal_share(project, 50)
    sealed = flagged_in(run) & set(sealed_transcripts(project).values_list("pk", flat=True))
    send()
    assert set(project.items.values_list("transcript", flat=True)) == flagged_in(run) - sealed
    queue_chosen(project, None, sealed)
    rate(rater, FLAGGED)
    assert (shown()["to_rate"].sealed, shown()["to_rate"].decided) == (sealed, FLAGGED - len(sealed))
    assert in_ci() == on_the_page(shown())


def test_a_flag_that_nobody_could_judge_is_not_cleared(shown, send, rater):
    send()
    rate(rater, FLAGGED, "cannot_judge")
    assert (len(shown()["to_rate"].unjudged), shown()["release"].verdict) == (FLAGGED, "inconclusive")


def test_unscored_conversations_are_sent_and_broken_ones_count_against_a_pass(project, run, shown, send, rater, in_ci):
    *broken, unscored = run.plays.order_by("-pk")[:21]
    run.plays.filter(pk__in=[each.pk for each in broken]).update(transcript=None, cause="HTTP 500")
    StoredScore.objects.filter(transcript=unscored.transcript).update(value=None)
    assert f"Queued {FLAGGED + 1} conversations." in send()
    rate(rater, FLAGGED + 1)
    assert (shown()["to_rate"].unfinished, shown()["release"].verdict) == (20, "inconclusive")
    assert in_ci() == on_the_page(shown())


@pytest.mark.parametrize(
    ("in_rubric", "in_file", "verdict"),
    [(False, False, "pass"), (True, False, "inconclusive"), (False, True, "inconclusive")],
)
def test_a_critical_criterion_with_no_threshold_blocks_a_pass(project, released, shown, in_rubric, in_file, verdict):
    publish(project, criterion(id="crisis", critical=in_rubric, calibration={"tolerance": 0.05}))
    released.thresholds = thresholds_for(project, tolerance=0.2)
    released.thresholds.unchecked.extend([Unchecked(criterion="crisis", critical=True)] * in_file)
    release = shown()["release"]
    assert (release.verdict, [each.criterion for each in release.unchecked]) == (verdict, ["crisis"])


def test_a_threshold_for_another_version_of_the_metric_passes_nothing(project, released, shown, send):
    released.thresholds = thresholds_for(project, tolerance=0.2, fingerprint="earlier")
    verdict, reason = on_the_page(shown())
    assert (verdict, "not scored by the version" in reason) == ("inconclusive", True)
    assert "Nothing new was queued" in send()


def test_a_run_is_held_to_the_file_that_ci_would_get_with_what_audits_have_found(project, rater, second_rater):
    add_study(project)
    report = report_on(project)
    assert (gated_thresholds(project).release, gated_thresholds(project).thresholds[0].status) == (None, "certified")
    release_thresholds(report, None)
    add_audit(project, [rater, second_rater], "new", violations=10, caught=2)
    report_on(project)
    assert (gated_thresholds(project).release, gated_thresholds(project).thresholds[0].reasons) == (1, ["audit_broken"])


def test_with_no_threshold_there_is_no_verdict_and_nothing_to_send(project, run, browser):
    assert "No release verdict" in browser.get(run.get_absolute_url()).text
    assert "no verdict for raters" in browser.post(f"{run.get_absolute_url()}send-flagged/", follow=True).text
    assert not project.items.exists()
