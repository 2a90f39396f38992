"""The first look's jobs: choosing the sample, grouping the notes, and searching. They load SciPy only when they run."""

import math

from django.db import transaction
from django.urls import reverse

from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.words import counted
from annotate.ratings.readings import send_to_read, unread
from annotate.refusals import Refusal
from calibration.chat.budget import ATTEMPTS
from calibration.scores.endpoints import chatbot_at, endpoint_of
from calibration.scores.spending import JobBudget
from calibration.themes.criteria import privacy_of
from calibration.themes.sorting import Board, keep, regroup, text_of

USUAL_SIZE, MAX_SIZE = 100, 1000
FINDS = 20


def usual_size(project: Project) -> int:
    """What is read can no longer certify, so a small project keeps two thirds."""
    return min(USUAL_SIZE, math.ceil(unread(project).count() / 3))


def start_first_look(project: Project, by: User | None, size: int) -> Job:
    """If there is one already, it adds so many."""
    if not 0 < size <= MAX_SIZE:
        raise Refusal(f"A first look takes from 1 to {MAX_SIZE:,} conversations at a time.")
    if not unread(project).exists():
        raise Refusal("No conversation is left that has not been read or rated. Import some.")
    return choose_sample.start_once(project, by, size=size)


def _page_of(project: Project) -> str:
    return reverse("themes:first_look", args=[project.slug])


@job_kind("themes.sample", "Choosing conversations for a first look", Lane.QUICK)
def choose_sample(work: Work) -> None:
    from calibration.themes.sampling import varied_sample

    work.progress(0, 0, "Comparing their words")
    chosen = varied_sample(work.project, work.arguments["size"])
    with work.finishing() as outcome:
        if not (sent := send_to_read(work.project, work.by, chosen)):
            raise Refusal("Every conversation that is left is a copy of one in the first look. Import others.")
        outcome.update(summary=f"Sent {counted(sent, 'conversation')} to be read.", url=_page_of(work.project))


@job_kind("themes.group", "Grouping the notes", Lane.LONG)
def group_notes(work: Work) -> None:
    from calibration.themes.asking import NOTES_A_CALL, ask_for_groups
    from calibration.themes.likeness import best_likeness, group

    board = Board(work.project)
    if not (notes := board.loose):
        raise Refusal("No note is waiting to be grouped. Those that you have placed stay where they are.")
    texts, kept = [*map(text_of, notes)], board.kept
    if endpoint := endpoint_of(work.project, work.arguments["endpoint"]):
        chatbot = chatbot_at(endpoint, JobBudget(work.job, math.ceil(len(notes) / NOTES_A_CALL) * ATTEMPTS))
        groups, privacy = (
            ask_for_groups(chatbot, texts, [each.title for each in kept], work.progress),
            privacy_of(notes),
        )
        groups, how = [each._replace(name=privacy.scrubbed(each.name)) for each in groups], f"asking {endpoint.name}"
    else:
        work.progress(0, 0, "Grouping")
        likeness = best_likeness()
        groups = group(texts, [[each.title, *map(text_of, each.notes)] for each in kept], likeness)
        how = likeness.name
    found = [(name if to is None else kept[to].theme.pk, [notes[at] for at in own]) for to, own, name in groups]
    with work.finishing() as outcome:
        summary = f"Grouped by {how}. {regroup(work.project, work.by, found)}"
        outcome.update(summary=summary, how=how, url=_page_of(work.project))


@transaction.atomic
def start_search(project: Project, by: User | None, pk: int) -> Job:
    lock_project(project.pk)
    if not (pile := Board(project).pile(pk)).notes:
        raise Refusal("The search starts from a theme's notes. Move some into it first.")
    keep(pile.theme)  # Or the next grouping would take its finds with it.
    return find_more.start_once(project, by, theme=pk)


@job_kind("themes.search", "Finding more like a theme", Lane.LONG)
def find_more(work: Work) -> JobOutcome:
    """Its outcome names conversations, and quotes none."""
    from calibration.themes.likeness import best_likeness
    from calibration.themes.searching import find_like

    pile, likeness = Board(work.project).pile(work.arguments["theme"]), best_likeness()
    finds = find_like(work.project, pile.notes, likeness, FINDS, work.progress)
    summary = f"Found {counted(len(finds), 'conversation')}, by {likeness.name}."
    return {"finds": finds, "summary": summary, "url": f"{pile.theme.get_absolute_url()}#finds"}
