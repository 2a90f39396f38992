"""Finding the very scorers that the thresholds in force were fitted to, wherever the rubric has gone since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from annotate.accounts.models import Project
from annotate.refusals import Refusal
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import Rubric
from calibration.chat.budget import Budget
from calibration.gate import Threshold
from calibration.reports.access import current_release, latest_report
from calibration.scorers.scoring import Composite, CriterionScorer, RubricScorer, recipes_of
from calibration.scores.endpoints import server_resources
from calibration.scores.judges import known_judge
from calibration.scores.models import Endpoint

NOT_OURS = "No scorer of the rubric gives it, so its scores must be imported."
NO_MATCH = (
    "No version of the rubric gives it with this project’s judges and models. Import its scores, or release anew."
)


class Wanted(NamedTuple):
    criterion: str
    metric: str
    fingerprint: str | None

    @property
    def keys(self) -> set[tuple[str, str]]:
        return {(self.metric, self.criterion), (self.metric, "")}


@dataclass
class Released:
    missing: dict[Wanted, str]  # With why, where that is known.
    scorers: list[tuple[RubricScorer, Endpoint | None]] = field(default_factory=list)

    @property
    def problems(self) -> dict[str, str]:
        return {
            each.criterion: f"The version of {each.metric} that is in force cannot be run here. {why or NOT_OURS}"
            for each, why in self.missing.items()
        }

    def take_from(self, scorers: RubricScorer, judge: Endpoint | None, named: list[Wanted]) -> None:
        parts: list[CriterionScorer] = []
        offered: list[CriterionScorer | Composite] = [*scorers.metrics, *scorers.composites]
        for wanted in named:
            try:
                match = next((o for o in offered if o.key in wanted.keys and o.fingerprint == wanted.fingerprint), None)
            except Refusal as refusal:  # Its model is gone.
                self.missing[wanted] = str(refusal)
                continue
            if match:
                parts += match.parts if isinstance(match, Composite) else [match]
                del self.missing[wanted]
        if parts:
            chosen = scorers.only(lambda metric: metric in parts)
            self.scorers.append((chosen, judge if chosen.judged else None))


def released(project: Project, thresholds: Sequence[Threshold], budget: Budget) -> Released:
    """Only an endpoint that has judged here is called, so that a namesake of its model gets no text."""
    found = Released({Wanted(t.criterion, part.metric, part.fingerprint): "" for t in thresholds for part in t.parts})
    judges = list(filter(known_judge, Endpoint.objects.filter(project=project).order_by("pk")))
    for rubric in _rubrics(project):
        keys = recipes_of(rubric).keys()
        for judge in [None, *judges]:
            if named := [each for each in found.missing if each.keys & keys]:
                found.missing |= {each: found.missing[each] or NO_MATCH for each in named}
                try:
                    found.take_from(RubricScorer(rubric, server_resources(project, judge, budget)), judge, named)
                except Refusal as refusal:
                    found.missing |= dict.fromkeys(named, str(refusal))
        if not found.missing:
            break
    return found


def _rubrics(project: Project) -> Iterator[Rubric]:
    """That of the thresholds' report first, then the others from the newest."""
    release, versions = current_release(project), RubricVersion.objects.filter(project=project)
    if report := release.report if release else latest_report(project):
        yield report.rubric_version.rubric
        versions = versions.exclude(pk=report.rubric_version_id)
    yield from (each.rubric for each in versions.order_by("-number"))
