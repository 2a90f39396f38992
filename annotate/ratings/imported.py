"""Raters and draws for ratings that were made elsewhere."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models import Count

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.batches import batches
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import locked_queue, places_for, store_counts, store_splits
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Item, Overlap, Place, Rater, Rating
from annotate.ratings.reach import following_scores
from annotate.ratings.rounds import answered_in
from annotate.ratings.sheet import Questionnaire
from annotate.refusals import Refusal
from annotate.transcripts.models import Survivor, Transcript


def imported_rater(project: Project, name: str) -> Rater:
    return Rater.objects.get_or_create(project=project, name=name)[0]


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
        for batch in batches(transcript_ids, 500):
            if drawn == Drawn.RANDOM and (survivors := _survivors_among(batch)):
                record_imported_draw(
                    project, survivors, Drawn.TARGETED, finished=finished, screened=screened, checked=checked
                )
                batch = [pk for pk in batch if pk not in survivors]
            new = set(batch) - set(draw.places.filter(transcript__in=batch).values_list("transcript", flat=True))
            Place.objects.bulk_create(Place(draw=draw, transcript_id=pk, number=0) for pk in new)
            draw.size = draw.reached = draw.reached + len(new)
            _add_items(draw, questionnaire, batch, screened, checked, finished=finished)
            store_splits(questionnaire, batch)
        draw.planned, draw.details = planned or draw.planned, details or draw.details
        draw.save()
        store_counts(queue)


def _survivors_among(pks: Sequence[int]) -> set[int]:
    """However they were picked from what is left, they are no random part of what there was."""
    return set(Survivor.objects.filter(transcript__in=pks).values_list("transcript", flat=True))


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
    lacking = dict.fromkeys(pks, 0) if finished else _lacking(questionnaire, pks)
    if finished:
        unfinished = Item.objects.filter(pk__in=_closing(questionnaire, pks))
        unfinished.update(imported=True, **places_for(0), **closed)
    Item.objects.bulk_create(
        Item(
            project_id=draw.project_id,
            transcript_id=pk,
            draw=draw,
            rank=position,  # Should the rubric send them round again, they go in random order.
            overlap=Overlap.SCREENING if pk in screened else Overlap.FULL,
            checked=pk in checked and pk not in screened,
            imported=True,
            **places_for(lacking[pk]),
            **(closed if finished else {}),
        )
        for pk, position in sorted(Transcript.objects.filter(pk__in=pks, item=None).values_list("pk", "position"))
    )


def _closing(questionnaire: Questionnaire, pks: Sequence[int]) -> list[int]:
    """Open items, less those that are going round again for a question that nobody has answered."""
    items = list(Item.objects.filter(transcript__in=pks, state=Item.State.OPEN))
    answers = answered_in(questionnaire, [item.transcript_id for item in items if item.finished_under])
    return [
        item.pk
        for item in items
        if not (answered := answers.get(item.transcript_id))
        or all(answered.raters[key] for key in answered.newer_than(item.finished_under))
    ]


def _lacking(questionnaire: Questionnaire, pks: Sequence[int]) -> dict[int, int]:
    votes = Rating.objects.filter(transcript__in=pks, current=True, kind__in=Rating.VOTES)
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
