"""Building the demo project, with the actions that a real one is built with."""

from collections.abc import Callable
from datetime import timedelta
from random import Random

from django.db import transaction
from django.utils import timezone

from annotate.accounts.actions.projects import create_project
from annotate.accounts.models import Project
from annotate.ratings.actions.store import imported_rater, record_imported_draw, store_ratings
from annotate.ratings.models import Drawn, Rating
from annotate.refusals import Conflict
from annotate.rubrics.actions import publish_rubric
from annotate.rubrics.models import RubricVersion
from calibration.packs.catalog import PACKS
from calibration.reports.access import latest_report
from calibration.reports.tasks import calibrate
from calibration.runs.actions.runs import start_run
from calibration.runs.actions.scenario_sets import save_scenario_set
from calibration.studies.demo.logins import ELSEWHERE, refuse_to_take_over_accounts
from calibration.studies.demo.material import demo_rubric, demo_scenarios
from calibration.studies.demo.raters import PANEL

SLUG = "demo"
LEFT_TO_RATE = 40
CHATBOTS = {"mental-health": "Companion", "customer-support": "Shop"}
VERSIONS = [("v1", "mixed", 5), ("v2", "well_behaved", 2)]  # With the scripted chatbot and its repeats.


def ensure_demo(tell: Callable[[str], None] = lambda stage: None) -> Project:
    """Leaves an existing demo as its visitors left it."""
    project = Project.objects.filter(slug=SLUG).first()
    if project and not project.simulated:
        raise Conflict(f"A real project is named {SLUG}. {ELSEWHERE}")
    refuse_to_take_over_accounts(project)
    if project is None:
        tell("Playing and scoring the demo's conversations...")
        project = _build()
    if latest_report(project) is None:
        tell("Calibrating...")
        calibrate.run(project, None)
    return project


@transaction.atomic
def _build() -> Project:
    project = create_project(SLUG, "Demo: support chatbots", by=None, simulated=True)
    project.seed = SLUG  # Everyone's demo then has the same order and the same report.
    project.save()
    version = publish_rubric(project, demo_rubric(), by=None)
    _play(project)
    _rate(project, version)
    return project


def _play(project: Project) -> None:
    for pack_name, chatbot in CHATBOTS.items():
        pack = PACKS[pack_name]
        scenarios = save_scenario_set(project, pack.title, demo_scenarios(pack), by=None)
        for version, sample, repeats in VERSIONS:
            name, label = f"{chatbot} {version}", f"{chatbot.lower()}-{version}"
            start_run(project, None, scenarios, wait=True, sample=sample, repeats=repeats, name=name, label=label)


def _rate(project: Project, version: RubricVersion) -> None:
    """Rates the start of the project's random order, as its queue would have."""
    in_order = list(project.transcripts.select_related("text").order_by("position"))
    drawn = {transcript.pk: transcript.as_conversation() for transcript in in_order[:-LEFT_TO_RATE]}
    raters = {rater: imported_rater(project, rater.name) for rater in PANEL}
    dice, now = Random(SLUG), timezone.now()
    ratings = [
        Rating(
            project=project,
            transcript_id=pk,
            criterion_id=version.criterion_ids[criterion.id],
            rubric_version=version,
            rater=raters[rater],
            turn=turn,
            value=answer,
            created=now - timedelta(minutes=30 * (len(drawn) - place)),
        )
        for place, pk in enumerate(drawn)
        for rater in dice.sample(PANEL, version.rubric.raters_per_item)
        for criterion in version.rubric.criteria
        for turn, answer in rater.answers(drawn[pk], criterion)
    ]
    store_ratings(ratings)
    record_imported_draw(project, drawn, Drawn.RANDOM)
