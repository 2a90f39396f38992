from collections.abc import Callable

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role, User
from annotate.jobs.actions import cancel_job, job_of, jobs_of, listed_jobs, retry_job
from annotate.jobs.models import Job
from annotate.jobs.work import GONE, has_worker
from annotate.refusals import Conflict


@project_view(Role.LEAD)
def job_list(request: HttpRequest, member: Membership) -> HttpResponse:
    # Extra workers are part of another job.
    jobs = listed_jobs(member).exclude(arguments__has_key="helps").order_by("-created", "-pk")
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 50).get_page(request.GET.get("page"))})


@project_view(Role.LEAD, drafts=True, deleted=True)
def job_page(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    polling = "HX-Request" in request.headers
    if polling and member.project.deleted and not jobs_of(member).filter(pk=job_id).exists():
        messages.warning(request, GONE)
        return HttpResponseClientRedirect(reverse("accounts:home"))
    job = job_of(member, job_id)
    if polling and job.state == Job.State.DONE and job.outcome.get("url"):
        if "changed" in job.outcome:  # The page that it leads to does not tell what the job did.
            level = messages.SUCCESS if job.outcome["changed"] else messages.INFO
            messages.add_message(request, level, job.outcome["summary"])
        return HttpResponseClientRedirect(job.outcome["url"])
    no_worker = job.state == Job.State.WAITING and not has_worker(job.lane)
    if polling and not job.unfinished:
        return reswap(retarget(render(request, "jobs/job.html#status", {"job": job}), "closest section"), "outerHTML")
    return render(
        request, "jobs/job.html#progress" if polling else "jobs/job.html", {"job": job, "no_worker": no_worker}
    )


@project_view(Role.LEAD, "POST", drafts=True, deleted=True)
def retry(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    return _act(request, retry_job, job_of(member, job_id), member)


@project_view(Role.LEAD, "POST", drafts=True, deleted=True)
def cancel(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    return _act(request, cancel_job, job_of(member, job_id), member)


def _act(request: HttpRequest, action: Callable[[Job, User], None], job: Job, member: Membership) -> HttpResponse:
    try:
        action(job, member.user)
    except Conflict as conflict:  # The job moved on meanwhile, and its page shows how.
        messages.error(request, str(conflict))
    return redirect(job)
