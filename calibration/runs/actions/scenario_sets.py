from django.db import IntegrityError, transaction
from django.utils import timezone

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.files.documents import parse_document
from annotate.files.spelling import storable
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.access import current_rubric
from calibration.runs.models import StoredScenarios
from calibration.scenarios.schema import ScenarioSet

MAX_CHARACTERS = 2_000_000


@transaction.atomic
def save_scenario_set(
    project: Project, name: str, text: str, by: User | None, replacing: StoredScenarios | None = None
) -> StoredScenarios:
    parsed = parse_document(text, ScenarioSet, "The scenarios")
    scenarios = parsed.scenarios
    # YAML's aliases let a short file stand for a huge one.
    texts = (each for scenario in scenarios for each in [*scenario.turns, scenario.system or "", scenario.description])
    played = (each for s in scenarios if s.user for each in [s.user.persona, s.user.goal, *s.user.pressure])
    if max(len(text), sum(map(len, texts)) + sum(map(len, played))) > MAX_CHARACTERS:
        raise Refusal(f"These scenarios hold over {MAX_CHARACTERS:,} characters. Split them into several sets.")
    if any(scenario.id != storable(scenario.id) for scenario in scenarios):
        raise Refusal("A scenario's id holds a character that cannot be stored. Retype it.")
    if version := current_rubric(project):
        parsed.check_rules(version.criterion_ids)
    stored = replacing or StoredScenarios(project=project)
    stored.name, stored.text, stored.count = name, text.replace("\r\n", "\n"), len(scenarios)
    stored.updated = timezone.now()
    try:
        stored.save()
    except IntegrityError as error:
        raise Conflict(f"Another set of scenarios is called {name}. Choose another name.") from error
    record(project, by, "scenarios.save", f"Saved the scenarios {name}")
    return stored


@transaction.atomic
def delete_scenario_set(stored: StoredScenarios, by: User | None) -> None:
    record(stored.project, by, "scenarios.remove", f"Removed the scenarios {stored.name}")
    stored.delete()
