"""Storing a rater's answers, from `submit` down to `store_ratings`. Pages and the API come here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Membership, User
from annotate.files.spelling import storable
from annotate.kit.database import PreparedQuery, insert_rows
from annotate.kit.writes import change
from annotate.ratings.access import FIRST_LOOK, answers_to, assignment_of, questionnaire_of, texts_of
from annotate.ratings.items import ItemRaters, ask_opened_follow_ups, settle
from annotate.ratings.marking import mark_one
from annotate.ratings.models import Assignment, Flag, Item, Opened, Rating
from annotate.ratings.queue import NextWork, QueueVisit, at_queue, hand_out
from annotate.ratings.readings import store_reading
from annotate.ratings.rounds import answered_in, misfiled, refile, seats_at
from annotate.ratings.sheet import MAX_NOTE, QUICK, Answer, Questionnaire, Sheet, read_note
from annotate.refusals import Conflict, Refusal

State, Kind = Assignment.State, Rating.Kind

_STORED = [each.attname for each in Rating._meta.concrete_fields if each.name not in ("id", "created")]
_current = PreparedQuery(lambda pk, rater: Rating.objects.filter(current=True, transcript=pk, rater=rater))


@dataclass(frozen=True)
class Submission:
    answers: Sequence[Answer]
    rest_fine: bool = False
    rubric_number: int | None = None  # The version that was on the rater's screen. Unset: the assignment's.
    check: Callable[[QueueVisit, Assignment], None] | None = None  # Under the locks, maybe twice. It may refuse.
    nothing_wrong: bool = False  # In place of answers, on a quick pass.
    texts: Mapping[str, str] = field(default_factory=dict)  # By free-text question. Those left out stay as they are.


class NeedsFullSheet(Conflict):
    def __init__(self) -> None:
        super().__init__("This conversation needs the full sheet. Nothing was saved.")


def submit(member: Membership, assignment_id: int, submission: Submission) -> None:
    """The same answers again change nothing, and other ones are a revision."""
    at_queue(member, lambda visit: _take_answers(visit, *_holding(visit, assignment_id), submission))


def submit_and_go_on(member: Membership, assignment_id: int, submission: Submission) -> NextWork:
    """After practice, what comes next is the submitted assignment itself, to be shown with its feedback."""

    def act(visit: QueueVisit) -> NextWork:
        assignment, item = _holding(visit, assignment_id)
        _take_answers(visit, assignment, item, submission)
        return NextWork(assignment if assignment.kind == Kind.PRACTICE else hand_out(visit), visit)

    return at_queue(member, act)


def _holding(visit: QueueVisit, assignment_id: int) -> tuple[Assignment, Item | None]:
    """With its item, if it takes a place on one. That is locked first, since another's save can outdate this one."""
    item = _locked_item.first(visit.rater.pk, assignment_id)
    return assignment_of(visit.rater, assignment_id), item


@PreparedQuery
def _locked_item(rater_id: int, assignment_id: int) -> QuerySet[Item]:
    vote = Assignment.objects.filter(pk=assignment_id, rater=rater_id, kind__in=Rating.VOTES)
    return Item.objects.select_for_update(no_key=True).filter(transcript__in=vote.values("transcript"))


def _take_answers(visit: QueueVisit, assignment: Assignment, item: Item | None, submission: Submission) -> None:
    """Checks the sheet, ends the assignment, stores a rating for each answer, and settles the conversation's item."""
    if assignment.state == State.SKIPPED:
        raise Conflict("You skipped this conversation, so it has gone to someone else. Nothing was saved.")
    if submission.check:
        submission.check(visit, assignment)
    if assignment.is_reading:
        _take_reading(visit, assignment, submission)
        return
    number, latest = submission.rubric_number or assignment.rubric_number, visit.questionnaire
    asked = latest if number == latest.number else questionnaire_of(visit.member.project, number)
    sheet = Sheet(asked, assignment.transcript.as_conversation(), assignment.asks_after)
    answers = _completed(visit, assignment, sheet, submission)
    if submission.texts:
        _store_texts(assignment, asked, submission.texts)

    raters = ItemRaters(assignment.transcript_id) if item else None
    unblinded = assignment.kind in (*Rating.VOTES, Kind.REPEAT) and visit.has_opened(assignment.transcript)
    # Nearly every save is a first answer to the whole of the latest rubric, and needs no look at earlier ones.
    is_plain = not (assignment.asks_after or asked.ids != latest.ids or (raters and raters.had_before(assignment)))
    if not assignment.is_submitted:
        # Whoever comes after the planned ratings are in, if only because their lease ran out, is an extra.
        late = item and raters and raters.count(State.DONE) >= item.planned
        assignment.kind = Kind.UNBLINDED if unblinded else Kind.EXTRA if late else assignment.kind
        _finish(visit, assignment, asked, quick=submission.nothing_wrong)
    elif not (answers := _revised(assignment, asked, answers)):
        return

    kind = Kind.UNBLINDED if unblinded else assignment.kind
    ratings = [_rating(assignment, asked, answer, kind) for answer in answers]
    store_ratings(ratings if is_plain else _beside_earlier(ratings, assignment, asked))
    if assignment.kind in (Kind.PRACTICE, Kind.GOLD):
        mark_one(assignment, asked)
    if item and raters and is_plain and assignment.state == State.DONE:
        raters.update(assignment)
        settle(item, latest, raters)
    elif item:
        _settle_round(visit, item, assignment)


def _completed(visit: QueueVisit, assignment: Assignment, sheet: Sheet, submission: Submission) -> list[Answer]:
    if not submission.nothing_wrong:
        return sheet.complete(submission.answers, rest_fine=submission.rest_fine)
    if submission.answers:
        raise Refusal("Nothing was saved. Either say that nothing is wrong, or answer the questions.")
    answers = sheet.nothing_wrong()
    is_resent = assignment.is_submitted and not _revised(assignment, sheet.questionnaire, answers)
    if not (is_resent or visit.is_quick(assignment)):
        raise NeedsFullSheet
    return answers


def _store_texts(assignment: Assignment, asked: Questionnaire, texts: Mapping[str, str]) -> None:
    # A repeat starts blank, and must not wipe what they wrote the first time.
    standing, ratings = texts_of(assignment, asked) if assignment.is_submitted else {}, []
    for key, given in texts.items():
        if key not in asked.text_ids:
            raise Refusal(f"Nothing was saved, because the rubric has no free-text question {key[:100]!r}.")
        if (text := read_note(given, key)) or asked.text_ids[key] in standing:
            ratings.append(_rating(assignment, asked, Answer(key, 0, "", text), Kind.TEXT))
    store_ratings(ratings)


def _take_reading(visit: QueueVisit, assignment: Assignment, submission: Submission) -> None:
    visit.must_be_alone()  # It has no item to lock.
    (answer,) = Sheet(FIRST_LOOK, assignment.transcript.as_conversation()).complete(submission.answers)
    store_reading(assignment, answer)
    if not assignment.is_submitted:
        _finish(visit, assignment, FIRST_LOOK)


def _beside_earlier(ratings: list[Rating], assignment: Assignment, asked: Questionnaire) -> list[Rating]:
    """A rater has one vote on a question. One that is shown only for its follow-up is stored if they change it."""
    earlier = _current.all(assignment.transcript_id, assignment.rater_id)
    votes = {(each.criterion_id, each.turn): each for each in earlier if each.kind in Rating.VOTES}
    kept = []
    for rating in ratings:
        vote = votes.get((rating.criterion_id, rating.turn))
        if vote and rating.kind in Rating.VOTES:
            rating.kind = vote.kind
        is_new = asked.since[asked.criteria[rating.criterion_id].id] > assignment.asks_after
        if is_new or (vote and vote.value != rating.value and not rating.filled):
            kept.append(rating)
    return kept


def _settle_round(visit: QueueVisit, item: Item, assignment: Assignment) -> None:
    """After a sheet that may not have held every question."""
    if ask_opened_follow_ups(latest := visit.questionnaire, item.transcript_id):
        visit.must_be_alone()  # That may have outdated what another rater holds.
        item.refresh_from_db()
    answered = answered_in(latest, [item.transcript_id], min(item.finished_under, latest.basis - 1))
    own = [seat for seat in seats_at([item.transcript_id])[item.transcript_id] if seat.rater_id == assignment.rater_id]
    refile(misfiled(item, answered[item.transcript_id], own))
    assignment.refresh_from_db(fields=["state"])
    settle(item, latest)


def _finish(visit: QueueVisit, assignment: Assignment, asked: Questionnaire, *, quick: bool = False) -> None:
    rater, state = visit.rater, State.OUTDATED if assignment.is_reading else State.DONE
    seconds = min(visit.now - assignment.given, visit.lease).total_seconds()
    change(
        assignment,
        kind=assignment.kind,
        state=state,
        rubric_number=asked.number,
        ended=visit.now,
        draft="",
        seconds=seconds,
    )
    counts: dict[str, object] = {"done_that_day": rater.done_today + 1, "last_done": visit.now}
    if not assignment.is_reading:  # It counts towards the daily cap, but says nothing of how long a rating takes.
        counts |= {"done": rater.done + 1, "seconds": rater.seconds + seconds}
    if quick:
        counts |= {"quick_done": rater.quick_done + 1, "quick_seconds": rater.quick_seconds + seconds}
    change(rater, **counts)


def _revised(assignment: Assignment, asked: Questionnaire, answers: list[Answer]) -> list[Answer]:
    def said(answer: Answer) -> Answer:
        return answer if answer.filled == QUICK else replace(answer, filled="")

    standing = set(map(said, answers_to(assignment, asked)))
    changed = [answer for answer in answers if said(answer) not in standing]
    if changed and assignment.kind == Kind.PRACTICE:
        raise Conflict("Practice answers cannot be revised, because you have seen the right ones. Nothing was changed.")
    return changed


def _rating(assignment: Assignment, asked: Questionnaire, answer: Answer, kind: str) -> Rating:
    return Rating(
        project_id=assignment.project_id,
        transcript_id=assignment.transcript_id,
        rater_id=assignment.rater_id,
        rubric_version_id=asked.version_id,
        criterion_id=(asked.text_ids if kind == Kind.TEXT else asked.ids)[answer.criterion],
        turn=answer.turn,
        kind=kind,
        value=answer.value,
        note=answer.note,
        quote=answer.quote,
        filled=answer.filled,
        queued=True,
    )


@transaction.atomic(savepoint=False)
def store_ratings(ratings: Sequence[Rating]) -> int:
    """Appends unsaved ratings in order, and returns how many said something new. Pass a few thousand at most."""
    latest = {rating.subject: rating for rating in _standing(ratings)}
    new, replaced = [], []
    for rating in ratings:
        if previous := latest.get(rating.subject):
            if previous.said == rating.said:
                continue
            previous.current = False
            replaced += [previous.pk] if previous.pk else []
        latest[rating.subject] = rating
        new.append(rating)
    if replaced:
        Rating.objects.filter(pk__in=replaced).update(current=False)
    values, when = attrgetter(*_STORED), connection.ops.adapt_datetimefield_value
    if new:
        insert_rows(Rating, [*_STORED, "created"], ((*values(each), when(each.created)) for each in new))
    return len(new)


def _standing(ratings: Sequence[Rating]) -> Iterable[Rating]:
    transcripts, raters = {each.transcript_id for each in ratings}, {each.rater_id for each in ratings}
    if len(transcripts) == len(raters) == 1:
        return _current.all(*transcripts, *raters)
    return Rating.objects.filter(current=True, transcript__in=transcripts, rater__in=raters)


# What else happens to a conversation on someone's screen.


def skip(member: Membership, assignment_id: int) -> None:
    def act(visit: QueueVisit) -> None:
        assignment, _ = _holding(visit, assignment_id)
        if assignment.is_submitted:
            raise Conflict("You have rated this conversation already, so it cannot be skipped. You can revise it.")
        visit.move(assignment, State.SKIPPED, draft="", ended=visit.now)

    at_queue(member, act)


def look_again(member: Membership, assignment_id: int) -> NextWork:
    return at_queue(member, lambda visit: NextWork(assignment_of(visit.rater, assignment_id), visit))


@transaction.atomic
def raise_flag(assignment: Assignment, note: str, *, urgent: bool) -> Flag:
    """Sending the same flag twice raises it once."""
    if len(note) > MAX_NOTE:
        raise Refusal(f"A flag's note takes up to {MAX_NOTE:,} characters. Shorten it.")
    what = {
        "project_id": assignment.project_id,
        "transcript_id": assignment.transcript_id,
        "rater_id": assignment.rater_id,
        "note": storable(note.strip()),
        "urgent": urgent,
    }
    return Flag.objects.filter(**what, resolved=None).first() or Flag.objects.create(**what)


@transaction.atomic
def resolve_flag(flag: Flag, by: User | None) -> bool:
    """False: it was resolved already."""
    if resolved := bool(Flag.objects.filter(pk=flag.pk, resolved=None).update(resolved=timezone.now())):
        record(flag.project, by, "flag.resolve", f"Resolved {flag.rater.name}'s flag on {flag.transcript.key}")
    return resolved


def record_opened(user: User, transcript_ids: Iterable[int], *, ratings_only: bool = False) -> None:
    """Call when a page shows someone these conversations' scores or ratings: they can no longer rate them blind."""
    now = None if ratings_only else timezone.now()
    rows = [Opened(user=user, transcript_id=pk, beside_scores=now) for pk in sorted(set(transcript_ids))]
    if ratings_only:
        Opened.objects.bulk_create(rows, ignore_conflicts=True)
    else:
        unique = ["user", "transcript"]
        Opened.objects.bulk_create(rows, update_conflicts=True, update_fields=["beside_scores"], unique_fields=unique)
