"""Keeps answers that the rubric has retired from coming back in a file, as answers to its present questions."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from annotate.kit.database import Among
from annotate.kit.words import counted, listed
from annotate.ratings.models import Rating
from annotate.refusals import BadFile
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.store import ids_among
from calibration.transfer.imports.answers import Answers


def count_retired(version: RubricVersion, staged: Iterable[Answers]) -> Counter[str]:
    """By criterion: the rows that say what that rater said to an earlier form of it, and not to the present one."""
    project, present, found = version.project, version.criterion_ids, Counter[str]()
    keys = dict(project.criterion_versions.filter(key__in=present).values_list("pk", "key"))
    if len(keys) == len(present):
        return found
    for answers in staged:
        ids = ids_among(project, set(answers["conversation_id"]))
        stored = Rating.objects.filter(Among("transcript", ids.values()))
        retired: set[tuple[Any, ...]] = set()
        standing: set[tuple[Any, ...]] = set()
        for pool, *said in stored.values_list("criterion", "transcript", "turn", "rater__name", "value"):
            if key := keys.get(pool):
                (standing if present[key] == pool else retired).add((key, *said))
        retired -= standing
        given = answers.rows("criterion", "conversation_id", "turn", "rater", "value")
        found.update(criterion for criterion, key, *said in given if (criterion, ids.get(key), *said) in retired)
    return found


def refusal_of(name: str, retired: Counter[str]) -> BadFile:
    """Of the whole file. Skipping only those rows would keep just the answers that raters had changed."""
    cause = (
        f"it repeats {counted(retired.total(), 'rating')} of {listed(retired, 5)} that the rubric has since set aside"
    )
    remedy = "Leave the old ratings out, or state that these answer the present questions (--for-current-rubric)."
    return BadFile.at(name, None, cause, remedy)
