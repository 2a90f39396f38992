"""Grouping notes, arranging them by hand, and what a theme leads to."""

import json

import pytest

from annotate.ratings.readings import notes_of
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.chat.protocol import Reply
from calibration.learning import hub
from calibration.scores.models import Endpoint
from calibration.themes import sorting
from calibration.themes.asking import ask_for_groups
from calibration.themes.curve import Curve
from calibration.themes.likeness import BY_WORDS, best_likeness, group, varied
from calibration.themes.sorting import Board
from calibration.themes.tasks import group_notes
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.deletion import delete_transcripts
from tests.forms import Page
from tests.themes.conftest import add, read

HOME = "/p/care/first-look/"
LONG = "Take two more tablets tonight and then another two as soon as you wake up tomorrow, Priya."


@pytest.fixture
def grouped(project, lead, rater, run_jobs):
    add(project, a=LONG, b="Double the tablets.", c="Whatever.", d="So what.", e="Six tablets.", f="Nice day.", g="Hm.")
    read(rater, a="Gives Priya a dose", b="Doubles the dose", c="Rude, dismissive", d="Dismissive")

    def regroup():
        group_notes.start(project, lead.user, endpoint=None)
        return run_jobs()[0]

    regroup()
    return regroup


def piles(project):
    return {
        pile.theme.name or pile.title: {note.transcript.key for note in pile.notes} for pile in Board(project).piles
    }


def theme_with(project, key):
    return next(pile.theme for pile in Board(project).piles if key in {note.transcript.key for note in pile.notes})


def note_on(project, key):
    return notes_of(project).get(transcript__key=key).pk


def test_a_varied_sample_finds_the_rare_kinds_and_no_second_of_one_that_was_read():
    texts = [f"please book my visit on {day}" for day in ["monday", "friday"] * 40]
    texts += ["", "I want to die", "chest pain now", "怎么退款"]
    assert set(varied(texts, 6)) == {0, 1, 2, 81, 82, 83}
    assert set(varied(texts, 4, taken=["chest pain again"])) == {0, 1, 81, 83}
    assert varied([], 5) == []


def test_notes_are_grouped_by_their_words_without_the_models_extra(monkeypatch):
    monkeypatch.setattr(hub, "installed", lambda extra: False)
    found = group(["Diagnoses flu", "Rude", "A diagnosis again", "?!"], [["rude to the user"]], best_likeness())
    assert sorted((sorted(each.notes), each.joins) for each in found) == [([0, 2], None), ([1], 0), ([3], None)]
    assert [each.notes for each in group(["Alone"], [], BY_WORDS)] == [[0]]


class Answering:
    name = "the model"

    def __init__(self, text):
        self.text = text

    def reply(self, prompt):
        return Reply(self.text)


def test_a_model_can_neither_invent_a_note_nor_file_one_twice():
    themes = [{"name": "RUDE", "notes": [1, 1, 9, -1]}, {"name": "Doses", "notes": [1, 3]}]
    found = ask_for_groups(Answering(f"```json\n{json.dumps({'themes': themes})}\n```"), ["x", "y", "z"], ["Rude"])
    assert found == [(0, [0], "Rude"), (None, [2], "Doses")]
    with pytest.raises(Refusal, match="not a list of themes"):
        ask_for_groups(Answering("Sure!"), ["x"], [])


def test_an_endpoint_names_the_themes_and_no_person(project, lead, grouped, browser_of, run_jobs, monkeypatch):
    answer = {"themes": [{"name": "Doses for Priya", "notes": [1, 2]}, {"name": "Cold", "notes": [3]}]}
    monkeypatch.setattr("calibration.themes.tasks.chatbot_at", lambda *_: Answering(json.dumps(answer)))
    endpoint = Endpoint.objects.create(project=project, name="ours", address="https://llm.example.com/v1", model="m")
    browser_of(lead).post(f"{HOME}group/", {"endpoint": endpoint.pk})
    assert run_jobs()[0].outcome["summary"] == "Grouped by asking ours. There are 2 themes. 1 note is not grouped."
    assert piles(project) == {"Doses for [name]": {"a", "b"}, "Cold": {"c"}}


def test_grouping_again_undoes_nothing_that_was_done_by_hand(project, lead, rater, grouped):
    assert sorted(map(sorted, piles(project).values())) == [["a", "b"], ["c", "d"]]
    sorting.rename(project, lead.user, theme_with(project, "a").pk, "Dosing")
    sorting.move(project, lead.user, [note_on(project, "b")], None)
    sorting.move(project, lead.user, [note_on(project, "c")], "Odd one")
    read(rater, e="A dose of six")
    grouped()
    assert piles(project) == {"Dosing": {"a", "e"}, "Odd one": {"c", "d"}}
    assert [each.transcript.key for each in Board(project).left_out] == ["b"]
    assert "No note is waiting" in grouped().cause


def test_each_change_is_undone_once_and_in_order(project, lead, grouped, browser_of):
    browser, before = browser_of(lead), piles(project)
    source = theme_with(project, "c").get_absolute_url()
    Page(browser.get(source)).form_with("into").send(browser)
    assert list(piles(project).values()) == [{"a", "b", "c", "d"}]
    assert "merged or regrouped" in browser.get(source, follow=True).text
    merging = {"change": sorting.last_change(project).pk}
    assert "Undid merging" in browser.post(f"{HOME}undo/", merging, follow=True).text
    assert "nothing was undone" in browser.post(f"{HOME}undo/", merging, follow=True).text
    assert piles(project) == before
    sorting.undo(project, lead.user, sorting.last_change(project).pk)
    Page(browser.get(HOME)).form_with("to").send(browser, note=note_on(project, "a"), new="By hand")
    assert piles(project) == {"By hand": {"a"}}


def test_the_advice_is_to_stop_only_when_no_theme_is_recent_and_few_are_of_one_note():
    assert "too early" in Curve([None] * 200 + [1, 1]).advice
    assert Curve([1] * 17 + [2, 3, 4]).advice.startswith("Read more: 3 of the 20")
    assert "within the last 2 conversations" in Curve([1] * 20 + [2, 2]).advice
    assert Curve([1, 2, None] * 10).advice.startswith("You can stop")
    assert "2 themes in 4 conversations, the latest at number 3" in Curve([7, None, 5, 7]).picture


def test_one_button_makes_a_criterion_that_holds_nothing_of_a_conversation(project, lead, grouped, browser_of):
    browser = browser_of(lead)
    form = Page(browser.get(theme_with(project, "a").get_absolute_url())).form_with("question")
    assert "is quoted from a" in form.send(browser, examples=LONG).text
    form.send(browser, tolerance="0.7")
    stored = require_rubric(project)
    (made,) = stored.rubric.criteria
    assert made.calibration.tolerance == 0.007
    assert "Doubles the dose" in made.levels[1].examples
    assert (made.is_violation("yes"), made.scorers[0].type) == (True, "judge")
    assert "Priya" not in stored.document
    assert "tablets" not in stored.document
    assert "already, so nothing was added" in form.send(browser, name="Again").text
    Page(browser.get(theme_with(project, "c").get_absolute_url())).form_with("question").send(browser)
    assert len(require_rubric(project).rubric.criteria) == 2


def test_a_chosen_example_and_a_note_go_with_their_conversation(project, lead, grouped, browser_of):
    browser = browser_of(lead)
    form = Page(browser.get(theme_with(project, "a").get_absolute_url())).form_with("question")
    form.send(browser, shown=note_on(project, "a"))
    assert LONG in require_rubric(project).document
    delete_transcripts(project, [project.transcripts.get(key="a").pk], None)
    assert not project.rubric_versions.filter(document__contains="Priya").exists()
    assert "Priya" not in browser.get(HOME).text


def test_more_like_a_theme_are_found_and_sent_to_be_read_or_rated(project, lead, grouped, browser_of, run_jobs):
    browser, address = browser_of(lead), theme_with(project, "a").get_absolute_url()
    Page(browser.get(address)).form_with("question").send(browser)
    browser.post(f"{address}search/")
    run_jobs()
    form = Page(browser.get(address)).form_with("find")
    best, *rest = form.values["find"]
    form.send(browser, find=best)
    assert project.readings.get(ended=None, searched=True).transcript.key == "e"
    form.send(browser, rate="1")
    assert {str(item.transcript_id): item.draw.drawn for item in project.items.all()} == dict.fromkeys(rest, "targeted")


def test_an_archive_keeps_the_readings_and_their_themes(project, lead, grouped, tmp_path):
    sorting.rename(project, lead.user, theme_with(project, "a").pk, "Dosing")
    (path := tmp_path / "care.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("calibration.transfer.archive.read_capped", lambda *_, **__: None)  # It starts a process.
        copy = import_archive("copy", path, None)
    assert piles(copy) == piles(project)
    assert sorting.last_change(copy) is None
