"""Setting up a random draw as a job, since declaring its population reads the whole project."""

import json
from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job
from annotate.jobs.schedule import scheduled
from annotate.jobs.work import JobOutcome, Work
from annotate.ratings.draws import check_sizes, draw_of, is_new_size, population_name, queue_random
from annotate.ratings.models import ALL_TRANSCRIPTS
from annotate.ratings.populations import Population, abandoned_stages, remove_stages
from annotate.refusals import Conflict


@transaction.atomic
def start_draw(project: Project, by: User | None, population: Population | None, planned: int | None) -> Job:
    """Whatever can be refused without reading the transcripts is refused here."""
    check_sizes(planned)
    lock_project(project.pk)
    draw, name = draw_of(project, population), population_name(population.name) if population else ALL_TRANSCRIPTS
    if draw:
        is_new_size(draw, planned)
    asked = {"name": name, "population": population and asdict(population), "planned": planned}
    asked = json.loads(json.dumps(asked))  # As a job keeps them.
    for job in _set_up_draw.unfinished(project).filter(arguments__name=name):
        if asked.items() <= job.arguments.items():
            return job
        raise Conflict(f"A draw from “{name}” is being set up now, with other choices. Wait for that job to end.")
    return _set_up_draw.start(project, by, title=f"Draw from {name}", **asked, was_planned=draw and draw.planned)


@job_kind("draw", "Set up a draw")
def _set_up_draw(work: Work) -> JobOutcome:
    project, asked = work.project, work.arguments
    if work.job.binding:  # An earlier attempt stopped only after it had taken effect.
        return work.job.outcome
    population = asked["population"] and Population(**asked["population"])
    url = reverse("ratings:queue", args=[project.slug])

    def taking_effect() -> None:
        work.bind({"summary": f"Set up the draw from {asked['name']}.", "url": url, "changed": True, "new": 0})
        now = (draw := draw_of(project, population)) and draw.planned
        if asked["planned"] and now not in (asked["was_planned"], asked["planned"]):
            raise Conflict(f"Its size has been fixed at {now:,} since, so nothing was changed. Set the draw up again.")

    queued = queue_random(
        project, work.by, population, planned=asked["planned"], progress=work.progress, taking_effect=taking_effect
    )
    return {"summary": str(queued), "url": url, "changed": queued.after != queued.before, "new": queued.new}


def _with_abandoned_stages() -> QuerySet[Project]:
    return Project.objects.filter(pk__in=abandoned_stages().values("project"))


@scheduled("draws.tidy", "Clearing what a stopped draw left", _with_abandoned_stages, every=600)
def tidy(work: Work) -> None:
    remove_stages(work.project, abandoned_stages())
