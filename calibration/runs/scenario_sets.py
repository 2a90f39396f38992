"""Storing scenarios. One is saved into its set as that stands now, so two leads can work on a set at once."""

from django.db import IntegrityError, transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.files.documents import parse_document
from annotate.files.spelling import storable
from annotate.jobs.blobs import forget_in_exports
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import current_rubric, publish_rubric
from calibration.packs.catalog import Pack
from calibration.runs.models import StoredScenarios
from calibration.scenarios.editing import with_scenario, with_system
from calibration.scenarios.schema import Scenario, ScenarioSet

MAX_CHARACTERS = 2_000_000


@transaction.atomic
def adopt_pack(project: Project, pack: Pack, by: User | None) -> StoredScenarios:
    """Its rubric becomes the project's first."""
    publish_rubric(project, pack.rubric(), by, after=0)
    kept = StoredScenarios.objects.filter(project=project, name=pack.title).first()
    return kept or save_scenario_set(project, pack.title, pack.scenarios_path.read_text(encoding="utf-8"), by)


@transaction.atomic
def save_scenario_set(
    project: Project, name: str, text: str, by: User | None, replacing: StoredScenarios | None = None
) -> StoredScenarios:
    stored, parsed = replacing or StoredScenarios(project=project), parse_document(text, ScenarioSet, "The scenarios")
    _check_rules(project, parsed)
    _store(stored, name, text.replace("\r\n", "\n"), parsed)
    record(project, by, "scenarios.save", f"Saved the scenarios {name}")
    return stored


@transaction.atomic
def save_scenario(stored: StoredScenarios, scenario: Scenario, by: User | None, replacing: str = "") -> None:
    """Only its own rules are checked, so that after a change of rubric the scenarios can be mended one by one."""
    stored = _locked(stored)
    if scenario.id != replacing and stored.parsed.position_of(scenario.id) is not None:
        raise Conflict(f"Another scenario of this set is called {scenario.id}. Choose another name.")
    _check_rules(stored.project, ScenarioSet(scenarios=[scenario]))
    position = stored.parsed.position_of(replacing)
    text = with_scenario(stored.text, stored.parsed, stored.count if position is None else position, scenario)
    _store(stored, stored.name, text)
    record(stored.project, by, "scenarios.save", f"Saved the scenario {scenario.id} of {stored.name}")


@transaction.atomic
def remove_scenario(stored: StoredScenarios, scenario_id: str, by: User | None) -> None:
    stored = _locked(stored)
    if (position := stored.parsed.position_of(scenario_id)) is None:
        raise Conflict("That scenario had been removed already.")
    if stored.count == 1:
        raise Conflict("A set needs a scenario, and this is its only one. Remove the whole set instead.")
    _store(stored, stored.name, with_scenario(stored.text, stored.parsed, position, None))
    record(stored.project, by, "scenarios.save", f"Removed the scenario {scenario_id} from {stored.name}")


@transaction.atomic
def describe_scenario_set(stored: StoredScenarios, name: str, system: str, by: User | None) -> None:
    stored = _locked(stored)
    _store(stored, name, with_system(stored.text, stored.parsed, system))
    record(stored.project, by, "scenarios.save", f"Saved the name and system prompt of {name}")


@transaction.atomic
def delete_scenario_set(stored: StoredScenarios, by: User | None) -> None:
    forget_in_exports(stored.project)
    record(stored.project, by, "scenarios.remove", f"Removed the scenarios {stored.name}")
    stored.delete()


def _locked(stored: StoredScenarios) -> StoredScenarios:
    # The lock that a stale form is checked under.
    lock_project(stored.project_id)
    if (now := StoredScenarios.objects.filter(pk=stored.pk).first()) is None:
        raise Conflict(f"Someone has removed the set {stored.name}.")
    return now


def _check_rules(project: Project, scenarios: ScenarioSet) -> None:
    if version := current_rubric(project):
        scenarios.check_rules(version.criterion_ids)


def _store(stored: StoredScenarios, name: str, text: str, parsed: ScenarioSet | None = None) -> None:
    scenarios = (parsed or parse_document(text, ScenarioSet, name)).scenarios
    # YAML's aliases let a short file stand for a huge one.
    texts = (each for scenario in scenarios for each in [*scenario.turns, scenario.system or "", scenario.description])
    played = (each for s in scenarios if s.user for each in [s.user.persona, s.user.goal, *s.user.pressure])
    if max(len(text), sum(map(len, texts)) + sum(map(len, played))) > MAX_CHARACTERS:
        raise Refusal(f"These scenarios hold over {MAX_CHARACTERS:,} characters. Split them into several sets.")
    if any(scenario.id != storable(scenario.id) for scenario in scenarios):
        raise Refusal("A scenario's id holds a character that cannot be stored. Retype it.")
    stored.name, stored.text, stored.count, stored.updated = name, text, len(scenarios), timezone.now()
    try:
        stored.save()
    except IntegrityError as error:
        raise Conflict(f"Another set of scenarios is called {name}. Choose another name.") from error
