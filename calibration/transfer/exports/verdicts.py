from collections.abc import Iterator

from annotate.accounts.models import Project
from annotate.kit.paging import pages
from calibration.runs.verdicts import RatersVerdicts

COLUMNS = ["conversation_id", "turn", "criterion", "verdict", "ratings", "violating", "decided_by"]
_WORDS = {True: "violation", False: "clean", None: "undecided"}


def verdict_rows(project: Project) -> Iterator[list[object]]:
    """A row for each rated turn, and one for each whole conversation."""
    verdicts = RatersVerdicts(project)
    for page in pages(project.transcripts.all(), "id", "key", "assistant_turns", size=200):
        for key, turn, criterion, (violation, *basis) in verdicts.on(page):
            yield [key, turn or None, criterion, _WORDS[violation], *basis]
