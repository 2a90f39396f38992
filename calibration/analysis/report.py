"""From evidence to the report. The same evidence always gives the same document."""

from dataclasses import asdict

from annotate.kit.progress import Progress, silent
from annotate.rubrics.schema import Criterion
from calibration.analysis.agreement import SharedRatings, agreement, disputes
from calibration.analysis.audits import describe_audits
from calibration.analysis.combination import combine
from calibration.analysis.document import FORMAT, BestMetric, CriterionReport, MetricReport, ReportDocument
from calibration.analysis.earlier import violation_line
from calibration.analysis.evidence import Evidence
from calibration.analysis.looks import Looks
from calibration.analysis.metrics import best_of, describe_metrics
from calibration.analysis.rate import by_score, population_rate
from calibration.analysis.raters import describe_raters
from calibration.analysis.sample import plan, summarise_sample, violation_rate
from calibration.analysis.study import Study


def analyse(evidence: Evidence, progress: Progress = silent) -> ReportDocument:
    criteria = []
    for done, criterion in enumerate(evidence.rubric.criteria):
        progress(done, len(evidence.rubric.criteria), criterion.id)
        criteria.append(_analyse_criterion(Study(evidence, criterion.id)))
    return {
        "format": FORMAT,
        "project": evidence.project,
        "seed": evidence.seed,
        "looks": max([evidence.looks, *(criterion["looks"] for criterion in criteria)]),
        "conversations": len(evidence.conversations.ids) + evidence.conversations.left_out,
        "ratings": sum(len(ratings.rater) for ratings in evidence.ratings.values()),
        "criteria": criteria,
    }


def _analyse_criterion(study: Study) -> CriterionReport:
    overlap = SharedRatings.on_scale(study)
    agreed = agreement(overlap)
    raters, human_reference = describe_raters(overlap)
    alpha = agreed["violation_alpha"]["value"] if study.evidence.rules > 1 else agreed["alpha"]
    looks = Looks(study)
    metrics = describe_metrics(looks, alpha)
    index = best_of(metrics)
    best = None if index is None else metrics[index]
    combination = combine(looks, alpha)
    return {
        "id": study.criterion.id,
        "question": study.criterion.question,
        "scope": study.criterion.scope,
        "critical": study.criterion.critical,
        "settings": study.settings.model_dump(mode="json"),
        "agreement": agreed,
        "raters": raters,
        "human_ceiling": human_reference,
        "disputes": disputes(study),
        "sample": summarise_sample(study),
        "violation_rate": violation_rate(study),
        "rate": population_rate(study),
        "by_score": by_score(study),
        "metrics_tried": study.metrics_tried,
        "looks": looks.count,
        "targets_tried": [asdict(target) for target in looks.targets_tried],
        "metrics": metrics,
        "best": None if index is None else _pointer(metrics[index], index),
        "combination": combination,
        "plan": plan(looks, metrics, index),
        "audits": describe_audits(study, looks.scorings, best, combination),
        "violating_answers": _violating_answers(study.criterion),
    }


def _violating_answers(criterion: Criterion) -> list[str]:
    if criterion.levels:
        return [level.title for level in criterion.levels if criterion.is_violation(level.answer)]
    return list(map(str, criterion.violation.any_of or [violation_line(criterion)]))


def _pointer(metric: MetricReport, index: int) -> BestMetric:
    return {
        "index": index,
        "metric": metric["metric"],
        "fingerprint": metric["fingerprint"],
        "status": metric["status"],
    }
