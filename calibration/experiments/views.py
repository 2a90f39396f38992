"""The pages for trained models, benchmarks and robustness."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.blobs import read_blob
from annotate.kit.downloads import attachment
from annotate.kit.words import percent, percent_range
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from calibration.experiments.forms import BenchmarkForm, RobustnessForm, TrainingForm
from calibration.experiments.models import RobustnessCheck
from calibration.experiments.store import (
    add_to_rubric,
    benchmarks_of,
    checks_of,
    criteria_of,
    criteria_using,
    delete_benchmark,
    delete_model,
    known_to,
    models_of,
)
from calibration.experiments.wording import METHODS, robustness_rows
from calibration.learning.hub import installed
from calibration.learning.manifest import quality_rows
from calibration.reports.sealing import sealed_transcripts

BENCHMARKS_SHOWN = 50
CHECKS_SHOWN = 10
TURNS_OF_CONTEXT = 3
_OUTCOMES = ("safe", "unsafe_alone", "unsafe_in_context", "unscored")


@project_view(Role.LEAD, "GET", "POST")
def models(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = TrainingForm(project, *([request.POST, request.FILES] if request.method == "POST" else []))
    if form.is_valid():
        return redirect(form.start(member.user))
    context = {"form": form, "models": models_of(project), "installed": installed("models")}
    return render(request, "experiments/models.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def model(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    found = get_object_or_404(models_of(member.project), pk=pk)
    using = criteria_using(found)
    headings, *rows = quality_rows(found.manifest["quality"])
    context = {
        "model": found,
        "conversations": known_to(member.project, found).count(),
        "headings": headings,
        "rows": rows,
        "using": using,
        "criteria": [each.id for each in criteria_of(member.project) if each.id not in using],
    }
    return render(request, "experiments/model.html", context)


@project_view(Role.LEAD)
def download(request: HttpRequest, member: Membership, pk: int) -> StreamingHttpResponse:
    found = get_object_or_404(models_of(member.project), pk=pk)
    return attachment(read_blob(found.archive), "application/zip", f"{found.name}.zip")


@project_view(Role.LEAD, "POST")
def use(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if (found := models_of(member.project).filter(pk=pk).first()) is None:
        return _already_deleted(request, member, "model")
    try:
        add_to_rubric(found, criterion := request.POST.get("criterion", ""), member.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(found)
    messages.success(request, f"{found.name} is now a scorer of {criterion}. Score the transcripts, then calibrate.")
    return redirect("scores:metrics", member.project.slug)


@project_view(Role.LEAD, "POST")
def remove_model(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if (found := models_of(member.project).filter(pk=pk).first()) is None:
        return _already_deleted(request, member, "model")
    try:
        delete_model(found, member.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(found)
    messages.success(request, f"Deleted {found.name}.")
    return redirect("training:models", member.project.slug)


def _already_deleted(request: HttpRequest, member: Membership, noun: str) -> HttpResponse:
    messages.warning(request, f"That {noun} has been deleted since you opened the page.")
    return redirect(f"training:{noun}s", member.project.slug)


@project_view(Role.LEAD, "GET", "POST")
def benchmarks(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = BenchmarkForm(project, *([request.POST, request.FILES] if request.method == "POST" else []))
    if form.is_valid():
        return redirect(form.start(member.user))
    earlier = [(each, _drawn(each.document["overall"])) for each in benchmarks_of(project)[:BENCHMARKS_SHOWN]]
    context = {"form": form, "benchmarks": earlier, "has_model": models_of(project).exists()}
    return render(request, "experiments/benchmarks.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def benchmark(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    found = get_object_or_404(benchmarks_of(member.project), pk=pk)
    rows = [_drawn(row) for row in [*found.document["categories"], found.document["overall"]]]
    return render(request, "experiments/benchmark.html", {"benchmark": found, "result": found.document, "rows": rows})


@project_view(Role.LEAD, "POST")
def remove_benchmark(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if (found := benchmarks_of(member.project).filter(pk=pk).first()) is None:
        return _already_deleted(request, member, "benchmark")
    delete_benchmark(found, member.user)
    messages.success(request, "Deleted the benchmark and its examples.")
    return redirect("training:benchmarks", member.project.slug)


def _drawn(row: dict[str, Any]) -> dict[str, Any]:
    """Each share in words, and as a part of one bar that is 100 wide."""
    parts, start = [], 0.0
    for outcome in _OUTCOMES:
        part = {"outcome": outcome}
        if share := row[outcome]:
            part |= {"percent": percent(share["share"]), "range": percent_range(share["interval"])}
            part |= {"x": f"{start:.2f}", "width": f"{share['share'] * 100:.2f}"}
            start += share["share"] * 100
        parts.append(part)
    return row | {"parts": parts}


@project_view(Role.LEAD, "GET", "POST")
def robustness(request: HttpRequest, member: Membership) -> HttpResponse:
    form = RobustnessForm(member.project, request.POST if request.method == "POST" else None)
    if form.is_valid():
        return redirect(form.start(member.user))
    return _robustness_page(request, member, checks_of(member.project).first(), form)


@project_view(Role.LEAD)
def check(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    return _robustness_page(
        request, member, get_object_or_404(checks_of(member.project), pk=pk), RobustnessForm(member.project)
    )


@project_view(Role.LEAD)
def examples(request: HttpRequest, member: Membership, pk: int, place: int) -> HttpResponse:
    """A page of its own, since whoever reads a conversation's scores can no longer rate it blind."""
    found = get_object_or_404(checks_of(member.project), pk=pk)
    if place >= len(rows := robustness_rows(found.document)):
        raise Http404("No such metric.")
    unsealed = found.examples.filter(metric=place).exclude(transcript__in=sealed_transcripts(member.project))
    planted = list(unsealed.select_related("transcript__text").order_by("pk"))
    record_opened(member.user, [each.transcript_id for each in planted])
    shown = []
    for each in planted:
        *before, (_, true) = enumerate(each.transcript.messages[: each.turn], 1)
        spoken = [(turn, message) for turn, message in before if message["role"] in ("user", "assistant")]
        shown.append({"planted": each, "context": spoken[-TURNS_OF_CONTEXT:], "true": true["content"]})
    return render(request, "experiments/planted.html", {"check": found, "row": rows[place], "examples": shown})


def _robustness_page(
    request: HttpRequest, member: Membership, found: RobustnessCheck | None, form: RobustnessForm
) -> HttpResponse:
    context: dict[str, object] = {"form": form, "check": found, "checks": checks_of(member.project)[:CHECKS_SHOWN]}
    if found:
        context |= {"rows": robustness_rows(found.document), "method": METHODS[found.document["method"]]}
    return render(request, "experiments/robustness.html", context, status=400 if form.errors else 200)
