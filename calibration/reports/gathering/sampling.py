"""How the rated conversations were chosen."""

from typing import Any

import numpy as np

from annotate.accounts.models import Project
from annotate.ratings.access.sample import AuditStart, Sample, read_samples
from calibration.reports.analysis.evidence import Audit, FlagRule, RandomDraw, Sampling
from calibration.reports.gathering.exposure import first_in_view
from calibration.reports.gathering.reading import Positions


def gather_sampling(project: Project, transcripts: Positions) -> dict[str, Any]:
    """The fields of `Evidence` that say so."""
    samples, in_view, times = read_samples(project), np.full(len(transcripts), np.nan), first_in_view(project)
    in_view[transcripts.of(np.fromiter(times, np.int64))] = [at.timestamp() for at in times.values()]
    # A criterion that was added in mid-study has fewer finished conversations than the rest.
    usual = max(samples.values(), key=lambda sample: len(sample.finished))
    return {
        "sampling": _sampling(usual, transcripts, in_view),
        "own_sampling": {
            key: _sampling(sample, transcripts, in_view)
            for key, sample in sorted(samples.items())
            if sample is not usual
        },
        "audits": [_audit(start, transcripts) for start in usual.audits],
    }


def _sampling(sample: Sample, transcripts: Positions, in_view: np.ndarray) -> Sampling:
    starts = sorted(sample.draws, key=lambda start: start.population)
    return Sampling(
        draws=[RandomDraw(start.population, transcripts.mask(start.drawn), start.planned) for start in starts],
        targeted=transcripts.mask(sample.targeted),
        # Easy conversations get finished first, so one that is ahead of its order must wait for the rest.
        unfinished=transcripts.mask(sample.unfinished | sample.ahead),
        out_of_agreement=transcripts.mask(sample.out_of_agreement),
        first_rated=in_view,
    )


def _audit(start: AuditStart, transcripts: Positions) -> Audit:
    return Audit(
        name=start.name,
        population=transcripts.mask(start.population),
        drawn=transcripts.mask(start.drawn),
        rules={criterion: FlagRule(**rule) for criterion, rule in sorted(start.details.get("rules", {}).items())},
        unflagged_only=bool(start.details.get("unflagged_only")),
    )
