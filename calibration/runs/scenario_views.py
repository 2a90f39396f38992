"""The pages for writing scenarios."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.downloads import attachment
from annotate.kit.words import counted
from annotate.refusals import BadFile, Refusal
from annotate.rubrics.schema import Criterion, as_yaml
from annotate.rubrics.versions import current_rubric
from calibration.packs.catalog import CAVEAT, PACKS, load_pack
from calibration.runs import scenario_sets as actions
from calibration.runs.access import scenario_sets_of
from calibration.runs.models import StoredScenarios
from calibration.runs.scenario_forms import ScenarioForm, SetForm, YamlForm
from calibration.scenarios.editing import written
from calibration.scenarios.schema import Scenario, ScenarioSet

REMOVED = "It has been removed."
View = Callable[..., HttpResponse]


@replaceable("set of scenarios")
def _whole_set(project: Project, set_id: int) -> str:
    stored = _stored(project, set_id)
    return f"{stored.name}\n\n{stored.text}" if stored else REMOVED


@replaceable("name or system prompt")
def _description(project: Project, set_id: int) -> str:
    stored = _stored(project, set_id)
    return f"{stored.name}\n\n{stored.parsed.system}" if stored else REMOVED


@replaceable("scenario")
def _one_scenario(project: Project, set_id: int, scenario_id: str) -> str:
    stored = _stored(project, set_id)
    found = _scenario_in(stored, scenario_id) if stored else None
    return as_yaml(found.model_dump(exclude_defaults=True)) if found else REMOVED


def _stored(project: Project, set_id: int | None) -> StoredScenarios | None:
    return StoredScenarios.objects.filter(project=project, pk=set_id).first() if set_id else None


def _scenario_in(stored: StoredScenarios, scenario_id: str) -> Scenario | None:
    position = stored.parsed.position_of(scenario_id)
    return None if position is None else stored.parsed.scenarios[position]


def _of_a_set(view: View) -> View:
    """Hands the view its set. Of one that is gone the list says so, and one that no longer reads opens as YAML."""

    @wraps(view)
    def with_set(request: HttpRequest, member: Membership, set_id: int) -> HttpResponse:
        if (stored := _stored(member.project, set_id)) is None:
            messages.error(request, "That set of scenarios has been removed.")
            return redirect("runs:scenario_sets", member.project.slug)
        try:
            return view(request, member, stored)
        except BadFile as refusal:
            messages.error(request, str(refusal))
            return redirect("runs:scenario_set_yaml", member.project.slug, set_id)

    return with_set


@project_view(Role.LEAD)
def set_list(request: HttpRequest, member: Membership) -> HttpResponse:
    context = {"sets": scenario_sets_of(member.project), "packs": PACKS.values(), "caveat": CAVEAT}
    return render(request, "runs/scenarios/sets.html", context)


@project_view(Role.LEAD, "GET", "POST")
def new_set(request: HttpRequest, member: Membership) -> HttpResponse:
    set_form, form = SetForm(_posted(request)), ScenarioForm(_posted(request), None, _criteria(member.project))
    if set_form.is_valid() and form.is_valid():
        try:
            text = written(ScenarioSet(system=set_form.cleaned_data["system"], scenarios=[form.scenario()]))
            return _saved(request, member, set_form.cleaned_data["name"], text)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    status = 400 if form.errors or set_form.errors else 200
    return render(request, "runs/scenarios/scenario.html", {"set_form": set_form, "form": form}, status=status)


@project_view(Role.LEAD, "GET", "POST")
@_of_a_set
def set_page(request: HttpRequest, member: Membership, stored: StoredScenarios) -> HttpResponse:
    form = SetForm(_posted(request), initial={"name": stored.name, "system": stored.parsed.system})
    if form.is_valid():
        try:
            actions.describe_scenario_set(stored, **form.cleaned_data, by=member.user)
            messages.success(request, f"Saved {form.cleaned_data['name']}.")
            return redirect(stored)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    page = Paginator(stored.parsed.scenarios, 100).get_page(request.GET.get("page"))
    context = {"stored": stored, "form": form, "page": page}
    return render(request, "runs/scenarios/set.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "GET", "POST")
@_of_a_set
def scenario(request: HttpRequest, member: Membership, stored: StoredScenarios) -> HttpResponse:
    """The one that `?name=` names, or a new one."""
    name = request.GET.get("name", "")
    before = _scenario_in(stored, name)
    form = ScenarioForm(_posted(request), before, _criteria(member.project))
    if form.is_valid():
        try:
            actions.save_scenario(stored, form.scenario(), member.user, replacing=name)
            messages.success(request, f"{'Saved' if before else 'Added'} {form.cleaned_data['title']}.")
            return redirect(stored)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"stored": stored, "form": form, "name": name, "before": before}
    return render(request, "runs/scenarios/scenario.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
@_of_a_set
def remove_scenario(request: HttpRequest, member: Membership, stored: StoredScenarios) -> HttpResponse:
    try:
        actions.remove_scenario(stored, name := request.POST.get("name", ""), member.user)
        messages.success(request, f"Removed {name}.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(stored)


@project_view(Role.LEAD, "GET", "POST")
def yaml_page(request: HttpRequest, member: Membership, set_id: int | None = None) -> HttpResponse:
    """It also takes a pack, and shows it only if it cannot be saved as it is. A set that is gone is saved anew."""
    stored, data = _stored(member.project, set_id), _posted(request)
    if "pack" in request.POST:
        pack = load_pack(request.POST["pack"])
        data = {"name": pack.title, "text": pack.scenarios_path.read_text(encoding="utf-8")}
    form = YamlForm(data, initial={"name": stored.name, "text": stored.text} if stored else {})
    if form.is_valid():
        try:
            return _saved(request, member, **form.cleaned_data, replacing=stored)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "stored": stored, "set_id": set_id}
    return render(request, "runs/scenarios/yaml.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
@_of_a_set
def download(request: HttpRequest, member: Membership, stored: StoredScenarios) -> HttpResponse:
    return attachment(stored.text, "application/yaml; charset=utf-8", f"{slugify(stored.name) or 'scenarios'}.yaml")


@project_view(Role.LEAD, "POST")
@_of_a_set
def remove_set(request: HttpRequest, member: Membership, stored: StoredScenarios) -> HttpResponse:
    actions.delete_scenario_set(stored, member.user)
    messages.success(request, f"Removed {stored.name}.")
    return redirect("runs:scenario_sets", member.project.slug)


def _saved(
    request: HttpRequest, member: Membership, name: str, text: str, replacing: StoredScenarios | None = None
) -> HttpResponse:
    stored = actions.save_scenario_set(member.project, name, text, member.user, replacing)
    messages.success(request, f"Saved {stored.name}, with {counted(stored.count, 'scenario')}.")
    return redirect(stored)


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _criteria(project: Project) -> list[Criterion]:
    return version.rubric.criteria if (version := current_rubric(project)) else []
