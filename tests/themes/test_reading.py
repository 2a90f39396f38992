"""The first look on the rating page, and what it may and may not do to a certificate."""

from datetime import timedelta

from django.utils import timezone

from annotate.ratings.answering import skip
from annotate.ratings.draws import change_settings, queue_random
from annotate.ratings.models import Assignment, Rating
from annotate.ratings.queue import Wait, avoid_topics, next_work
from annotate.ratings.quick_pass import timings_of
from annotate.ratings.reach import ahead_of, study_draw
from annotate.ratings.readings import first_look_of, notes_of, send_to_read, stop_reading
from annotate.ratings.withheld import withheld
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.analysis.certificate import MetricScores
from calibration.reports.learning_set import LearningSet, set_aside
from calibration.themes.criteria import make_criterion
from calibration.themes.sampling import varied_sample
from calibration.themes.sorting import Board, move
from tests.forms import Page
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, conversation
from tests.themes.conftest import add, read, read_next

RATE = "/p/care/rate/"


def test_one_step_gives_each_reader_other_conversations_with_no_rubric(project, lead, rater, browser_of, run_jobs):
    add(project, a="Rest.", b="Walk.", c="Sleep.", copy="Sleep.")
    leads, raters = browser_of(lead), browser_of(rater)
    start = Page(leads.get("/p/care/first-look/")).form_with("size")
    assert start.values["size"] == ["2"]  # Most are kept to certify.
    start.send(leads, size=100)
    assert run_jobs()[0].outcome["summary"] == "Sent 3 conversations to be read."
    sheet = Page(raters.get(RATE)).form_with("rubric")
    assert read_next(lead) != next_work(rater).work.transcript

    assert "write a note, or quote a line" in sheet.send(raters, **{"a0-0": "problem"}).text
    assert raters.post(f"{sheet.action}draft/", {"n0-0": "Too cu"}).status_code == 204
    assert "Too cu" in raters.get(RATE).text
    raters.post(f"{sheet.action}flag/", {"urgent": "on"})
    sheet.send(raters, base="", **{"a0-0": "problem", "n0-0": "Too curt", "q0-0": "1:0:3"})
    assert [(each.note, each.quoted, each.rater.name) for each in notes_of(project)] == [("Too curt", "Can", "rater")]
    assert project.flags.get().urgent

    Page(raters.get(sheet.action)).form_with("rubric").send(raters, **{"a0-0": "fine"})
    read_next(rater)
    assert "Nothing more to read" in raters.get(RATE).text
    look = first_look_of(project)
    assert (look.read, look.waiting, look.problems) == (3, 0, 0)
    assert look.seconds_each is not None
    assert timings_of(project).full.seconds_each is None
    assert not Rating.objects.exists()


def test_a_sample_leaves_most_scenarios_to_certify_unless_it_needs_them(project):
    store_transcripts(project, [conversation(f"c{number}", 1) for number in range(24)])
    for number, transcript in enumerate(project.transcripts.all()):
        project.transcripts.filter(pk=transcript.pk).update(scenario=f"s{number % 6}")
    for size, scenarios in [(6, 2), (9, 3)]:
        chosen = project.transcripts.filter(pk__in=varied_sample(project, size))
        assert (len(chosen), len({each.scenario for each in chosen})) == (size, scenarios)


def test_readers_keep_their_opt_outs_warnings_and_daily_cap(project, rater, second_rater, browser_of):
    send_to_read(project, None, add(project, a="About grief.", b="Walk.", c="Rest.").values())
    change_settings(project, None, {"topic_rules": {"loss": ["grief"]}, "daily_cap": 1})
    avoid_topics(rater, ["loss"])
    assert read_next(rater).key == "b"
    assert next_work(rater).work == Wait.DAILY_CAP
    assert "Before you read this one" in browser_of(second_rater).get(RATE).text


def test_a_reading_that_comes_after_its_lease_or_after_a_stop_is_kept(project, rater, second_rater):
    send_to_read(project, None, add(project, a="Rest.", b="Walk.").values())
    Assignment.objects.filter(pk=next_work(rater).work.pk).update(expires=timezone.now() - timedelta(minutes=1))
    assert read_next(second_rater, "Curt").key == "a"
    assert stop_reading(project, None) == 1
    assert read_next(rater, "Vague").key == "a"
    assert {each.note for each in notes_of(project)} == {"Curt", "Vague"}


def test_a_random_draw_is_the_same_after_a_first_look(project, rater):
    add_transcripts(project, 12)
    order = list(ahead_of(study_draw(project, "all transcripts")))
    read(rater, **{order[0].key: "Wrong", order[5].key: "Wrong too"})
    publish_rubric(project, Rubric.model_validate(RUBRIC), None)
    assert list(ahead_of(queue_random(project, None).draw)) == order
    work = next_work(rater).work
    assert (work.transcript, work.kind) == (order[0], Rating.Kind.RATING)


def test_what_a_reader_skipped_is_not_given_to_them_to_rate(project, rater):
    send_to_read(project, None, add_transcripts(project, 1).values())
    skip(rater, next_work(rater).work.pk)
    publish_rubric(project, Rubric.model_validate(RUBRIC), None)
    assert next_work(rater).work == Wait.ALL_DONE


def test_no_later_judge_certifies_on_what_was_read_though_the_sample_holds_it(project, lead):
    add_transcripts(project, 12)
    read(lead, c0="Scolds", c1="Scolds again", c7="")
    move(project, lead.user, [each.pk for each in notes_of(project)], "Scolds")
    theme = Board(project).piles[0].theme
    made = make_criterion(project, None, theme.pk, name="Scolds", question="", examples="", shown=[])
    document = project.rubric_versions.get().rubric.as_document()
    document["criteria"].append(document["criteria"][0] | {"id": "by_hand"})
    publish_rubric(project, Rubric.model_validate(document), None)
    for key in (made.id, "by_hand"):
        add_ratings(project, [(f"c{n}", 0, "ann", key, "yes" if n < 5 else "no") for n in range(12)])
        add_scores(project, [(f"c{n}", 0, "judge", key, float(n < 5)) for n in range(12)])

    for key in (made.id, "by_hand"):
        study = LearningSet(project, key).study
        scores, ids = MetricScores(study, study.versions[0]), study.evidence.conversations.ids
        assert study.sample.members.all()
        assert {ids[row] for row in (~scores.eligible).nonzero()[0]} == {"c0", "c1", "c7"}
        assert {ids[row] for row in scores.chosen.nonzero()[0]} == {"c0", "c1"}  # A miss of these still counts.
    assert {"c0", "c1", "c7"} <= {each.transcript.key for each in set_aside(project, made.id, None).examples()}
    assert not withheld(project).filter(key__in=["c0", "c1", "c7"]).exists()
