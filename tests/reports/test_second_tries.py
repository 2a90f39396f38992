"""Pressing twice, or as two people, and counts that agree."""

from annotate.jobs.models import Job
from annotate.ratings.imported import imported_rater
from annotate.ratings.models import Flag
from annotate.transcripts.store import store_transcripts
from calibration.reports.sealing import lift_seal, sealed_transcripts, standing_seal
from tests.forms import Page
from tests.reports.studies import add_study, advice, judge_rows, lacking, report_on, saying, words
from tests.study import add_ratings, add_scores, add_transcripts, conversation, seal_share

REPORTS = "/p/care/reports/"
SEAL = f"{REPORTS}seal/"


def test_the_explorers_tabs_count_as_its_plot_does_and_targeted_ratings_are_listed_apart(project, lead, browser_of):
    add_study(project)
    store_transcripts(project, [conversation(f"t{n}") for n in range(8)])
    add_ratings(project, [(f"t{n}", 0, name, "advice", 3) for n in range(8) for name in ["ana", "bo"]], "targeted")
    add_scores(project, [(f"t{n}", 0, "judge", "advice", 0.1) for n in range(8)])
    report_on(project)
    page = browser_of(lead).get(f"{REPORTS}1/criteria/1/metrics/1/explore/?threshold=0.6025")
    assert not lacking({"": words(page)}, "3 missed", "Missed (3)", "ends with 8 other rated conversations")
    assert [(row["conversation"][0], row["counts"]) for row in page.context["rows"]] == [
        *[("c", True)] * 3,
        *[("t", False)] * 8,
    ]


def test_a_judge_that_gave_no_score_was_no_try(project):
    add_transcripts(project, 80)
    add_scores(project, [(f"c{n}", 0, "judge", "advice", None, "absent") for n in range(80)])
    add_study(project)
    assert [(each["version"], each["status"]) for each in advice(project)["metrics"]] == [(1, "certified")]


def test_simulated_raters_are_not_called_people(project, read):
    project.simulated = True
    project.save()
    add_study(project, 3, 3)
    report_on(project)
    said = read()
    del said["overview"]
    assert not lacking(said, "by 2 simulated raters") + saying(said, "2 people")


def test_calibrate_pressed_by_two_people_makes_one_report(project, lead, admin, browser_of, run_jobs):
    add_study(project, 3, 3)
    first, second = browser_of(lead), browser_of(admin)
    mine, during, after = (Page(each.get(REPORTS)).form_with("after") for each in (first, second, second))
    mine.send(first)
    Job.objects.update(state=Job.State.RUNNING)
    assert "under way already" in words(during.send(second, follow=True))
    Job.objects.update(state=Job.State.WAITING)
    assert len(run_jobs()) == 1
    assert "Report 1 was made meanwhile" in words(after.send(second, follow=True))
    assert Job.objects.count() == 1


def test_a_running_calibration_does_not_stand_in_for_one_on_newer_data(project, lead, browser_of):
    add_study(project, 3, 3)
    browser_of(lead).post(f"{REPORTS}calibrate/")
    Job.objects.update(state=Job.State.RUNNING)
    add_scores(project, judge_rows(3, 3, metric="other"))
    browser_of(lead).post(f"{REPORTS}calibrate/")
    assert Job.objects.count() == 2


def test_an_old_tab_does_not_lift_a_newer_seal(project, lead, browser_of):
    seal_share(project, 50)
    browser = browser_of(lead)
    add_study(project)
    old_tab = Page(browser.get(f"/p/care/transcripts/{sealed_transcripts(project)[0].pk}/")).form_with("seen")
    lift_seal(project, None)
    assert "opened already" in words(browser.post(f"{SEAL}lift/", follow=True))
    newer = seal_share(project, 50)
    assert "This hidden share has changed" in words(old_tab.send(browser))
    assert standing_seal(project) == newer


def test_a_flag_that_two_people_resolve_is_resolved_once_and_keeps_its_whole_note(project, lead, admin, browser_of):
    pk, note = add_transcripts(project, 1)["c0"], "Call them. " * 80 + "Today."
    Flag.objects.create(project=project, transcript_id=pk, rater=imported_rater(project, "ana"), note=note, urgent=True)
    browsers = browser_of(lead), browser_of(admin)
    pages = [Page(each.get(f"/p/care/transcripts/{pk}/")) for each in browsers]
    forms = [next(form for form in page.forms if "resolve-flag" in form.action) for page in pages]
    first, second = (
        words(form.send(each, follow=True, stay="yes")) for form, each in zip(forms, browsers, strict=True)
    )
    assert ("on c0 is resolved" in first, "had been resolved already" in second, note in second) == (True, True, True)
    assert project.activity_entries.get(action="flag.resolve").actor == "lead"
