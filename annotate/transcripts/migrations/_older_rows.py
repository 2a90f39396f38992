"""Fills the column that release 0.1.0 lacked, for its databases and its archives alike.

A migration passes its own models, so this may use no later column.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.db.models import F, QuerySet


def fill_time(transcripts: QuerySet) -> None:
    """That release kept a file's `time` as metadata."""
    transcripts.update(time=F("created"))
    stated = transcripts.filter(metadata__has_key="time").values_list("pk", "metadata__time", "created")
    for pk, text, created in list(stated):
        with suppress(TypeError, ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            time = time.replace(tzinfo=time.tzinfo or UTC)
            if time.year >= 1990 and time < created + timedelta(days=1):
                transcripts.filter(pk=pk).update(time=time)
