import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from annotate.accounts.activity import record
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.reports.access import staleness
from calibration.reports.calibrating import check_replay, evidence_of
from calibration.reports.gathering import gather
from calibration.reports.history import History
from calibration.reports.learning_commands import learning_set
from calibration.reports.learning_set import LearningSet, send_back, set_aside
from calibration.reports.origins import record_origin
from calibration.reports.outlook import outlook
from calibration.reports.sealing import can_still_seal, sealed_transcripts
from calibration.reports.wording.scope import disclosures
from calibration.scorers.scoring import recipes_of
from calibration.scores.versions import record_version
from calibration.transfer.archive import export_archive
from calibration.transfer.deletion import delete_transcripts
from calibration.transfer.exports.exporting import export_data
from tests.forms import Page
from tests.reports.studies import advice, judge_rows, rating_rows, report_on, words
from tests.reports.test_looks import moved
from tests.study import add_ratings, add_scores, add_transcripts, conversation, seal_share

VIOLATIONS, CLEAN = 66, 40
EXPLORER = "/p/care/reports/1/criteria/1/metrics/1/explore/?list=missed&threshold=0.5"


def rubric_with(project, **options):
    document = require_rubric(project).rubric.as_document()
    document["criteria"][0]["scorers"] = [{"type": "judge", **options}]
    return Rubric.model_validate(document)


def recipe(project, instructions):
    return recipes_of(rubric_with(project, instructions=instructions))["judge", "advice"]


def make(project, instructions, parent="first", by_hand=False):
    made, before = recipe(project, instructions), recipe(project, parent)
    record_origin(project, "advice", made.digest, parent=before.digest, by_hand=by_hand)


def use(project, instructions, name="judge", rows=None):
    publish_rubric(project, rubric_with(project, instructions=instructions), None)
    fingerprint = f"{name}{instructions}".encode().hex()[-16:]
    record_version(project, name, fingerprint, "worse", recipe(project, instructions))
    add_scores(project, [(*row[:5], fingerprint) for row in rows or judge_rows(VIOLATIONS, CLEAN, name)])


def newest(project):
    return advice(project)["metrics"][-1]


def outlook_of(project, parent="first", by_hand=True):
    return outlook(LearningSet(project, "advice"), recipe(project, parent).digest, by_hand=by_hand)


def keys(found):
    return {each.conversation.id for each in found.examples()}


@pytest.fixture
def rated(project):
    add_transcripts(project, VIOLATIONS + CLEAN)
    add_ratings(project, rating_rows(VIOLATIONS, CLEAN))
    return project


@pytest.fixture
def scored(rated):
    """By a judge that takes every other violation for clean."""
    values = [n % 2 for n in range(VIOLATIONS)] + [0] * CLEAN
    use(rated, "first", rows=[(f"c{n}", 0, "judge", "advice", value) for n, value in enumerate(values)])
    return rated


def test_what_the_job_makes_is_certified_on_the_rest_though_its_misses_were_read(scored, lead, browser_of, tmp_path):
    assert advice(scored)["metrics"][0]["status"] == "unusable"
    assert browser_of(lead).get(EXPLORER).context["rows"]
    promised, by_hand = outlook_of(scored, by_hand=False), outlook_of(scored)
    assert (promised.can_certify, by_hand.can_certify, "use Improve" in str(by_hand)) == (True, False, True)
    found = set_aside(scored, "advice", None)
    make(scored, "second"), use(scored, "second")
    criterion = advice(scored)
    second = criterion["metrics"][1]
    assert (second["status"], second["violations"]) == ("certified", promised.violations)
    assert second["violations"] + second["clean"] == VIOLATIONS + CLEAN - second["learned_from"]
    assert f"learn from {len(found)} rated" in disclosures(criterion, second)[0]
    there = newest(moved(scored, tmp_path))
    assert [there[key] for key in ("status", "violations")] == ["certified", promised.violations]


def test_only_reading_beside_scores_spoils_an_edit_by_hand_even_of_what_was_opened_before(rated, lead):
    first, second = rated.transcripts.values_list("pk", flat=True)[:2]
    record_opened(lead.user, [first])
    use(rated, "first")
    record_opened(lead.user, [second], ratings_only=True)
    assert outlook_of(rated).can_certify
    record_opened(lead.user, [first])
    assert not outlook_of(rated).can_certify


def test_a_second_version_by_the_job_uses_up_no_more_and_is_certified_under_any_name(scored):
    report_on(scored)
    first = keys(set_aside(scored, "advice", None))
    make(scored, "second"), use(scored, "second")
    report_on(scored)
    assert keys(set_aside(scored, "advice", None)) == first
    make(scored, "third", parent="second"), use(scored, "third", name="renamed")
    assert (newest(scored)["status"], newest(scored)["learned_from"]) == ("certified", len(first))
    check_replay(report_on(scored))


def test_after_a_report_an_edit_on_the_page_certifies_and_one_in_the_rubric_taints_its_children(scored):
    report = report_on(scored)
    assert outlook_of(scored).can_certify
    set_aside(scored, "advice", None)
    assert not staleness(report)
    make(scored, "by hand", by_hand=True), use(scored, "by hand")
    use(scored, "in yaml")
    make(scored, "in yaml")
    make(scored, "its child", parent="in yaml"), use(scored, "its child")
    seen = ["seen_ratings" in each["reasons"] for each in advice(scored)["metrics"]]
    assert seen == [False, False, True, True]
    assert "a version from before that edit" in str(outlook_of(scored, "in yaml"))


def test_the_rest_stays_out_of_sight_until_a_lead_opens_it_which_spares_only_earlier_edits(scored, lead, browser_of):
    found, browser = set_aside(scored, "advice", None), browser_of(lead)
    assert sealed_transcripts(scored).count() == VIOLATIONS + CLEAN - len(found)
    report_on(scored)
    page = browser.get(EXPLORER)
    assert set() < {row["transcript"].key for row in page.context["rows"]} <= keys(found)
    make(scored, "before", by_hand=True)
    assert "are now open" in words(Page(page).form_with("seen").send(browser, follow=True))
    make(scored, "after", by_hand=True), make(scored, "a child", parent="after")
    for instructions in ("before", "after", "a child"):
        use(scored, instructions)
    assert ["seen_ratings" in each["reasons"] for each in advice(scored)["metrics"][1:]] == [False, True, True]


def test_a_judge_revised_outside_is_certified_on_the_rest_even_under_its_old_label(rated):
    add_scores(rated, [(*row[:4], 0.5) for row in judge_rows(VIOLATIONS, CLEAN)])
    result = CliRunner().invoke(learning_set, ["care", "advice"])
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert {(len(row["answers"]), row["scores"][0]["value"]) for row in rows} == {(2, 0.5)}
    assert "can be certified" in result.stderr
    add_scores(rated, judge_rows(VIOLATIONS, CLEAN))
    assert [newest(rated)[key] for key in ("status", "learned_from")] == ["certified", len(rows)]


def test_exported_ratings_are_whole_and_in_view_from_then_on(scored, lead, browser_of, tmp_path):
    assert "can be certified" in words(
        browser_of(lead).post("/p/care/reports/learning-set/", {"criterion": "advice"}, follow=True)
    )
    assert "stay out of sight here" in words(browser_of(lead).get("/p/care/export/"))
    kept = sealed_transcripts(scored).count()
    assert moved(scored, tmp_path).ratings.count() == scored.ratings.count()
    assert (outlook_of(scored).can_certify, outlook_of(scored, by_hand=False).can_certify) == (False, True)
    assert sealed_transcripts(scored).count() == kept > 0


@pytest.mark.parametrize("way", ["ratings", "verdicts", "archive", "list", "0.1.0"])
def test_ratings_that_have_left_cannot_be_sealed_however_the_log_words_it(scored, lead, api_of, way):
    export_data(scored, "scores", None)
    assert can_still_seal(scored)
    if way == "list":
        api_of(lead).get("/api/v1/projects/care/ratings?page_size=1")
    elif way != "0.1.0":
        export_archive(scored, None) if way == "archive" else export_data(scored, way, None)
    scored.activity_entries.update(summary="Reworded")
    if way == "0.1.0":
        record(scored, None, "data.export", "Exported the ratings as csv")
    assert not can_still_seal(scored)


def test_a_list_of_ratings_counts_only_its_own_page_as_seen_and_opens_nothing(scored, lead, api_of):
    set_aside(scored, "advice", None)
    kept, before = sealed_transcripts(scored).count(), outlook_of(scored).violations
    response = api_of(lead).get("/api/v1/projects/care/ratings?page_size=20")
    assert "kept for certifying" in response["Calibrater-Warning"]
    assert before - 20 <= outlook_of(scored).violations < before
    assert sealed_transcripts(scored).count() == kept


@pytest.mark.parametrize(("deletes", "prefix", "added"), [(True, "c", " masked"), (True, "x", ""), (False, "x", "")])
def test_a_conversation_that_was_seen_is_not_new_when_it_is_imported_again(scored, deletes, prefix, added):
    old = scored.transcripts.get(key="c0")
    since, messages = History(scored).in_view[old.pk], old.as_conversation().messages
    if deletes:
        delete_transcripts(scored, [old.pk], None)
    again = Conversation(f"{prefix}0", [each | {"content": each["content"] + added} for each in messages])
    store_transcripts(scored, [again])
    add_ratings(scored, [(again.id, 0, "ana", "advice", 3)])
    assert History(scored).in_view[scored.transcripts.get(key=again.id).pk] == since


def test_a_question_under_a_new_id_keeps_what_reports_have_shown(scored):
    report_on(scored)
    document = require_rubric(scored).rubric.as_document()
    document["criteria"][0]["id"] = "tips"
    publish_rubric(scored, Rubric.model_validate(document), None)
    assert "tips" in History(scored).shown


def test_deleting_a_learned_conversation_and_importing_it_again_launders_nothing(scored):
    learned = next(set_aside(scored, "advice", None).examples())
    make(scored, "second"), use(scored, "second")
    delete_transcripts(scored, [learned.transcript.pk], None)
    store_transcripts(scored, [replace(learned.conversation, id="again")])
    evidence = gather(scored).evidence
    assert evidence.metrics[-1].learned["advice"][evidence.conversations.ids.index("again")]


def test_chosen_conversations_are_learned_from_and_with_enough_of_them_no_random_one_is(rated):
    chosen = {f"x{n}": 3 if n < 20 else 1 for n in range(40)}
    store_transcripts(rated, [conversation(key) for key in chosen])
    add_ratings(rated, [(key, 0, "ana", "advice", value) for key, value in chosen.items()], "targeted")
    assert keys(set_aside(rated, "advice", None)) == chosen.keys()
    assert send_back(rated.transcripts.get(key="x0"), "advice", None).new == 1
    with pytest.raises(Refusal, match="not set aside"):
        send_back(rated.transcripts.get(key="c0"), "advice", None)


def test_a_scenarios_repeats_and_copies_of_a_text_go_together(project):
    made = [
        replace(conversation(f"c{n // 2}", scenario=f"s{(n + 1) // 2}" * (n % 4 in (1, 2))), id=f"c{n}")
        for n in range(80)
    ]
    store_transcripts(project, made)
    add_ratings(project, rating_rows(60, 20))
    clusters = {(int(e.conversation.id[1:]) // 4, e.cluster) for e in set_aside(project, "advice", None).examples()}
    assert 4 * len(clusters) == len(LearningSet(project, "advice")) > 0


def test_a_share_that_was_sealed_by_hand_gives_nothing_to_learn_from(rated):
    seal_share(rated, 50)
    sealed = set(sealed_transcripts(rated).values_list("key", flat=True))
    assert sealed.isdisjoint(keys(found := set_aside(rated, "advice", None)))
    assert (len(found) > 0, sealed_transcripts(rated).count()) == (True, len(sealed))


def test_a_conversation_that_a_judge_quotes_never_certifies_it_nor_stays_in_a_report(rated):
    rubric = rubric_with(rated, examples=[{"conversation": "c0", "text": "quoted words"}])
    publish_rubric(rated, rubric, None)
    record_version(rated, "judge", "v1", "worse", recipes_of(rubric)["judge", "advice"])
    add_scores(rated, judge_rows(VIOLATIONS, CLEAN, fingerprint="v1"))
    report = report_on(rated)
    assert report.document["criteria"][0]["metrics"][0]["violations"] == VIOLATIONS - 1
    assert "quoted words" not in evidence_of(report).rubric.model_dump_json()
