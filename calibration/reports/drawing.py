"""Drawing by score, for the study or an audit. The bands are fixed now, before anyone has rated for them."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any

from django.db.models import Exists, F, Max, OuterRef, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.database import Among
from annotate.kit.words import listed
from annotate.ratings.draws import check_sizes, queue_next
from annotate.ratings.items import locked_queue
from annotate.ratings.models import Band, Draw, Drawn, Place
from annotate.ratings.outcomes import Queued
from annotate.ratings.progress import progress_of
from annotate.ratings.reach import Reach, ahead_of, can_be_drawn, is_automatic, promised_in, reach_of, within_limit
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript
from calibration.gate import Threshold
from calibration.reports.access import FAIR_SAMPLE, current_release, fair_sample, latest_report
from calibration.scores.models import MetricVersion, StoredScore

if TYPE_CHECKING:
    from calibration.analysis.evidence import FlagRule

Rules = Mapping[str, "FlagRule"]


def scored_metrics(project: Project) -> list[str]:
    return sorted({each.name for each in MetricVersion.objects.filter(project=project) if each.has_values})


def draw(project: Project, by: User | None, size: int, metric: str | None = None) -> Queued:
    """Gives raters `size` new conversations, ahead of other draws. With no metric, at random."""
    if metric is None:
        return queue_next(project, by, size)
    check_sizes(size)
    if metric not in (known := scored_metrics(project)):
        others = f"It has scores of {listed(known, 10)}." if known else "Score them, or import their scores."
        raise Refusal(f"This project's conversations have no scores of {metric[:100]!r}. {others}")
    bands, rules = bands_by(project, metric)
    return queue_bands(project, by, bands, rules, size, Draw(project=project))


def for_programs(queued: Queued) -> dict[str, Any]:
    """The ids are in the order that raters get them, which says nothing of their bands."""
    waiting = ahead_of(queued.draw).filter(within_limit(queued.draw), item=None)
    return {"queued": queued.new, "summary": str(queued), "conversations": list(waiting.values_list("key", flat=True))}


def drawable(transcripts: QuerySet[Transcript]) -> dict[int, int]:
    """Each with its position."""
    return dict(can_be_drawn(transcripts).values_list("pk", "position"))


def rules_of(thresholds: Iterable[Threshold]) -> Rules:
    from calibration.analysis.evidence import FlagRule  # It loads numpy, as do the imports below.

    return {
        each.criterion: FlagRule(
            each.metric,
            each.fingerprint or "",
            each.flag_when,
            each.threshold,
            **(each.combination.model_dump(include={"parts", "intercept"}) if each.combination else {}),
        )
        for each in thresholds
    }


def stored_rules(rules: Rules) -> dict[str, dict[str, Any]]:
    """Less the fields that are at their defaults, which 0.1.0 lacked."""
    unsaid = [("line", "threshold"), ("parts", ()), ("intercept", 0)]
    return {key: dict(each for each in asdict(rule).items() if each not in unsaid) for key, rule in rules.items()}


def bands_under(
    project: Project, rules: Rules, among: QuerySet[Transcript], members: Collection[int]
) -> dict[int, int]:
    """Each member's band, in a new random order. `among` holds them all."""
    band = _bands(project, rules, among)
    return {pk: band[pk] for pk in sorted(band.keys() & members, key=lambda _: secrets.randbits(56))}


def _bands(project: Project, rules: Rules, among: QuerySet[Transcript]) -> dict[int, int]:
    from calibration.analysis.flagging import bands_of
    from calibration.reports.gathering import gather_extremes

    versions = {(part["metric"], part["fingerprint"] or "") for rule in rules.values() for part in rule.parts}
    evidence, pks = gather_extremes(project, among, versions | {(r.metric, r.fingerprint) for r in rules.values()})
    return dict(zip(pks, bands_of(evidence, rules).tolist(), strict=True))


def bands_by(project: Project, metric: str) -> tuple[dict[int, int], Rules]:
    """The band of each conversation that can be drawn, in the study's order."""
    # One order for all of the study's draws, so that a second goes on where the first stopped. The random draw goes by
    # a position's high digits.
    in_order = can_be_drawn(project.transcripts.all()).order_by(F("position") % 2**32, "pk")
    return _bands(project, rules := _rules_by(project, metric), in_order), rules


def band_sizes(project: Project, metric: str) -> tuple[list[int], bool]:
    """Those that `bands_by` would give, and whether they are exact. A large project's are estimated."""
    sample = fair_sample(pool := can_be_drawn(project.transcripts.all()))
    bands, size = _bands(project, _rules_by(project, metric), pool.filter(Among("pk", sample))), pool.count()
    counts = Counter(bands.values())
    return [round(counts[band] * size / max(len(bands), 1)) for band in Band], size == len(bands)


def _rules_by(project: Project, metric: str) -> Rules:
    """A sample will do to set the lines, since every band is drawn from. Ratings tell which way a metric points."""
    import numpy as np

    from calibration.analysis.flagging import rule_by
    from calibration.analysis.study import Study
    from calibration.reports.gathering import gather_among

    versions = list(MetricVersion.objects.filter(project=project, name=metric))
    scores = StoredScore.objects.filter(metric__in=versions, current=True, value__isnull=False)
    sample = fair_sample(can_be_drawn(project.transcripts.filter(Exists(scores.filter(transcript=OuterRef("pk"))))))
    rated = project.items.order_by("pk").values_list("transcript", flat=True)[:FAIR_SAMPLE]
    evidence, pks = gather_among(project, Transcript.objects.filter(Among("pk", {*sample, *rated})), [metric])
    members, known = np.isin(pks, sample), list(_thresholds_so_far(project))
    rules = {
        each.id: rule
        for each in evidence.rubric.criteria
        if (rule := rule_by(Study(evidence, each.id), metric, members, (r for key, r in known if key == each.id)))
    }
    if not rules:
        raise Refusal(f"{metric} has scored no conversation that can be drawn, on any criterion that may use it.")
    return rules


def _thresholds_so_far(project: Project) -> Iterator[tuple[str, "FlagRule"]]:
    """The release's, and then the latest report's, the newer version first."""
    from calibration.analysis.evidence import FlagRule

    if release := current_release(project):
        yield from rules_of(release.thresholds.thresholds).items()
    for criterion in report.document["criteria"] if (report := latest_report(project)) else ():
        for each in reversed(criterion["metrics"]):
            if each["status"] != "unusable":
                version = each["metric"], each["fingerprint"] or ""
                yield criterion["id"], FlagRule(*version, each["flag_when"], each["threshold"])


def queue_bands(
    project: Project, by: User | None, bands: Mapping[int, int], rules: Rules, size: int, draw: Draw
) -> Queued:
    """Takes the start of each band's order, up to `size` that raters would not have got. `draw` is not saved yet."""
    from calibration.stats.bands import allocate

    orders = [[pk for pk, its_band in bands.items() if its_band == band] for band in Band]
    with locked_queue(project) as (queue, questionnaire):
        rated, promised = set(project.items.values_list("transcript", flat=True)), promised_in(project)
        by_default = progress_of(project).not_started if is_automatic(project) else 0
        in_hand = Counter(map(bands.get, had := rated | promised))
        room = [len(order) - in_hand[band] for band, order in zip(Band, orders, strict=True)]
        counts = allocate(size, room, queue.is_quick(questionnaire.rubric.raters_per_item))
        places: list[Place] = []
        for band, order, count in zip(Band, orders, counts, strict=True):
            new = (at for at, pk in enumerate(order) if pk not in had)
            places += _places(draw, band, order[: next(islice(new, count, None), None)], rated)
        draw.drawn, draw.bands = Drawn.TARGETED, list(map(len, orders))
        draw.details |= {"rules": stored_rules(rules)}
        draw.size = draw.limit = len(places)
        draw.reached = sum(place.number == 0 for place in places)
        draw.horizon = project.transcripts.aggregate(last=Max("pk", default=0))["last"]
        draw.save()
        Place.objects.bulk_create(places, batch_size=2000)
        action = "draw.audit" if draw.purpose == Draw.Purpose.AUDIT else "draw.by_score"
        record(project, by, action, f"Drew {sum(counts):,} conversations by score from {draw.population}")
        now = reach_of(draw)
        displaced = by_default and by_default - progress_of(project).not_started
        return Queued(draw, Reach(0, 0, now.coming - sum(counts), 0, None), now, size, displaced=displaced)


def _places(draw: Draw, band: Band, taken: Sequence[int], rated: Collection[int]) -> Iterator[Place]:
    """Random positions mix the bands for raters, and keep each band's order, so a half-rated draw is a smaller one."""
    positions = iter(sorted(secrets.randbits(56) for pk in taken if pk not in rated))
    for pk in taken:
        how = {"number": 0} if pk in rated else {"position": next(positions)}
        yield Place(draw=draw, transcript_id=pk, band=band, **how)
