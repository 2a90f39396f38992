"""A log that is imported again and again, and how long its conversations are kept."""

import json
from datetime import UTC, datetime

import pytest

from annotate.accounts.models import Project
from annotate.files.mapping import Mapping
from annotate.ratings.draws import queue_chosen, queue_random
from annotate.ratings.progress import progress_of
from annotate.refusals import BadFile
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.resuming import as_part
from annotate.transcripts.store import store_transcripts
from calibration.intake.models import Intake
from calibration.intake.retention import delete_aged
from calibration.intake.views import change_intake
from calibration.monitoring.models import Week
from calibration.transfer.exports.exporting import export_data
from tests.intake.sending import THEN
from tests.ratings.rating import rate_all
from tests.schedule import run_due
from tests.study import add_ratings, add_scores, add_transcripts, conversation
from tests.transfer.importing import bring, ratings_of, record_of, scores_of


@pytest.fixture
def send(project, tmp_path):
    def one(found, accept=(), **more):
        record = json.dumps(record_of(found) | more)
        return bring(project, tmp_path, "transcripts", record, mapping=Mapping(accept=accept)).transcripts.new

    return one


def test_a_dated_conversation_that_has_grown_is_a_further_part_and_its_ratings_stay(project, send):
    time = THEN.isoformat()
    send(conversation("c", 1), time=time)
    add_ratings(project, [("c", 0, "ann", "advice", 1)])
    assert [send(conversation("c", replies), time=time, scores={"judge": replies}) for replies in (2, 2, 1)] == [
        1,
        0,
        0,
    ]
    assert list(project.transcripts.order_by("pk").values_list("key", "length", "continues")) == [
        ("c", 2, ""),
        ("c~2", 4, "c"),
    ]
    assert [row[0] for row in ratings_of(project)] == ["c"]
    assert [(row[0], row[-1]) for row in scores_of(project)] == [("c~2", 2), ("c", 1)]
    with pytest.raises(BadFile, match="'c' is already stored with different messages"):
        send(Conversation("c", conversation("other", 3).messages), time=time)
    with pytest.raises(BadFile, match="would be tied to its longer text"):
        send(conversation("c", 3), time=time, ratings={"advice": 1})


def test_one_with_no_time_is_refused_by_name_until_its_user_says_that_it_has_grown(send):
    send(conversation("c", 1))
    with pytest.raises(BadFile, match=r"'c' is already stored with different messages.*--accept grown"):
        send(conversation("c", 2))
    assert send(conversation("c", 2), accept=["grown"]) == 1


def test_a_project_that_masks_does_so_unasked_and_still_knows_what_came_before(project, admin, browser_of, send):
    said = [{"role": "user", "content": "I am jo@example.org"}, {"role": "assistant", "content": "Hello"}]
    send(Conversation("before", said))
    assert browser_of(admin).post("/p/care/intake/", {"idle_minutes": 5, "masks": "on"}).status_code == 302
    project.refresh_from_db()
    assert [send(Conversation(key, said)) for key in ("before", "after")] == [0, 1]
    assert project.transcripts.get(key="after").opening == "I am [email]"


def test_too_short_a_time_to_keep_saves_nothing(admin, browser_of):
    page = browser_of(admin).post("/p/care/intake/", {"idle_minutes": 5, "masks": "on", "keep_days": 1}, follow=True)
    assert "Nothing was saved" in page.text
    assert not Project.objects.get().masks


def age(project):
    Intake.objects.get_or_create(project=project, keep_days=30)
    project.transcripts.update(time=THEN, created=THEN)


def keys(project):
    return set(project.transcripts.values_list("key", flat=True))


def test_old_conversations_go_unless_someone_has_them_and_their_weeks_still_count_them(project, send):
    ids = add_transcripts(project, 3)
    add_ratings(project, [("c0", 0, "ann", "advice", 1)], drawn="targeted")
    add_scores(project, [("c2", 0, "judge", "advice", 1)])
    queue_chosen(project, None, [ids["c1"]])
    age(project)
    store_transcripts(project, [Conversation("old-log", conversation("x").messages, time=THEN)])
    run_due("intake.expire")
    assert keys(project) == {"c0", "c1", "old-log"}
    assert Week.objects.get(criterion="advice").kept
    assert send(conversation("c2"), scores={"judge": 1}) == 0
    assert send(conversation("c2", 1)) == 1


def test_all_that_a_random_sample_was_drawn_from_stays(project):
    add_transcripts(project, 3)
    add_ratings(project, [("c0", 0, "ann", "advice", 1)])
    project.draws.update(created=THEN)
    store_transcripts(project, [conversation("later")])
    age(project)
    project.transcripts.filter(key="later").update(created=datetime(2024, 6, 1, tzinfo=UTC))
    assert (delete_aged(project), keys(project)) == (1, {"c0", "c1", "c2"})


def test_turning_deletion_on_ends_the_draw_that_would_take_in_and_keep_every_new_conversation(project, admin):
    add_transcripts(project, 3)
    assert "only what is drawn" in change_intake(project, admin.user, 30, False, 30)
    assert progress_of(project).not_started == 0
    queue_random(project, None)
    assert "only what is drawn" not in change_intake(project, admin.user, 5, False, 30)
    assert progress_of(project).not_started == 3


def test_a_draw_that_has_ended_keeps_none_that_came_later(project, rater):
    add_transcripts(project, 2)
    queue_random(project, None, planned=1)
    rate_all(rater)
    store_transcripts(project, [conversation("later")])
    rate_all(rater)
    age(project)
    assert (delete_aged(project), keys(project)) == (1, {"c0", "c1"})


def test_those_that_a_draw_has_yet_to_hand_out_stay(project):
    add_transcripts(project, 5)
    queue_random(project, None, planned=2)
    coming = set(project.transcripts.order_by("position").values_list("key", flat=True)[:2])
    age(project)
    assert (delete_aged(project), keys(project)) == (3, coming)


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx"])
def test_a_time_with_no_zone_is_in_the_projects_and_survives_an_export(project, outsider, tmp_path, format):
    project.time_zone = "America/New_York"
    whole = Conversation("c", conversation("c").messages, time=THEN.replace(tzinfo=None))
    store_transcripts(project, [as_part(whole, "c~2")])
    exported = b"".join(export_data(project, "transcripts", None, format=format).chunks)
    bring(outsider.project, tmp_path, "transcripts", exported)
    copy = outsider.project.transcripts.get()
    assert (copy.time, copy.continues, copy.metadata) == (THEN.replace(hour=13), "c", {"continues": "c"})
