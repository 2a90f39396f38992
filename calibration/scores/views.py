from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role, lock_project
from annotate.jobs.models import Job
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import current_rubric
from calibration.scorers.cache import digest
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer, scorers_of
from calibration.scores import tasks
from calibration.scores.endpoints import delete_endpoint, save_endpoint
from calibration.scores.forms import EndpointForm, ScoringForm
from calibration.scores.judges import judges_by_fingerprint, known_judge
from calibration.scores.models import Endpoint, MetricVersion, StoredScore, scored_versions
from calibration.scores.store import declare_independent, withdraw_statement
from calibration.scores.versions import ROWS_SAMPLED, VersionOrder, first_scores

UNSCORED_SHOWN = 200
ENDPOINT_GONE = "That endpoint has been removed since you opened the page."


@project_view(Role.LEAD, "GET", "POST")
def metrics(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    last_job = Job.objects.filter(project=project, kind=tasks.score.name).order_by("-pk").first()
    pin = last_job.arguments.get("judge") if last_job else None
    form = ScoringForm(
        request.POST if request.method == "POST" else None, project, pin["id"] if isinstance(pin, dict) else pin
    )
    if form.is_valid():
        try:
            return redirect(tasks.start_scoring(project, member.user, **form.cleaned_data))
        except Conflict as conflict:
            form.add_error(None, str(conflict))
    versions = scored_versions(project).order_by("name", "-pk")
    page, order = Paginator(versions, 25).get_page(request.GET.get("page")), VersionOrder(project)
    superseded = {name: order.superseded(name) for name in {version.name for version in page}}
    judges = judges_by_fingerprint(project, rubric.rubric) if (rubric := current_rubric(project)) else {}
    context = {
        "form": form,
        "page": page,
        "summaries": [
            _summary(version, superseded[version.name].get(version, set())) | {"judge": judges.get(version.fingerprint)}
            for version in page
        ],
        "last_job": last_job,
        "has_transcripts": project.transcripts.exists(),
        **_rubrics_scorers(project),
    }
    return render(request, "scores/metrics.html", context, status=400 if form.errors else 200)


def _summary(version: MetricVersion, superseded: set[str]) -> dict[str, Any]:
    """Counts stop at a cap, so the page costs the same in a project of any size."""
    first, gaps = list(first_scores(version)), _unscored_by(version)[: ROWS_SAMPLED + 1].count()
    return {
        "version": version,
        "criteria": sorted(set(first) - {""}),
        "is_superseded": superseded == set(first),
        "last_score": _last_score(version),
        "scores": _capped(version.scores.filter(current=True, value__isnull=False)[: ROWS_SAMPLED + 1].count()),
        "unscored": _capped(gaps) if gaps else "",
    }


def _last_score(version: MetricVersion) -> str:
    """Rows are only ever added, so it tells whether the scores are still those that the page showed."""
    return str(version.scores.aggregate(last=Max("pk"))["last"])


def _capped(count: int) -> str:
    return f"{ROWS_SAMPLED:,}+" if count > ROWS_SAMPLED else f"{count:,}"


def _unscored_by(version: MetricVersion) -> QuerySet[StoredScore]:
    return version.scores.filter(current=True, value=None)


def _rubrics_scorers(project: Project) -> dict[str, Any]:
    if (version := current_rubric(project)) is None:
        return {}
    scorers: dict[str, Any] = {
        "criteria": [(each, scorers_of(version.rubric, each)) for each in version.rubric.criteria]
    }
    try:
        RubricScorer(version.rubric, Resources(trusted_rubric=False))
    except Refusal as refusal:
        return scorers | {"problem": str(refusal)}
    return scorers


@project_view(Role.LEAD)
def unscored(request: HttpRequest, member: Membership, metric_id: int) -> HttpResponse:
    metric = get_object_or_404(MetricVersion, project=member.project, pk=metric_id)
    gaps = _unscored_by(metric).select_related("transcript")[:UNSCORED_SHOWN]
    return render(request, "scores/unscored.html", {"metric": metric, "gaps": gaps, "most": UNSCORED_SHOWN})


@project_view(Role.LEAD, "POST")
def independent(request: HttpRequest, member: Membership, metric_id: int) -> HttpResponse:
    metric = get_object_or_404(MetricVersion, project=member.project, pk=metric_id)
    with transaction.atomic():
        lock_project(member.project_id)  # As `store_scores` does.
        if "withdraw" in request.POST:
            if withdraw_statement(metric, member.user):
                messages.success(request, f"The statement about {metric.name} is withdrawn. Calibrate again.")
            else:
                messages.info(request, f"No statement about {metric.name} stood any more.")
        elif request.POST.get("last_score") != _last_score(metric):
            messages.error(
                request, f"The scores of {metric.name} changed after you opened the page. Nothing was stated."
            )
        elif declare_independent([metric], member.user):
            messages.success(
                request, f"Your statement is logged, and is printed with any certificate of {metric.name}."
            )
        else:
            messages.info(request, f"That had been stated of {metric.name} already, so nothing was logged.")
    return redirect("scores:metrics", member.project.slug)


@project_view(Role.LEAD)
def endpoints(request: HttpRequest, member: Membership) -> HttpResponse:
    listed = [(each, known_judge(each)) for each in _endpoints(member.project).order_by("name")]
    return render(request, "scores/endpoints.html", {"endpoints": listed})


@replaceable("endpoint")
def _endpoint_in_words(project: Project, pk: int) -> str:
    """A query or a description may hold a secret, so digests stand for them and for the key."""
    if (found := _endpoints(project).filter(pk=pk).first()) is None:
        return "Removed."
    key = f"stored ({digest(found.encrypted_key)[:8]})" if found.encrypted_key else "none"
    return (
        f"{found.name}: {found.get_kind_display()} at {found.shown_address} ({found.place[:8]})\n"
        f"Model: {found.model or 'none'}\nKey: {key}\n{found.concurrency} at once, {found.timeout} seconds each"
    )


@sensitive_post_parameters("key")
@project_view(Role.ADMIN, "GET", "POST")
def edit_endpoint(request: HttpRequest, member: Membership, endpoint_id: int | None = None) -> HttpResponse:
    stored = _endpoints(member.project).filter(pk=endpoint_id).first() if endpoint_id else None
    endpoint = stored or Endpoint(project=member.project)
    form = EndpointForm(request.POST if request.method == "POST" else None, endpoint)
    if endpoint_id and not stored:
        if not form.is_bound:
            return _endpoint_is_gone(request, member)
        form.add_error(None, f"{ENDPOINT_GONE} Save to add it again, with its key if it needs one.")
    if form.is_valid():
        try:
            lost_key = save_endpoint(endpoint, member.user, form.new_key)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, f"{'Saved' if stored else 'Added'} {endpoint.name}.")
            if lost_key:
                messages.warning(request, f"The key of {endpoint.name} was cleared, since it would go somewhere new.")
            return redirect("scores:endpoints", member.project.slug)
    context = {"form": form, "judge": stored and known_judge(stored)}
    return render(request, "scores/endpoint.html", context, status=400 if form.errors else 200)


@project_view(Role.ADMIN, "POST")
def remove_endpoint(request: HttpRequest, member: Membership, endpoint_id: int) -> HttpResponse:
    if (endpoint := _endpoints(member.project).filter(pk=endpoint_id).first()) is None:
        return _endpoint_is_gone(request, member)
    delete_endpoint(endpoint, member.user)
    messages.success(request, f"Removed {endpoint.name}.")
    return redirect("scores:endpoints", member.project.slug)


@project_view(Role.ADMIN, "POST")
def try_endpoint(request: HttpRequest, member: Membership, endpoint_id: int) -> HttpResponse:
    if (endpoint := _endpoints(member.project).filter(pk=endpoint_id).first()) is None:
        return _endpoint_is_gone(request, member)
    title = f"Testing {endpoint.name}"
    return redirect(tasks.try_endpoint.start(member.project, member.user, title=title, endpoint=endpoint.pk))


def _endpoints(project: Project) -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(project=project)


def _endpoint_is_gone(request: HttpRequest, member: Membership) -> HttpResponse:
    messages.warning(request, ENDPOINT_GONE)
    return redirect("scores:endpoints", member.project.slug)
