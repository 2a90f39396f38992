"""What the server holds of a sheet, and noticing a tab that has not seen it. Its other half is js/rate/drafts.js.

A draft is stamped `tab.time` by the tab that wrote it, and saved answers by their digest. A tab sends the stamp that it
started from, so the check needs nothing but the row that a save reads anyway.
"""

import hashlib
import json
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple, Self

from django.utils import timezone

from annotate.accounts.models import Membership
from annotate.ratings.access import assignments_of
from annotate.ratings.models import Assignment
from annotate.ratings.progress import queue_of
from annotate.refusals import Conflict, Refusal

MAX_DRAFT = 2_000_000


class Held(NamedTuple):
    """A sheet's form fields, as the server has them."""

    fields: dict[str, str]
    stamp: str

    @classmethod
    def draft(cls, stored: str) -> Self:
        fields = json.loads(stored or "{}")
        return cls(fields, fields.pop("stamp", ""))

    @classmethod
    def saved(cls, fields: dict[str, str]) -> Self:
        return cls(fields, hashlib.sha256(json.dumps(sorted(fields.items())).encode()).hexdigest()[:16])

    def as_json(self) -> str:
        return json.dumps(self._asdict())


class Overtaken(Conflict):
    """It carries the newer fields, which the page merges with its own."""

    def __init__(self, newer: Held) -> None:
        super().__init__("These answers have been changed elsewhere since this page was opened. Reload it.")
        self.newer = newer


class Sender(NamedTuple):
    """The tab that a request comes from."""

    base: str | None = None  # The stamp that it last saw. None: it does not say.
    stamp: str = ""

    def must_have_seen(self, held: Held) -> None:
        if held.fields and self.base not in (None, held.stamp) and not self.wrote(held):
            raise Overtaken(held)

    def wrote(self, held: Held) -> bool:
        return bool(self.stamp) and self.stamp.partition(".")[0] == held.stamp.partition(".")[0]


def save_draft(member: Membership, assignment_id: int, fields: Mapping[str, str], sender: Sender) -> bool:
    """Working on a conversation also renews its lease. False: it is not waiting for answers, and keeps no draft."""
    draft = json.dumps({**fields, "stamp": sender.stamp}) if fields else ""
    if len(draft) > MAX_DRAFT:
        raise Refusal("These notes are too long to keep as a draft. Shorten them.")
    states = [Assignment.State.HELD, Assignment.State.EXPIRED]
    unsent = assignments_of(member).filter(pk=assignment_id, state__in=states)
    expires = timezone.now() + timedelta(minutes=queue_of(member.project).lease_minutes)
    while (stored := unsent.values_list("draft", flat=True).first()) is not None:
        sender.must_have_seen(held := Held.draft(stored))
        came_late = sender.wrote(held) and sender.stamp < held.stamp
        if came_late or unsent.filter(draft=stored).update(draft=draft, expires=expires):
            return True
    return False
