import io
import zipfile
from datetime import UTC, datetime

import pytest

from annotate.accounts.activity import record
from annotate.accounts.members import create_project
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Rating
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.analysis.evidence_file import read_evidence, write_evidence
from calibration.reports.access import served, staleness
from calibration.reports.gathering import gather
from calibration.scores.models import MetricVersion
from tests.reports.studies import add_study, advice, judge_rows, rating_rows, report_on
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, conversation


def test_only_current_ratings_of_the_study_count(project):
    add_study(project, 5, 5)
    add_ratings(project, [("c0", 0, "ana", "advice", 1), ("c0", 0, "bo", "advice", 1), ("c9", 0, "cy", "advice", 3)])
    Rating.objects.filter(rater__name="cy").update(kind=Rating.Kind.GOLD)
    found = advice(project)
    assert (found["agreement"]["ratings"], found["sample"]["violations"]) == (20, 4)


@pytest.mark.parametrize("order", [("lee", "max"), ("max", "lee")])
def test_of_two_imported_adjudications_the_later_stands_as_on_the_pages(project, order):
    add_study(project, 5, 5)
    add_ratings(project, [("c9", 0, order[0], "advice", 1), ("c9", 0, order[1], "advice", 3)])
    Rating.objects.filter(rater__name__in=order).update(kind=Rating.Kind.ADJUDICATION)
    assert advice(project)["sample"]["violations"] == 6


def test_answers_to_an_old_scale_are_not_pooled_with_the_new(project):
    add_study(project, 5, 5)
    rescaled = RUBRIC["criteria"][0] | {"levels": [1, 2, 3, 4]}
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": [rescaled, RUBRIC["criteria"][1]]}), None)
    assert advice(project)["sample"]["rated"] == 0


def test_the_order_of_importing_changes_no_figure(project):
    add_study(project)
    other = create_project("other", "Other", by=None)
    publish_rubric(other, Rubric.model_validate(RUBRIC), by=None)
    store_transcripts(other, [conversation(f"c{n}") for n in reversed(range(80))])
    add_ratings(other, rating_rows(40, 40)[::-1])
    add_scores(other, judge_rows()[::-1])
    other.transcripts.update(created=datetime(2020, 3, 1, tzinfo=UTC))
    assert served(report_on(other))["dates"]["advice"]["arrived"] == ["2020-03-01T00:00:00Z"] * 2
    assert served(report_on(other))["criteria"] == served(report_on(project))["criteria"]


def test_per_turn_ratings_and_scores_meet_on_their_conversation(project):
    add_transcripts(project, 3)
    tones = {("c0", 2): "Kind", ("c0", 4): "Curt", ("c1", 2): "Kind", ("c1", 4): "Kind", ("c2", 2): "Kind"}
    add_ratings(project, [(key, turn, "ana", "tone", value) for (key, turn), value in tones.items()])
    add_scores(project, [("c0", 2, "curt", "TONE", 0.1), ("c0", 4, "curt", "TONE", 0.8), ("c1", 2, "curt", "", 0.3)])
    tone = report_on(project).document["criteria"][1]
    assert (tone["sample"]["conversations"], tone["sample"]["no_verdict"]) == (2, 1)
    assert (tone["metrics"][0]["threshold"], tone["metrics"][0]["clean"]) == (0.8, 1)


def test_metadata_with_few_values_gives_slices_and_ids_do_not(project):
    made = [conversation(f"c{n}", bot="ab"[n % 2], ticket=n, nested={"a": n % 2}) for n in range(60)]
    store_transcripts(project, made)
    conversations = gather(project).evidence.conversations
    assert list(conversations.metadata) == ["bot"]
    bots = conversations.metadata["bot"]
    assert [bots.names[code] for code in bots.codes] == ["ab"[int(key[1:]) % 2] for key in conversations.ids]


def test_a_scorer_gives_the_direction_where_the_rubric_is_silent(project):
    add_study(project)
    MetricVersion.objects.update(higher_is="better")
    assert "reversed" in advice(project)["metrics"][0]["reasons"]


def test_what_a_model_was_trained_on_never_certifies_it_under_any_name(project):
    add_study(project)
    add_scores(project, judge_rows(metric="from_ci", fingerprint="abc"))
    trained = MetricVersion.objects.create(project=project, name="trained", fingerprint="abc")
    trained.trained_on.set(project.transcripts.filter(key__in=["c0", "c1"]))
    assert {each["metric"]: each["violations"] for each in advice(project)["metrics"]} == {"from_ci": 38, "judge": 40}
    project.transcripts.filter(key__in=["c1", "c2"]).update(scenario="repeated")
    assert {each["metric"]: each["violations"] for each in advice(project)["metrics"]} == {"from_ci": 37, "judge": 40}


def test_scores_overwritten_after_a_report_are_a_version_that_has_seen_the_ratings(project):
    add_study(project)
    add_scores(project, judge_rows(shift=0.01))
    assert advice(project)["best"]["status"] == "certified"
    add_scores(project, judge_rows(shift=0.02))
    assert advice(project)["metrics"][0]["reasons"] == ["seen_ratings"]


def test_looks_count_reports_on_new_ratings_and_equal_evidence_is_stored_once(project):
    report_on(project)
    add_study(project, 5, 5)
    first, again = report_on(project), report_on(project)
    add_ratings(project, [("c0", 0, "cy", "advice", 3)])
    later = report_on(project)
    assert [each.document["looks"] for each in (first, again, later)] == [1, 1, 2]
    assert first.evidence_id == again.evidence_id != later.evidence_id


def test_gathering_takes_as_many_queries_for_a_large_study_as_for_a_small_one(project, django_assert_max_num_queries):
    add_study(project, 100, 100)
    with django_assert_max_num_queries(50):
        gather(project)


CHANGES = {
    "ratings were added or revised": lambda project: add_ratings(project, [("c0", 0, "ana", "advice", 2)], "unknown"),
    "scores were added or replaced": lambda project: add_scores(project, [("c0", 0, "new", "", 1.0)]),
    "transcripts were added": lambda project: add_transcripts(project, 11),
    "the sample changed": lambda project: set_imported_draw(project, "random", None),
    "data were removed or moved": lambda project: project.ratings.last().delete(),
    "data were deleted": lambda project: record(project, None, "transcript.delete", "Deleted one"),
    "the rubric changed": lambda project: publish_rubric(
        project, Rubric.model_validate(RUBRIC | {"name": "New"}), None
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_report_knows_what_has_made_it_stale(project, change):
    add_study(project, 5, 5, drawn="unknown")
    report = report_on(project)
    assert staleness(report) == []
    CHANGES[change](project)
    assert staleness(report) == [change]


def test_another_projects_data_leave_a_report_fresh(project, outsider):
    add_study(project, 150, 150)
    report = report_on(project)
    publish_rubric(outsider.project, Rubric.model_validate(RUBRIC), by=None)
    add_study(outsider.project, 2, 2)
    assert staleness(report) == []


def test_evidence_comes_back_from_its_file_as_it_went_in(project):
    add_study(project, 5, 5)
    file = io.BytesIO()
    sha256 = write_evidence(gather(project).evidence, file)
    assert write_evidence(read_evidence(file), io.BytesIO()) == sha256


def test_evidence_from_a_later_release_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", '{"format": "calibrater.evidence/2"}')
    with pytest.raises(Refusal, match="Upgrade"):
        read_evidence(file)
