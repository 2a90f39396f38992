"""Telling a project's judges apart. A fingerprint has the model's name and not its address, so that it holds in CI."""

import re
from contextlib import suppress

from django.db import transaction
from django.db.models import Max

from annotate.accounts.models import Project, lock_project
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from calibration.scorers.protocol import Resources
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import JUDGES, CriterionScorer, Key, scorers_of
from calibration.scores.models import Endpoint, Judge, MetricVersion
from calibration.scores.versions import VersionOrder

LONGEST_NAME = 200


@transaction.atomic
def judge_at(endpoint: Endpoint) -> Judge:
    """The first to judge under a model's name keeps that name, and any other gets a number."""
    lock_project(endpoint.project_id)
    namesakes = Judge.objects.filter(project=endpoint.project_id, model=endpoint.model_name)
    number = namesakes.aggregate(last=Max("number", default=0))["last"] + 1
    given = {"project_id": endpoint.project_id, "model": endpoint.model_name, "place": endpoint.place}
    return Judge.objects.get_or_create(**given, defaults={"number": number})[0]


def judge_named(project: Project, name: str, target: str) -> str:
    """A command's judge keeps the name that was typed, as in CI, unless the project knows it by another."""
    address = target.removeprefix("anthropic:")
    kind = Endpoint.Kind.OPENAI if address == target else Endpoint.Kind.ANTHROPIC
    model, number = found.groups() if (found := re.fullmatch(r"(.+)#(\d{1,6})", name)) else (name, 1)
    if len(model) > LONGEST_NAME:
        raise Refusal(f"A judge's name has up to {LONGEST_NAME} characters. Give a shorter one with --judge-model.")
    given = {"project": project, "model": model, "place": Endpoint(kind=kind, address=address).place}
    judge = Judge.objects.get_or_create(**given, defaults={"number": int(number)})[0]
    return name if found else str(judge)


def known_judge(endpoint: Endpoint) -> Judge | None:
    return Judge.objects.filter(project=endpoint.project_id, model=endpoint.model_name, place=endpoint.place).first()


def judge_pinned(project: Project, pin: dict[str, str]) -> Judge | None:
    return Judge.objects.filter(project=project, model=pin["model"] or pin["name"], place=pin["place"]).first()


def follow_move(before: Endpoint, after: Endpoint) -> None:
    """An edited address is the same judge in a new place, which keeps its scores and thresholds."""
    if before.model_name == after.model_name and not known_judge(after) and (judge := known_judge(before)):
        Judge.objects.create(project=after.project, model=judge.model, place=after.place, number=judge.number)


def judge_in_use(project: Project, rubric: Rubric) -> str:
    """The name of the judge whose scores are current, if there are any and its name is known."""
    names = judges_by_fingerprint(project, rubric)
    versions = MetricVersion.objects.filter(project=project, fingerprint__in=names)
    best = max((each for each in versions if each.has_values), key=VersionOrder(project).rank, default=None)
    return names[best.fingerprint] if best else ""


def judges_by_fingerprint(project: Project, rubric: Rubric) -> dict[str, str]:
    names = {str(each) for each in Judge.objects.filter(project=project)}
    names |= {each.model_name for each in Endpoint.objects.filter(project=project)}
    return {fingerprint: name for name in names for fingerprint in fingerprints_of(name, rubric).values()}


def fingerprints_of(judge: str, rubric: Rubric) -> dict[Key, str]:
    """What a judge of that name gives under this rubric."""
    found, resources = {}, Resources(trusted_rubric=False, absent_judge=judge)
    for criterion in rubric.criteria:
        for spec in (each for each in scorers_of(rubric, criterion) if each.type in JUDGES):
            with suppress(Refusal):  # The Metrics page says what is wrong with it.
                metric = CriterionScorer(spec, build_scorer(spec, criterion, resources))
                found[metric.key] = metric.fingerprint
    return found
