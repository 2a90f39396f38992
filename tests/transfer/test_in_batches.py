"""A large file is checked and stored a batch at a time. Where the batches end must not show."""

from importlib import import_module
from random import Random

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.state import ProjectState
from django.test.utils import CaptureQueriesContext

from annotate.accounts.members import create_project
from annotate.kit.database import fetch, insert_rows
from annotate.ratings.models import Item, Rating
from annotate.ratings.splits import splits_in, worst
from annotate.refusals import BadFile
from annotate.transcripts.models import Transcript
from calibration.scores.models import StoredScore
from calibration.transfer.imports import checking, staging
from tests.files.saving import json_lines
from tests.study import add_ratings, add_scores, add_transcripts
from tests.transfer.importing import HEADER, bring, ratings_of, scores_of

ASKED = [(0, "advice", "123"), (2, "tone", ["Kind", "Curt"]), (4, "tone", ["Kind", "Curt"])]


def random_ratings(seed, count):
    dice = Random(seed)
    for turn, criterion, answers in dice.choices(ASKED, k=count):
        yield f"c{dice.randrange(8)}", turn, dice.choice(["ana", "bo", "cy"]), criterion, dice.choice(answers)


def table_of(rows):
    return HEADER + "".join(f"{key},{turn or ''},{','.join(rest)}\n" for key, turn, *rest in rows)


def history_of(project):
    return ratings_of(project, pk__gt=0), ratings_of(project)


@pytest.mark.parametrize("size", [30, 5000])
def test_imported_ratings_have_the_history_and_splits_of_those_saved_here(project, tmp_path, monkeypatch, size):
    monkeypatch.setattr(staging, "BATCH_ANSWERS", size)
    add_transcripts(project, 8)
    files = [list(random_ratings(seed, 100)) for seed in (1, 2)]
    new = 0
    for rows in files:
        findings = bring(project, tmp_path, "ratings", table_of(rows))
        assert f"Repeated ratings: {len(rows) - len({row[:4] for row in rows})}." in findings.notes[0]
        splits = dict(Item.objects.values_list("transcript", "split"))
        assert splits == {pk: worst(splits_in(project, pk)) for pk in project.transcripts.values_list("pk", flat=True)}
        assert any(splits.values())
        new += findings.ratings.new
    imported = history_of(project)
    Rating.objects.all().delete()
    add_ratings(project, [*files[0], *files[1]])
    assert imported == history_of(project)
    assert new == len(imported[0]) > len(imported[1])


def test_an_adjudicated_split_and_a_doubt_count_for_nothing(project, tmp_path):
    add_transcripts(project, 3)
    said = [("c0", "a", 1, ""), ("c0", "b", 3, ""), ("c1", "a", 1, ""), ("c1", "b", 3, ""), ("c2", "a", 3, "")]
    said += [("c1", "c", 3, "adjudication"), ("c2", "b", "cannot_judge", "")]
    rows = "".join(f"{key},{rater},advice,{value},{kind or 'rating'}\n" for key, rater, value, kind in said)
    bring(project, tmp_path, "ratings", f"id,rater,criterion,value,kind\n{rows}")
    assert list(Item.objects.filter(split__gt=0).values_list("transcript__key", flat=True)) == ["c0"]


def test_faults_of_every_kind_come_in_the_order_of_their_lines_and_cost_no_other_row(project, tmp_path):
    add_transcripts(project, 2)
    good = [("c0", 2, "ana", "tone", "Kind"), ("c1", 0, "bo", "advice", "1")]
    bad = ["c0,3,ana,tone,Kind", "c1,3,ana,tone,Kind", "c0,x,ana,tone,Kind", "c0,,ana,advice,9", "c9,,ana,advice,1"]
    content = table_of(good[:1]) + "\n".join([*bad, "c1,,bo,advice,1"])
    with pytest.raises(BadFile) as refusal:
        bring(project, tmp_path, "ratings", content, mapping={"turns": "messages"})
    causes = ["turn 3 of c0", "turn 3 of c1", "'x'", "'9'", "no transcript 'c9'"]
    assert [problem.line for problem in refusal.value.problems] == [3, 4, 5, 6, 7]
    assert all(cause in problem.cause for cause, problem in zip(causes, refusal.value.problems, strict=True))
    findings = bring(project, tmp_path, "ratings", content, skip_invalid=True, mapping={"turns": "messages"})
    assert findings.problem_count == 5
    assert ratings_of(project) == good


def test_answers_that_python_holds_equal_are_each_checked(project, tmp_path):
    add_transcripts(project, 4)
    values = [1, True, [1, 3], 1.0]
    rows = ({"id": f"c{at}", "rater": "ana", "criterion": "advice", "value": cell} for at, cell in enumerate(values))
    findings = bring(project, tmp_path, "ratings", json_lines(*rows), skip_invalid=True)
    assert [problem.line for problem in findings.problems] == [2, 3]
    assert [row[0] for row in ratings_of(project)] == ["c0", "c3"]


def test_a_repeat_and_a_column_are_found_however_late_they_come(project, tmp_path):
    add_transcripts(project, 2)
    early = "c0,0.5,\n" * (checking.CHECKED_AT_ONCE * 3 // 4)
    findings = bring(project, tmp_path, "scores", f"id,warmth,late\n{early}c1,0.1,0.7\nc0,0.9,\n")
    assert f"Repeated scores: {checking.CHECKED_AT_ONCE * 3 // 2:,}." in findings.notes[-1]
    stored = {(key, metric): value for key, _, metric, _, value in scores_of(project)}
    assert stored == {("c0", "warmth"): 0.9, ("c0", "late"): None, ("c1", "warmth"): 0.1, ("c1", "late"): 0.7}


@pytest.mark.parametrize(("kind", "who"), [("ratings", "rater"), ("scores", "metric")])
def test_more_rows_take_no_more_queries(project, tmp_path, kind, who):
    add_transcripts(project, 303)

    def queries(numbers):
        rows = "".join(f"c{number},{name},advice,{value}\n" for number in numbers for name, value in ["a1", "b3"])
        with CaptureQueriesContext(connection) as made:
            bring(project, tmp_path, kind, f"id,{who},criterion,value\n{rows}")
        return len(made)

    queries([0])
    assert queries([1, 2]) == queries(range(3, 303))


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL plans by statistics.")
def test_a_batch_finds_its_rows_by_their_conversations_even_in_a_new_project(project, tmp_path):
    """Otherwise each batch reads all that came before it."""
    older = create_project("older", "Older", by=None)
    keys = [(f"c{number}", number) for number in range(5000)]
    same = {"sha256": "", "length": 0, "assistant_turns": [], "opening": ""}
    insert_rows(Transcript, ["key", "position"], keys, project_id=older.pk, **same)
    add_scores(older, [(key, 0, "old", "", 1) for key, _ in keys])
    connection.cursor().execute("ANALYZE transcripts_transcript, scores_storedscore")
    add_transcripts(project, 10)
    with CaptureQueriesContext(connection) as made:
        bring(project, tmp_path, "scores", "id,new\n" + "".join(f"c{number},0.5\n" for number in range(10)))
    lookups = [query["sql"] for query in made if query["sql"].startswith("SELECT") and "ANY(" in query["sql"]]
    assert any("storedscore" in lookup for lookup in lookups)
    for lookup in lookups:
        plan = [line for (line,) in connection.connection.execute(f"EXPLAIN {lookup}")]
        assert any("Index Cond" in line and "ANY" in line for line in plan), plan


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL plans by statistics.")
def test_a_batch_does_not_scan_a_table_that_is_being_filled(project, tmp_path):
    def scanned_after(numbers):
        rows = "".join(f"c{number},{name},advice,1\n" for number in numbers for name in "ab")
        bring(project, tmp_path, "ratings", f"id,rater,criterion,value\n{rows}")
        return fetch("SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'ratings_rating'")[0][0]

    add_transcripts(project, 600)
    assert scanned_after(range(300)) == scanned_after(range(300, 600))


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite copies the table.")
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("model", "key", "migration"),
    [
        (Rating, "rubric_version", "annotate.ratings.migrations.0008_fewer_checked_keys"),
        (StoredScore, "metric", "calibration.scores.migrations.0004_fewer_checked_keys"),
    ],
    ids=["ratings", "scores"],
)
def test_the_upgrade_hands_out_no_deleted_rows_key_again(project, model, key, migration):
    def add(conversation):
        add_ratings(project, [(conversation, 0, "ana", "advice", 1)])
        add_scores(project, [(conversation, 0, "warmth", "", 1)])
        return model.objects.latest("pk").pk

    add_transcripts(project, 3)
    kept, deleted = add("c0"), add("c1")
    model.objects.filter(pk=deleted).delete()
    before, label = ProjectState.from_apps(apps), model._meta.app_label
    before.models[label, model._meta.model_name].fields[key].db_constraint = True
    with CaptureQueriesContext(connection) as made, connection.schema_editor() as editor:
        import_module(migration).Migration("", label).apply(before, editor)
    assert sum("DROP TABLE" in query["sql"] for query in made) == 1
    assert list(model.objects.values_list("pk", flat=True)) == [kept]
    assert add("c2") > deleted
