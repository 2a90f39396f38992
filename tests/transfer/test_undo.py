import pytest

from annotate.ratings import queue
from annotate.refusals import Refusal
from calibration.monitoring.models import Arrival
from calibration.reports.access import latest_report
from calibration.scores.models import MetricVersion, StoredScore
from calibration.transfer.imports.record import imports_of
from calibration.transfer.undo import Undoing, remove_metric, undo_import
from tests.forms import Page
from tests.reports.studies import advice, judge_rows, rating_rows, release, words
from tests.study import add_ratings, add_scores, conversation
from tests.transfer.importing import HEADER, bring, ratings_of, record_of, scores_of

SCORES = "conversation_id,turn,metric,criterion,value\n"


def table(header, rows):
    return header + "".join(",".join(str(cell or "") for cell in row[:4]) + f",{row[4]}\n" for row in rows)


@pytest.fixture
def take(project, tmp_path):
    """Imports one part of a study on which the judge can be certified."""
    parts = {
        "transcripts": [record_of(conversation(f"c{number}")) for number in range(80)],
        "ratings": table(HEADER, rating_rows(40, 40)),
        "scores": table(SCORES, judge_rows()),
    }

    def take(*kinds, content=None):
        for kind in kinds:
            bring(project, tmp_path, kind, content or parts[kind], drawn="random")
        return imports_of(project).first()

    return take


def undo(record):
    return undo_import.run(record.project, None, record=record.pk).outcome["summary"]


def test_imports_that_nobody_has_built_on_leave_nothing_and_can_be_made_again(project, take):
    records = [take(kind) for kind in ("transcripts", "ratings", "scores")]
    assert [undo(each) for each in reversed(records)] == [
        f"Undid the import of file 1, with its {what}." for what in ("80 scores", "160 ratings", "80 conversations")
    ]
    left = [project.transcripts, project.ratings, project.raters, project.draws, project.items, StoredScore.objects]
    assert not any(rows.exists() for rows in left)
    take("transcripts", "ratings", "scores")
    assert (len(ratings_of(project)), len(scores_of(project))) == (160, 80)


def test_an_import_that_was_only_taken_in_for_scoring_can_be_undone(project, take):
    record = take("transcripts")
    Arrival.objects.create(project=project, transcript=project.transcripts.first())
    assert undo(record) == "Undid the import of file 1, with its 80 conversations."


def test_undoing_puts_back_what_the_import_replaced(project, take):
    take("transcripts", "ratings", "scores")
    before = ratings_of(project), scores_of(project)
    records = [
        take("ratings", content=HEADER + "c0,,ana,advice,1\n"),
        take("scores", content=SCORES + "c0,,judge,advice,0"),
    ]
    assert "It puts back 1 earlier score that the import replaced." in Undoing(records[1]).effects()
    for each in reversed(records):
        undo(each)
    assert (ratings_of(project), scores_of(project)) == before


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda project, rater: add_ratings(project, [("c0", 0, "cy", "advice", 1)]), "cy has rated c0 since"),
        (lambda project, rater: add_scores(project, [("c0", 0, "other", "", 1.0)]), "other has scored"),
        (lambda project, rater: queue.next_work(rater), "drawn for raters"),
        (
            lambda project, rater: MetricVersion.objects.create(project=project).trained_on.add(
                project.transcripts.first()
            ),
            "has been used since",
        ),
    ],
)
def test_an_import_that_someone_has_built_on_stays(project, rater, take, build, reason):
    record = take("transcripts")
    build(project, rater)
    with pytest.raises(Refusal, match=reason):
        undo(record)
    assert project.transcripts.count() == 80


def test_a_metric_that_a_report_has_shown_comes_back_as_a_second_try(project, take):
    take("transcripts", "ratings", "scores")
    assert advice(project)["best"]["status"] == "certified"
    remove_metric.run(project, None, name="judge")
    assert scores_of(project) == latest_report(project).document["criteria"][0]["metrics"] == []
    take("scores")
    again = advice(project)
    assert (again["metrics_tried"], again["metrics"][0]["reasons"]) == (2, ["seen_ratings"])


def test_ratings_that_a_report_has_shown_stay_seen_in_whatever_order_they_come_back(project, take):
    records = [take(kind) for kind in ("transcripts", "ratings", "scores")]
    advice(project)
    for each in reversed(records):
        undo(each)
    assert (project.ratings.count(), project.transcripts.count()) == (0, 80)
    take("transcripts", "scores", "ratings")
    assert advice(project)["metrics"][0]["reasons"] == ["seen_ratings"]


def test_ratings_that_come_back_without_a_metrics_misses_do_not_certify_it(project, take):
    take("transcripts", "scores")
    record = take("ratings")
    advice(project)
    undo(record)
    take("ratings", content=table(HEADER, rating_rows(40, 40)[6:]))
    assert advice(project)["metrics"][0]["reasons"] == ["seen_ratings"]


def test_what_a_release_rests_on_stays(project, admin, browser_of, take):
    ratings, scores = take("transcripts", "ratings"), take("scores")
    advice(project)
    release(browser_of(admin))
    for each in (scores, ratings):
        with pytest.raises(Refusal, match="Release 1 rests on a report"):
            undo(each)
    with pytest.raises(Refusal, match="Release 1 is in force"):
        remove_metric.run(project, None, name="judge")


def test_a_lead_sees_what_would_go_and_is_stopped_if_that_has_changed(project, lead, browser_of, run_jobs, take):
    take("transcripts", "scores")
    browser, address = browser_of(lead), f"/p/care/metrics/{MetricVersion.objects.get().pk}/remove/"
    assert address in browser.get("/p/care/metrics/").text
    page = browser.get(address)
    assert "Its 80 scores, in 1 version" in words(page)
    add_scores(project, [("c0", 0, "judge", "", 1.0, "second")])
    page = Page(page).form_with("effect").send(browser, follow=True)
    assert "Nothing was taken out" in words(page)
    Page(page).form_with("effect").send(browser)
    run_jobs()
    assert scores_of(project) == []
    assert "removed already" in words(browser.get(address))


def test_the_command_undoes_the_last_import_once(project, take, calibrater):
    take("transcripts")
    assert "80 conversations" in calibrater("delete", "import", "care", "--yes").stdout
    assert calibrater("delete", "import", "care", "--yes").exit_code == 2


def test_what_completes_a_stopped_import_does_not_pass_for_all_of_it(take, monkeypatch):
    take("transcripts")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr("calibration.transfer.imports.importing._AnswerStore.ratings", lambda *arguments: 1 / 0)
        take("ratings")
    undoing = Undoing(take("ratings"))
    assert undoing.question == "Undo the import of the rest of file 1?"
    assert "That part cannot be undone" in undoing.effects()[1]
