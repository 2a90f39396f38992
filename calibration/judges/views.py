"""The list of judges, and the page of one version. What needs SciPy is imported where it is used."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from annotate.accounts.access import View, project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.jobs.actions import cancel_job, job_of
from annotate.jobs.models import Job
from annotate.jobs.work import has_worker
from annotate.kit.forms import valid
from annotate.kit.paging import key_in
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric, require_rubric
from calibration.judges import actions
from calibration.judges.editing import add_example
from calibration.judges.entries import judge_of
from calibration.judges.forms import ImproveForm, JudgeForm, VersionForm
from calibration.judges.improving import start_improving
from calibration.judges.models import JudgeVersion
from calibration.judges.said import said_of
from calibration.judges.trying import Try, endpoint_for
from calibration.judges.using import calls_to_judge_everything
from calibration.judges.versions import criterion_of, current_version, current_versions
from calibration.reports.sealing import learning_transcripts
from calibration.scorers.scoring import JUDGES
from calibration.scores.judges import judge_at, judge_in_use
from calibration.scores.models import Endpoint
from calibration.scores.tasks import chosen_transcripts

A_PAGE = 25


@project_view(Role.LEAD, "GET", "POST")
def judges(request: HttpRequest, member: Membership) -> HttpResponse:
    project, stored = member.project, current_rubric(member.project)
    if stored is None:
        return render(request, "judges/judges.html")
    usual = judge_in_use(project, stored.rubric)
    form = JudgeForm(request.POST if request.method == "POST" else None, project, endpoint_for(project, usual))
    try:
        if form.is_valid():
            done = actions.judge_everything(project, form.cleaned_data["endpoint"], member.user)
            messages.success(request, done.said)
            return redirect(done.job or request.path)
        if "criterion" in request.GET:
            return redirect(current_version(project, request.GET["criterion"]))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    page = Paginator(stored.rubric.criteria, A_PAGE).get_page(request.GET.get("page"))
    versions = zip(page, current_versions(project, stored.rubric, list(page)), strict=True)
    context = {
        "form": form,
        "page": page,
        "rows": [(each, version, judge_of(stored.rubric, each)) for each, version in versions],
        "rated": chosen_transcripts(project, only_rated=True).count(),
        "calls": calls_to_judge_everything(project),
    }
    return render(request, "judges/judges.html", context, status=400 if form.errors else 200)


def version_view(*methods: str) -> Callable[[View], View]:
    """Calls view(request, member, version). A refusal is shown on the version's page."""

    def decorate(view: View) -> View:
        @project_view(Role.LEAD, *methods)
        @wraps(view)
        def found(request: HttpRequest, member: Membership, pk: int) -> HttpResponseBase:
            version = get_object_or_404(JudgeVersion, project=member.project, pk=pk)
            if version.criterion not in require_rubric(member.project).criterion_ids:
                said = f"The rubric no longer has {version.criterion}. Its judge’s versions return if it does."
                messages.error(request, said)
                return redirect("judges:judges", member.project.slug)
            try:
                return view(request, member, version)
            except Refusal as refusal:
                if request.method != "POST":
                    raise
                messages.error(request, str(refusal))
                return _back(request, version)

        return found

    return decorate


def _back(request: HttpRequest, version: JudgeVersion, anchor: str = "") -> HttpResponse:
    """To the list that the form was sent from, which its address carries."""
    query = f"?{request.GET.urlencode()}" if request.GET else ""
    return redirect(f"{version.get_absolute_url()}{query}{anchor}")


@version_view("GET", "POST")
def judge(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    from calibration.judges.page import VersionPage

    sent = VersionForm(request.POST, version, None) if request.method == "POST" else None
    if sent and sent.is_valid():
        try:
            done = actions.save_and_try(version, member.user, sent.cleaned_data)
            messages.info(request, done.said)  # An empty message is not shown.
            return _as_judged_by(done.version or version, sent.cleaned_data["endpoint"])
        except Refusal as refusal:
            sent.add_error(None, str(refusal))
    shown = VersionPage(version, request.GET.dict(), member.user)
    context = {
        "shown": shown,
        "version": version,
        "form": sent or VersionForm(None, version, shown.endpoint),
        "improve_form": lambda: ImproveForm(None, member.project, shown.endpoint, shown.improving.get("most", 0)),
    }
    return render(request, "judges/judge.html", context, status=400 if sent else 200)


def _as_judged_by(version: JudgeVersion, endpoint: Endpoint | None) -> HttpResponse:
    return redirect(version.get_absolute_url() + (f"?{urlencode({'model': judge_at(endpoint)})}" if endpoint else ""))


@replaceable("judge")
def _in_use(project: Project, criterion_id: str) -> str:
    if criterion_id not in require_rubric(project).criterion_ids:
        return "Its criterion has been removed."
    return f"The judge of {criterion_id} is at {current_version(project, criterion_id)}."


@version_view("POST")
def use(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    is_named = version.spec.type in JUDGES and "endpoint" in request.POST
    endpoint = valid(JudgeForm(request.POST, member.project, None))["endpoint"] if is_named else None
    done = actions.use(version, endpoint, member.user)
    messages.success(request, done.said)
    return _as_judged_by(done.version or version, endpoint)


@version_view("POST")
def improve(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    given = valid(ImproveForm(request.POST, member.project, None))
    start_improving(
        member.project, version.criterion, member.user, given["endpoint"], given["writer"], given["max_calls"]
    )
    return redirect(version)


@version_view("POST")
def send_back(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    from calibration.reports import learning_set

    pk = key_in(request.POST.get("transcript", "")) or 0
    if (transcript := member.project.transcripts.filter(pk=pk).first()) is None:
        raise Refusal("That conversation has been deleted.")
    messages.success(request, str(learning_set.send_back(transcript, version.criterion, member.user)))
    return _back(request, version, f"#conversation-{pk}")


@version_view("POST")
def example(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    pk, turn = (key_in(request.POST.get(name, "")) or 0 for name in ("transcript", "turn"))
    chosen = actions.learning_example(version, pk)
    made = add_example(version, member.user, chosen, turn)
    messages.success(
        request, f"Version {made.number} has {chosen.transcript.key} as an example. Try it to see what that does."
    )
    return redirect(made)


@version_view("POST")
def cancel(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    cancel_job(job_of(member, key_in(request.POST.get("job", "")) or 0), member.user)
    return _back(request, version)


@project_view(Role.LEAD)
def progress(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = job_of(member, job_id)
    if job.state == Job.State.DONE and "candidates" in job.outcome:  # On to the best, where it can be used.
        messages.info(request, job.outcome["summary"])
        return HttpResponseClientRedirect(job.outcome["url"])
    if not job.unfinished:
        return HttpResponseClientRefresh()
    context = {"job": job, "no_worker": job.state == Job.State.WAITING and not has_worker(job.lane)}
    if "latest" in job.outcome:
        context["latest"] = _latest_disagreements(member, job)
    return render(request, "judges/progress.html", context)


def _latest_disagreements(member: Membership, job: Job) -> list[dict[str, Any]]:
    project, stored = member.project, require_rubric(member.project)
    version = JudgeVersion.objects.get(project=project, pk=job.arguments["version"])
    if version.criterion not in stored.criterion_ids:
        return []
    criterion, pool = criterion_of(project, version.criterion), stored.criterion_ids[version.criterion]
    shown = learning_transcripts(project, criterion.id).in_bulk([pk for pk, _, _ in job.outcome["latest"]])
    record_opened(member.user, shown)
    tried = Try(version, criterion, job.outcome["model"])
    return [
        {
            "transcript": shown[pk],
            "violation": violation,
            "said": said_of(shown[pk], criterion, pool, tried.tried.filter(transcript=pk), turn, tried.metric.scorer),
        }
        for pk, turn, violation in job.outcome["latest"]
        if pk in shown
    ]
