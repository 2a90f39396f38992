"""Ending a plan's draw."""

from django.db import transaction
from django.db.models import F, QuerySet

from annotate.accounts.models import Project, lock_project
from annotate.jobs.schedule import scheduled
from annotate.jobs.work import Work
from annotate.ratings.models import Item
from calibration.plans.actions import put_settings_back
from calibration.plans.models import Plan


def _rated() -> QuerySet[Plan]:
    drawn = Plan.objects.filter(queue_before__isnull=False, draw__reached__gte=F("draw__limit"))
    return drawn.exclude(draw__items__state=Item.State.OPEN)


@scheduled("plans.end", "Ending the plan's draw", lambda: Project.objects.filter(pk__in=_rated().values("project")))
@transaction.atomic
def end_draw(work: Work) -> None:
    lock_project(work.project.pk)
    for plan in _rated().filter(project=work.project):
        put_settings_back(plan, None)
        plan.save()
