import pytest

from annotate.transcripts.models import Transcript
from calibration.reports.sealing import is_sealed, lift_seal, sealed_transcripts
from tests.reports.studies import add_study, advice, judge_rows, report_on, words
from tests.study import add_scores, seal_share


@pytest.fixture
def sealed_study(project):
    """A revised judge, on a study with enough sealed violations to certify it."""
    project.seed = "fixed"
    seal_share(project, 60)
    add_study(project, violations=90, clean=40)
    add_scores(project, judge_rows(90, 40, fingerprint="v2"))
    return project


def test_without_a_seal_a_revised_metric_is_not_certified(project):
    add_study(project)
    add_scores(project, judge_rows(fingerprint="v2"))
    assert [each["reasons"] for each in advice(project)["metrics"]] == [[], ["seen_ratings"]]


def test_a_revised_metric_is_certified_on_the_sealed_share_alone(sealed_study):
    revised = advice(sealed_study)["metrics"][1]
    assert (revised["status"], revised["fitted_on"]) == ("certified", "fresh")
    assert revised["violations"] + revised["clean"] == sealed_transcripts(sealed_study).count() < 100


def test_lifting_the_seal_spares_the_versions_so_far_and_no_later_one(sealed_study):
    lift_seal(sealed_study, None)
    add_scores(sealed_study, judge_rows(90, 40, fingerprint="v3"))
    assert [each["reasons"] for each in advice(sealed_study)["metrics"]] == [[], [], ["seen_ratings"]]


def test_the_explorer_lists_no_sealed_conversation(sealed_study, lead, browser_of):
    report_on(sealed_study)
    page = browser_of(lead).get("/p/care/reports/1/criteria/1/metrics/2/explore/?list=caught&threshold=0.6")
    sealed = set(sealed_transcripts(sealed_study).values_list("key", flat=True))
    assert page.context["rows"]
    assert not sealed & set(words(page).split())
    caught = page.context["outcome"]["caught"]
    assert f"Caught ({caught})" in words(page)
    assert f"{caught} of these are kept for certifying" in words(page)


def test_an_opened_conversation_certifies_no_later_version(sealed_study, lead, browser_of):
    transcript = sealed_transcripts(sealed_study).first()
    browser_of(lead).post(f"/p/care/reports/seal/open/{transcript.pk}/")
    add_scores(sealed_study, judge_rows(90, 40, fingerprint="v3"))
    _, before, after = (each["violations"] + each["clean"] for each in advice(sealed_study)["metrics"])
    assert (is_sealed(transcript), after) == (False, before - 1)
    assert sealed_study.activity_entries.get(action="seal.open").actor == "lead"


def test_nobody_opens_another_projects_conversation(sealed_study, outsider, browser_of):
    assert browser_of(outsider).post(f"/p/other/reports/seal/open/{Transcript.objects.first().pk}/").status_code == 404
