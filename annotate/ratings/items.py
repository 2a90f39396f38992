"""What each conversation still needs from raters, and how a lead has the queue alone to change that."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from django.db import transaction
from django.db.models import Count

from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.kit.database import PreparedQuery
from annotate.kit.writes import change
from annotate.ratings.access import FIRST_LOOK, find_questionnaire, questionnaire_of
from annotate.ratings.follow_ups import carry_over, has_outlived, retire_unasked
from annotate.ratings.locks import in_turn, lock_queue
from annotate.ratings.marking import mark_again
from annotate.ratings.models import Assignment, Item, Overlap, Queue, Rater, Rating, Ties
from annotate.ratings.progress import counted, expected_raters
from annotate.ratings.rounds import Answered, answered_in, closed_under, misfiled, refile, seats_at
from annotate.ratings.sheet import Questionnaire
from annotate.ratings.splits import calls_others, find_splits, has_tie, narrowly_clean, votes_of, votes_on, worst

State = Assignment.State
_DERIVED = ["needed", "wanted", "free", "may_break_tie", "breaking_tie", "state", "finished_under", "split"]

_queue = PreparedQuery(lambda project: Queue.objects.filter(project=project))
_assignments = PreparedQuery(
    lambda pk: Assignment.objects.filter(transcript=pk).values_list("pk", "rater", "kind", "state")
)


@contextmanager
def locked_queue(project: Project, *, or_first_look: bool = False) -> Iterator[tuple[Queue, Questionnaire]]:
    """A transaction, with nobody else at the queue, which is arranged for the latest rubric."""
    with in_turn(), transaction.atomic():
        queue = lock(project)
        questionnaire = (find_questionnaire(project) or FIRST_LOOK) if or_first_look else questionnaire_of(project)
        _follow_rubric(queue, questionnaire)
        yield queue, questionnaire


def lock(project: Project) -> Queue:
    """Waits for the raters who are at the queue, and keeps everyone out until the transaction ends."""
    lock_queue(project.pk)
    return find_queue(project) or Queue.objects.create(project=project)


def find_queue(project: Project) -> Queue | None:
    if queue := _queue.first(project.pk):
        queue.project = project
    return queue


def places_for(raters: int) -> dict[str, int]:
    """The counts of an item that nobody has started."""
    return dict.fromkeys(["planned", "needed", "wanted", "free"], raters) | {"breaking_tie": False}


def staffing(queue: Queue, questionnaire: Questionnaire, position: int, *, by_score: bool = False) -> dict[str, object]:
    """The fields of a new item that say who rates it. A share gets everyone, by lot.

    In a draw by score, one quick pass never stands alone: the few violations that a score passes are the likeliest to
    pass a glance too, and no share could measure that.
    """
    rubric = questionnaire.rubric
    is_quick = queue.is_quick(rubric.raters_per_item)
    # These digits of a position say nothing of where it falls in the order. The last two choose the sealed share.
    in_share = position // 100 % 100 < queue.overlap_percent
    checked = is_quick and (in_share or by_score)
    overlap = Overlap.FULL if in_share or checked else queue.overlap
    raters = rubric.raters_per_item if overlap == Overlap.FULL else 1
    places = places_for(rubric.raters_to_clear if checked and not in_share else raters)
    return {"overlap": overlap, "checked": checked, **places, **({"free": 1} if checked else {})}


def staff_as_drawn(queue: Queue, questionnaire: Questionnaire, item: Item, position: int) -> None:
    """For one that a random draw passes, which was chosen or drawn by score before.

    Those that everyone rated are the ones that certify, so the draw's own lot must say which they are, and no score.
    """
    raters, overlap = questionnaire.rubric.raters_per_item, staffing(queue, questionnaire, position)["overlap"]
    lacks_raters = item.overlap == Overlap.SCREENING or (item.checked and item.needed < raters)
    if overlap == Overlap.SCREENING and queue.is_quick(raters):
        change(item, overlap=overlap, checked=False)
    elif overlap == Overlap.FULL and lacks_raters and not item.imported:
        change(item, overlap=overlap, checked=True, planned=raters, needed=raters, wanted=max(item.wanted, raters))
        settle(item, questionnaire)


class ItemRaters:
    """Who has had one conversation, and what came of it."""

    def __init__(self, transcript_id: int) -> None:
        self.rows = {pk: rest for pk, *rest in _assignments.rows(transcript_id)}

    def update(self, assignment: Assignment) -> None:
        self.rows[assignment.pk] = [assignment.rater_id, assignment.kind, assignment.state]

    def count(self, wanted_state: str) -> int:
        return len(
            {rater for rater, kind, state in self.rows.values() if kind in Rating.VOTES and state == wanted_state}
        )

    def had_before(self, assignment: Assignment) -> bool:
        return any(rater == assignment.rater_id and pk != assignment.pk for pk, (rater, _, _) in self.rows.items())

    def anyone_left(self, project_id: int) -> bool:
        had = {rater for rater, _, state in self.rows.values() if state not in (State.OUTDATED, State.EXPIRED)}
        users = Rater.objects.filter(pk__in=had, user__isnull=False).values("user")
        return expected_raters(project_id).exclude(user__in=users).exists()

    @property
    def was_declined(self) -> bool:
        declined = (State.SKIPPED, State.PASSED)
        return any(state in declined or kind == Rating.Kind.UNBLINDED for _, kind, state in self.rows.values())


def settle(item: Item, questionnaire: Questionnaire, raters: ItemRaters | None = None) -> None:
    """Works out what an item still needs, after anything has happened to it. The caller has locked it, or the queue."""
    raters = raters or ItemRaters(item.transcript_id)
    before = {name: getattr(item, name) for name in _DERIVED}
    has_several = raters.count(State.DONE) + raters.count(State.OUTDATED) > 1
    if has_several or item.imported or item.finished_under or item.checked or item.overlap == Overlap.SCREENING:
        _weigh_votes(item, questionnaire, raters)
    done, held = raters.count(State.DONE), raters.count(State.HELD)
    # Until its first rating is in, a checked conversation goes out just as a screened one does.
    item.free = max(0, (1 if item.checked and not (done or item.imported) else item.wanted) - done - held)
    if done >= item.needed:
        item.state = Item.State.FINISHED
    elif item.state != Item.State.SHORT:
        stuck = not held and raters.was_declined and not raters.anyone_left(item.project_id)
        item.state = Item.State.SHORT if stuck else Item.State.OPEN
    if item.state != Item.State.OPEN:
        item.finished_under = questionnaire.number
    elif item.finished_under >= questionnaire.basis:
        item.finished_under = 0  # A revision has turned a screened conversation into one that needs the others.
    if changed := {name: getattr(item, name) for name in _DERIVED if getattr(item, name) != before[name]}:
        change(item, **changed)


def _weigh_votes(item: Item, questionnaire: Questionnaire, raters: ItemRaters) -> None:
    """A violation or doubt calls the others to a screened conversation, and a tie calls one more while it lasts."""
    votes = votes_of(item.transcript_id)
    splits = find_splits(questionnaire, votes)
    if _contest_quick_votes(item, narrowly_clean(questionnaire, splits), raters):
        splits = find_splits(questionnaire, votes := votes_of(item.transcript_id))
    item.split, done = worst(splits), raters.count(State.DONE)
    is_on_first_round = item.checked and not raters.count(State.OUTDATED)
    if (item.overlap == Overlap.SCREENING or is_on_first_round) and item.planned and calls_others(questionnaire, votes):
        item.needed = max(item.needed, questionnaire.rubric.raters_per_item)
    item.wanted = max(item.wanted, item.needed)
    calls_one_more = has_tie(questionnaire, splits) and _raters_break_ties(item.project_id)
    if item.breaking_tie and done >= item.wanted:
        item.breaking_tie = False
    elif item.breaking_tie and not calls_one_more:
        item.wanted, item.may_break_tie, item.breaking_tie = max(item.needed, item.wanted - 1), True, False
    elif item.may_break_tie and done >= item.wanted and calls_one_more:
        item.wanted, item.may_break_tie, item.breaking_tie = done + 1, False, True


def _contest_quick_votes(item: Item, criteria: list[int], raters: ItemRaters) -> bool:
    """One key must not outvote a full sheet. Its place goes out again as one, and the tie stands meanwhile."""
    ratings, kind = Rating.objects.filter(transcript=item.transcript_id, current=True), Rating.Kind
    quick = ratings.filter(filled=Rating.Filled.QUICK, kind__in=Rating.VOTES)
    if not (hasty := set(quick.filter(criterion__in=criteria).values_list("rater", flat=True))):
        return False
    seats = Assignment.objects.filter(transcript=item.transcript_id, kind__in=Rating.VOTES, state=State.DONE)
    ratings.filter(rater__in=hasty, kind=kind.CONTESTED).update(current=False)
    quick.filter(rater__in=hasty).update(kind=kind.CONTESTED)
    seats.filter(rater__in=hasty).update(state=State.OUTDATED)
    for rows in (ratings, seats):  # Or the split would vanish from the raters' agreement.
        rows.filter(kind=kind.EXTRA).update(kind=kind.RATING)
    was_finished = raters.count(State.DONE) >= item.needed
    raters.rows = ItemRaters(item.transcript_id).rows
    if was_finished:
        item.needed = min(item.needed, raters.count(State.DONE))
    return True


def _raters_break_ties(project_id: int) -> bool:
    return Queue.objects.filter(project=project_id, ties=Ties.RATER).exists()


def settle_ties(project: Project) -> None:
    """Offers or withdraws the tie-breaks, after a change of `Queue.ties`."""
    if split := list(project.items.filter(split__gt=0).values_list("transcript", flat=True)):
        with locked_queue(project) as (_, questionnaire):
            store_splits(questionnaire, split)


def store_splits(questionnaire: Questionnaire, transcript_ids: Iterable[int]) -> None:
    """Weighs the votes again after anything but a rater's save, with the raters that they call or no longer call."""
    raters = questionnaire.rubric.raters_per_item
    for batch in batches(transcript_ids, 500):
        votes, changed = votes_on(batch), defaultdict(list)
        for item in Item.objects.filter(transcript__in=batch):
            split = worst(find_splits(questionnaire, own := votes[item.transcript_id]))
            is_screened = (item.overlap == Overlap.SCREENING or item.checked) and 0 < item.needed < raters
            if (
                item.breaking_tie
                or (split and item.may_break_tie)
                or (is_screened and calls_others(questionnaire, own))
            ):
                settle(item, questionnaire)
            if split != item.split:
                changed[split].append(item.pk)
        for split, pks in changed.items():
            Item.objects.filter(pk__in=pks).update(split=split)


# What a new rubric version means for work that is under way.


def follow_published(project: Project, widened: Collection[str]) -> None:
    """Called in the transaction that publishes a version."""
    if (new := questionnaire_of(project)).number > 1:
        queue, old = lock(project), questionnaire_of(project, new.number - 1)
        _follow_rubric(queue, old)
        if has_outlived(old):  # Their copies could not be told from sound ones.
            ask_opened_follow_ups(old)
        _follow_rubric(queue, new, widened, carry_over(old, new, widened))


def _follow_rubric(
    queue: Queue, new: Questionnaire, widened: Collection[str] = (), newly_applies: Collection[int] = ()
) -> None:
    if queue.rubric_number == new.number:
        return
    if queue.rubric_number:
        old = questionnaire_of(queue.project, queue.rubric_number)
        if new.ids != old.ids:
            _rearrange_all(queue.project, old, new, widened, newly_applies)
        ask_opened_follow_ups(new)  # A parent may have been revised while its follow-up was away.
        if new.rubric.raters_per_item != old.rubric.raters_per_item:
            _restaff(queue, new)
        if (before := _rules(old, old.number)) != (after := _rules(new, old.number)):
            only_fewer = after.items() <= before.items() and not widened
            items = queue.project.items.filter(split__gt=0) if only_fewer else queue.project.items
            store_splits(new, list(items.values_list("transcript", flat=True)))
        mark_again(queue, new)
    queue.rubric_number = new.number
    queue.save(update_fields=["rubric_number"])


def _rules(questionnaire: Questionnaire, number: int) -> dict[int, str]:
    """What splits depend on. Criteria that are newer than `number` have none yet, or replace one that is missed."""
    return {
        pk: f"{each.violation} {each.critical} {questionnaire.rubric.settings_for(each).verdict}"
        for pk, each in questionnaire.criteria.items()
        if questionnaire.since[each.id] <= number
    }


def _rearrange_all(
    project: Project, old: Questionnaire, new: Questionnaire, widened: Collection[str], newly_applies: Collection[int]
) -> None:
    """Every conversation goes round again for the questions that it lacks. Otherwise their sample would have holes."""
    arrived = {key for key, pk in new.ids.items() if pk not in old.criteria}
    pools_under = cache(lambda number: questionnaire_of(project, number).criteria)

    def was_closed(item: Item, key: str, answered: Answered) -> bool:
        if key in widened:
            return item.finished_under >= old.since[key] and item.transcript_id not in newly_applies
        if key not in arrived or item.finished_under < new.since[key]:
            return item.finished_under >= new.since[key]
        return bool(answered.raters[key]) and (item.imported or new.ids[key] in pools_under(item.finished_under))

    oldest = min((new.since[key] for key in arrived), default=new.basis)
    for batch in batches(list(project.items.values_list("pk", flat=True)), 500):
        _rearrange(list(Item.objects.filter(pk__in=batch)), new, oldest, was_closed, has_news=bool(arrived))


def ask_opened_follow_ups(questionnaire: Questionnaire, transcript_id: int | None = None) -> bool:
    """Wherever one stands as not asked, though its parent's answer asks for it. False: none did."""
    since, retired = questionnaire.since, retire_unasked(questionnaire, transcript_id)

    def was_closed(item: Item, key: str, answered: Answered) -> bool:
        return key not in retired[item.transcript_id] and item.finished_under >= since[key]

    for batch in batches(retired, 500):
        if items := list(Item.objects.filter(transcript__in=batch)):
            _rearrange(items, questionnaire, 1, was_closed, has_news=True)
        store_splits(questionnaire, batch)
    return bool(retired)


def _rearrange(
    items: list[Item],
    new: Questionnaire,
    oldest: int,
    was_closed: Callable[[Item, str, Answered], bool],
    *,
    has_news: bool,
) -> None:
    """`oldest` is the version of the oldest criterion that a closed item may lack."""
    pks = [item.transcript_id for item in items]
    answers = answered_in(new, pks, min(oldest - 1, *(item.finished_under for item in items)))
    assignments, changes, unsettled = seats_at(pks), defaultdict(list), []
    states: dict[int, str] = {}
    for item in items:
        answered, own = answers[item.transcript_id], assignments[item.transcript_id]
        lacking = [
            key for key in answered.asked if not (was_closed(item, key, answered) or answered.is_enough(item, key))
        ]
        if lacking:
            item.finished_under = closed_under(new, lacking, item.finished_under)
        elif item.finished_under < new.basis:
            item.finished_under = new.number
        states |= (moved := misfiled(item, answered, own))
        now = Counter(moved.get(each.pk, each.state) for each in own)
        fields: dict[str, object] = {"finished_under": item.finished_under}
        if moved or (has_news and lacking) or bool(lacking) != (item.state == Item.State.OPEN):
            count = new.rubric.raters_per_item if item.overlap == Overlap.FULL else 1
            if lacking:
                fields |= places_for(count) | {"may_break_tie": True, "state": Item.State.OPEN}
                is_settled = now.keys() <= {State.OUTDATED, State.EXPIRED} and not item.checked
            else:
                is_settled = item.imported or now[State.DONE] >= count
                fields |= places_for(0 if item.imported else count) | {"free": 0, "may_break_tie": not item.imported}
                fields["state"] = Item.State.FINISHED if is_settled else Item.State.SHORT
            unsettled += [] if is_settled else [item.pk]
        changes[tuple(fields.items())].append(item.pk)
    refile(states)
    for values, changed in changes.items():
        Item.objects.filter(pk__in=changed).update(**dict(values))
    for item in Item.objects.filter(pk__in=unsettled):
        settle(item, new)


def _restaff(queue: Queue, new: Questionnaire) -> None:
    """What is finished stays finished."""
    count = new.rubric.raters_per_item
    for item in queue.project.items.filter(state=Item.State.OPEN, overlap=Overlap.FULL):
        change(item, planned=count, needed=count, wanted=count)
        settle(item, new)


# The counts that leads' pages start from.


def store_counts(queue: Queue) -> None:
    """The caller has locked the queue or its draws, so no item is on its way in."""
    counted(queue).save(update_fields=["transcripts", "counted_to", "items", "items_counted_to"])


@transaction.atomic
def recount(project: Project) -> None:
    """Counts from nothing. Call it after importing or deleting transcripts."""
    queue = lock(project)
    queue.transcripts = queue.counted_to = queue.items = queue.items_counted_to = 0
    store_counts(queue)
    for draw in project.draws.all():
        places = draw.places.aggregate(size=Count("pk"), reached=Count("number"))
        draw.reached, draw.size = places["reached"], draw.size and places["size"]
        draw.save(update_fields=["reached", "size"])
