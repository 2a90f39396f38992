"""Ratings that were made elsewhere, with their raters and draws."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Count

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.batches import batches
from annotate.kit.database import Among, insert_rows
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import locked_queue, places_for, store_counts, store_splits
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Item, Overlap, Place, Rater, Rating
from annotate.ratings.reach import following_scores
from annotate.ratings.rounds import answered_in
from annotate.ratings.sheet import Questionnaire
from annotate.ratings.splits import worst_of_each
from annotate.refusals import Refusal
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.models import Survivor, Transcript

SUBJECT = ("transcript_id", "rater_id", "criterion_id", "turn", "kind")
SAID = ("value", "note", "quote", "filled")


def imported_rater(project: Project, name: str) -> Rater:
    return Rater.objects.get_or_create(project=project, name=name)[0]


def append_ratings(version: RubricVersion, rows: Sequence[tuple]) -> int:
    """`store_ratings` by the thousand, for rows of SUBJECT and SAID. The caller holds the queue's lock."""
    size = len(SUBJECT)
    subjects = [row[:size] for row in rows]
    # The raters are left to Python: asked about them, SQLite goes through all that they have ever rated.
    standing = Rating.objects.filter(Among("transcript", {row[0] for row in rows}), current=True)
    wanted, columns = set(subjects), [*SUBJECT, *SAID]
    latest = {key: row for row in standing.values_list(*columns, "pk") if (key := row[:size]) in wanted}
    if latest or len(wanted) < len(rows):
        rows, columns = _revise(latest, zip(subjects, rows, strict=True)), [*columns, "current"]
    insert_rows(Rating, columns, rows, project_id=version.project_id, rubric_version_id=version.pk)
    return len(rows)


def _revise(standing: Mapping[tuple, tuple], given: Iterable[tuple[tuple, tuple]]) -> list[tuple]:
    """The rows that say something new, each with whether it is current. What they replace no longer is."""
    latest, new, last = dict(standing), list[tuple](), {}
    for subject, row in given:
        if subject not in latest or _said(latest[subject]) != _said(row):
            latest[subject], last[subject] = row, len(new)
            new.append(row)
    if replaced := [standing[subject][-1] for subject in last if subject in standing]:
        Rating.objects.filter(Among("pk", replaced)).update(current=False)
    current = set(last.values())
    return [(*row, place in current) for place, row in enumerate(new)]


def _said(row: tuple) -> tuple:
    """As `Rating.said`."""
    return row[5], row[6], row[7], row[8] == "quick"


def record_imported_draw(
    project: Project,
    transcript_ids: Iterable[int],
    drawn: str,
    population: str = ALL_TRANSCRIPTS,
    purpose: str = Draw.Purpose.STUDY,
    *,
    finished: bool = True,
    screened: Collection[int] = (),
    checked: Collection[int] = (),
    planned: int | None = None,
    details: dict[str, Any] | None = None,
) -> None:
    """Notes how conversations that were rated elsewhere had been chosen. Call it after storing their ratings."""
    how = {"project": project, "imported": True, "drawn": drawn, "population": population, "purpose": purpose}
    with locked_queue(project) as (queue, questionnaire), keeping_fixed_sizes(project):
        draw = Draw.objects.filter(**how, bands__isnull=True).first() or Draw.objects.create(**how)
        for batch in batches(transcript_ids, 2000):
            if drawn == Drawn.RANDOM and (survivors := _survivors_among(batch)):
                record_imported_draw(
                    project, survivors, Drawn.TARGETED, finished=finished, screened=screened, checked=checked
                )
                batch = [pk for pk in batch if pk not in survivors]
            # Asked about a new draw, PostgreSQL would take it for a small one, and read all its places.
            placed = Place.objects.filter(Among("transcript", batch)).values_list("transcript", "draw")
            new = sorted(set(batch) - {pk for pk, holder in placed if holder == draw.pk})
            insert_rows(Place, ["transcript_id"], zip(new), draw_id=draw.pk, number=0)
            draw.size = draw.reached = draw.reached + len(new)
            _add_items(draw, questionnaire, batch, screened, checked, finished=finished)
        draw.planned, draw.details = planned or draw.planned, details or draw.details
        draw.save()
        store_counts(queue)


def _survivors_among(pks: Sequence[int]) -> set[int]:
    """However they were picked from what is left, they are no random part of what there was."""
    return set(Survivor.objects.filter(Among("transcript", pks)).values_list("transcript", flat=True))


def _add_items(
    draw: Draw,
    questionnaire: Questionnaire,
    pks: Sequence[int],
    screened: Collection[int],
    checked: Collection[int],
    *,
    finished: bool,
) -> None:
    closed = {"state": Item.State.FINISHED, "finished_under": questionnaire.number, "may_break_tie": False}
    ranks = dict(Transcript.objects.filter(Among("pk", pks), item=None).values_list("pk", "position"))
    if (older := [pk for pk in pks if pk not in ranks]) and finished:
        Item.objects.filter(Among("pk", _closing(questionnaire, older))).update(
            imported=True, **places_for(0), **closed
        )
    lacking = dict.fromkeys(ranks, 0) if finished else _lacking(questionnaire, list(ranks))
    # A finished one calls no rater to break a tie, so it can be stored with its split.
    splits = worst_of_each(questionnaire, ranks) if finished else {}
    overlaps = Overlap.FULL.value, Overlap.SCREENING.value
    rows = [
        (
            pk,
            ranks[pk],  # Should the rubric send them round again, they go in random order.
            overlaps[pk in screened],
            pk in checked and pk not in screened,
            splits.get(pk, 0.0),
            *[lacking[pk]] * 4,
        )
        for pk in sorted(ranks)
    ]
    columns = ["transcript_id", "rank", "overlap", "checked", "split", "planned", "needed", "wanted", "free"]
    shared = {"project_id": draw.project_id, "draw_id": draw.pk, "imported": True, **(closed if finished else {})}
    insert_rows(Item, columns, rows, **shared)
    store_splits(questionnaire, older if finished else pks)


def _closing(questionnaire: Questionnaire, pks: Sequence[int]) -> list[int]:
    """Open items, less those that are going round again for a question that nobody has answered."""
    items = list(Item.objects.filter(Among("transcript", pks), state=Item.State.OPEN))
    answers = answered_in(questionnaire, [item.transcript_id for item in items if item.finished_under])
    return [
        item.pk
        for item in items
        if not (answered := answers.get(item.transcript_id))
        or all(answered.raters[key] for key in answered.newer_than(item.finished_under))
    ]


def _lacking(questionnaire: Questionnaire, pks: Sequence[int]) -> dict[int, int]:
    votes = Rating.objects.filter(Among("transcript", pks), current=True, kind__in=Rating.VOTES)
    raters = dict(votes.values_list("transcript").annotate(Count("rater", distinct=True)))
    return {pk: max(1, questionnaire.rubric.raters_per_item - raters.get(pk, 0)) for pk in pks}


def set_imported_draw(
    project: Project, drawn: str, by: User | None, population: str = ALL_TRANSCRIPTS, draw_id: int | None = None
) -> int:
    """Says afterwards how imported ratings were drawn: one import's, or all that are unknown. Returns how many."""
    if drawn not in Drawn.values:
        raise Refusal(f"{drawn[:40]!r} is not a way of drawing conversations. Use random or targeted.")
    with locked_queue(project), keeping_fixed_sizes(project):
        imported = Draw.objects.filter(project=project, imported=True, purpose=Draw.Purpose.STUDY, bands__isnull=True)
        draws = list(imported.filter(drawn=Drawn.UNKNOWN) if draw_id is None else imported.filter(pk=draw_id))
        if drawn == Drawn.RANDOM and following_scores(project) & {draw.pk for draw in draws}:
            raise Refusal("Many of these were drawn by score, so they are no random sample. They still give the rate.")
        name = population.strip()[:200] or ALL_TRANSCRIPTS
        imported.filter(pk__in=[draw.pk for draw in draws]).update(drawn=drawn, population=name)
        if count := sum(draw.reached for draw in draws):
            record(project, by, "draw.describe", f"Said that {count:,} imported conversations were {drawn} ({name})")
        return count
