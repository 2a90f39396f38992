"""Reading a project's runs and scenarios, and the thresholds that a run is held to."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from annotate.accounts.models import Membership, Project
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.gate import Threshold, Thresholds
from calibration.reports.access import current_release, latest_report, unmade_report
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import export_of
from calibration.runs.models import Run, StoredScenarios
from calibration.runs.results import Behaviour, PlayedConversation, Versions, cutoff_for
from calibration.scorefile import Score
from calibration.scorers.scoring import scorers_of
from calibration.scores.judges import fingerprints_of, judge_pinned
from calibration.scores.store import current_scores
from calibration.scores.versions import VersionOrder


def runs_of(project: Project) -> QuerySet[Run]:
    """Newest first."""
    runs = Run.objects.filter(project=project).select_related("project", "job")
    return runs.defer("scenarios_document").order_by("-pk")


def run_for(member: Membership, pk: int) -> Run:
    return get_object_or_404(runs_of(member.project), pk=pk)


def scenario_sets_of(project: Project) -> QuerySet[StoredScenarios]:
    return StoredScenarios.objects.filter(project=project).defer("text").order_by("name")


def plays_of(run: Run, most: int | None = None) -> list[PlayedConversation]:
    fields = ["transcript", "scenario", "repeat", "cause", "transcript__assistant_turns", "transcript__key"]
    rows = list(run.plays.order_by("pk").values_list(*fields)[:most])
    scores = current_scores([row[0] for row in rows if row[0]])
    due = _scores_due(run, _versions_among(run, chain.from_iterable(scores.values())))
    plays = []
    for pk, name, repeat, cause, turns, key in rows:
        own, key = scores.get(pk, []), key or f"{name}-{repeat}-{run.label}"
        awaits = bool(pk and due - {(score.metric, score.criterion, score.fingerprint) for score in own})
        plays.append(PlayedConversation(name, repeat, pk, cause, turns or (), own, key, awaits))
    return plays


def _scores_due(run: Run, versions: Versions) -> set[tuple[str, str, str]]:
    """What finishing the run gives each conversation: a metric, its criterion, and its newest version at hand."""
    rubric = require_rubric(run.project).rubric
    specs = {each.id: scorers_of(rubric, each) if run.judge_id else each.scorers for each in rubric.criteria}
    keys = [(spec.metric, criterion) for criterion, own in specs.items() for spec in own]
    return {(*key, versions.get(key, [""])[-1]) for key in keys}


def versions_of(run: Run, plays: Sequence[PlayedConversation]) -> Versions:
    return _versions_among(run, (score for play in plays for score in play.scores))


def _versions_among(run: Run, scores: Iterable[Score]) -> Versions:
    """The run's own judge leads, even where it failed, so that another's scores never pass for its verdict."""
    versions = VersionOrder(run.project).among(scores)
    pin = run.pins.get("judge")
    if pin and (judge := judge_pinned(run.project, pin)):
        for key, own in fingerprints_of(str(judge), require_rubric(run.project).rubric).items():
            versions[key] = sorted(versions.get(key, [own]), key=own.__eq__)
    return versions


def behaviours_of(
    run: Run,
    plays: Sequence[PlayedConversation],
    versions: Versions | None = None,
    thresholds: dict[str, Threshold] | None = None,
) -> list[Behaviour]:
    """One for every criterion of the rubric, whether or not anything scored it."""
    versions = versions_of(run, plays) if versions is None else versions
    thresholds = flagging_thresholds(run.project) if thresholds is None else thresholds
    rubric = require_rubric(run.project).rubric
    return [Behaviour(cutoff_for(rubric, each, thresholds.get(each.id), versions), plays) for each in rubric.criteria]


def gated_thresholds(project: Project) -> Thresholds | None:
    """The file that CI would have: the current release, or else what `export thresholds` writes."""
    if release := current_release(project):
        return released_file(release).thresholds
    if (report := latest_report(project)) and not unmade_report(project):
        with suppress(Refusal):  # No threshold is certified yet.
            return export_of(for_export(report)).thresholds
    return None


def why_no_thresholds(project: Project) -> str:
    if latest_report(project) and (unmade := unmade_report(project)):
        return f"Nothing is released. {unmade}"
    return "No criterion has a certified or released threshold yet. Have a random sample rated, then calibrate."


def flagging_thresholds(project: Project) -> dict[str, Threshold]:
    """What is released, since that is what CI enforces; for other criteria, the latest report's best."""
    found = []
    if report := latest_report(project):
        with suppress(Refusal):  # No criterion has a threshold yet.
            found += export_of(for_export(report), allow_provisional=True).thresholds.thresholds
    if release := current_release(project):
        found += released_file(release).thresholds.thresholds
    return {threshold.criterion: threshold for threshold in found}
