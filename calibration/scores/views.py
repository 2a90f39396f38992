from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.jobs.models import Job
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer
from calibration.scores import tasks
from calibration.scores.endpoints import delete_endpoint, save_endpoint
from calibration.scores.forms import EndpointForm, ScoringForm
from calibration.scores.models import Endpoint, MetricVersion, StoredScore
from calibration.scores.store import declare_independent, withdraw_statement

UNSCORED_SHOWN = 200
COUNTED_UP_TO = 1000


@project_view(Role.LEAD, "GET", "POST")
def metrics(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = ScoringForm(request.POST if request.method == "POST" else None, project)
    if form.is_valid():
        given = form.cleaned_data | {"judge": form.cleaned_data["judge"] and form.cleaned_data["judge"].pk}
        return redirect(tasks.score.start(project, member.user, **given))
    in_use = Exists(StoredScore.objects.filter(metric=OuterRef("pk")))
    versions = MetricVersion.objects.filter(in_use, project=project).order_by("name", "-pk")
    page = Paginator(versions, 25).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "summaries": [_summary(version) for version in page],
        "last_job": Job.objects.filter(project=project, kind=tasks.score.name).order_by("-pk").first(),
        "has_transcripts": project.transcripts.exists(),
        **_rubrics_scorers(project),
    }
    return render(request, "scores/metrics.html", context, status=400 if form.errors else 200)


def _summary(version: MetricVersion) -> dict[str, Any]:
    """Counts stop at a cap, so the page costs the same in a project of any size."""
    first = list(version.scores.filter(current=True).values_list("criterion", flat=True)[: COUNTED_UP_TO + 1])
    gaps = _unscored_by(version)[: COUNTED_UP_TO + 1].count()
    counts = {"scores": _capped(len(first)), "unscored": _capped(gaps) if gaps else ""}
    return {"version": version, "criteria": sorted(set(first) - {""}), "last_score": _last_score(version), **counts}


def _last_score(version: MetricVersion) -> str:
    """Rows are only ever added, so it tells whether the scores are still those that the page showed."""
    return str(version.scores.aggregate(last=Max("pk"))["last"])


def _capped(count: int) -> str:
    return f"{COUNTED_UP_TO:,}+" if count > COUNTED_UP_TO else f"{count:,}"


def _unscored_by(version: MetricVersion) -> QuerySet[StoredScore]:
    return version.scores.filter(current=True, value=None)


def _rubrics_scorers(project: Project) -> dict[str, Any]:
    if (version := current_rubric(project)) is None:
        return {}
    try:
        RubricScorer(version.rubric, Resources(trusted_rubric=False))
    except Refusal as refusal:
        return {"rubric": version.rubric, "problem": str(refusal)}
    return {"rubric": version.rubric}


@project_view(Role.LEAD)
def unscored(request: HttpRequest, member: Membership, metric_id: int) -> HttpResponse:
    metric = get_object_or_404(MetricVersion, project=member.project, pk=metric_id)
    gaps = _unscored_by(metric).select_related("transcript")[:UNSCORED_SHOWN]
    return render(request, "scores/unscored.html", {"metric": metric, "gaps": gaps, "most": UNSCORED_SHOWN})


@project_view(Role.LEAD, "POST")
def independent(request: HttpRequest, member: Membership, metric_id: int) -> HttpResponse:
    metric = get_object_or_404(MetricVersion, project=member.project, pk=metric_id)
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).get(pk=member.project_id)  # As `store_scores` does.
        if "withdraw" in request.POST:
            withdraw_statement(metric, member.user)
            messages.success(request, f"The statement about {metric.name} is withdrawn. Calibrate again.")
        elif request.POST.get("last_score") != _last_score(metric):
            messages.error(
                request, f"The scores of {metric.name} changed after you opened the page. Nothing was stated."
            )
        else:
            declare_independent([metric], member.user)
            messages.success(
                request, f"Your statement is logged, and is printed with any certificate of {metric.name}."
            )
    return redirect("scores:metrics", member.project.slug)


@project_view(Role.LEAD)
def endpoints(request: HttpRequest, member: Membership) -> HttpResponse:
    listed = Endpoint.objects.filter(project=member.project).order_by("name")
    return render(request, "scores/endpoints.html", {"endpoints": listed})


@sensitive_post_parameters("key")
@project_view(Role.ADMIN, "GET", "POST")
def edit_endpoint(request: HttpRequest, member: Membership, endpoint_id: int | None = None) -> HttpResponse:
    endpoint = Endpoint(project=member.project) if endpoint_id is None else _endpoint(member, endpoint_id)
    form = EndpointForm(request.POST if request.method == "POST" else None, endpoint)
    if form.is_valid():
        try:
            if save_endpoint(endpoint, member.user, form.new_key):
                messages.warning(request, f"The key of {endpoint.name} was cleared, since it would go somewhere new.")
            return redirect("scores:endpoints", member.project.slug)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return render(request, "scores/endpoint.html", {"form": form}, status=400 if form.errors else 200)


@project_view(Role.ADMIN, "POST")
def remove_endpoint(request: HttpRequest, member: Membership, endpoint_id: int) -> HttpResponse:
    delete_endpoint(_endpoint(member, endpoint_id), member.user)
    return redirect("scores:endpoints", member.project.slug)


@project_view(Role.ADMIN, "POST")
def try_endpoint(request: HttpRequest, member: Membership, endpoint_id: int) -> HttpResponse:
    endpoint = _endpoint(member, endpoint_id)
    title = f"Trying {endpoint.name}"
    return redirect(tasks.try_endpoint.start(member.project, member.user, title=title, endpoint=endpoint.pk))


def _endpoint(member: Membership, pk: int) -> Endpoint:
    return get_object_or_404(Endpoint, project=member.project, pk=pk)
