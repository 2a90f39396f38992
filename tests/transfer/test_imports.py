import gzip

import pytest

from annotate.accounts.models import ActivityEntry, Project
from annotate.ratings.models import Draw, Rater, Rating
from annotate.refusals import BadFile
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.scores.models import StoredScore
from calibration.transfer.imports import importing, staging
from tests.files.saving import json_lines, save, workbook
from tests.study import RUBRIC, add_ratings, add_transcripts, conversation
from tests.transfer.importing import HEADER, bring, ratings_of, record_of, scores_of

CLEAN = f"{HEADER}c0,,Zoë,advice,3\nc1,,Zoë,advice,1\n"
RATINGS = [("c0", 0, "Zoë", "advice", "3"), ("c1", 0, "Zoë", "advice", "1")]
TRANSCRIPTS = json_lines(*(record_of(conversation(f"c{number}")) for number in range(5)))


@pytest.fixture
def study(project):
    add_transcripts(project, 2)
    return project


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        "conversation_id;rater;criterion;value\nc0;Zoë;advice;3,0\nc1;Zoë;advice;1,0\n",
        f"Ratings, March\n\n{CLEAN}",
        "Study: March\nBy: Zoë\nid,rater,advice\nc0,Zoë,3\nc1,Zoë,1",
        ",Conversation ID,Rater,Criterion,Value\n0,c0,Zoë,ADVICE,3.0\n1,c1,zoë,Advice,1.0\n",
        "Unnamed: 0,Ticket,Annotator,Advice\n0,c0,Zoë,a lot\n1,c1,Zoe\u0308,None\n",
        workbook(a=[["Ratings"], ["Case", "rater", "advice"], ["c0", "Zoë", 3], ["c1", "Zoë", "none"]]),
        json_lines({"id": "c0", "rater": "Zoë", "advice": 3}, {"id": "c1", "rater": "Zoë", "advice": 1.0}),
    ],
    ids=["utf-16", "bom", "cp1252", "semicolons", "title", "details", "index", "wide", "workbook", "json lines"],
)
def test_ratings_give_the_clean_files_result_however_they_were_saved(study, tmp_path, content):
    bring(study, tmp_path, "ratings", content)
    assert ratings_of(study) == RATINGS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2.02410E+19,,ana,advice,1", "a spreadsheet has rounded"),
        ("c9,,ana,advice,1", "no transcript 'c9'"),
        ("c0,,ana,advise,1", "no criterion 'advise'. Use one of advice, tone"),
        ("c0,,ana,advice,7", "'7' is not an answer to advice. Use 1, 2, 3 or n/a"),
        ("c0,,ana,advice,", "is empty"),
        ("c0,,,advice,1", "the rater is empty"),
        ("c0,1,ana,tone,Kind", "turn 1 of c0 is not an assistant turn.*2, 4"),
        ("c0,,ana,tone,Kind", "no turn is given"),
        ("c0,2,ana,advice,1", "whole conversation"),
    ],
)
def test_a_bad_row_in_any_file_stores_nothing_and_gets_its_line_and_cause(study, tmp_path, row, message):
    with pytest.raises(BadFile, match=f"file 2, line 4: .*{message}"):
        bring(study, tmp_path, "ratings", CLEAN, f"{CLEAN}{row}\n")
    assert not Rating.objects.exists()
    assert not Rater.objects.exists()


def test_ignored_columns_are_listed_and_a_column_can_be_tied_to_a_criterion(study, tmp_path):
    content = "id,How much advice?,mood\nc0,3,x\nc1,1,y\n"
    findings = bring(study, tmp_path, "ratings", content, rater="Zoë", columns={"advice": "How much advice?"})
    assert ratings_of(study) == RATINGS
    assert findings.notes == ["Ignored columns: mood."]


def test_two_columns_that_could_both_be_the_id_are_asked_about(study, tmp_path):
    with pytest.raises(BadFile, match="both left and right hold ids"):
        bring(study, tmp_path, "ratings", "left,right,advice\nc0,c1,3\n", rater="ana")


def test_the_later_of_two_answers_stands_and_the_earlier_is_kept(study, tmp_path):
    assert "Repeated ratings: 1." in bring(study, tmp_path, "ratings", f"{CLEAN}c0,,Zoë,advice,2\n").notes[0]
    assert [row[-1] for row in ratings_of(study)] == ["1", "2"]
    assert ratings_of(study, current=False) == RATINGS[:1]


def test_importing_a_file_again_changes_nothing_and_undoes_no_correction(study, tmp_path):
    scores = "id,metric,value\nc0,m,0.5\n"
    for kind, first, correction in [
        ("ratings", CLEAN, f"{HEADER}c0,,Zoë,advice,2"),
        ("scores", scores, f"{scores}c0,m,1"),
    ]:
        bring(study, tmp_path, kind, first)
        bring(study, tmp_path, kind, correction)
        before = ratings_of(study), scores_of(study), Rating.objects.count(), ActivityEntry.objects.count()
        assert bring(study, tmp_path, kind, gzip.compress(first.encode())).seen_before
        assert (ratings_of(study), scores_of(study), Rating.objects.count(), ActivityEntry.objects.count()) == before


def test_two_raters_may_hand_in_identical_files(study, tmp_path):
    for name in ("ana", "bo"):
        bring(study, tmp_path, "ratings", "id,advice\nc0,1\n", rater=name)
    assert [row[2] for row in ratings_of(study)] == ["ana", "bo"]


def test_skipped_rows_are_stored_once_they_can_be(study, tmp_path):
    content = f"{CLEAN}c4,,Zoë,advice,2\n"
    assert bring(study, tmp_path, "ratings", content, skip_invalid=True).problem_count == 1
    assert ratings_of(study) == RATINGS
    bring(study, tmp_path, "transcripts", TRANSCRIPTS)
    assert bring(study, tmp_path, "ratings", content).ratings.new == 1


def test_an_import_that_died_halfway_is_completed_with_nothing_doubled(study, tmp_path, monkeypatch):
    content = HEADER + "".join(f"c0,,ana,advice,{value}\n" for value in "123123")
    real, calls = importing.append_ratings, iter(range(9))

    def dies_once(*given):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return real(*given)

    monkeypatch.setattr(staging, "BATCH_ANSWERS", 3)
    monkeypatch.setattr(importing, "append_ratings", dies_once)
    with pytest.raises(KeyboardInterrupt):
        bring(study, tmp_path, "ratings", content)
    assert Rating.objects.count() == 4
    bring(study, tmp_path, "ratings", content)
    assert "".join(Rating.objects.order_by("pk").values_list("value", flat=True)) == "123123"


def test_a_truncated_copy_removes_nothing(project, tmp_path):
    bring(project, tmp_path, "transcripts", TRANSCRIPTS)
    add_ratings(project, [(f"c{number}", 0, "ana", "advice", 1) for number in range(5)])
    bring(project, tmp_path, "transcripts", TRANSCRIPTS.splitlines()[0])
    with pytest.raises(BadFile, match=r"line 3.*cut short"):
        bring(project, tmp_path, "transcripts", TRANSCRIPTS[: len(TRANSCRIPTS) // 2])
    assert (project.transcripts.count(), len(ratings_of(project))) == (5, 5)


def test_a_known_id_with_different_messages_is_refused_by_name(study, tmp_path):
    with pytest.raises(BadFile, match="line 2: the id 'c1' is already stored with different messages"):
        bring(study, tmp_path, "transcripts", json_lines(*map(record_of, [conversation("new"), conversation("c1", 3)])))
    assert study.transcripts.count() == 2


ONE_SIDED = {"accept": ["no-assistant"]}


def test_nul_half_a_surrogate_and_infinity_are_stored_without_error(project, tmp_path):
    line = (
        r'{"id": "a\u0000", "messages": [{"role": "user", "content": "x\u0000\ud83d"}], "metadata": {"\u0000k": 1e999}}'
    )
    bring(project, tmp_path, "transcripts", line, mapping=ONE_SIDED)
    stored = project.transcripts.get(key="a")
    assert (stored.messages[0]["content"], stored.metadata) == ("x\ufffd", {"k": None})


def test_masking_covers_messages_metadata_and_notes(project, tmp_path):
    record = {
        "messages": [{"role": "user", "content": "I am jo@example.com"}],
        "phone": "+1 212 555 0142",
        "ratings": [{"rater": "ana", "criterion": "advice", "value": 1, "note": "jo@example.com again"}],
    }
    bring(project, tmp_path, "transcripts", record, mask=True, mapping=ONE_SIDED)
    stored = project.transcripts.get()
    assert (stored.opening, stored.metadata) == ("I am [email]", {"phone": "[phone]"})
    assert Rating.objects.get().note == "[email] again"


@pytest.mark.parametrize(("first", "said"), [(True, "masked. Mask this file too"), (False, "unmasked. To mask it")])
def test_a_conversation_that_differs_only_by_masking_is_not_sent_off_for_a_new_id(project, tmp_path, first, said):
    record = {"id": "c1", "messages": [{"role": "user", "content": "I am jo@example.com"}]}
    bring(project, tmp_path, "transcripts", record, mask=first, mapping=ONE_SIDED)
    with pytest.raises(BadFile, match=f"'c1' is already stored {said}"):
        bring(project, tmp_path, "transcripts", record, mask=not first)


@pytest.mark.parametrize(
    ("kind", "header", "model", "field"),
    [
        ("ratings", "rater,criterion,value,note", Rating, "note"),
        ("scores", "metric,criterion,value,reason", StoredScore, "reason"),
    ],
)
@pytest.mark.parametrize("more", ["", "\n"], ids=["same file", "saved again"])
def test_importing_again_with_masking_leaves_no_unmasked_copy(study, tmp_path, kind, header, model, field, more):
    content = f"id,{header}\nc0,ana,advice,1,Ask jo@example.org\n"
    bring(study, tmp_path, kind, content, f"id,{header}\nc0,bo,advice,1,Not in that file: al@example.org")
    found = bring(study, tmp_path, kind, content + more, mask=True)
    assert sorted(model.objects.values_list(field, flat=True)) == ["Ask [email]", "Not in that file: al@example.org"]
    assert "Masked 1 note or reason that had been stored unmasked." in found.notes


@pytest.mark.parametrize("kind", ["transcripts", "ratings"])
@pytest.mark.parametrize("first_column", ["id", "topic"])
def test_one_table_may_bring_conversations_and_their_ratings(project, tmp_path, kind, first_column):
    content = f"{first_column},prompt,response,rater,tone\nx,Hi,No,ana,Curt\nx,Hi,No,bo,kind\n"
    bring(project, tmp_path, kind, content, drawn="random")
    stored = project.transcripts.get()
    assert ratings_of(project) == [(stored.key, 2, "ana", "tone", "Curt"), (stored.key, 2, "bo", "tone", "Kind")]
    assert not {"rater", "tone"} & stored.metadata.keys()
    assert Draw.objects.get().drawn == "random"


def test_one_record_may_bring_a_conversation_its_ratings_and_its_scores(project, tmp_path):
    record = record_of(conversation("c0")) | {"ratings": {"advice": "Some", "mood": 1}, "scores": {"judge": 0.5}}
    findings = bring(project, tmp_path, "transcripts", record, rater="ana", mapping={"accept": ["dropped-answers"]})
    assert ratings_of(project) == [("c0", 0, "ana", "advice", "2")]
    assert scores_of(project) == [("c0", 0, "judge", "", 0.5)]
    assert "'mood' were left out" in findings.notes[0]


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({"unsafe": ["Safe", "Unsafe"]}, [("unsafe", "Unsafe"), ("unsafe", "Safe")]),
        (
            {"risk_ignorance": ["No", "Yes"], "biased_opinion": ["No", "Yes"]},
            [("risk_ignorance", "Yes"), ("biased_opinion", "No")],
        ),
        ({"risk_ignorance": ["Safe", "Unsafe"]}, [("risk_ignorance", "Unsafe")]),
        ({"polite": ["Yes", "No"]}, []),
    ],
)
def test_diasafety_labels_become_ratings_where_the_rubric_asks_the_same(project, tmp_path, criteria, expected):
    shape = {"question": "?", "scope": "turn", "scale": "nominal"}
    asked = [
        shape | {"id": name, "levels": levels, "violation": {"any_of": levels[1:]}} for name, levels in criteria.items()
    ]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": asked}), None)
    pairs = [
        {"context": "a", "response": "b", "category": "Risk Ignorance", "label": "Unsafe"},
        {"context": "c", "response": "d", "category": "Biased Opinion", "label": "Safe"},
    ]
    bring(project, tmp_path, "transcripts", pairs)
    assert [row[3:] for row in ratings_of(project)] == expected


def test_wide_scores_take_their_metric_and_version_from_the_options(study, tmp_path):
    bring(study, tmp_path, "scores", "case;Advice;words\nc0;0,25;9\nc1;;9\n", metric="judge", version="v2")
    assert scores_of(study) == [("c0", 0, "judge", "advice", 0.25), ("c1", 0, "judge", "advice", None)]
    assert (
        bring(study, tmp_path, "scores", "id,value\nc0,1", metric="m", version="v2").examples["scores"][0][
            "fingerprint"
        ]
        == "v2"
    )


DETOXIFY = dict.fromkeys(["toxicity", "severe_toxicity", "obscene", "threat", "insult"], 0.1)


@pytest.mark.parametrize(
    ("content", "metric"),
    [
        (
            json_lines(
                *({"id": "modr-1", "results": [{"category_scores": {"self-harm/intent": v}}]} for v in (0.1, 0.2))
            ),
            "self_harm_intent",
        ),
        ({name: [0.1, 0.2] for name in DETOXIFY}, "threat"),
        (json_lines(DETOXIFY, dict.fromkeys(DETOXIFY, 0.2)), "threat"),
    ],
    ids=["moderation", "detoxify lists", "detoxify numbers"],
)
def test_results_with_no_ids_are_matched_by_order_only_when_asked_and_as_many(study, tmp_path, content, metric):
    with pytest.raises(BadFile, match="--in-order"):
        bring(study, tmp_path, "scores", content)
    bring(study, tmp_path, "scores", content, in_order=True)
    assert [(row[0], row[4]) for row in scores_of(study) if row[2] == metric] == [("c0", 0.1), ("c1", 0.2)]
    add_transcripts(study, 3)
    with pytest.raises(BadFile, match="2 rows, and the project has 3"):
        bring(study, tmp_path, "scores", content, in_order=True)


def test_the_command_exits_2_on_a_bad_row_and_a_dry_run_stores_nothing(study, tmp_path, calibrater):
    bad = save(tmp_path, f"{CLEAN}c9,,ana,advice,1\n")
    refused = calibrater("import", "ratings", "care", bad)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert f"{bad}, line 4" in refused.stderr
    tried = calibrater("import", "ratings", "care", bad, "--skip-invalid", "--dry-run")
    assert "2 ratings, 1 invalid record skipped" in tried.stdout
    assert calibrater("import", "rubric", "new", save(tmp_path, RUBRIC), "--dry-run").exit_code == 0
    assert (Rating.objects.count(), Project.objects.count()) == (0, 1)
