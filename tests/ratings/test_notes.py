"""Free-text questions, and the page of all that raters have written."""

import pytest

from annotate.accounts.members import create_project
from annotate.ratings import answering
from annotate.ratings.answering import Submission
from annotate.ratings.models import Opened
from annotate.ratings.readings import send_to_read
from annotate.ratings.sheet import Answer
from annotate.refusals import BadFile
from annotate.rubrics.draft import RubricDraft, problems_in
from annotate.rubrics.versions import require_rubric
from calibration.reports.gathering import gather
from calibration.transfer.archive import export_archive, import_archive
from tests.files.saving import save
from tests.ratings.rating import HOME, address, answers, form, publish, rate, take
from tests.study import add_transcripts, seal_share
from tests.transfer.importing import bring
from tests.transfer.test_exports import exported

ASKED, NOTES = [{"id": "comments", "question": "What should it have said?"}], "/p/care/notes/"


@pytest.fixture
def ids(project):
    publish(project, free_text=ASKED)
    return add_transcripts(project, 2)


def texts(project):
    return list(project.ratings.filter(kind="text", current=True).values_list("rater__name", "criterion__key", "note"))


def write(member, text):
    assignment = take(member)
    answering.submit(member, assignment.pk, Submission(answers(), texts={"comments": text}))
    return assignment


def test_a_free_text_answer_is_optional_revisable_and_in_no_statistic(project, ids, rater, lead, browser_of):
    browser, field = browser_of(rater), f"n{require_rubric(project).text_ids['comments']}-0"
    url = address(page := browser.get(HOME))
    assert "What should it have said?" in page.text
    browser.post(url, form(project) | {field: ""})
    assert texts(project) == []
    browser.post(url, form(project) | {field: "<b>Call</b> a nurse"})
    assert browser.get(url).context["held"].fields[field] == "<b>Call</b> a nurse"
    assert {key: len(each.rater) for key, each in gather(project).evidence.ratings.items()} == {"advice": 1, "tone": 2}
    shown = browser_of(lead).get(f"/p/care/transcripts/{project.ratings.first().transcript_id}/")
    assert "&lt;b&gt;Call" in shown.text
    browser.post(url, form(project) | {field: ""})
    assert texts(project) == [("rater", "comments", "")]


def test_the_api_asks_and_takes_free_text_and_refuses_an_unknown_question(project, ids, rater, api_of):
    api = api_of(rater)
    offer = api.post("/api/v1/projects/care/queue/next").json()
    assert offer["free_text"] == ASKED
    url = f"/api/v1/assignments/{offer['assignment']}/submit"
    body = {"answers": [{"criterion": "advice", "value": 1}], "rest_fine": True}
    assert api.post(url, body | {"free_text": {"advice": "x"}}).status_code == 400
    assert not project.ratings.exists()
    api.post(url, body | {"free_text": {"comments": "Less"}})
    assert texts(project) == [("rater", "comments", "Less")]


def test_free_text_survives_an_export_and_an_archive(project, ids, rater, tmp_path):
    write(rater, "=1+1\n007")
    copy = create_project("copy", "Copy", by=None)
    publish(copy)
    add_transcripts(copy, 2)
    with pytest.raises(BadFile, match="no such free-text question"):
        bring(copy, tmp_path, "ratings", exported(project, "ratings"))
    publish(copy, free_text=ASKED)
    bring(copy, tmp_path, "ratings", exported(project, "ratings"))
    restored = import_archive("restored", save(tmp_path, b"".join(export_archive(project, None).chunks)), None)
    assert texts(copy) == texts(restored) == [("rater", "comments", "=1+1\n007")]
    assert require_rubric(restored).text_ids.keys() == {"comments"}


@pytest.mark.parametrize(
    "table",
    [
        "conversation_id,rater,advice,Comments\nc0,ana,1,Write to a@example.org\nc1,ana,2,\n",
        "conversation_id,rater,criterion,value\nc0,ana,advice,1\nc0,ana,comments,Write to a@example.org\n",
    ],
)
def test_free_text_comes_from_a_wide_or_long_table_and_is_masked(project, ids, tmp_path, table):
    bring(project, tmp_path, "ratings", table, mask=True)
    ((name, question, text),) = texts(project)
    assert (name, question, text[:9], "@" in text) == ("ana", "comments", "Write to ", False)
    assert not project.ratings.filter(kind="rating").exclude(note="").exists()


def test_the_editor_adds_and_removes_free_text_and_refuses_a_taken_name(project):
    draft = RubricDraft.of(require_rubric(project).rubric)
    draft.reshape("add_text", 0, 0)
    assert "free_text" not in draft.document()
    draft.free_text[0].question = "Anything else?"
    assert draft.document()["free_text"] == [{"id": "anything_else", "question": "Anything else?"}]
    draft.free_text[0].id = "Tone"
    assert [each.text for each in problems_in(draft)] == ["Two questions have the id 'Tone'. Rename one."]


def test_a_free_text_question_can_become_a_criterion_with_none_of_its_answers(project, ids, rater):
    write(rater, "Words")
    version = publish(project, more=[ASKED[0] | {"levels": [1, 2], "violation": {"any_of": [2]}}])
    assert not project.ratings.filter(criterion=version.criterion_ids["comments"]).exists()


def listed(browser, query=""):
    return [each.row.note for each in browser.get(NOTES + query).context["notes"]]


def test_one_page_lists_every_kind_of_note_by_question_and_rater(project, ids, rater, second_rater, lead, browser_of):
    send_to_read(project, None, [ids["c0"]])
    answering.submit(rater, take(rater).pk, Submission([Answer("first_look", 0, "problem", "Read")]))
    rated = write(rater, "Written").transcript_id
    noted = [Answer("advice", 0, "3", "Noted", "2:0:2"), *answers()[1:]]
    answering.submit(second_rater, take(second_rater).pk, Submission(noted))
    browser = browser_of(lead)
    assert listed(browser) == ["Noted", "Written", "Read"]
    assert listed(browser, "?rater=rater") == ["Written", "Read"]
    assert [listed(browser, f"?question={key}") for key in ("advice", "first_look")] == [["Noted"], ["Read"]]
    assert list(Opened.objects.values_list("transcript", flat=True)) == [rated]


def test_notes_leave_out_what_is_kept_for_certifying_or_the_lead_has_yet_to_rate(project, ids, rater, lead, browser_of):
    rate(lead), write(rater, "Both have rated"), write(rater, "The lead has not")
    browser = browser_of(lead)
    assert listed(browser) == ["Both have rated"]
    seal_share(project, 50)
    Opened.objects.all().delete()
    project.transcripts.update(position=0)
    assert listed(browser) == []
