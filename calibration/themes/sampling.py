"""Choosing a first look's conversations."""

import hashlib
import json

from annotate.accounts.models import Project
from annotate.ratings.readings import unread
from calibration.themes.likeness import varied
from calibration.themes.searching import passages_of

POOL = 5000  # The sample is chosen among so many, taken at random.
LONGEST = 6000  # Characters of a conversation that are compared.


def varied_sample(project: Project, size: int) -> list[int]:
    """Transcripts that are unlike one another and unlike those sent before, with no text twice."""
    earlier = project.readings.values_list("transcript__sha256", "transcript__text__messages")
    taken = {sha256: _spoken(stored) for sha256, stored in earlier.iterator(100)}
    # From the end of the random order, which a draw reaches last.
    rows = unread(project).order_by("-position").values_list("sha256", "pk", "scenario", "text__messages")[:POOL]
    new = {
        sha256: (pk, name, _spoken(stored)) for sha256, pk, name, stored in rows.iterator(100) if sha256 not in taken
    }
    allowed = _few_scenarios(project, [name for _, name, _ in new.values()], size)
    pool = [(pk, text) for pk, name, text in new.values() if name in allowed]
    return [pool[at][0] for at in varied([text for _, text in pool], size, [*taken.values()])]


def _spoken(stored: str) -> str:
    return " ".join(each.text for each in passages_of(json.loads(stored)))[:LONGEST]


def _few_scenarios(project: Project, scenarios: list[str], size: int) -> set[str]:
    """One reading keeps a whole scenario from certifying. So a fixed third is read, and more only if needed."""
    in_order = sorted(
        scenarios, key=lambda name: name and hashlib.sha256(f"{project.seed}:{name}".encode()).hexdigest()
    )
    named = [*dict.fromkeys(filter(None, in_order))]
    return {"", *named[: len(named) // 3], *in_order[:size]}
