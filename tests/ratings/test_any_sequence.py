"""Whatever raters and leads do, in whatever order, the queue ends with every conversation rated and no hole."""

import random
from collections import Counter

import pytest

from annotate.ratings import answering
from annotate.ratings.access import questionnaire_of
from annotate.ratings.answering import Submission
from annotate.ratings.draws import ask_another_rating, change_settings, queue_chosen
from annotate.ratings.models import Assignment, Rating
from annotate.ratings.sheet import Answer, Sheet
from tests.ratings.rating import in_order, let_leases_run_out, publish, raters, sample, take
from tests.study import add_transcripts

ROLE = {"id": "role", "question": "In role?", "levels": ["Yes", "No"], "violation": {"any_of": ["No"]}}


def answer(member, assignment, dice):
    questionnaire = questionnaire_of(member.project, assignment.rubric_number)
    sheet = Sheet(questionnaire, assignment.transcript.as_conversation(), assignment.asks_after)
    given = [Answer(criterion.id, turn, dice.choice(criterion.answers)) for criterion, turn in sheet.questions()]
    assert given
    answering.submit(member, assignment.pk, Submission(given, rubric_number=assignment.rubric_number))


def act_as_lead(project, dice):
    match dice.randrange(6):
        case 0:
            add_transcripts(project, project.transcripts.count() + 1)
        case 1:
            queue_chosen(project, None, [dice.choice(in_order(project))])
        case 2 if items := list(project.items.all()):
            ask_another_rating(project, None, dice.choice(items).transcript)
        case 3:
            publish(project, more=[ROLE] * dice.randrange(2))
        case 4:
            change_settings(project, None, {"overlap": dice.choice(["full", "share", "screening"])})
        case _:
            let_leases_run_out()


@pytest.mark.parametrize("seed", [0, 10, 23])
def test_any_sequence_of_events_ends_in_a_whole_sample(project, seed):
    dice, members, on_screen = random.Random(seed), raters(project, 4), {}
    project.seed = str(seed)
    project.save()
    add_transcripts(project, 4)
    for _ in range(70):
        member = dice.choice(members)
        if dice.random() < 0.25:
            act_as_lead(project, dice)
        elif not isinstance(work := on_screen.pop(member, None), Assignment):
            on_screen[member] = take(member)
        elif dice.random() < 0.1:
            answering.skip(member, work.pk)
        else:
            answer(member, work, dice)
    for member in members * 3:
        while isinstance(work := take(member), Assignment):
            answer(member, work, dice)

    for key, pk in questionnaire_of(project).ids.items():
        assert [start.drawn for start in sample(project, key).draws] == [set(in_order(project))]
        cast = project.ratings.filter(current=True, criterion=pk, kind__in=Rating.VOTES)
        assert max(Counter(cast.values_list("transcript", "turn", "rater")).values()) == 1
        if key != "role":
            assert set(cast.values_list("transcript", flat=True)) >= set(in_order(project)) - sample(project).short
