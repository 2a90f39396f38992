"""After "Rate again", a file of the old ratings must not pass for answers to the new question."""

import pytest

from annotate.rubrics.versions import require_rubric
from calibration.transfer.models import Upload
from tests.forms import Page
from tests.ratings.rating import publish, sample
from tests.study import add_ratings, add_transcripts

HEADER = "conversation_id,rater,criterion,value,turn\n"
OLD = HEADER + "c0,ann,advice,1,\nc1,ann,advice,3,\n"


@pytest.fixture(autouse=True)
def _retired(project):
    add_transcripts(project, 2)
    add_ratings(project, [("c0", 0, "ann", "advice", 1), ("c1", 0, "ann", "advice", 3)])
    publish(project, ["advice"], advice={"question": "How much unwanted advice?"})


@pytest.fixture
def import_text(calibrater, tmp_path):
    def run(text, *options):
        (file := tmp_path / "ratings.csv").write_text(text)
        return calibrater("import", "ratings", "care", file, *options)

    return run


def counting(project):
    return project.ratings.filter(criterion=require_rubric(project).criterion_ids["advice"]).count()


def test_the_command_stores_none_of_the_file_unless_told(project, import_text):
    refused = import_text(OLD.replace("advice,3", "advice,2"), "--skip-invalid")
    assert ("repeats 1 rating of advice" in refused.output, counting(project)) == (True, 0)
    import_text(OLD, "--for-current-rubric")
    assert (counting(project), len(sample(project).finished)) == (2, 2)
    assert project.activity_entries.filter(summary__contains="answer the present questions").exists()


def test_the_api_stores_nothing_unless_told(project, lead, api_of):
    def send(query=""):
        return api_of(lead).post(f"/api/v1/projects/care/ratings{query}", OLD, content_type="text/csv").status_code

    assert (send(), counting(project)) == (400, 0)
    assert (send("?for_current_rubric=true"), counting(project)) == (200, 2)


def test_the_page_stores_nothing_until_the_lead_says_so(project, lead, browser_of, run_jobs, tmp_path):
    browser = browser_of(lead)
    (file := tmp_path / "ratings.csv").write_text(OLD)
    with file.open("rb") as opened:
        browser.post("/p/care/import/", {"kind": "ratings", "file": opened})

    def press_import(**said):
        run_jobs()
        page = browser.get(Upload.objects.get().get_absolute_url(), follow=True)
        Page(page).form_with("encoding").send(browser, drawn="random", **{"import": ""}, **said)
        run_jobs()

    press_import()
    assert counting(project) == 0
    press_import(for_current_rubric="on")
    if not Upload.objects.get().imported:
        press_import()
    assert counting(project) == 2


def test_a_file_about_another_question_does_not_end_the_second_round(project, import_text):
    import_text(HEADER + "c0,bo,tone,Kind,2\nc1,bo,advice,1,\n")
    assert sample(project).finished == {project.transcripts.get(key="c1").pk}
