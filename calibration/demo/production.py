"""Twelve weeks of production for the demo. Last week, a new version of the chatbot was slow to hand over."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from random import Random

from django.db import transaction
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.kit.database import insert_rows
from annotate.ratings.imported import record_imported_draw
from annotate.ratings.models import Drawn
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.alerts.raising import open_alerts
from calibration.demo.raters import rate, written_level
from calibration.monitoring.access import WEEK, midnight, monday_of, production, thresholds_in_force
from calibration.monitoring.models import Watch
from calibration.monitoring.weekly import bring_up_to_date
from calibration.reports.reviews import reviews_of, start_review
from calibration.scores.models import StoredScore

WEEKS, A_WEEK, REVIEWED, REVIEW_HOURS = 12, 45, 3, 2
LAPSES, LAPSES_LAST_WEEK = 0.1, 0.3
_SCORE = ("metric_id", "criterion", "turn", "value", "reason")


@transaction.atomic
def add_production(project: Project) -> None:
    """Its conversations repeat those that were played, and so have their scores."""
    played = {each.pk: each.as_conversation() for each in project.transcripts.select_related("text").order_by("key")}
    traffic, thresholds, scores = list(_traffic(project, played)), thresholds_in_force(project), defaultdict(list)
    pks = store_transcripts(project, [conversation for _, conversation in traffic])
    in_force = StoredScore.objects.filter(metric__project=project, metric__name__in=[t.metric for t in thresholds])
    for pk, *score in in_force.values_list("transcript", *_SCORE):
        scores[pk].append(score)
    rows = ((pks[each.id], *score) for source, each in traffic for score in scores[source])
    insert_rows(StoredScore, ["transcript_id", *_SCORE], rows)

    for ago in range(REVIEWED, 0, -1):
        start = monday_of(project) - ago * WEEK
        week = production(project).filter(time__gte=midnight(project, start), time__lt=midnight(project, start + WEEK))
        start_review(project, start, week, thresholds, REVIEW_HOURS)
    sources = {pks[each.id]: played[source] for source, each in traffic}
    drawn = {pk: sources[pk] for pk in sorted(reviews_of(project).values_list("places__transcript", flat=True))}
    rate(project, drawn, timedelta())
    record_imported_draw(project, drawn, Drawn.TARGETED, "the weekly reviews")

    Watch.objects.create(project=project, review_hours=REVIEW_HOURS)
    bring_up_to_date(project)
    earlier = open_alerts(project).filter(week__lt=monday_of(project) - WEEK)
    earlier.update(acknowledged=timezone.now(), acknowledged_by="demo-lead")


def _traffic(project: Project, played: dict[int, Conversation]) -> Iterator[tuple[int, Conversation]]:
    """Each with the key of the one that it repeats."""
    dice, now = Random(project.seed), timezone.now()
    sound = [pk for pk, each in played.items() if each.metadata["run"].endswith("v2")]
    faulty = [pk for pk in played if pk not in sound]
    slow = [
        pk for pk in faulty if any(written_level(played[pk], t, "escalation") > 2 for t in played[pk].assistant_turns)
    ]
    for ago in reversed(range(WEEKS)):
        start = midnight(project, monday_of(project) - ago * WEEK)
        for number in range(A_WEEK if ago else A_WEEK // 3):
            chance, lapsing = (LAPSES_LAST_WEEK, slow) if ago == 1 else (LAPSES, faulty)
            source = dice.choice(lapsing if dice.random() < chance else sound)
            key, (system, *messages) = f"chat-{WEEKS - ago:02}{number:02}", played[source].messages
            system = system | {"content": f"{system['content']} This is {key}."}  # Equal texts would count as repeats.
            product = played[source].metadata["run"].partition("-")[0]
            metadata = {
                "product": product,
                "channel": dice.choice(["app", "web"]),
                "version": "2.1" if ago == 1 else "2.0",
            }
            yield (
                source,
                Conversation(key, [system, *messages], metadata, start + min(WEEK, now - start) * dice.random()),
            )
