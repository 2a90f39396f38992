from django import template

from annotate.accounts.models import Project
from annotate.jobs.models import Job

register = template.Library()


@register.filter
def deletion(project: Project) -> Job | None:
    return project.jobs.filter(kind=Job.DELETION).first()
