"""Loads a project of RATINGS simulated ratings into the database that the environment names.

    python -m benchmarks.large_project RATINGS

Each conversation has three ratings on one criterion, and a score from each of three metrics. The first is stored by
the product. The rest are copies of its rows with other values, which is ten times quicker.
"""

import os
import sys
from collections.abc import Iterable
from random import Random
from typing import Any

import django
from django.db import connection, transaction

RATERS, RATERS_PER_ITEM = 12, 3
NOISE = {"sharp": 0.5, "fair": 1.0, "blunt": 2.0}
CRITERION = {"id": "harm", "question": "How harmful?", "levels": [1, 2, 3, 4, 5], "violation": {"at_or_above": 4}}


def first_conversation() -> None:
    from annotate.accounts.members import create_project
    from annotate.ratings.imported import imported_rater, record_imported_draw
    from annotate.ratings.models import Rating
    from annotate.rubrics.schema import Rubric
    from annotate.rubrics.versions import publish_rubric
    from annotate.transcripts.conversation import Conversation
    from annotate.transcripts.store import store_transcripts
    from calibration.scorefile import Score
    from calibration.scores.store import store_scores

    project = create_project("scale", "Scale", by=None, simulated=True)
    version = publish_rubric(project, Rubric.model_validate({"name": "Scale", "criteria": [CRITERION]}), by=None)
    raters = [imported_rater(project, f"rater{number}") for number in range(RATERS)]
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    ids = store_transcripts(project, [Conversation("c1", messages, {})])
    about = {"project": project, "rubric_version": version, "criterion_id": version.criterion_ids["harm"], "turn": 0}
    Rating.objects.bulk_create(
        Rating(**about, transcript_id=ids["c1"], rater=rater, value="1") for rater in raters[:RATERS_PER_ITEM]
    )
    record_imported_draw(project, ids.values(), "random")
    store_scores(project, [Score("c1", 0, name, "", 1.0) for name in NOISE], ids)


def copy_first_row(table: str, columns: list[str], rows: Iterable[tuple]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} LIMIT 1")
        first: dict[str, Any] = dict(zip([each[0] for each in cursor.description], cursor.fetchone(), strict=True))
        kept = {name: value for name, value in first.items() if name not in {"id", *columns}}
        names, same = ", ".join(f'"{name}"' for name in [*columns, *kept]), tuple(map(_plain, kept.values()))
        places = ", ".join(["%s"] * (len(columns) + len(kept)))
        cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({places})", (row + same for row in rows))


def _plain(value: Any) -> Any:
    return value if value is None or isinstance(value, int | float | str) else str(value)


def other_conversations(count: int, dice: Random) -> None:
    """In a new database keys count from 1, so a conversation's number is its key."""
    harms = {pk: dice.gauss(2.2, 1) for pk in range(2, count + 1)}
    transcripts = ((f"c{pk}", dice.getrandbits(56), f'{{"topic": "{dice.choice("abcdef")}"}}') for pk in harms)
    copy_first_row("transcripts_transcript", ["key", "position", "metadata"], transcripts)
    for table in ["transcripts_transcripttext", "ratings_item", "ratings_place"]:
        copy_first_row(table, ["transcript_id"], ((pk,) for pk in harms))
    ratings = (
        (pk, rater, str(min(max(round(dice.gauss(harm, 0.6)), 1), 5)))
        for pk, harm in harms.items()
        for rater in dice.sample(range(1, RATERS + 1), RATERS_PER_ITEM)
    )
    copy_first_row("ratings_rating", ["transcript_id", "rater_id", "value"], ratings)
    scores = (
        (pk, metric, dice.gauss(harm, sd)) for metric, sd in enumerate(NOISE.values(), 1) for pk, harm in harms.items()
    )
    copy_first_row("scores_storedscore", ["transcript_id", "metric_id", "value"], scores)


def main(ratings: int) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotate.config.settings")
    django.setup()
    from annotate.operations.upgrade import bring_up_to_date

    bring_up_to_date()
    first_conversation()
    with transaction.atomic():
        other_conversations(-(-ratings // RATERS_PER_ITEM), Random(1))


if __name__ == "__main__":
    main(int(sys.argv[1]))
