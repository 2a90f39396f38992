"""The list of judges, and the page of one version. What needs SciPy is imported where it is used."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from annotate.accounts.access import View, project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.jobs.actions import cancel_job, job_of
from annotate.jobs.models import Job
from annotate.jobs.work import has_worker
from annotate.kit.paging import key_in
from annotate.kit.words import counted
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric, require_rubric
from calibration.judges.editing import EDITED, add_example, edit_version
from calibration.judges.entries import judge_of
from calibration.judges.forms import ImproveForm, JudgeForm, VersionForm
from calibration.judges.improving import start_improving
from calibration.judges.models import JudgeVersion
from calibration.judges.said import said_of
from calibration.judges.tasks import start_try
from calibration.judges.trying import Try, endpoint_for
from calibration.judges.using import calls_to_judge_everything, give_every_criterion_a_judge, use_and_score, use_version
from calibration.judges.versions import criterion_of, current_version
from calibration.reports.sealing import learning_transcripts
from calibration.scorers.scoring import JUDGES
from calibration.scores.judges import judge_at, judge_in_use
from calibration.scores.tasks import chosen_transcripts, start_scoring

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
            return _judge_everything(request, member, form)
        if "criterion" in request.GET:
            return redirect(current_version(project, request.GET["criterion"]))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    page = Paginator(stored.rubric.criteria, A_PAGE).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "rows": [(each, current_version(project, each.id), judge_of(stored.rubric, each)) for each in page],
        "rated": chosen_transcripts(project, only_rated=True).count(),
        "calls": calls_to_judge_everything(project),
    }
    return render(request, "judges/judges.html", context, status=400 if form.errors else 200)


@transaction.atomic
def _judge_everything(request: HttpRequest, member: Membership, form: JudgeForm) -> HttpResponse:
    project, back = member.project, reverse("judges:judges", args=[member.project.slug])
    given, is_rated = (
        give_every_criterion_a_judge(project, member.user),
        chosen_transcripts(project, only_rated=True).exists(),
    )
    job = start_scoring(project, member.user, form.cleaned_data["endpoint"], only_rated=True) if is_rated else None
    said = f"Gave {counted(given, 'criterion', 'criteria')} a judge." if given else "Every criterion has a judge."
    messages.success(request, said if job else f"{said} Nothing is rated yet, so nothing was scored.")
    return redirect(job or back)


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


def _valid(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Refusal(" ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


@version_view("GET", "POST")
def judge(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    from calibration.judges.page import VersionPage

    sent = VersionForm(request.POST, version, None) if request.method == "POST" else None
    if sent and sent.is_valid():
        try:
            return _save_and_try(request, member, version, sent.cleaned_data)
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


def _save_and_try(request: HttpRequest, member: Membership, old: JudgeVersion, given: dict[str, Any]) -> HttpResponse:
    from calibration.reports.learning_set import set_aside

    found, endpoint = set_aside(member.project, old.criterion, member.user), given["endpoint"]
    last = JudgeVersion.objects.filter(project=member.project, criterion=old.criterion).count()
    version = edit_version(old, member.user, found.examples(), **{name: given[name] for name in EDITED})
    if given["name"]:
        JudgeVersion.objects.filter(pk=version.pk).update(name=given["name"])
    said = [f"Saved as {version}." if version.number > last else f"Those are the words of {version}."] * (
        version != old
    )
    address = version.get_absolute_url()
    if endpoint:
        tried = Try(version, found.criterion, str(judge_at(endpoint)))
        learning = member.project.transcripts.filter(pk__in=found.pks[found.members].tolist())
        address += f"?{urlencode({'model': tried.model})}"
        if calls := tried.cost(learning, tried.scores(learning)).calls:
            try:
                start_try(version, endpoint, member.user, calls)
            except Refusal as refusal:
                said.append(str(refusal))
        elif len(found):
            said.append(f"{endpoint.name} has judged every conversation with these words already, so no call was made.")
    if not len(found):
        said.append("There is nothing to try it on yet.")
    messages.info(request, " ".join(said))  # An empty message is not shown.
    return redirect(address)


@replaceable("judge")
def _in_use(project: Project, criterion_id: str) -> str:
    if criterion_id not in require_rubric(project).criterion_ids:
        return "Its criterion has been removed."
    return f"The judge of {criterion_id} is at {current_version(project, criterion_id)}."


@version_view("POST")
def use(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    project, endpoint, before = member.project, None, require_rubric(member.project)
    calls_a_judge = version.spec.type in JUDGES
    if calls_a_judge and "endpoint" in request.POST:
        endpoint = _valid(JudgeForm(request.POST, project, None))["endpoint"]
    will_score = (endpoint or not calls_a_judge) and chosen_transcripts(project, only_rated=True).exists()
    if will_score:
        use_and_score(version, endpoint, member.user)
    else:
        use_version(version, member.user)
    used = current_version(project, version.criterion)
    stands = "was in the rubric already" if require_rubric(project) == before else "is in the rubric"
    scoring = "Scoring has started" if will_score else "Nothing was scored"
    messages.success(request, f"Version {used.number} {stands}. {scoring}.")
    return redirect(used.get_absolute_url() + (f"?{urlencode({'model': judge_at(endpoint)})}" if endpoint else ""))


@version_view("POST")
def improve(request: HttpRequest, member: Membership, version: JudgeVersion) -> HttpResponse:
    given = _valid(ImproveForm(request.POST, member.project, None))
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
    from calibration.reports.learning_set import LearningSet

    pk, turn = (key_in(request.POST.get(name, "")) or 0 for name in ("transcript", "turn"))
    examples = LearningSet(member.project, version.criterion).examples()
    if (chosen := next((each for each in examples if each.transcript.pk == pk), None)) is None:
        raise Refusal("That conversation is no longer among those set aside for learning.")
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
