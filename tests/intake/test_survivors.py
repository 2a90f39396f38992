"""What stays of an old week was mostly chosen by score, so it must not pass for that week."""

import pytest
from django.utils import timezone

from annotate.ratings.draws import queue_chosen, queue_random
from annotate.ratings.models import Opened
from annotate.ratings.populations import Population, members_of
from annotate.ratings.progress import progress_of
from annotate.ratings.reach import reach_of, study_draw
from calibration.intake.models import Intake
from calibration.intake.retention import delete_aged, end_endless_draw
from calibration.monitoring import counting
from calibration.monitoring.models import Week
from calibration.monitoring.summary import slices
from calibration.reports.drawing import draw, drawable
from calibration.transfer.archive import export_archive, import_archive
from tests.monitoring.weeks import NOW, add_week, score, threshold
from tests.ratings.rating import rate_all, sample
from tests.study import add_ratings, add_scores


@pytest.fixture
def new(project, lead, monkeypatch):
    """Of an old week of ten, the three that were flagged stay: rated, with the raters, and read in the inbox."""
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    monkeypatch.setattr(counting, "thresholds_in_force", lambda project: [threshold()])
    old = add_week(project, 8, 10, channel="web")
    add_ratings(project, [("w8-0", 0, "ann", "advice", 3)], drawn="targeted")
    queue_chosen(project, None, [old["w8-1"]])
    Opened.objects.create(user=lead.user, transcript_id=old["w8-2"])
    project.transcripts.update(created=project.transcripts.first().time)
    end_endless_draw(project, None)
    Intake.objects.create(project=project, keep_days=30)
    pks = set(add_week(project, 1, 4, 1, channel="web").values())
    assert delete_aged(project) == 7
    return pks


def test_the_draw_of_all_transcripts_passes_them_by(project, new, rater, second_rater):
    queue_random(project, None)
    assert reach_of(study_draw(project, "all transcripts")).size == progress_of(project).not_started == 4
    rate_all(rater, second_rater)
    assert set(project.draws.get(drawn="random").places.values_list("transcript", flat=True)) == new
    assert progress_of(project).not_started == 0


def test_they_are_in_no_new_population_audit_or_band_even_in_an_archive(project, new, tmp_path):
    assert set(members_of(project, Population("web", {"channel": ["web"]}))) == new
    assert draw(project, None, 4, "judge").draw.bands == [1, 3, 0]
    (archive := tmp_path / "care.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("calibration.transfer.archive.read_capped", lambda *given, **options: None)
        assert len(drawable(import_archive("copy", archive, None).transcripts.all())) == 4


def test_an_import_cannot_call_them_random(project, new):
    add_ratings(project, [(key, 0, "bo", "advice", 1) for key in ("w8-2", "w1-0")])
    assert sample(project).draws[0].drawn == {min(new)}


def test_their_week_is_neither_sliced_nor_counted_again_by_them(project, new):
    counting.count_weeks(project, [threshold()])
    week = Week.objects.filter(criterion="advice").earliest("start")
    assert slices(week, "channel") == []
    score(project, ["w8-0", "w8-1", "w8-2"], 0)
    counting.count_weeks(project, [threshold(), threshold(criterion="tone")])
    week.refresh_from_db()
    assert (week.conversations, week.share) == (10, 0.3)


def test_a_week_that_was_not_scored_in_time_gets_no_share_from_them(project, new):
    add_scores(project, [(key, 0, "judge", "tone", 1) for key in ("w8-0", "w8-1")])
    counting.count_weeks(project, [threshold(criterion="tone")])
    week = Week.objects.filter(criterion="tone").earliest("start")
    assert (week.conversations, week.missing, week.share) == (10, 10, None)


def test_one_goes_once_nobody_has_it(project, new):
    Opened.objects.all().delete()
    assert delete_aged(project) == 1
    counting.count_weeks(project, [threshold()])
    assert Week.objects.filter(criterion="advice").earliest("start").conversations == 10
