"""The pilot, practice and gold: setting conversations aside for them, and what the pilot showed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.ratings.items import locked_queue
from annotate.ratings.marking import grade, grade_everyone, mark_again
from annotate.ratings.models import Assignment, Example, Item, Rater, Rating
from annotate.ratings.sheet import Answer, Questionnaire, Sheet, as_key
from annotate.ratings.walk import START
from annotate.ratings.withheld import withheld
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import CANNOT_JUDGE, Criterion
from annotate.transcripts.models import Transcript

Purpose = Example.Purpose
MAX_PILOT = 200
MOST_SHOWN = 30
REMOVED = "That conversation is no longer set aside, so nothing was changed."


@dataclass(frozen=True)
class MarkedAgain:
    """What a change to the keys did to raters."""

    marks: int
    let_in: list[str]
    held_back: list[str]


def start_pilot(project: Project, by: User | None, size: int) -> int:
    """Every rater gets the same few conversations, and nothing else, until the lead ends it. Returns how many."""
    if not 0 < size <= MAX_PILOT:
        raise Refusal(f"A pilot takes from 1 to {MAX_PILOT} conversations.")
    with locked_queue(project) as (queue, _):
        if queue.piloting:
            raise Conflict("A pilot is under way. End it before you start another.")
        # From the far end of the random order, which a study is least likely to need.
        unrated = list(project.transcripts.filter(item=None, example=None).order_by("-position")[:size])
        if not unrated:
            raise Refusal("A pilot needs conversations that nobody has been asked to rate. Import some.")
        project.examples.filter(purpose=Purpose.PILOT).update(in_use=False)
        Example.objects.bulk_create(
            Example(project=project, transcript=each, purpose=Purpose.PILOT, in_use=True) for each in unrated
        )
        queue.piloting = True
        queue.save(update_fields=["piloting"])
        record(project, by, "pilot.start", f"Started a pilot on {len(unrated)} conversations")
    return len(unrated)


def end_pilot(project: Project, by: User | None) -> bool:
    """False: none was under way."""
    with locked_queue(project) as (queue, _):
        if not queue.piloting:
            return False
        queue.piloting = False
        queue.save(update_fields=["piloting"])
        record(project, by, "pilot.end", "Ended the pilot")
    return True


def set_aside(project: Project, by: User | None, transcripts: Iterable[Transcript], purpose: str) -> list[Example]:
    """For practice or as gold. Raters get each once it has a key. Returns those that are new, or back."""
    examples = []
    with locked_queue(project) as (queue, _):
        for transcript in transcripts:
            refuse_sealed(transcript)
            if project.items.filter(transcript=transcript, state=Item.State.OPEN).exists():
                raise Conflict(f"{transcript.key} is being rated. Wait until it is finished, or choose another.")
            example, new = project.examples.get_or_create(transcript=transcript, defaults={"purpose": purpose})
            if example.purpose != purpose:
                raise Conflict(f"{transcript.key} is set aside already ({example.purpose}). Choose another.")
            if was_removed := bool(example.key) and not example.in_use:
                example.in_use = True
                example.save(update_fields=["in_use"])
            if new or was_removed:
                record(project, by, "example.add", f"Set {transcript.key} aside ({purpose})")
                examples.append(example)
        grade_everyone(queue)
    return examples


def refuse_sealed(transcript: Transcript) -> None:
    """Whoever gives a key reads the conversation."""
    if withheld(transcript.project_id).filter(pk=transcript.pk).exists():
        raise Conflict(f"{transcript.key} is kept for certifying. Choose another, or open it under Transcripts.")


def set_key(
    project: Project,
    by: User | None,
    example: Example,
    answers: Iterable[Answer],
    check: Callable[[Example], None] | None = None,
) -> MarkedAgain | None:
    """An answer's note is the explanation that practice shows. None: it had this key already.

    `check` is called under the lock with the example as it stands, and may refuse.
    """
    with locked_queue(project) as (queue, questionnaire):
        if (stored := project.examples.filter(pk=example.pk).first()) is None:
            raise Conflict(REMOVED)
        key = as_key(questionnaire, Sheet(questionnaire, example.transcript.as_conversation()).complete(answers))
        if stored.in_use and sorted(stored.key) == sorted(key):
            return None
        if check:
            check(stored)
        example.key, example.in_use, waiting = key, True, _not_passed(project)
        example.save(update_fields=["key", "in_use"])
        record(project, by, "example.key", f"Gave the right answers for {example.transcript.key}")
        return _since(project, waiting, mark_again(queue, questionnaire, example))


def retire_example(project: Project, by: User | None, example: Example) -> MarkedAgain | None:
    """One that nobody has seen goes back into the random order, and one that raters know stays out of it.

    None: it was out of use already.
    """
    with locked_queue(project) as (queue, _):
        stored = project.examples.filter(pk=example.pk).first()
        if stored is None or (stored.key and not stored.in_use):
            return None
        record(project, by, "example.retire", f"Stopped using {example.transcript.key} ({example.purpose})")
        if project.assignments.filter(transcript=example.transcript, kind=example.purpose).exists():
            project.examples.filter(pk=example.pk).update(in_use=False)
        else:
            example.delete()
            project.draws.update(cursor=START)
        waiting = _not_passed(project)
        grade_everyone(queue)
        return _since(project, waiting)


def _not_passed(project: Project) -> set[str]:
    return set(project.raters.filter(practice=Rater.Practice.NOT_PASSED).values_list("name", flat=True))


def _since(project: Project, waiting: set[str], marks: int = 0) -> MarkedAgain:
    now = _not_passed(project)
    return MarkedAgain(marks, sorted(waiting - now), sorted(now - waiting))


def decide_practice(project: Project, by: User | None, rater: Rater, *, admit: bool) -> None:
    """Lets a rater start real work, or has them take the practice again. Their earlier answers stay as revisions."""
    with locked_queue(project) as (queue, questionnaire):
        rater.refresh_from_db()
        rater.admitted = admit
        rater.save(update_fields=["admitted"])
        if not admit:
            Assignment.objects.filter(rater=rater, kind=Rating.Kind.PRACTICE).delete()
        grade(queue, questionnaire, rater)
        outcome = "start rating" if admit else "take the practice again"
        record(project, by, "practice.decide", f"Let {rater.name} {outcome}")


@dataclass(frozen=True)
class PilotResult:
    """One criterion's. An item is a conversation, or one reply."""

    criterion: Criterion
    items: list[list[Rating]]

    @property
    def compared(self) -> list[list[str]]:
        judged = ([each.value for each in item if each.value != CANNOT_JUDGE] for item in self.items)
        return [values for values in judged if len(values) > 1]

    @property
    def same_answer(self) -> int:
        return sum(len(set(values)) == 1 for values in self.compared)

    @property
    def same_side(self) -> int:
        return sum(len(set(map(self.criterion.is_violation, values))) == 1 for values in self.compared)

    @property
    def cannot_judge(self) -> int:
        return sum(rating.value == CANNOT_JUDGE for item in self.items for rating in item)

    @property
    def worth_reading(self) -> list[list[tuple[Rating, str]]]:
        """Items where raters split or wrote a note, with each answer's title."""
        chosen = [item for item in self.items if any(each.note for each in item) or self._splits(item)]
        return [[(each, self.criterion.title_of(each.value)) for each in item] for item in chosen[:MOST_SHOWN]]

    def _splits(self, item: list[Rating]) -> bool:
        return len({self.criterion.is_violation(each.value) for each in item if each.value != CANNOT_JUDGE}) > 1


def pilot_results(project: Project, questionnaire: Questionnaire) -> list[PilotResult]:
    """Of the latest pilot."""
    piloted = project.examples.filter(purpose=Purpose.PILOT, in_use=True).values("transcript")
    ratings = Rating.objects.filter(transcript__in=piloted, kind=Rating.Kind.PILOT, current=True)
    items: dict[int, dict[tuple[int, int], list[Rating]]] = defaultdict(lambda: defaultdict(list))
    for rating in ratings.select_related("rater", "transcript").order_by("transcript", "turn", "rater__name"):
        items[rating.criterion_id][rating.transcript_id, rating.turn].append(rating)
    return [PilotResult(each, list(items[pk].values())) for pk, each in questionnaire.criteria.items() if items[pk]]
