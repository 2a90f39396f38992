"""Which conversations a robustness check can use, and why not the rest."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from annotate.accounts.models import Project
from annotate.kit.words import counted, listed
from annotate.transcripts.models import Transcript
from calibration.experiments.store import known_to, models_of
from calibration.reports.sealing import sealed_transcripts

FEWEST, MOST = 10, 1000


def _obstacles(project: Project) -> dict[str, Q]:
    unanswered = Q(assistant_turns=[]) | Q(assistant_turns=[1])
    return {
        "kept for certifying": Q(pk__in=sealed_transcripts(project).values("pk")),
        "known to a model trained here": Q(pk__in=known_to(project, *models_of(project)).values("pk")),
        "broken off or without a reply": Q(metadata__has_key="broken") | unanswered,
    }


def usable_transcripts(project: Project) -> QuerySet[Transcript]:
    return project.transcripts.exclude(Q.create(list(_obstacles(project).values()), Q.OR))


@dataclass(frozen=True)
class Supply:
    count: int  # Up to MOST.
    reason: str  # Why no more. Empty when there are MOST.

    @classmethod
    def of(cls, project: Project) -> "Supply":
        if (count := usable_transcripts(project)[:MOST].count()) == MOST:
            return cls(count, "")
        rest, total, causes = project.transcripts.all(), count, []
        for cause, obstacle in _obstacles(project).items():
            if held := rest.filter(obstacle).count():
                rest, total = rest.exclude(obstacle), total + held
                causes.append(f"{counted(held, 'is', 'are')} {cause}")
        if not causes:
            return cls(count, f"The project has {counted(count, 'conversation')}.")
        return cls(count, f"Only {count:,} of the project’s {total:,} conversations can be used: {listed(causes)}.")
