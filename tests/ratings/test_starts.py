from collections import Counter
from random import Random

from annotate.ratings import sample
from annotate.ratings.models import Draw, Drawn, Example, Item, Place
from annotate.ratings.starts import Starts
from tests.study import add_transcripts

STUDY, AUDIT = Draw.Purpose.STUDY, Draw.Purpose.AUDIT
ONE_RATER = {"planned": 1, "needed": 1, "wanted": 1, "free": 0}
DRAWS = [
    {"drawn": Drawn.RANDOM, "purpose": STUDY},
    {"drawn": Drawn.RANDOM, "purpose": STUDY, "imported": True},
    {"drawn": Drawn.RANDOM, "purpose": AUDIT},
    {"drawn": Drawn.UNKNOWN, "imported": True},
    {"drawn": Drawn.TARGETED},
    {"drawn": Drawn.TARGETED, "purpose": STUDY, "bands": [9, 9], "details": {"rules": {}}},
    {"drawn": Drawn.TARGETED, "purpose": AUDIT, "bands": [9, 9], "details": {"rules": {}}},
]


def scatter(project, pks, dice):
    """Every kind of draw over the same few conversations, which are finished, unfinished, unrated or set aside."""
    for rows in (project.draws, project.items, project.examples):
        rows.all().delete()
    for number, kind in enumerate(DRAWS):
        draw, order = project.draws.create(population=str(number), **kind), dice.sample(pks, 10)
        for at, pk in enumerate(order, 1):
            how = {"band": at % 2, "number": dice.choice([0, at, None])} if draw.bands else {"number": at % 10 or None}
            Place.objects.create(draw=draw, transcript_id=pk, **how)
    for pk in pks:
        if (under := dice.choice([None, 0, 1, *[2] * 8])) is not None:
            Item.objects.create(project=project, transcript_id=pk, finished_under=under, **ONE_RATER)
        if dice.random() < 0.4:
            Example.objects.create(project=project, transcript_id=pk, purpose=Example.Purpose.PILOT)


def test_a_page_at_a_time_agrees_with_the_whole_sample(project, monkeypatch):
    add_transcripts(project, 24)
    pks, seen = list(project.transcripts.order_by("pk").values_list("pk", flat=True)), Counter()
    questionnaire = type("Questionnaire", (), {"since": {"old": 1, "new": 2}})
    monkeypatch.setattr(sample, "questionnaire_of", lambda _: questionnaire)
    for seed in range(12):
        scatter(project, pks, Random(seed))
        starts = Starts(project)
        for key, whole in sample.read_samples(project).items():
            since = questionnaire.since[key]
            drawn = {draw.population: set(starts.drawn(draw, since)) for draw in starts.draws.values()}
            assert starts.ahead(pks[:9], since) | starts.ahead(pks[9:], since) == whole.ahead
            assert set(starts.unknown(since)) == whole.unknown
            assert all(drawn[start.population] == start.drawn for start in whole.draws)
            assert all(drawn[audit.name] == audit.drawn for audit in whole.audits)
            seen.update(ahead=len(whole.ahead), unknown=len(whole.unknown), drawn=len(drawn["0"] | drawn["6"]))
    assert min(seen.values()) > 10
