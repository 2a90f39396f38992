"""Marks against the lead's keys, and who has passed the practice. What changes either calls here, under the lock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from annotate.ratings.access import answers_to, questionnaire_of
from annotate.ratings.models import Assignment, Example, Queue, Rater, Rating
from annotate.ratings.sheet import Questionnaire, key_answers, mark, score
from annotate.ratings.topics import avoided_in

State = Assignment.State


def mark_one(assignment: Assignment, questionnaire: Questionnaire) -> None:
    if example := Example.objects.filter(transcript_id=assignment.transcript_id).first():
        _store_mark(assignment, example, questionnaire)


def mark_again(queue: Queue, questionnaire: Questionnaire, only: Example | None = None) -> int:
    """Returns how many marks changed."""
    done = Assignment.objects.filter(
        project_id=queue.pk, state=State.DONE, kind__in=[Rating.Kind.PRACTICE, Rating.Kind.GOLD]
    )
    examples = {each.transcript_id: each for each in ([only] if only else Example.objects.filter(project_id=queue.pk))}
    marked = done.filter(transcript=only.transcript_id) if only else done.filter(transcript__example__isnull=False)
    changed = sum(_store_mark(each, examples[each.transcript_id], questionnaire) for each in marked)
    grade_everyone(queue)
    return changed


def _store_mark(assignment: Assignment, example: Example, questionnaire: Questionnaire) -> bool:
    """Answers to questions that are no longer asked keep the mark that they had."""
    right, marked = score(mark(questionnaire, example.key, answers := answers_to(assignment, questionnaire)))
    if (right, marked) == (assignment.right, assignment.marked) or (not answers and assignment.marked is not None):
        return False
    assignment.right, assignment.marked = right, marked
    assignment.save(update_fields=["right", "marked"])
    return True


@dataclass
class PracticeResult:
    """One rater's, over the whole set, less what they cannot be given. The counts are of questions."""

    rater: Rater
    right: int = 0
    marked: int = 0  # Those of a skipped conversation too.
    unkeyed: int = 0
    to_do: list[Example] = field(default_factory=list)
    skipped: bool = False

    def outcome(self, pass_percent: int) -> str:
        """Empty while it is undecided, which keeps nobody from rating."""
        if self.rater.admitted:
            return Rater.Practice.PASSED
        if self.to_do:
            return ""
        if 100 * (self.right + self.unkeyed) < pass_percent * (self.marked + self.unkeyed):
            return Rater.Practice.NOT_PASSED
        return Rater.Practice.PASSED if self.marked and not self.unkeyed else ""


def practice_of(queue: Queue, questionnaire: Questionnaire, rater: Rater) -> PracticeResult:
    return practices_of(queue, questionnaire, [rater])[0]


def practices_of(queue: Queue, questionnaire: Questionnaire, raters: Sequence[Rater]) -> list[PracticeResult]:
    practice = Example.objects.filter(project_id=queue.pk, purpose=Example.Purpose.PRACTICE)
    theirs = Assignment.objects.filter(rater__in=raters, transcript__in=practice.values("transcript"))
    had: dict[int, dict[int, Any]] = defaultdict(dict)
    fields = ["rater", "transcript", "kind", "state", "right", "marked"]
    for each in theirs.exclude(state=State.PASSED).order_by("pk").values_list(*fields, named=True):
        had[each.rater][each.transcript] = each
    examples = list(practice.order_by("pk").select_related("transcript"))
    return [_result(queue, questionnaire, rater, examples, had[rater.pk]) for rater in raters]


def _result(
    queue: Queue, questionnaire: Questionnaire, rater: Rater, examples: list[Example], had: dict[int, Any]
) -> PracticeResult:
    result = PracticeResult(rater)
    for example in examples:
        assignment = had.get(example.transcript_id)
        if (example.key and not example.in_use) or (assignment and assignment.kind != Rating.Kind.PRACTICE):
            continue
        if assignment and assignment.state == State.DONE:
            result.right += assignment.right or 0
            result.marked += assignment.marked or 0
        elif avoided_in(queue, rater, example.transcript):
            continue
        elif not example.key:
            result.unkeyed += len(questionnaire.criteria)
        elif assignment and assignment.state == State.SKIPPED:
            result.marked += score(mark(questionnaire, example.key, key_answers(questionnaire, example.key)))[1]
            result.skipped = True
        else:
            result.to_do.append(example)
    return result


def grade(queue: Queue, questionnaire: Questionnaire, rater: Rater) -> PracticeResult:
    return _graded(queue, practice_of(queue, questionnaire, rater))


def _graded(queue: Queue, result: PracticeResult) -> PracticeResult:
    if (outcome := result.outcome(queue.pass_percent)) != result.rater.practice:
        result.rater.practice = outcome
        result.rater.save(update_fields=["practice"])
    return result


def grade_everyone(queue: Queue) -> None:
    practice = Example.objects.filter(project_id=queue.pk, purpose=Example.Purpose.PRACTICE)
    queue.has_practice = practice.filter(in_use=True).exists()
    queue.save(update_fields=["has_practice"])
    raters = Rater.objects.filter(project_id=queue.pk, user__isnull=False, admitted=False)
    if not queue.has_practice:
        raters.update(practice="")
        return
    for result in practices_of(queue, questionnaire_of(queue.project), list(raters)):
        _graded(queue, result)
